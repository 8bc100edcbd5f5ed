"""Numbers as people and spreadsheets write them."""

import re
import unicodedata
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from budgetfx.core.arrays import Array
from budgetfx.core.errors import DataError
from budgetfx.core.names import as_setting

FORMULA_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!")
BLANKS = ("", "NA", "N/A", "n/a", "NaN", "nan", "NAN", "<NA>", "NULL", "null", *FORMULA_ERRORS)
# These mean "no value" among numbers, but can be labels among text.
NUMBER_BLANKS = frozenset(
    {*(blank.casefold() for blank in BLANKS), ".", "-", "--", "---", "\u2013", "\u2014", "?"}
    | {"none", "n.a.", "missing"}
)
_SAMPLE = 2000
_EXPONENT = r"(?:[eE][+-]?\d+)?"
_NUMBER = {
    ".": rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:,\d{{3}})+)(?:\.\d*)?|\.\d+){_EXPONENT}|[+-]?[iI]nf",
    ",": rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:\.\d{{3}})+)(?:,\d*)?|,\d+){_EXPONENT}|[+-]?[iI]nf",
}
_GROUPING = "[ '\u2019]"
_CURRENCY = "[$\u20ac\u00a3\u00a5]"
# A unit follows a space, unless it is a symbol: "12 kg" is a weight, but "12a" is a name.
_WITH_UNIT = (
    rf"^({_CURRENCY}?) ?([-+(]?[\d.,]*\d\)?-?)( ?(?:[%\u00b0]|{_CURRENCY})\S*| [^\d\s]\S*|)$"
)
_EITHER = re.compile("|".join(_NUMBER.values()))


def is_numeric(column_or_dtype: Any) -> bool:
    """Whether it is stored as plain NumPy numbers."""
    dtype = getattr(column_or_dtype, "dtype", column_or_dtype)
    return isinstance(dtype, np.dtype) and dtype.kind in "fiub"


def holds_truths(column: pd.Series) -> bool:
    """Whether it is true and false, with or without holes."""
    return pd.api.types.infer_dtype(column, skipna=True) == "boolean"


def with_columns(frame: pd.DataFrame, changed: Mapping[str, pd.Series]) -> pd.DataFrame:
    """Replace columns at once; one at a time costs pandas the whole width for each."""
    if not changed:
        return frame
    others = frame.drop(columns=list(changed))
    return pd.concat([others, pd.DataFrame(changed, copy=False)], axis=1)[frame.columns]


def looks_numeric(cell: str) -> bool:
    return bool(
        _EITHER.fullmatch(unicodedata.normalize("NFKC", cell).strip().replace("\u2212", "-"))
    )


def decimal_mark(cells: pd.Series) -> str | None:
    """Return the mark that the cells show to be the decimal one, or None if they do not."""
    text = _plain(cells)
    point, comma = (text.str.fullmatch(_NUMBER[mark]) for mark in ".,")
    points, commas = int((point & ~comma).sum()), int((comma & ~point).sum())
    return None if points == commas else "." if points > commas else ","


def could_be_thousands(cells: pd.Series, separator: str) -> str | None:
    """Return a cell such as 1.274 that may mean 1274, in a column that shows no decimal mark.

    Whole numbers beside many such cells suggest that, and so do semicolons.
    """
    text = _plain(cells.dropna())
    dotted = text[text.str.fullmatch(r"[+-]?[1-9]\d{0,2}\.\d{3}")]
    mixed = len(dotted) >= 5 and text.str.fullmatch(r"[+-]?\d{1,3}").any()
    grouped = not text.str.fullmatch(r"[+-]?\d{4,}").any()
    return dotted.iloc[0] if len(dotted) and grouped and (mixed or separator == ";") else None


def typed(
    column: pd.Series, mark: str | None = None, blanks: Collection[str] = BLANKS
) -> pd.Series:
    """Return the column as numbers if every cell is one or is blank, and else as it was.

    `mark` is the file's decimal mark, which settles cells such as 1,234.
    """
    if is_numeric(column) or column.dtype.kind in "mM" or holds_truths(column):
        return column
    if pd.api.types.is_numeric_dtype(column) and column.dtype.kind != "c":
        single = column.dtype.itemsize == 4 and column.dtype.kind == "f"
        if column.dtype.kind in "iub" and not column.hasnans:
            return column.astype(column.dtype.numpy_dtype)
        return column.astype(np.float32 if single else float)
    # A workbook's column may mix text with true numbers, to which no mark applies.
    stored = pd.Series(np.nan, column.index, name=column.name)
    text = column
    if column.dtype == object:
        is_number = column.map(type).isin((int, float, np.int64, np.float64))
        stored = column.where(is_number).astype(float)
        text = column.mask(is_number).map(str, na_action="ignore")
    positions, distinct = pd.factorize(text)
    cells = pd.Series(distinct.astype(str))
    blank = cells.str.strip().isin(blanks).to_numpy()
    if stored.notna().any() or _share_of_numbers(cells[~blank]) > 0:
        numbers, wrong = _parse(cells.mask(blank), mark)
        if not wrong.any():
            return stored.where(positions < 0, np.append(numbers, np.nan)[positions])
    return column.mask(np.append(blank, False)[positions]) if blank.any() else column


def mostly_numbers(column: pd.Series) -> bool:
    """Whether a column of text is readings with some stray cells, rather than labels."""
    if column.dtype.kind in "mM":
        return False
    filled = column.dropna()
    sample = filled.iloc[:: max(1, len(filled) // _SAMPLE)].astype(str)
    return max(_share_of_numbers(sample), _share_of_numbers(sample.drop_duplicates())) > 0.5


def require_numbers(
    column: pd.Series, where: str, *, listable: bool = False, otherwise: str = ""
) -> Array:
    """Return the column's numbers, or refuse it, naming a cell that is not one.

    `listable` says that dataset.missing applies to this column; `otherwise` is a further remedy.
    """
    column = typed(column)
    if is_numeric(column):
        return column.to_numpy()
    if holds_truths(column):
        return column.astype("boolean").to_numpy(dtype=float, na_value=np.nan)
    cells = column.map(str, na_action="ignore").astype("str")
    numbers, wrong = _parse(cells, None)
    if not wrong.any():  # nothing but blanks
        return numbers
    row = int(wrong.argmax())
    cell, label = cells.iloc[row], cells.index[row]  # the label outlasts sorting
    numbered = cells.index.name is None and cells.index.dtype.kind == "i"
    place = f"in data row {label + 1:,}" if numbered else f"at {label}"
    if looks_numeric(_plain(cells.iloc[[row]]).iloc[0]):
        raise DataError(
            f"{where}: column {column.name!r} has {cell!r} {place}, and the decimal mark is "
            "unclear. Write numbers one way, without thousands separators, or for the data "
            "give dataset.decimal=comma or dataset.decimal=point."
        )
    codes = as_setting("missing", cells[wrong].str.strip().unique()[:5])
    remedies = ["Correct it", f"if it means no value give {codes}" * listable, otherwise]
    remedy = ", or ".join(filter(None, remedies))
    raise DataError(
        f"{where}: column {column.name!r} has {cell[:40]!r} {place}, which is not a number. "
        f"{remedy}."
    )


def _share_of_numbers(cells: pd.Series) -> float:
    text = _plain(cells.iloc[:: max(1, len(cells) // _SAMPLE)])
    text = text[~text.str.casefold().isin(NUMBER_BLANKS)]
    return float(text.str.fullmatch(_EITHER.pattern).mean()) if len(text) else 0.0


def _plain(cells: pd.Series) -> pd.Series:
    """Undo typography, grouping by spaces, a unit that all cells share, and accountants' signs."""
    text = cells.astype("str").str.normalize("NFKC").str.replace("\0", "").str.strip()
    text = text.str.replace("\u2212", "-").str.replace(r"^'([-+])", r"\1", regex=True)
    grouped = text.str.match(rf"[-+(]?\d{{1,3}}(?:{_GROUPING}\d{{3}})+(?:\D|$)")
    if grouped.any():
        text = text.mask(grouped, text.str.replace(rf"{_GROUPING}(\d)", r"\1", regex=True))
    if text.str.contains("[ %\u00b0]|" + _CURRENCY).any():
        parts = text.str.extract(_WITH_UNIT)
        units = (parts[0] + parts[2].str.strip()).replace("", None)
        if units.nunique() == 1:
            text = parts[1].fillna(text)
    return text.str.replace(r"^\(([\d.,]+)\)$", r"-\1", regex=True).str.replace(
        r"^([\d.,]+)-$", r"-\1", regex=True
    )


def _parse(cells: pd.Series, mark: str | None) -> tuple[Array, Array]:
    """Return the numbers, and which cells are neither a number nor blank."""
    text = _plain(cells)
    text = text.mask(text.str.casefold().isin(NUMBER_BLANKS))
    mark = decimal_mark(text) or mark
    sound = text.str.fullmatch(_NUMBER[mark or "."])
    if mark is None:
        sound &= ~text.str.contains(",")
    grouping = "." if mark == "," else ","
    plain = text.where(sound).str.replace(grouping, "").str.replace(",", ".")
    return plain.astype(float).to_numpy(), (text.notna() & ~sound).to_numpy()
