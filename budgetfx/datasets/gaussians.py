"""A table whose inputs are Gaussian beliefs: a pair of columns NAME_mean, NAME_var for each."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pandas as pd

from budgetfx.core.arrays import Array
from budgetfx.core.errors import SettingError
from budgetfx.core.losses import Loss
from budgetfx.core.names import Names, counted, listed, quoted
from budgetfx.datasets.file_dataset import FileDataset
from budgetfx.files.cells import require_numbers
from budgetfx.files.sources import describe
from budgetfx.files.tables import fingerprint, open_table
from budgetfx.kernels.belief_table import belief_columns, paired
from budgetfx.kernels.inputs import Beliefs
from budgetfx.prepare.belief_reader import BeliefReader
from budgetfx.prepare.targets import encode_targets
from budgetfx.prepare.weights import weighted_rows


@dataclass(frozen=True, kw_only=True)
class LabelledBeliefs:
    """Every complete row."""

    beliefs: Beliefs
    targets: Array
    rows: Array  # their numbers in the file, from 1
    outputs: tuple[str, ...]
    loss: Loss
    notes: tuple[str, ...]
    reader: BeliefReader

    def for_regression(self) -> tuple[Beliefs, Array, pd.Series]:
        return self.beliefs, self.targets, pd.Series(self.rows, name="row")


@dataclass(frozen=True)
class Gaussians(FileDataset):
    """Your own beliefs: a row a case, with columns NAME_mean and NAME_var for each input."""

    name: ClassVar[str] = "gaussians"

    def read(self) -> LabelledBeliefs:
        if self.contexts is not None or self.keep or self.group:
            raise SettingError("dataset=gaussians takes no dataset.contexts, keep or group.")
        frame, notes, _ = opened = open_table(self._source(), self._hints(listed(self.target)))
        if not listed(self.target):
            raise SettingError(f"Give dataset.target, one of {quoted(frame)}.")
        names, where = Names(frame.columns), describe(self.path)
        wanted = names.find_all(self.target, "dataset.target")
        weight = self.weight and names.find(self.weight, "dataset.weight")
        barred = wanted + listed(weight) + names.find_all(self.ignore, "dataset.ignore")
        frame = weighted_rows(frame, weight, notes)
        importance = frame[weight].to_numpy() if weight else None
        columns = belief_columns(frame.columns, barred)
        if unused := [name for name in frame if name not in columns + barred]:
            notes.append(f"Left out, as not inputs with a mean and a variance: {quoted(unused)}.")
        numbers = {name: require_numbers(frame[name], where, listable=True) for name in columns}
        frame = frame.assign(**numbers)[columns + wanted]
        codes, on_zeros = self._find_codes(dict(frame.items()))
        reader = BeliefReader(format=self._format(), codes=codes, columns=columns)
        frame = reader.without_codes(frame, notes)
        targets = encode_targets(frame[wanted], self.task)
        beliefs, complete = paired(frame, columns)
        rows = np.flatnonzero(complete & targets.known)
        if lost := len(frame) - len(rows):
            notes.append(f"Left out for lack of a value: {counted(lost, 'row')}.")
        return LabelledBeliefs(
            beliefs=replace(beliefs, importance=importance).take(rows),
            targets=targets.values[rows],
            rows=frame.index.to_numpy()[rows] + 1,
            outputs=targets.outputs,
            loss=targets.loss,
            notes=(*notes, *on_zeros, *targets.notes),
            reader=reader.settled_by(opened),
        )

    def fingerprint(self) -> str:
        return fingerprint(self._source())
