"""Numbers that stand for "no value", such as -200 or 9999."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from budgetfx.core.arrays import Array
from budgetfx.core.errors import DataError
from budgetfx.core.names import counted, listed, quoted
from budgetfx.files.cells import is_numeric, with_columns

# A value's isolation is its gap to the nearest reading, over that reading's gap to the middle one.
CODE_ISOLATION = 2.0  # enough for a repeated value that is written like a code
LONE_CODE_ISOLATION = 10.0  # the same for one that occurs once
DOUBTFUL_ISOLATION = 3.0  # any other repeated value this far out is refused
REPEATED, SPIKE = 3, 10  # counts
MANY_LEVELS = 10

_NINES = re.compile(r"-9|-?99+(\.9+)?|-?999+0+|-9\.99+")
_INTEGER_LIMITS = (-32768, -32767, 32767, 65535, -(2**31), 2**31 - 1, 2**32 - 1)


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
                if (coded := column.to_numpy() == code).any():
                    changed[name], tally[code][name] = column.mask(coded), int(coded.sum())
        notes = [
            f"{code:g} was read as missing: {counted(sum(counts.values()), 'cell')} in "
            f"{quoted(counts, 4)}."
            + (
                ""
                if code in self.stated
                else f" If it is real, give dataset.not_missing=[{code:g}]."
            )
            for code, counts in tally.items()
        ]
        return with_columns(frame, changed), notes


def split_missing(missing: Any) -> tuple[list[float], list[str]]:
    """Return the numbers and the words of a `missing` setting."""
    numbers, words = [], []
    for entry in listed(missing):
        number = pd.to_numeric(entry, errors="coerce")
        if math.isfinite(number):
            numbers.append(float(number))
        else:
            words.append(str(entry))
    return numbers, words


def find_codes(
    columns: Mapping[str, Array], stated: Collection[float], readings: Collection[float]
) -> tuple[Codes, list[str]]:
    """Find the plain codes, refuse the doubtful ones, and point out far-off zeros."""
    found: dict[str, list[float]] = defaultdict(list)
    suspects, zeros = [], []
    for name, values in columns.items():
        for extreme in _isolated_extremes(_readings(values, stated)):
            if extreme.value in readings:
                continue
            if extreme.value == 0:
                zeros += [name] if extreme.doubtful else []
            elif extreme.plain:
                found[name].append(extreme.value)
            else:
                suspects.append((name, extreme))
    # A logger has one code, so what is plain in one column settles the others.
    plain = {code for codes in found.values() for code in codes}
    for name, extreme in suspects:
        if extreme.value in plain and (extreme.apart or extreme.doubtful):
            found[name].append(extreme.value)
        elif extreme.doubtful:
            value = f"{extreme.value:.10g}"
            raise DataError(
                f"Column {name!r} holds {value} in {extreme.count:,} rows, far from its other "
                f"values. If that is a code for no value, give dataset.missing=[{value}]; "
                f"if it is a reading, dataset.not_missing=[{value}]."
            )
    notes = [
        f"Zeros far from the other values were kept as readings in {quoted(zeros)}. "
        "If they mean no value, give dataset.missing=[0]."
    ]
    # In new data the logger's negative code may turn up in a column that had none so far.
    for name, values in columns.items() if plain else ():
        if len(real := _readings(values, [*stated, *found.get(name, ())])):
            low, reach = float(real.min()), float(real.max()) - float(real.min())
            found[name] += [c for c in plain if c < min(-1, 0 if low >= 0 else low - reach)]
    distinct = {name: sorted(set(codes)) for name, codes in found.items() if codes}
    return Codes(list(stated), list(readings), distinct), notes if zeros else []


@dataclass(frozen=True)
class _Extreme:
    value: float
    count: int
    isolation: float
    apart: bool  # by many of the steps between the nearest readings
    only_negative: bool
    levels: int  # of the other values

    @property
    def plain(self) -> bool:
        if not _written_like_a_code(self.value):
            return False
        round_number = _is_negative_hundreds(self.value)
        if self.levels < 2:
            return abs(self.value) >= 999 and not round_number
        if self.levels < MANY_LEVELS and round_number:  # perhaps a dial's setting
            return self.isolation >= LONE_CODE_ISOLATION
        if self.count == 1:
            return self.isolation >= LONE_CODE_ISOLATION and not round_number
        return self.isolation >= CODE_ISOLATION or (self.only_negative and self.apart)

    @property
    def doubtful(self) -> bool:
        negative_flag = self.only_negative and self.apart and self.value.is_integer()
        # Readings crowd up to the limit of a sensor that saturates; below a code there is a gap.
        spike = _written_like_a_code(self.value) and self.apart and self.count >= SPIKE
        far = (
            self.isolation >= DOUBTFUL_ISOLATION
            or negative_flag
            or (spike and self.isolation > 0.3)
        )
        return far and self.count >= REPEATED and self.levels >= MANY_LEVELS


def _readings(values: Array, codes: Collection[float]) -> Array:
    real = np.isfinite(values)
    for code in codes:
        real &= values != code
    return values[real]


def _isolated_extremes(values: Array) -> Iterator[_Extreme]:
    """Describe the lowest and highest values, and the next ones where those are codes."""
    if len(values) < 2 or values.dtype.kind == "b":
        return
    ends = values.min(), values.max()
    if not any((values == end).sum() > 1 or _written_like_a_code(_as_written(end)) for end in ends):
        return
    levels, counts = np.unique(values, return_counts=True)
    for direction in (1, -1):
        ordered, repeats = levels[::direction], counts[::direction]
        # Surveys use neighbouring codes, such as 98 and 99 or -9, -8 and -7.
        for size in range(1, min(3, len(ordered) - 1) + 1):
            rest = ordered[size:].astype(float)
            value = _as_written(ordered[size - 1])
            middle = rest[len(rest) // 2 if len(rest) >= MANY_LEVELS else -1]
            gap, reach = abs(value - rest[0]), abs(rest[0] - middle)
            steps = np.abs(np.diff(rest[: MANY_LEVELS + 1]))
            extreme = _Extreme(
                value=value,
                count=int(repeats[:size].sum()),
                isolation=gap / reach if reach else 0.0,
                apart=not len(steps) or gap > 5 * np.median(steps),
                only_negative=value < 0 <= rest[0],
                levels=len(rest),
            )
            if size == 1 or extreme.isolation >= CODE_ISOLATION:
                for level, count in zip(ordered[:size], repeats[:size], strict=True):
                    yield replace(extreme, value=_as_written(level), count=int(count))


def _as_written(value: Any) -> float:
    """Return the shortest decimal that gives this value, so that float32 -999.9 is -999.9."""
    return float(str(value))


def _written_like_a_code(value: float) -> bool:
    return (
        bool(_NINES.fullmatch(f"{value:.12g}"))
        or value in _INTEGER_LIMITS
        or abs(value) >= 1e20
        or _is_negative_hundreds(value)
    )


def _is_negative_hundreds(value: float) -> bool:
    return -1e6 <= value < 0 and value % 100 == 0
