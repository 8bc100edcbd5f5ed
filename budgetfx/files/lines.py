"""Lines of delimited text that are not whole rows: short ones, and headers that come again."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from budgetfx.core.errors import DataError
from budgetfx.files.cells import looks_numeric
from budgetfx.files.layout import Grid

BLOCK = 16  # lines; Excel leaves off the last columns of each such block that has nothing in them
_NOTE = re.compile(r"#|(grand |sub)?(total|sum|mean|average)", re.IGNORECASE)


def split_lines(lines: Iterable[str], separator: str) -> Iterator[tuple[range, list[str]]]:
    """Yield the cells of each row that is not blank, with the lines that it takes."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    reader, before = csv.reader(lines, delimiter=separator, skipinitialspace=True), 0
    for row in reader:
        cells = [cell.strip() for cell in row]
        if any(cells) and not (before == 0 and cells[0].startswith("sep=")):
            if cells[0] == "#" and separator == " ":  # NumPy writes its header as a comment
                del cells[0]
            elif cells[0].startswith("# ") and len(cells) > 1:
                cells[0] = cells[0][2:]
            yield range(before, reader.line_num), cells
        before = reader.line_num


def odd_lines(
    rows: Iterable[tuple[range, list[str]]],
    above: Grid,
    width: int,
    short_rows: str | None,
    where: str,
) -> tuple[set[int], int, int]:
    """Return the lines to skip, and the counts of rows that repeat `above`, and of short ones."""
    skipped, shorts, end = set[int](), list[tuple[range, int]](), 0
    known, titles = set(map(tuple, above)), {(row[0], len(row)) for row in above if row}
    for lines, cells in rows:
        end = lines.stop
        # A logger's title line comes again with another date or serial number.
        if tuple(cells) in known or (len(cells) > width and (cells[0], len(cells)) in titles):
            skipped.update(lines)
        elif len(cells) < width and any(map(looks_numeric, cells)) and not _NOTE.match(cells[0]):
            shorts.append((lines, len(cells)))
    blocks, repeats = Counter((lines.start // BLOCK, size) for lines, size in shorts), len(skipped)
    trimmed = {key for key, n in blocks.items() if n == BLOCK or 3 < n == end - key[0] * BLOCK}
    shorts = [
        (lines, size) for lines, size in shorts if (lines.start // BLOCK, size) not in trimmed
    ]
    for lines, size in shorts:
        if short_rows is None:
            raise DataError(
                f"Line {lines.stop:,} of {where} has fewer cells than the header has names "
                f"({size} for {width}), so which is empty is unclear. Mend it, or for the data "
                "give dataset.short_rows=skip to leave such rows out, or dataset.short_rows=pad "
                "if they lack their last cells."
            )
        skipped.update(lines if short_rows == "skip" else ())
    return skipped, repeats, len(shorts)
