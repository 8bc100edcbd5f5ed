"""Which character parts the cells of a line."""

import re
from collections import Counter

from budgetfx.core.names import fold
from budgetfx.files.cells import looks_numeric
from budgetfx.files.layout import Hints
from budgetfx.files.lines import split_lines

SEPARATORS = "\t;|, "
_NO_SEPARATOR = "\x1f"
_LINES, _CHARACTERS = 100, 200_000  # that are looked at


def find_separator(head: list[str], hints: Hints) -> str:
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
    if evident := _evident(lines, hints):
        return evident
    import clevercsv

    # Titles mislead a sniffer, so it sees the last lines, and few of them if they are long.
    count = max(2, min(20, len(lines) // 2, 20_000 // len(lines[-1])))
    sample = "\n".join(lines[-count:] if len(lines) > 5 else lines).replace("\0", "")
    dialect = clevercsv.Sniffer().sniff(sample, delimiters=list(SEPARATORS))
    return (dialect and dialect.delimiter) or _NO_SEPARATOR


def _evident(lines: list[str], hints: Hints) -> str | None:
    """One that cuts every line alike, or cuts the expected names out of a line like the rest."""
    lines = lines[: max(2, min(_LINES, _CHARACTERS // len(lines[-1])))]
    expected = set(map(fold, hints.expect))
    for separator in SEPARATORS.strip(" "):
        rows = [cells for _, cells in split_lines(lines, separator)]
        width = Counter(map(len, rows[len(rows) // 2 :])).most_common(1)[0][0] if rows else 0
        full = [row for row in rows if len(row) == width > 1]
        named = any(expected.intersection(map(fold, row)) for row in full[:5])
        if named or (len(full) == len(rows) > 1 and not any(map(looks_numeric, rows[0][:1]))):
            return separator
    return None
