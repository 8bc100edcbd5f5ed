"""Match names as people type them to names as files spell them."""

import re
import shlex
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from budgetfx.core.arrays import Array
from budgetfx.core.errors import DataError, suggest

# A leading apostrophe keeps a spreadsheet from running a cell as a formula.
_FORMULA_GUARD = re.compile(r"^'+(?=[=+\-@\t\r])")
_WHOLE_WITH_POINT = re.compile(r"^(-?\d+)\.0+$")
_PLAIN_PUNCTUATION = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014\u2212", "''\"\"---")


def tidy(name: object) -> str:
    """Return a name or label as text, without what saving a file adds to it."""
    text = unicodedata.normalize("NFC", _FORMULA_GUARD.sub("", str(name)))
    return " ".join(text.replace("\0", "").split())


def fold(name: object) -> str:
    """Return a form that is equal for names that differ only in case, spacing or typography."""
    text = unicodedata.normalize("NFKC", tidy(name)).casefold().translate(_PLAIN_PUNCTUATION)
    text = _WHOLE_WITH_POINT.sub(r"\1", text).removesuffix(".")
    # Between digits a gap matters: plot 1_11 is not plot 11_1.
    return re.sub(r"(?<!\d)_|_(?!\d)", "", re.sub(r"[\s_]+", "_", text))


def listed(value: Any) -> list[Any]:
    """Return a setting that may be nothing, one value or several as a list."""
    if value is None:
        return []
    return list(value) if pd.api.types.is_list_like(value) else [value]


def quoted(names: Iterable[object], most: int = 8) -> str:
    """Return the first few names, for a message."""
    shown = [repr(str(name)) for name in names]
    more = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def as_setting(key: str, values: Iterable[object]) -> str:
    """Return dataset.KEY=[values] as it can be pasted into a shell."""
    texts = (f"{value:.15g}" if isinstance(value, float) else str(value) for value in values)
    items = (f'"{text}"' if re.search(r"[],[({})]", text) else text for text in texts)
    return shlex.quote(f"dataset.{key}=[{','.join(items)}]")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


class Names:
    """Known names, looked up exactly or else forgivingly."""

    def __init__(self, known: Iterable[str], what: str = "column", *, labels: bool = False) -> None:
        """`labels` come from a file and are not typed, so only their letter case may differ."""
        self.known = dict.fromkeys(known)
        self.what, self._key = what, _label_key if labels else fold

    @cached_property
    def _by_fold(self) -> dict[str, list[str]]:
        groups = defaultdict(list)
        for name in self.known:
            groups[self._key(name)].append(name)
        return groups

    def get(self, name: object) -> str | None:
        """Return the known spelling of `name`, or None."""
        if tidy(name) in self.known:
            return tidy(name)
        matches = self._by_fold.get(self._key(name), [])
        if len(matches) > 1:
            raise DataError(f"{str(name)!r} could be any of {quoted(matches)}; spell it exactly.")
        numbered = f"column{tidy(name)}"  # in a file with no header
        return matches[0] if matches else numbered if numbered in self.known else None

    def find(self, name: object, where: str) -> str:
        """Return the known spelling of `name`; `where` says who asked for it."""
        if (found := self.get(name)) is None:
            hint = suggest(str(name), self.known)
            raise DataError(f"{where}: there is no {self.what} {str(name)!r}. {hint}")
        return found

    def find_all(self, names: Any, where: str) -> list[str]:
        return list(dict.fromkeys(self.find(name, where) for name in listed(names)))


def categories(column: pd.Series, *, merge_spellings: bool = True) -> tuple[Array, list[str]]:
    """Return each cell's position among the column's sorted labels (-1 if blank), and the labels.

    With `merge_spellings`, labels that differ only in letter case take the commonest spelling.
    """
    positions, values = pd.factorize(column)
    labels = list(map(tidy, values))
    short = [_WHOLE_WITH_POINT.sub(r"\1", label) for label in labels]
    # Among whole numbers 1.0 is 1, but beside 1.1 it may be a label of its own.
    if len(set(short)) == len(set(labels)) or not any("." in label for label in short):
        labels = short
    if merge_spellings:
        counts = np.bincount(positions[positions >= 0], minlength=len(labels))
        commonest = {_spelling(labels[i]): labels[i] for i in np.argsort(counts, kind="stable")}
        labels = [commonest[_spelling(label)] for label in labels]
    ordered = sorted(set(labels) - {""}, key=natural_order)
    place = {label: position for position, label in enumerate(ordered)}
    lookup = np.array([*(place.get(label, -1) for label in labels), -1], dtype=np.int32)
    return lookup[positions], ordered


def _spelling(name: object) -> str:
    # Short codes such as "a" and "A", or genotypes "Aa" and "AA", differ on purpose.
    label = unicodedata.normalize("NFKC", tidy(name))
    return (
        label.casefold().removesuffix(".") if len(label) > 2 or label.casefold() == "no" else label
    )


def _label_key(name: object) -> str:
    return _spelling(_WHOLE_WITH_POINT.sub(r"\1", tidy(name)))


def natural_order(label: str) -> tuple[list[str], str]:
    return [part.zfill(24) if part.isdigit() else part for part in re.split(r"(\d+)", label)], label
