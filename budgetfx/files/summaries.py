"""Rows of totals, means and extremes, known by their labels or by their arithmetic."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from budgetfx.core.arrays import Array
from budgetfx.files.cells import is_numeric

_TOTAL = r"(?:grand|sub)?[ -]?(?:totals?|sum|mean|average)"
_SUMMARY = (
    rf"(?:\w+ )?(?:{_TOTAL}|avg|median|min(?:imum)?|max(?:imum)?|count|sd"
    r"|st(?:andar)?d\.? ?(?:dev\w*)?)\b[.:]?(?: .*)?"
)
_STARTS_WITH_A_DIGIT = r"\W{0,2}\d"
ENDS = 8  # rows at the foot, and at the top, whose arithmetic is checked even if nothing marks them
MOST_MARKED, MOST_COLUMNS, SAMPLE = 2_000, 24, 200
# The chance that a row of data fits as well, below which a row is a summary.
MARKED_CHANCE, PLAIN_CHANCE = 0.05, 1e-6


def is_total(label: object) -> bool:
    return bool(re.fullmatch(rf"{_TOTAL}:?", str(label).strip(), re.IGNORECASE))


def summary_rows(frame: pd.DataFrame, wanted: Collection[object]) -> Array:
    """Return which rows sum up others. A label that is `wanted` names data, whatever it says."""
    found, marked = _by_labels(frame, wanted)
    names = [name for name, dtype in frame.dtypes.items() if is_numeric(dtype)][-MOST_COLUMNS:]
    columns, count = [frame[name].to_numpy() for name in names], len(frame)
    if marked.sum() > min(MOST_MARKED, max(ENDS, count / 3)):
        marked[ENDS:-ENDS] = False
    data, start = ~(found | marked), 0
    for row in np.flatnonzero(found | marked).tolist():
        if row and data[row - 1]:
            start = row - int(np.argmin(np.append(data[row - 1 :: -1], False)))
        bodies = (start + np.flatnonzero(data[start:row]), np.flatnonzero(data))
        found[row] = found[row] or any(_chance(columns, b, row) < MARKED_CHANCE for b in bodies)
    rows = np.flatnonzero(data)
    for end in (rows, rows[::-1]):
        body = end[:0]
        for place in range(max(len(end) - (ENDS if end is rows else 1), 5), len(end)):
            # Once one row sums up the body, those after it need only fit as well.
            own, limit = (body, MARKED_CHANCE) if len(body) else (end[:place], PLAIN_CHANCE)
            if _chance(columns, own, end[place]) < limit:
                found[end[place]], body = True, own
    return found


def _by_labels(frame: pd.DataFrame, wanted: Collection[object]) -> tuple[Array, Array]:
    """Return the rows whose labels leave no doubt, and those that only mark them out."""
    sure, marked = np.zeros((2, len(frame)), bool)
    for position, (_, column) in enumerate(frame.iloc[:, :3].items()):
        if position == 0:
            marked |= column.isna().to_numpy()
        if is_numeric(column) or column.dtype.kind in "mM":
            continue
        places, labels = pd.factorize(column)
        labels = pd.Series(labels.astype(str), dtype="str").str.strip()
        words = ~labels.str.match(_STARTS_WITH_A_DIGIT) & ~labels.isin(list(map(str, wanted)))
        named = np.append(words & labels.str.fullmatch(_SUMMARY, case=False), False)[places]
        marked |= named
        among_names = np.append(words, False)[places] & ~named
        if among_names.mean() < 0.1 and named.mean() < 0.5:  # dates, numbers or nothing else
            sure |= named
            marked |= among_names
            continue
        for row in range(len(frame))[-ENDS:]:  # Max may be someone's name
            alone = named[row] and (places == places[row]).sum() == 1
            sure[row] |= alone and named[row:].all() and is_total(labels[places[row]])
    return sure, marked


def _chance(columns: list[Array], body: Array, row: int) -> float:
    """How likely a row of data is to lie as near to statistics of the body; 1 if it does not."""
    chance, twin = 1.0, np.ones(len(body), bool)
    for column in columns:
        if not np.isfinite(value := float(column[row])):
            continue
        values = column[body].astype(float)
        seen = values[np.isfinite(values)]
        if len(seen) < 2:
            return 1.0
        unit = _last_digit(np.append(seen[:SAMPLE], value))
        mean, spread = seen.mean(), seen.std(ddof=1)
        statistics = [seen.sum(), mean, seen.min(), seen.max(), spread, len(seen)]
        misses = np.abs(
            np.append(statistics, np.median(seen) if len(seen) < 10**5 else mean) - value
        )
        # The cells that a sum was made of may have been rounded since.
        slack = unit * np.array([0.5 + len(seen) ** 0.5, 1, 0, 0, 1, 0, 1]) + 1e-9 * abs(value)
        if not (misses <= slack).any():
            return 1.0
        width = max(unit, 2 * misses[misses <= slack].min())
        alike = np.abs(values - value) <= width
        density = width / max(spread, abs(value - mean), width)
        chance, twin = chance * max(density, alike.mean()), twin & alike
    return 1.0 if twin.any() else chance


def _last_digit(values: Array) -> float:
    places = (n for n in range(12) if np.allclose(values.round(n), values, rtol=1e-12, atol=0))
    return 10.0 ** -next(places, 12)
