"""Put the rows of a log in time order."""

import re
import warnings
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from budgetfx.core.arrays import Array
from budgetfx.core.errors import DataError, SettingError
from budgetfx.core.names import quoted
from budgetfx.files.cells import is_numeric
from budgetfx.prepare.screening import DATES, why_not_a_reading

_DOTTED_CLOCK = r" (\d{1,2})\.(\d\d)\.(\d\d)$"
_SAMPLE = 2000
_FAR = 1_000  # steps, which no memory spans
_CALENDAR = {
    "year": "year|yr|yy|yyyy",
    "month": "month|mon|mo|mm",
    "day": "day|dy|dd",
    "hour": "hour|hr|hh",
    "minute": "minute|min|mn",
}


def read_times(frame: pd.DataFrame, names: Sequence[str], interval: str | None) -> pd.Series:
    """Return a sortable time for each row, from one column or from several, coarsest first."""
    columns = frame[list(names)]
    if (absent := columns.isna().any(axis=1)).any():
        row = int(absent.argmax()) + 1
        raise DataError(
            f"Data row {row:,} has no time in {quoted(names)}. Fill it in or remove it."
        )
    first = columns.iloc[:, 0]
    if len(names) == 1 and (is_numeric(first) or first.dtype.kind in "mM"):
        times = first
    elif all(is_numeric(column) for _, column in columns.items()):
        times = calendar_times(frame, names)
        times = columns.groupby(list(names)).ngroup() if times is None else times
    else:
        text = [column.astype(str) for _, column in columns.items()]
        positions, stamps = pd.factorize(
            text[0].str.cat(text[1:], sep=" ") if text[1:] else text[0]
        )
        stamps = stamps.str.strip().str.replace(_DOTTED_CLOCK, r" \1:\2:\3", regex=True)
        times = pd.Series(_parse(stamps, names)[positions], frame.index)
    return times if interval is None else _floor(times, interval)


def in_time_order(frame: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series | None, list[str]]:
    """Sort rows that their dates show to be out of order, or blocks would not be runs in time.

    Also return each row's time, if the table has one.
    """
    sample = frame.iloc[:: max(1, len(frame) // _SAMPLE)]
    written = [name for name, dtype in frame.dtypes.items() if not is_numeric(dtype)]
    dated = [
        name
        for name in written
        if why_not_a_reading(sample[name]) == DATES and frame[name].dtype.kind != "m"
    ]
    for names in [dated] * (len(dated) > 1) + [[name] for name in dated]:
        with suppress(DataError):
            times = read_times(frame, names, None).set_axis(frame.index)
            if (times.dt.normalize() == "1900-01-01").all():  # a clock starts again each day
                continue
            if times.is_monotonic_increasing:
                return frame, times, []
            order = times.argsort(kind="stable")
            return frame.iloc[order], times, [f"Rows were sorted by {quoted(names)}."]
    unclear = f"Rows stay in the file's order, since none could be read from {quoted(dated)}."
    return frame, calendar_times(frame, calendar_columns(frame)), [unclear] if dated else []


def calendar_columns(frame: pd.DataFrame) -> list[str]:
    """Return the columns called year, month, day and so on, for as far as they go."""
    found = []
    for pattern in _CALENDAR.values():
        names = [n for n in frame if re.fullmatch(pattern, n.casefold().lstrip("#"))]
        if not (names and is_numeric(frame[names[0]])):
            break
        found.append(names[0])
    return found


def calendar_times(frame: pd.DataFrame, names: Sequence[str]) -> pd.Series | None:
    if len(names) < 2 or list(names) != calendar_columns(frame)[: len(names)]:
        return None
    parts = {"day": 1} | dict(zip(_CALENDAR, (frame[name] for name in names), strict=False))
    year = frame[names[0]]
    parts["year"] = year + np.select([year < 40, year < 100], [2000, 1900], 0)
    times = pd.to_datetime(pd.DataFrame(parts), errors="coerce")
    return None if times.hasnans else times


def _parse(stamps: pd.Index, names: Sequence[str]) -> pd.DatetimeIndex:
    """Parse distinct stamps, which are in the order that the file first shows them."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        forms = [guess_datetime_format(stamps[0], dayfirst=first) for first in (True, False)]
    clocks = ["", " %H:%M", " %H:%M:%S"]  # pandas guesses no two-digit years
    forms += [f"{day}{clock}" for day in ("%d/%m/%y", "%m/%d/%y", "%d.%m.%y") for clock in clocks]
    forms = [form for form in dict.fromkeys(forms) if form and not form.startswith("%Y-%d")]
    readings = []
    for form in ["ISO8601", *forms, "%H:%M", "%H:%M:%S"]:
        if pd.notna(pd.to_datetime(stamps[0], format=form, errors="coerce", utc=True)):
            readings.append(pd.to_datetime(stamps, format=form, errors="coerce", utc=True))
            if form == "ISO8601":
                break
    whole = [times for times in readings if not times.hasnans]
    if not whole:
        odd = stamps[max((times.isna().argmax() for times in readings), default=0)]
        raise DataError(
            f"{odd!r} in {quoted(names)} cannot be read as a time, or is written unlike the rest. "
            "Write times like 2024-12-31 23:59."
        )
    if any(not np.array_equal(times.argsort(), whole[0].argsort()) for times in whole):
        whole = [times for times in whole if times.is_monotonic_increasing]
    if not whole:
        raise DataError(
            f"Dates such as {stamps[0]!r} in {quoted(names)} could have the day or the month "
            "first. Write them like 2024-12-31."
        )
    return min(whole, key=lambda times: times.max() - times.min()).tz_localize(None)


def _floor(times: pd.Series, interval: str) -> pd.Series:
    try:
        if is_numeric(times):
            return times // float(interval) * float(interval) if float(interval) > 0 else times
        return times.dt.floor(pd.Timedelta(interval if not str(interval).isdigit() else "?"))
    except (ValueError, ZeroDivisionError) as error:
        kind = "a number, as the times are" if is_numeric(times) else "a length such as 10min or 1h"
        raise SettingError(f"dataset.interval={interval} must be {kind}.") from error


def time_steps(
    times: pd.Series, groups: pd.Series | None = None, step: float | None = None
) -> tuple[Array, float]:
    """Number rows so that neighbours in time differ by 1, and by more across a gap or a group.

    Also return the step, in seconds for dates: unless it is given, the usual one.
    """
    clock = times if is_numeric(times) else (times - times.min()).dt.total_seconds()
    moments = clock.to_numpy(dtype=float)
    own = np.zeros(len(moments)) if groups is None else pd.factorize(groups)[0]
    order = np.lexsort((moments, own))
    gaps, same = np.diff(moments[order]), np.diff(own[order]) == 0
    if (same & (gaps == 0)).any():
        raise DataError(
            f"Two rows have the time {times.iloc[order[(same & (gaps == 0)).argmax()]]}, so "
            "which is earlier is unclear. Remove one, or give dataset.group or dataset.interval."
        )
    step = step or (float(np.quantile(gaps[same], 0.5, method="lower")) if same.any() else 1.0)
    counts = np.where(same, np.clip(np.round(gaps / step), 1, _FAR), _FAR)
    steps = np.empty(len(order), dtype=np.int64)
    steps[order] = np.append(0, np.cumsum(counts))
    return steps, step
