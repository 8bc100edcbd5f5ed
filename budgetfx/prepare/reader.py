"""What every reader shares. One is fitted on the training file, and reads new data the same way."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, ClassVar, NamedTuple, Self

import pandas as pd

from budgetfx.core.arrays import Array
from budgetfx.core.errors import DataError
from budgetfx.core.names import Names, quoted
from budgetfx.files.cells import require_numbers
from budgetfx.files.layout import Hints, repeated_names
from budgetfx.files.tables import Opened
from budgetfx.prepare.codes import Codes


class Collected(NamedTuple):
    """New data, as a model takes them."""

    values: Any  # rows x channels, bags or beliefs
    keys: pd.DataFrame  # a row for each prediction, with what names it
    notes: list[str]
    rows: Array | None = None  # the keys that have values, if some do not


@dataclass(frozen=True, kw_only=True)
class Reader(ABC):
    """Its fields are plain data, which a run stores."""

    kind: ClassVar[str]
    format: dict[str, Any] = field(default_factory=dict)  # `Hints` that hold for new data too
    codes: Codes = field(default_factory=Codes)

    @abstractmethod
    def read(self, source: Any, observed: Mapping[str, bool | str]) -> Collected:
        """`observed` names all that the model could be given, and says which of it is needed."""

    def hints(self, expect: Sequence[object], text: Sequence[object] = ()) -> Hints:
        return Hints(expect=expect, text=text, **self.format)

    def settled_by(self, opened: Opened) -> Self:
        """Remember the training file's decimal mark, for new files too short to show theirs.

        The name of its sheet is its own.
        """
        own = {"usual_decimal": opened.decimal, "sheet": None}
        return replace(self, format=self.format | own)

    def without_codes(self, frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
        frame, more = self.codes.clear(frame)
        notes += more
        return frame

    def saved(self) -> dict[str, Any]:
        return {"kind": self.kind, **asdict(self)}

    @classmethod
    def restored(cls, saved: Mapping[str, Any]) -> Self:
        own = {field.name: saved[field.name] for field in fields(cls) if field.name in saved}
        return replace(cls(**own), codes=Codes(**saved["codes"]))


def named_columns(frame: pd.DataFrame, wanted: Sequence[str], where: str) -> pd.DataFrame:
    """Return the wanted columns under their training names, however the file spells them."""
    names = Names(frame.columns)
    spelt = {name: names.find(name, where) for name in wanted}
    if shared := repeated_names(list(spelt.values())):
        rivals = quoted(name for name in spelt if spelt[name] == shared[0])
        raise DataError(f"{where} has only {shared[0]!r} for the columns {rivals}. Give each.")
    return frame[list(spelt.values())].set_axis(list(spelt), axis=1)


def as_numbers(frame: pd.DataFrame, where: str, **remedies: Any) -> pd.DataFrame:
    numbers = {name: require_numbers(column, where, **remedies) for name, column in frame.items()}
    return pd.DataFrame(numbers, index=frame.index, copy=False)
