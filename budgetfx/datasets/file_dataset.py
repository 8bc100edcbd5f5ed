"""The settings that a user's tables and bags have in common."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from budgetfx.core.checks import require_choice
from budgetfx.core.errors import SettingError
from budgetfx.core.names import listed
from budgetfx.files.cells import is_numeric
from budgetfx.files.layout import Hints
from budgetfx.prepare.codes import Codes, find_codes, split_missing
from budgetfx.prepare.stamps import DATE_ORDERS
from budgetfx.prepare.targets import TASKS

ColumnNames = str | list[str] | None
DECIMAL_MARKS = {"point": ".", "comma": ","}


@dataclass(frozen=True, kw_only=True)
class FileFormat:
    """How to read a file, where it does not show that itself."""

    missing: float | str | list[float | str] | None = None  # codes for no value, as in [-200,ERR]
    not_missing: float | str | list[float | str] | None = None  # what only looks like such a code
    header: bool | None = None  # false names the columns column1, column2, ...
    sheet: str | None = None  # a workbook's sheet, or an HDF5 group
    decimal: str | None = None  # point or comma
    date_order: str | None = None  # dmy, mdy or ymd
    short_rows: str | None = None  # skip or pad the rows that have too few cells
    encoding: str | None = None  # if not UTF-8, UTF-16 or Windows-1252

    def __post_init__(self) -> None:
        choices: dict[str, Collection[str]] = {
            "decimal": DECIMAL_MARKS,
            "date_order": DATE_ORDERS,
            "short_rows": ("skip", "pad"),
        }
        for key, known in choices.items():
            if getattr(self, key) is not None:
                require_choice(f"dataset.{key}", getattr(self, key), known)

    def _format(self) -> dict[str, Any]:
        """Return the hints that these settings give."""
        return {
            "blanks": split_missing(self.missing)[1],
            "words": split_missing(self.not_missing)[1],
            "decimal": DECIMAL_MARKS.get(self.decimal or ""),
            **{
                key: getattr(self, key)
                for key in ("header", "sheet", "date_order", "short_rows", "encoding")
            },
        }


@dataclass(frozen=True)
class FileSettings(FileFormat):
    """A file, and how to read it."""

    path: Any = None  # a file; from Python, also a DataFrame

    def _source(self) -> Any:
        if self.path is None:
            raise SettingError("dataset.path is needed: the file to read.")
        return self.path

    def _hints(self, expect: Sequence[object], text: Sequence[object] = ()) -> Hints:
        return Hints(expect=expect, text=text, labels=self._labels_wanted(), **self._format())

    def _labels_wanted(self) -> list[str]:
        return []

    def _find_codes(self, columns: Mapping[str, pd.Series]) -> tuple[Codes, list[str]]:
        numbers = {
            name: column.to_numpy() for name, column in columns.items() if is_numeric(column)
        }
        return find_codes(numbers, self.missing, self.not_missing)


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

    def _labels_wanted(self) -> list[str]:
        classes = listed(self.target) if self.task == "classification" else []
        return classes + listed(getattr(self, "categorical", None))
