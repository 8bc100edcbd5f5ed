"""Values that lie too far from the rest of their column to pass without a word."""

import re
from typing import NamedTuple

import numpy as np

from budgetfx.core.arrays import Array

LEVELS = 10  # other values, below which a column may be a dial or a flag
TAIL = 15  # largest deviations, which show how heavy a tail is
SURPRISE = 10  # a Pareto tail makes such a jump in one column of 2,000
NEARLY_ALL = 0.9  # of the variance
_LIKE_A_CODE = re.compile(r"-9|-?99+(\.9+)?|-?999+0+|-[1-9]\d{0,3}00|-?3276[78]|65535")
_FULL_SCALES = (1, 100)  # a valve that is open, or humidity in fog


class Suspect(NamedTuple):
    value: float
    rows: int


def suspects(values: Array) -> list[Suspect]:
    """`values` are finite. Only the lowest and highest few can be suspects."""
    if len(values) < 3 or values.dtype.kind == "b":
        return []
    levels, counts = np.unique(values, return_counts=True)
    # The shortest decimal that gives a value, so that float32 -999.9 is -999.9.
    ends = [*range(len(levels))[:3], *range(len(levels))[-3:]]
    written = {i: float(str(levels[i])) for i in ends}
    levels = levels.astype(float)
    odd = set(_hold_the_variance(levels, counts))
    for order in (np.arange(len(levels)), np.arange(len(levels))[::-1]):
        # Surveys use neighbouring codes, such as 98 and 99 or -9, -8 and -7.
        for size in range(min(3, len(levels) - 1), 0, -1):
            own, rest = order[:size].tolist(), order[size:]
            if _apart([written[i] for i in own], counts[own], levels[rest]):
                odd.update(own)
                break
    full = [scale for scale in _FULL_SCALES if levels[-1] == scale and levels[0] >= 0]
    return [Suspect(written[i], int(counts[i])) for i in sorted(odd) if written[i] not in full]


def _apart(own: list[float], counts: Array, rest: Array) -> bool:
    """Whether a gap parts some extreme values from the rest, which start beside them."""
    gap, middle = abs(own[-1] - rest[0]), rest[len(rest) // 2 if len(rest) >= LEVELS else -1]
    reach, step = abs(rest[0] - middle), np.abs(np.diff(rest[: LEVELS + 1]))
    coded = [bool(_LIKE_A_CODE.fullmatch(f"{value:.15g}")) for value in own]
    if len(rest) < 2:  # a dial or a flag, unless the value has no other meaning
        return all(coded) and abs(own[-1]) >= 999 and own[-1] % 100 != 0
    # Readings crowd up to the limit of a sensor that saturates; beside a code there is a gap.
    clear, repeated = gap > 5 * np.median(step), bool((counts > 1).all())
    if len(rest) < LEVELS:
        return any(coded) and gap > (10 if own[-1] % 100 == 0 else 2) * reach
    flag = own[-1] < 0 <= rest[0] and all(value.is_integer() for value in own)
    if flag and repeated and clear and (counts.sum() >= LEVELS or gap > reach / 2):
        return True
    if any(coded) and (repeated or all(coded)):
        spike = counts.sum() >= LEVELS and len(own) == 1
        return clear and gap > (0.3 if spike else 2 if repeated else 4) * reach
    return repeated and counts.sum() > 2 and gap > (3 if own[-1] <= 0 else 6) * reach


def _hold_the_variance(levels: Array, counts: Array) -> list[int]:
    """The one or two cells that hold nearly all of it, if the others' tail cannot explain that."""
    away = np.abs(levels - levels[np.searchsorted(np.cumsum(counts), counts.sum() / 2)])
    order = np.argsort(-away)[: TAIL + 3]
    top = away[order].repeat(np.minimum(counts[order], TAIL + 3))[
        : min(TAIL + 3, counts.sum() // 2)
    ]
    top = top[top > 0]
    if len(top) < LEVELS:
        return []
    # Rain rests at 0, and a few drops say little of how large a storm can be.
    least = 0.6 if levels[0] == 0 and counts[0] > counts.sum() / 4 else 0.15
    for cells in (2, 1):
        heaviness = max(np.log(top[cells:-1] / top[-1]).mean(), least)  # Hill's estimate
        jump = np.log(top[cells - 1] / top[cells])
        held = np.square(top[:cells] / top[0]).sum() / (counts @ np.square(away / top[0]))
        if jump > SURPRISE * heaviness / cells**0.5 and held > NEARLY_ALL:
            return order[away[order] >= top[cells - 1]].tolist()
    return []
