"""The settings that a user's tables and bags have in common."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import pandas as pd

from budgetfx.core.checks import require_choice
from budgetfx.core.errors import SettingError
from budgetfx.files.cells import is_numeric
from budgetfx.files.layout import Hints
from budgetfx.prepare.codes import Codes, find_codes, split_missing
from budgetfx.prepare.targets import TASKS

ColumnNames = str | list[str] | None
DECIMAL_MARKS = {"point": ".", "comma": ","}


@dataclass(frozen=True)
class FileSettings:
    """A file, and how to read it."""

    path: Any = None  # a file; from Python, also a DataFrame
    _: KW_ONLY
    missing: float | str | list[float | str] | None = None  # codes for no value, as in [-200,ERR]
    not_missing: float | list[float] | None = None  # readings that only look like such codes
    header: bool | None = None  # false names the columns column1, column2, ...
    sheet: str | None = None  # a workbook's sheet, or an HDF5 group
    decimal: str | None = None  # point or comma, where the file does not show which
    encoding: str | None = None  # if not UTF-8, UTF-16 or Windows-1252

    def __post_init__(self) -> None:
        if self.decimal is not None:
            require_choice("dataset.decimal", self.decimal, tuple(DECIMAL_MARKS))

    def _source(self) -> Any:
        if self.path is None:
            raise SettingError("dataset.path is needed: the file to read.")
        return self.path

    def _format(self) -> dict[str, Any]:
        """Return the hints that hold for new data too."""
        return {
            "blanks": split_missing(self.missing)[1],
            "header": self.header,
            "decimal": DECIMAL_MARKS.get(self.decimal or ""),
            "encoding": self.encoding,
        }

    def _hints(self, expect: Sequence[object], text: Sequence[object] = ()) -> Hints:
        return Hints(expect=expect, text=text, sheet=self.sheet, **self._format())

    def _find_codes(self, columns: Mapping[str, pd.Series]) -> tuple[Codes, list[str]]:
        numbers = {
            name: column.to_numpy() for name, column in columns.items() if is_numeric(column)
        }
        return find_codes(
            numbers, split_missing(self.missing)[0], split_missing(self.not_missing)[0]
        )


@dataclass(frozen=True, kw_only=True)
class FileDataset(FileSettings):
    """The same, with what to predict from it."""

    target: ColumnNames = None  # the column to predict, or several
    task: str = "auto"  # regression, or classification for classes coded as numbers
    contexts: Any = None  # contexts.csv: costs, noise and bounds
    group: str | None = None  # a column of runs, batches or patients, which a split keeps whole
    weight: str | None = None  # a column of survey weights
    ignore: ColumnNames = None  # columns that are not inputs
    keep: ColumnNames = None  # inputs that look like ids, dates or constants

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("dataset.task", self.task, TASKS)
