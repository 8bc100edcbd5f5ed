"""Tell readings from the dates, ids, text and constants that are logged beside them."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from budgetfx.core.arrays import Array
from budgetfx.core.names import fold, quoted
from budgetfx.files.cells import holds_truths, is_numeric, mostly_numbers, typed

DATES, IDS, TEXT = "dates or times", "ids or counters", "text"
CONSTANT, EMPTY = "constant", "empty"

_CALENDAR = {  # name -> the range of whole numbers that fit it
    r"year|yr|yy|yyyy": (0, 2200),
    r"month|mon|mo|mm": (1, 12),
    r"dy|dd": (1, 31),
    r"day|doy|week|weekday": (0, 366),
    r"hour|hr|hh": (0, 24),
    r"minute|second|sec": (0, 60),
}
_HOUR_AND_MINUTE = r"(hour|hr|hh) (mm|mn|min)"
_TIME_NAME = re.compile(r"date|time|datetime|timestamp|epoch")
_ID_NAME = re.compile(r"id|idx|index|obs|row|record|serial|unnamed|item|respondent|subject")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE_TEXT = re.compile(
    r"\d{1,4}([-/.:])\d{1,2}\1\d{1,4}|\d{1,2}:\d\d|\d{4}-\d\d$|\d{1,2} \w{3,9} \d{4}"
    rf"|([a-z]+,? )?(\d\d?[- ]?)?{_MONTH}[- ]?\d\d?(\d\d)?\b",
    re.IGNORECASE,
)
_COUNTER_NAME = re.compile(
    r"n|no|nr|num|number|seq\w*|counter|line|rec\w*|row\w*|sample\w*|scan|step|entry"
)
_CLOCK_NAME = re.compile(
    r"(elapsed|t|ts|unix|seconds|time|date|stamp|epoch|utc|gmt|local|s|ms|sec|min|h|days?| )+"
)
_COORDINATES = ({"lat", "latitude"}, {"lon", "long", "lng", "longitude"})
_FEWEST_FOR_A_TREND = 10


def words(name: str) -> list[str]:
    """Split a name such as "buoy_day_ID" or "SampleId" into lower-case words."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def named_as_time(name: str) -> bool:
    parts = words(name)
    return bool(parts) and bool(
        _TIME_NAME.fullmatch(parts[0]) or parts[-1] in ("date", "timestamp")
    )


def named_as_id(name: str) -> bool:
    parts = words(name)
    return parts[-1:] == ["id"] or bool(_ID_NAME.fullmatch("".join(parts)))


def why_not_a_reading(column: pd.Series) -> str | None:
    """Return what the column holds in place of readings, or None."""
    if not is_numeric(column):
        return _why_not_numbers(column)
    values = column.to_numpy()
    values = values[np.isfinite(values)]
    if not len(values):
        return EMPTY
    if values.min() == values.max():
        return CONSTANT
    name, whole = str(column.name), bool((values == np.round(values)).all())
    ordered = bool((values[1:] >= values[:-1]).all() or (values[1:] <= values[:-1]).all())
    if named_as_time(name) and (len(words(name)) == 1 or values.min() > 1e7):
        return DATES
    clock = (
        named_as_time(name) or name in ("t", "ts", "unix", "seconds") or "elapsed" in words(name)
    )
    if ordered and clock and _CLOCK_NAME.fullmatch(" ".join(words(name))):
        return DATES
    for pattern, (low, high) in _CALENDAR.items():
        if re.fullmatch(pattern, name.casefold().lstrip("#")) and (
            ordered or (whole and low <= values.min() and values.max() <= high)
        ):
            return DATES
    if whole and (named_as_id(name) or _counts_rows(name, values)):
        return IDS
    return None


def _why_not_numbers(column: pd.Series) -> str | None:
    filled = column.dropna()
    if filled.empty:
        return EMPTY
    if filled.dtype.kind in "mM" or _DATE_TEXT.match(str(filled.iloc[0])):
        return DATES
    if named_as_id(str(column.name)):
        return IDS
    # Numbers with a stray word among them are a sensor, and the word is refused later.
    return None if mostly_numbers(column) or holds_truths(column) else TEXT


def _counts_rows(name: str, values: Array) -> bool:
    """Whether whole numbers count up by ones, from the start or under a counter's name."""
    if len(values) < _FEWEST_FOR_A_TREND:
        return False
    if values.min() not in (0, 1) and not _COUNTER_NAME.fullmatch("".join(words(name)) or "n"):
        return False
    steps = np.diff(np.sort(values))
    return bool(steps.all() and (steps == 1).mean() > 0.8)


def screen_sensors(
    frame: pd.DataFrame, candidates: Sequence[str], keep: Collection[str] = ()
) -> tuple[list[str], list[str]]:
    """Return the candidates that hold readings, and notes that name the others."""
    reasons = {name: why_not_a_reading(frame[name]) for name in candidates if name not in keep}
    # After the hour, "mm" and "min" are the minute; elsewhere they are rain and a minimum.
    for hour, name in pairwise(frame.columns):
        if name in reasons and re.fullmatch(_HOUR_AND_MINUTE, f"{hour} {name}".casefold()):
            reasons[name] = DATES if why_not_a_reading(frame[hour]) else reasons[name]
    left_out = {name: reason for name, reason in reasons.items() if reason}
    return [name for name in candidates if name not in left_out], left_out_notes(left_out)


def left_out_notes(reasons: Mapping[str, str]) -> list[str]:
    """Return one sentence for each reason to leave columns out."""
    groups = defaultdict(list)
    for name, reason in reasons.items():
        groups[reason].append(name)
    return [
        f"Columns left out as {reason}: {quoted(names)}."
        + " dataset.keep makes one an input." * (reason not in (EMPTY, TEXT))
        for reason, names in groups.items()
    ]


def coordinate_columns(frame: pd.DataFrame) -> list[str]:
    """Return the latitude and longitude columns, if there are both."""
    found = [
        next((name for name in frame if fold(name) in names and _holds_numbers(frame[name])), None)
        for names in _COORDINATES
    ]
    return [name for name in found if name] if all(found) else []


def _holds_numbers(column: pd.Series) -> bool:
    return is_numeric(typed(column))  # one that names the site too is read as text
