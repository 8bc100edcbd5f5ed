"""CSV and other delimited text, plain or compressed."""

import bz2
import gzip
import io
import lzma
import re
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from budgetfx.core.errors import DataError
from budgetfx.core.limits import require_table
from budgetfx.core.names import counted, fold
from budgetfx.files.cells import could_be_thousands, decimal_mark, is_numeric, looks_numeric
from budgetfx.files.layout import Grid, Hints, Layout, find_layout
from budgetfx.files.lines import odd_lines, split_lines
from budgetfx.files.separators import find_separator

OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_ENCODING_BYTES = 1 << 25
_WIDE = 1000  # columns from which pandas parses faster in one piece
_HEAD_LINES, _HEAD_CHARACTERS = 400, 1 << 19


def read_delimited(path: Path, hints: Hints) -> tuple[pd.DataFrame, Layout, str | None]:
    """Return the cells under numbered columns, the layout, and the decimal mark if it shows."""
    file = _File(path, hints)
    sample = file.head.iloc[-100:, :100]
    mark = decimal_mark(sample.drop(columns=file.names_at, errors="ignore").stack())
    frame = file.parse(mark := mark or hints.decimal)
    if mark is None and (mark := file.late_mark(frame)) == ",":
        frame = file.parse(mark)
    frame, notes = frame.iloc[:, : len(file.names)], [*file.layout.notes, *file.notes]
    if (len(file.names) > 1 or file.lone) and (blank := frame.isna().all(axis=1)).any():
        # A row that spells out NaN is a time step at which nothing was observed.
        blank &= file.cells([0]).iloc[:, 0].fillna("") == ""
        if hints.every_row:
            blank = blank[::-1].cummin()[::-1]
        frame = frame[~blank]
        if blank.any():
            notes.append(f"Skipped in {path.name}: {counted(int(blank.sum()), 'blank row')}.")
    if mark == ",":
        notes.append(f"{path.name} was read with decimal commas.")
    if not (hints.encoding or file.encoding.lower().startswith(("utf", "ascii"))):
        notes.append(
            f"{path.name} is not UTF, and was read as {file.encoding}. If names look wrong, save "
            "it as UTF-8, or for the data give dataset.encoding."
        )
    return frame, replace(file.layout, names=file.names, notes=notes), mark


class _File:
    """What its first lines show, and ways to read the rest."""

    def __init__(self, path: Path, hints: Hints) -> None:
        self.path, self.hints, self.encoding = path, hints, hints.encoding or _encoding(path)
        with _text(path, self.encoding) as stream:
            head = _head(stream)
        self.separator = find_separator(head, hints)
        rows = list(split_lines(head, self.separator))
        grid = [cells for _, cells in rows]
        self.layout = find_layout(grid, hints, path.name)
        self.above, self.body = grid[: self.layout.start], grid[self.layout.start :]
        if not self.body:
            raise DataError(f"{path.name} has a header but no rows.")
        self.names = _aligned(self.layout.names, self.body, self.separator)
        # Text packs to about a third; the limits are checked again once the true size is known.
        size = path.stat().st_size * (3 if path.suffix.lower() in OPENERS else 1)
        require_table(size * len(head) // sum(map(len, head)), len(self.names), path.name)
        self.start = rows[self.layout.start][0].start
        self.width = max(len(self.names), *map(len, self.body))
        self.lone = hints.every_row and self.width == 1  # an empty line is then an empty cell
        self.names_at, self.labels_at = self._places(hints.text), self._places(hints.labels)
        self.skipped: set[int] | None = None  # lines, once the file has been searched for them
        self.notes: list[str] = []

    @cached_property
    def head(self) -> pd.DataFrame:
        padded = [row + [""] * (self.width - len(row)) for row in self.body]
        return pd.DataFrame(np.array(padded, dtype=object), dtype=object)

    def _places(self, wanted: Sequence[object]) -> list[int]:
        keys = set(map(fold, wanted))
        named = enumerate(self.names) if keys else ()
        return [i for i, name in named if {fold(name), name.removeprefix("column")} & keys]

    def _read(self, **options: Any) -> pd.DataFrame:
        with _text(self.path, self.encoding) as stream, warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            for _ in range(self.start):
                stream.readline()
            kept = (
                line for i, line in enumerate(stream, self.start) if i not in (self.skipped or ())
            )
            return pd.read_csv(
                io.StringIO("".join(kept)) if self.skipped else stream,
                sep=r"\s+" if self.separator == " " else self.separator,
                names=range(self.width),
                skipinitialspace=True,
                keep_default_na=False,
                skip_blank_lines=not self.lone,
                **options,
            )

    def cells(self, columns: Sequence[int]) -> pd.DataFrame:
        return self._read(usecols=list(columns), dtype="str")

    def parse(self, mark: str | None) -> pd.DataFrame:
        holes, count = self.hints.holes, len(self.names)
        as_text = set(range(self.width) if self.hints.named_rows else self.names_at)
        per_column = {i: [""] if i in as_text else holes for i in range(self.width)}
        try:
            frame = self._read(
                decimal=mark or ".",
                dtype=dict.fromkeys([*as_text, *self.labels_at], "str"),
                na_values=per_column if as_text else holes,
                low_memory=self.width < _WIDE,
            )
        except pd.errors.ParserError as error:
            if not (found := re.search(r"Expected \d+ fields in line (\d+)", str(error))):
                raise DataError(
                    f"{self.path.name} has a quotation mark that is never closed."
                ) from error
            if self._search():
                return self.parse(mark)
            raise _too_many_cells(self.path, f"Line {int(found[1]) + self.start:,}") from error
        extra, needed = frame.iloc[:, count:].notna().any(axis=1), self._needed()
        # Each line is looked at only if the columns show that some may be short, or headers.
        last = frame[needed - 1]
        odd = last.hasnans or (not is_numeric(last) and (last == self.names[needed - 1]).any())
        if (odd or extra.any()) and self._search():
            return self.parse(mark)
        if extra.any():
            raise _too_many_cells(self.path, f"Data row {extra.argmax() + 1:,}")
        return frame

    def _needed(self) -> int:
        """The cells that a row must have. A last column of remarks may be left off."""
        usual = Counter(map(len, self.body)).most_common(1)[0][0]
        beyond = [cell for row in self.body for cell in row[usual:]]
        named = max((i + 1 for i, name in enumerate(self.names) if name), default=1)
        remarks = any(beyond) or re.search(r"(?i)comment|note|remark|flag", self.names[named - 1])
        spare = remarks and self.separator != " " and not any(map(looks_numeric, beyond))
        return min(usual, named) if spare else named

    def _search(self) -> bool:
        """Look once for odd lines, and return whether any are to be skipped."""
        if self.skipped is not None:
            return False
        with _text(self.path, self.encoding) as stream:
            rows = (
                row for row in split_lines(stream, self.separator) if row[0].start >= self.start
            )
            self.skipped, repeats, shorts = odd_lines(
                rows, self.above, self._needed(), self.hints.short_rows, self.path.name
            )
        done = "Skipped" if self.hints.short_rows == "skip" else "Padded"
        for count, verb, what in (
            (repeats, "Skipped", "repeated header line"),
            (shorts, done, "short row"),
        ):
            self.notes += [f"{verb} in {self.path.name}: {counted(count, what)}."] * bool(count)
        return bool(self.skipped)

    def late_mark(self, frame: pd.DataFrame) -> str | None:
        """The decimal mark of a file whose first rows show none."""
        cells, usual = self.head, self.hints.usual_decimal
        columns = [i for i in frame if frame[i].dtype.kind not in "iub" and i not in self.names_at]
        doubt = ";" if usual == "," else self.separator
        if len(frame) > len(cells) and columns:
            plain = cells.iloc[:, :100].stack().str.fullmatch(r"-?\d+\.\d{3}").mean() > 0.5
            cells = cells if plain and doubt != ";" else self.cells(columns)
        cells = cells[cells.columns.intersection(columns)]
        distinct = pd.Series(pd.unique(cells.to_numpy().ravel()), dtype="str").dropna()
        if mark := decimal_mark(distinct) or (
            usual if (usual, self.separator) != (",", ",") else None
        ):
            return mark
        for position, column in cells.items():
            if cell := could_be_thousands(column, doubt):
                raise DataError(
                    f"{self.path.name}: column {self.names[position]!r} has {cell!r}, and nothing "
                    "shows whether that point marks thousands. Write such numbers without it, or "
                    "with a fourth decimal; or for the data give dataset.decimal=comma if it does, "
                    "and dataset.decimal=point if not."
                )
        return "." if distinct.str.fullmatch(r"[+-]?\d+\.\d{3}").any() else None


def _binary(path: Path) -> IO[bytes]:
    return OPENERS.get(path.suffix.lower(), open)(path, "rb")


def _text(path: Path, encoding: str) -> IO[str]:
    return io.TextIOWrapper(_binary(path), encoding)


def _encoding(path: Path) -> str:
    import chardet

    with _binary(path) as stream:
        start = stream.read(_ENCODING_BYTES)
    guess = chardet.detect(start, max_bytes=_ENCODING_BYTES, include_encodings=ENCODINGS)
    if guess["encoding"] is None:
        raise DataError(f"{path.name} is not text. Save it as CSV, Parquet, xlsx, npz or HDF5.")
    return "utf-8" if guess["encoding"] == "ascii" else guess["encoding"]


def _head(stream: IO[str]) -> list[str]:
    lines: list[str] = []
    size = 0
    for line in stream:
        lines.append(line)
        size += len(line)
        if len(lines) >= _HEAD_LINES or (size > _HEAD_CHARACTERS and len(lines) >= 12):
            break
    return lines


def _aligned(names: list[str], body: Grid, separator: str) -> list[str]:
    """Give the row names of R and pandas, which have no heading, a blank one."""
    longer = all(len(row) == len(names) + 1 for row in body) and any(row[-1] for row in body)
    first = [row[0] for row in body]
    counts = first in ([str(n + origin) for n in range(len(body))] for origin in (0, 1))
    # With commas, the extra cell may be the tail of a decimal comma.
    dates = re.fullmatch(r"\d+[-/.]\d+[-/.]\d+", first[0])
    row_names = separator != "," and (counts or dates or not first[0][-1:].isdigit())
    return ["", *names] if longer and row_names else names


def _too_many_cells(path: Path, row: str) -> DataError:
    return DataError(
        f"{row} of {path.name} has more cells than the header has names. Quote any cell that "
        "holds the separator, such as a number with a decimal comma."
    )
