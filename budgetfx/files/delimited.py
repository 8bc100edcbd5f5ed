"""CSV and other delimited text, plain or compressed."""

import bz2
import csv
import gzip
import io
import lzma
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import pandas as pd

from budgetfx.core.errors import DataError
from budgetfx.core.limits import require_table
from budgetfx.core.names import counted, fold
from budgetfx.files.cells import BLANKS, decimal_mark
from budgetfx.files.layout import Grid, Hints, Layout, find_layout

OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
SEPARATORS = ",;\t| "
_NO_SEPARATOR = "\x1f"
_ENCODING_BYTES = 1 << 25
_WIDE = 1000  # columns from which pandas parses faster in one piece
_HEAD_LINES, _HEAD_CHARACTERS = 400, 1 << 19


def read_delimited(path: Path, hints: Hints) -> tuple[pd.DataFrame, Layout, str | None]:
    """Return the cells under numbered columns, the layout, and the decimal mark if it shows."""
    encoding = hints.encoding or _encoding(path)
    with _text(path, encoding) as stream:
        head = _head(stream)
    separator = _separator(head, hints)
    grid, line_numbers = _split(head, separator)
    layout = find_layout(grid, hints, path.name)
    body = grid[layout.start :]
    if not body:
        raise DataError(f"{path.name} has a header but no rows.")
    names = _aligned(layout.names, body, separator)
    # Text packs to about a third; the limits are checked again once the true size is known.
    size = path.stat().st_size * (3 if path.suffix.lower() in OPENERS else 1)
    require_table(size * len(head) // sum(map(len, head)), len(names), path.name)

    sample = [cell for row in body[-100:] for cell in row[:100]]
    mark = decimal_mark(pd.Series(sample)) or hints.decimal or hints.usual_decimal
    skip, width = line_numbers[layout.start], max(len(names), *map(len, body))
    wanted_as_text = {fold(name) for name in hints.text}
    as_text = {
        position
        for position, name in enumerate(names)
        if hints.named_rows
        or (wanted_as_text and {fold(name), name.removeprefix("column")} & wanted_as_text)
    }

    lone = hints.every_row and width == 1  # in one column, an empty line is an empty cell

    def parse(**options: Any) -> pd.DataFrame:
        with _text(path, encoding) as stream, warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            for _ in range(skip):
                stream.readline()
            return pd.read_csv(
                stream,
                sep=r"\s+" if separator == " " else separator,
                names=range(width),
                skipinitialspace=True,
                keep_default_na=False,
                skip_blank_lines=not lone,
                **options,
            )

    try:
        blanks = [*BLANKS, *hints.blanks]
        per_column = {i: [""] if i in as_text else blanks for i in range(width)}
        frame = parse(
            decimal=mark or ".",
            dtype=dict.fromkeys(as_text, "str"),
            na_values=per_column if as_text else blanks,
            low_memory=width < _WIDE,
        )
    except pd.errors.ParserError as error:
        if found := re.search(r"Expected \d+ fields in line (\d+)", str(error)):
            raise _too_many_cells(path, f"Line {int(found[1]) + skip:,}") from error
        raise DataError(f"{path.name} has a quotation mark that is never closed.") from error

    if width > len(names) and (extra := frame.iloc[:, len(names) :].notna().any(axis=1)).any():
        raise _too_many_cells(path, f"Data row {extra.argmax() + 1:,}")
    frame = frame.iloc[:, : len(names)]
    if separator == " " and frame.iloc[:, -1].hasnans:
        last = parse(usecols=[len(names) - 1], dtype="str").iloc[:, 0].fillna("")
        if (short := last == "").any():
            raise DataError(
                f"Data row {short.argmax() + 1:,} of {path.name} has fewer cells than the header "
                "has names, and spaces cannot show which is empty. Write NaN in empty cells, "
                "and quote names that hold spaces."
            )
    notes = list(layout.notes)
    if (len(names) > 1 or lone) and (blank := frame.isna().all(axis=1)).any():
        # A row that spells out NaN is a time step at which nothing was observed.
        blank &= parse(usecols=[0], dtype="str").iloc[:, 0].fillna("") == ""
        if hints.every_row:
            blank = blank[::-1].cummin()[::-1]
        frame = frame[~blank]
        if blank.any():
            notes.append(f"Skipped in {path.name}: {counted(int(blank.sum()), 'blank row')}.")
    if mark == ",":
        notes.append(f"{path.name} was read with decimal commas.")
    return frame, Layout(names, layout.start, layout.hits, notes), mark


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
    return guess["encoding"]


def _head(stream: IO[str]) -> list[str]:
    lines: list[str] = []
    size = 0
    for line in stream:
        lines.append(line)
        size += len(line)
        if len(lines) >= _HEAD_LINES or (size > _HEAD_CHARACTERS and len(lines) >= 12):
            break
    return lines


def _separator(head: list[str], hints: Hints) -> str:
    import clevercsv

    lines = [line.strip(" \n") for line in head if line.strip(',;|" \t\n')]
    if not lines:
        return _NO_SEPARATOR
    if stated := re.fullmatch(r'"?sep=(.)"?', lines[0]):
        return stated[1]
    alone = fold(lines[0].strip('"'))
    if alone in map(fold, hints.expect) and not any(
        alone in map(fold, re.split(r'[,;|"\t ]', line)) for line in lines[1:5]
    ):
        return _NO_SEPARATOR
    # Titles mislead a sniffer, so it sees the last lines, and few of them if they are long.
    count = max(2, min(20, len(lines) // 2, 20_000 // len(lines[-1])))
    sample = "\n".join(lines[-count:] if len(lines) > 5 else lines).replace("\0", "")
    dialect = clevercsv.Sniffer().sniff(sample, delimiters=list(SEPARATORS))
    return (dialect and dialect.delimiter) or _NO_SEPARATOR


def _split(head: list[str], separator: str) -> tuple[Grid, list[int]]:
    """Return the rows that are not blank, and how many lines come before each."""
    lines = [line.replace("\t", " ").strip() + "\n" for line in head] if separator == " " else head
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    grid, line_numbers, before = [], [], 0
    for row in reader:
        cells = [cell.strip() for cell in row]
        if any(cells) and not (before == 0 and cells[0].startswith("sep=")):
            if cells[0] == "#" and separator == " ":  # NumPy writes its header as a comment
                del cells[0]
            elif cells[0].startswith("# "):
                cells[0] = cells[0][2:]
            grid.append(cells)
            line_numbers.append(before)
        before = reader.line_num
    return grid, line_numbers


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
