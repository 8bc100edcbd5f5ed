"""Find the table among titles, group headings, units lines and notes."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import pandas as pd

from budgetfx.core.errors import DataError
from budgetfx.core.names import counted, fold, quoted, tidy
from budgetfx.files.cells import BLANKS, NUMBER_BLANKS, is_numeric, looks_numeric

Grid = list[list[str]]
MOST_UNITS_LINES = 3
_STARTS_AS_A_NUMBER = re.compile(r"\W{0,2}\d[\d.,:/ -]*\d(?![\d^])")
_FOOTNOTE = re.compile(r"\W+|\W*[^\W\d].*[: ].*|\(\d+ rows\)")
_FIELD_WIDTH = re.compile(r"\d*[sdn]")  # as under the header of an RDB file


@dataclass(frozen=True, kw_only=True)
class Hints:
    """What the caller knows about a file before it is read."""

    expect: Sequence[object] = ()  # names that the header should hold
    text: Sequence[object] = ()  # columns of names, in which 007 is not 7 and NA is not a hole
    labels: Sequence[object] = ()  # columns of classes, in which 1.10 is not 1.1
    blanks: Sequence[str] = ()  # words that mean "no value"
    words: Sequence[str] = ()  # that usually do, but are labels here
    short_rows: str | None = None  # skip or pad
    date_order: str | None = None  # dmy, mdy or ymd
    header: bool | None = None
    sheet: str | None = None
    decimal: str | None = None  # "." or ","
    usual_decimal: str | None = None  # the training file's, for a file that shows none
    encoding: str | None = None
    every_row: bool = False  # one with no readings is a row too, unless it ends the file
    named_rows: bool = False  # every row is wanted, as text: the caller knows their names

    @property
    def holes(self) -> list[str]:
        """Every word that means "no value"."""
        return [word for word in (*BLANKS, *self.blanks) if word not in self.words]


@dataclass(frozen=True)
class Layout:
    """Where the data start, and what the columns are called."""

    names: list[str]
    start: int
    hits: int = 0  # how many of the expected names the header holds
    notes: list[str] = field(default_factory=list)


def find_layout(grid: Grid, hints: Hints, where: str) -> Layout:
    """Judge from the first rows of a file, none of them blank."""
    if not grid:
        raise DataError(f"{where} is empty.")
    expected = {fold(name) for name in hints.expect}
    body = grid[len(grid) // 2 :][-20:]
    numeric = _numeric_columns(body, hints)
    width = max(map(len, body))
    used = max(sum(map(bool, row)) for row in body)

    def likeness_to_a_header(position: int) -> tuple[bool, int, int, int]:
        cells = [cell for cell in grid[position] if cell]
        words = [cell for cell in cells if _is_word(cell, hints)]
        hits = len(expected.intersection(map(fold, words)))
        fits = 2 * len(cells) > used and (len(cells) <= width or hits > 0)
        return fits, hits, len(words), len(set(words))

    labelled = [row for row in range(len(grid)) if _mostly_words(grid[row], numeric, hints)]
    candidates = labelled if numeric and not hints.named_rows else range(len(grid))
    first_full = next(row for row in range(len(grid)) if 2 * sum(map(bool, grid[row])) > used)
    top = max(sorted({first_full, *candidates}), key=likeness_to_a_header)
    names = [tidy(cell) for cell in grid[top]]
    hits = len(expected.intersection(map(fold, names)))

    if hints.header is False and not likeness_to_a_header(top)[1]:
        return Layout([f"column{number + 1}" for number in range(width)], first_full)
    if hints.header is None and not hints.named_rows and _is_data(names, numeric, hits):
        raise DataError(
            f"{where} seems to have no header: it starts with {quoted(names, 3)}. Add one, or "
            "give dataset.header=false for the names column1, column2, ... "
            "(dataset.header=true if those are the names)."
        )
    start = top + 1
    while not hints.named_rows and start in labelled and start <= top + MOST_UNITS_LINES:
        if not all(map(_FIELD_WIDTH.fullmatch, grid[start])) and _has_data(
            grid[start], grid[start + 1 :]
        ):
            break
        start += 1
    notes = [f"Skipped above the header of {where}: {counted(top, 'line')}."] if top else []
    if start > top + 1:
        units = quoted(filter(None, grid[top + 1]), 3)
        notes.append(f"Skipped below the header of {where}, as units: {units}.")
    if repeated_names(names) and (top or start > top + 1):
        upper = top - 1 if top else top
        joined = _joined(grid[upper], grid[upper + 1])
        if not repeated_names(joined):
            names, notes = joined, [f"The header of {where} is two rows, joined with '_'."]
    return Layout(names, start, hits, notes)


def repeated_names(names: Sequence[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if name and count > 1]


def drop_other_rows(
    frame: pd.DataFrame, where: str, every_row: bool
) -> tuple[pd.DataFrame, list[str]]:
    """Drop comments, headers that recur in joined files, and notes at the foot."""
    words = [name for name, dtype in frame.dtypes.items() if not is_numeric(dtype)]
    notes = []
    if len(words) == frame.shape[1] > 1:
        again = frame[words[-1]] == words[-1]
        if again.any() and (again := again & (frame == frame.columns).all(axis=1)).any():
            frame = frame[~again]
            notes.append(
                f"Skipped in {where}: {counted(int(again.sum()), 'repeat')} of the header."
            )
    if words[:1] == [frame.columns[0]]:
        remarks = frame.iloc[:, 0].astype("str").str.startswith("# ")
        if remarks.any() and (remarks := remarks & frame.iloc[:, -1].isna()).any():
            frame = frame[~remarks]
            notes.append(f"Skipped in {where}: {counted(int(remarks.sum()), 'comment')}.")
    while words and len(frame) > 1 and len(filled := frame.iloc[-1].dropna()):
        label, name = filled.iloc[0], filled.index[0]
        alone = len(filled) == 1 < frame.shape[1] and name == frame.columns[0]
        footnote = alone and _FOOTNOTE.fullmatch(str(label)) and str(label).strip() != "-"
        if every_row and frame[name].iloc[:-1].notna().all() and words[:1] == [name]:
            key, before = str(label), str(frame[name].iloc[-2])  # a row of holes still has its key
            footnote = footnote and (
                (":" in key and ":" not in before) or not re.search(r"\w", key)
            )
        if not footnote or (frame[name] == label).sum() > 1:
            break
        frame = frame.iloc[:-1]
        notes.append(f"Skipped at the foot of {where}: the row {label!r}.")
    return frame, notes


def _is_word(cell: str, hints: Hints) -> bool:
    return not (cell.casefold() in NUMBER_BLANKS or cell in hints.blanks or looks_numeric(cell))


def _numeric_columns(body: Grid, hints: Hints) -> list[int]:
    votes = Counter[int]()
    for row in body[-5:]:
        for position, cell in enumerate(row[:200]):
            votes[position] += looks_numeric(cell) - _is_word(cell, hints)
    return sorted(position for position, vote in votes.items() if vote > 0)


def _mostly_words(row: list[str], numeric: list[int], hints: Hints) -> bool:
    cells = [row[position] for position in numeric if position < len(row)]
    only_dashes = not "".join(row).strip("-")  # the unit of a plain number, or a ruled line
    return only_dashes or sum(_is_word(cell, hints) - looks_numeric(cell) for cell in cells) > 0


def _has_data(row: list[str], below: Grid) -> bool:
    """Whether a row with words among its numbers has a date, a number or a label of the data."""
    below = below[:3] + [later for later in below[3:] if later != row]  # the header may come again
    return any(
        _STARTS_AS_A_NUMBER.match(cell)
        or (
            cell.strip("-") and any(later[position : position + 1] == [cell] for later in below[3:])
        )
        for position, cell in enumerate(row)
    )


def _is_data(names: list[str], numeric: list[int], hits: int) -> bool:
    """Whether a would-be header is a row of readings. Wavelengths and site numbers are names."""
    cells = [names[position] for position in numeric if position < len(names)]
    if not cells or not all(looks_numeric(cell) or cell.casefold() == "nan" for cell in cells):
        return False
    numbers = pd.to_numeric(pd.Series(cells), errors="coerce")
    ordered = numbers.is_monotonic_increasing or numbers.is_monotonic_decreasing
    return bool(repeated_names(cells)) or not (hits or (ordered and len(cells) > 5))


def _joined(upper: list[str], lower: list[str]) -> list[str]:
    names, group = [], ""
    for position, cell in enumerate(lower):
        group = (upper[position] if position < len(upper) else "") or group
        names.append(tidy("_".join(filter(None, (group, cell)))))
    return names
