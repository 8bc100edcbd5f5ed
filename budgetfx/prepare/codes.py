"""Numbers that stand for "no value", such as -200. Only those that leave no doubt are cleared."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from budgetfx.core.arrays import Array
from budgetfx.core.errors import DataError
from budgetfx.core.names import as_setting, counted, listed, quoted
from budgetfx.files.cells import is_numeric, with_columns
from budgetfx.prepare.outliers import Suspect, suspects

_FILL_VALUE = 1e20  # and beyond; nothing that is measured is so large
_NEGATIVE_CODE = re.compile(r"-9+(\.9+)?|-999+0+|-[1-9]\d{0,3}00|-3276[78]|-214748364[78]")


@dataclass(frozen=True)
class Codes:
    """What is known about codes, as plain data that a run can store."""

    stated: list[float] = field(default_factory=list)  # missing wherever they occur
    readings: list[float] = field(default_factory=list)  # never missing
    found: dict[str, list[float]] = field(default_factory=dict)  # column -> its codes

    def clear(self, frame: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
        """Return the frame with holes in place of the codes, and a note for each code."""
        changed: dict[str, pd.Series] = {}
        tally: dict[float, dict[str, int]] = defaultdict(dict)
        for name, dtype in frame.dtypes.items():
            for code in (*self.stated, *self.found.get(name, ())) if is_numeric(dtype) else ():
                column = changed.get(name, frame[name])
                if code not in self.readings and (coded := _equal(column.to_numpy(), code)).any():
                    changed[name], tally[code][name] = column.mask(coded), int(coded.sum())
        notes = []
        for code, counts in tally.items():
            cells = f"{counted(sum(counts.values()), 'cell')} in {quoted(counts, 4)}"
            remedy = f" If it is real, give {as_setting('not_missing', [*self.readings, code])}."
            notes.append(
                f"{code:.15g} was read as missing: {cells}.{remedy * (code not in self.stated)}"
            )
        return with_columns(frame, changed), notes


def split_missing(missing: Any) -> tuple[list[float], list[str]]:
    """Return the numbers and the words of a `missing` setting."""
    numbers, words = [], []
    for entry in listed(missing):
        if math.isfinite(pd.to_numeric(entry, errors="coerce")):
            numbers.append(float(entry))
        else:
            words.append(str(entry))
    return numbers, words


def find_codes(
    columns: Mapping[str, Array], missing: Any, not_missing: Any
) -> tuple[Codes, list[str]]:
    """Find the plain codes, ask about other far-off values, and point out far-off zeros."""
    stated, readings = split_missing(missing)[0], split_missing(not_missing)[0]
    odd = {name: suspects(_without(values, stated + readings)) for name, values in columns.items()}
    plain = {one.value for own in odd.values() for one in own if _is_plain(one)}
    found, zeros = dict[str, list[float]](), list[str]()
    for name, values in columns.items():
        # A logger has one code, so it settles other columns too, and new data in them.
        codes = {one.value for one in odd[name]} & plain
        if plain and len(rest := _without(values, [*stated, *plain])):
            low, high = float(rest.min()), float(rest.max())
            floor = 0 if low >= 0 else 2 * low - high
            codes |= {c for c in plain if c < floor or (c < low and _equal(values, c).sum() > 1)}
        if codes:
            found[name] = sorted(codes)
            odd[name] = suspects(_without(values, [*stated, *readings, *codes]))
        zeros += [name] * any(one.value == 0 and one.rows > 2 for one in odd[name])
        if asked := [one for one in odd[name] if one.value != 0 or one.rows <= 2]:
            raise _question(name, asked)
    note = (
        f"Zeros far from the other values were kept as readings in {quoted(zeros)}. "
        f"If they mean no value, give {as_setting('missing', [*listed(missing), 0])}."
    )
    return Codes(stated, readings, found), [note] * bool(zeros)


def _is_plain(suspect: Suspect) -> bool:
    written_as_one = _NEGATIVE_CODE.fullmatch(f"{suspect.value:.15g}") and suspect.rows > 1
    return bool(written_as_one) or abs(suspect.value) >= _FILL_VALUE


def _question(name: str, asked: list[Suspect]) -> DataError:
    values = [one.value for one in asked]
    held = " and ".join(f"{one.value:.15g} in {counted(one.rows, 'row')}" for one in asked)
    return DataError(
        f"Column {name!r} holds {held}, far from its other values. If that means no value, give "
        f"{as_setting('missing', values)}; if it is a reading, "
        f"{as_setting('not_missing', values)}."
    )


def _equal(values: Array, code: float) -> Array:
    """To the 15 digits that messages print, since parsers round the last ones differently."""
    return np.abs(values - code) <= 1e-14 * abs(code)


def _without(values: Array, codes: Collection[float]) -> Array:
    real = np.isfinite(values)
    for code in codes:
        real &= ~_equal(values, code)
    return values[real]
