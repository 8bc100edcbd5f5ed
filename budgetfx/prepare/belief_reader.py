"""Reads Gaussian beliefs: a pair of columns NAME_mean, NAME_var for each input."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from budgetfx.core.errors import DataError
from budgetfx.core.names import counted
from budgetfx.files.sources import describe
from budgetfx.files.tables import open_table
from budgetfx.kernels.belief_table import paired
from budgetfx.prepare.reader import Collected, Reader, as_numbers, named_columns


@dataclass(frozen=True, kw_only=True)
class BeliefReader(Reader):
    kind: ClassVar[str] = "gaussians"
    columns: Sequence[str] = ()  # each input's mean and variance in turn

    def read(self, source: Any, observed: Mapping[str, bool | str]) -> Collected:
        where = describe(source, "The new data")
        frame, notes, _ = open_table(source, self.hints(self.columns))
        frame = as_numbers(named_columns(frame, self.columns, where), where, listable=True)
        beliefs, complete = paired(self.without_codes(frame, notes), self.columns)
        if not complete.any():
            raise DataError(f"{where} has no row with every mean and variance.")
        if lost := int((~complete).sum()):
            notes.append(f"Left blank for lack of a value: {counted(lost, 'row')}.")
        return Collected(
            beliefs.take(complete),
            pd.DataFrame({"row": np.arange(len(frame)) + 1}),
            notes,
            np.flatnonzero(complete),
        )
