"""Put the rows of a log in time order."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from budgetfx.core.arrays import Array
from budgetfx.core.errors import DataError, SettingError
from budgetfx.core.names import quoted
from budgetfx.files.cells import is_numeric
from budgetfx.prepare.screening import DATES, why_not_a_reading
from budgetfx.prepare.stamps import NO_DATE, full_years, parse_stamps

_SAMPLE = 2000
_HOUR, _EARLY = pd.Timedelta(hours=1), 6  # a stamp may be early by a sixth of its logger's step
_FAR = 1_000  # steps, which no memory spans
_CALENDAR = {
    "year": "year|yr|yy|yyyy",
    "month": "month|mon|mo|mm",
    "day": "day|dy|dd",
    "hour": "hour|hr|hh",
    "minute": "minute|min|mn",
    "second": "second|sec|ss",
}


def read_times(frame: pd.DataFrame, names: Sequence[str], order: str | None = None) -> pd.Series:
    """Return a sortable time for each row, from one column or from several, coarsest first.

    If the order of day and month had to be settled, the result is named after it.
    """
    columns = frame[list(names)]
    if (absent := columns.isna().any(axis=1)).any():
        row = int(absent.argmax()) + 1
        raise DataError(
            f"Data row {row:,} has no time in {quoted(names)}. Fill it in or remove it."
        )
    first, last = columns.iloc[:, 0], columns.iloc[:, -1]
    if len(names) == 1 and (is_numeric(first) or first.dtype.kind in "mM"):
        return (first.dt.tz_convert(None) if getattr(first.dtype, "tz", None) else first).rename(
            None
        )
    if all(is_numeric(column) for _, column in columns.items()):
        times = calendar_times(frame, names)
        return columns.groupby(list(names)).ngroup() if times is None else times
    text = [column.astype(str) for _, column in columns.items()]
    if len(names) == 2 and is_numeric(last) and why_not_a_reading(first.head(_SAMPLE)) == DATES:
        clock = last.astype(int) * (100 if last.max() <= 24 else 1)  # an hour, or 1330
        text[1] = (clock // 100).astype(str) + ":" + (clock % 100).astype(str).str.zfill(2)
    positions, stamps = pd.factorize(text[0].str.cat(text[1:], sep=" ") if text[1:] else text[0])
    times, order = parse_stamps(stamps.str.strip(), names, order)
    return pd.Series(times[positions], frame.index, name=order)


def in_time_order(
    frame: pd.DataFrame, order: str | None = None
) -> tuple[pd.DataFrame, pd.Series | None, list[str]]:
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
    for names in (
        [dated] * (len(dated) > 1) + [[name] for name in dated] + [calendar_columns(frame)]
    ):
        with suppress(DataError):
            times = (
                read_times(frame, names, order)
                if set(names) & set(dated)
                else calendar_times(frame, names)
            )
            if times is None or (times.dt.normalize() == NO_DATE).all():  # a clock alone
                continue
            if times.is_monotonic_increasing:
                return frame, times, []
            return (
                frame.iloc[times.argsort(kind="stable")],
                times,
                [f"Rows were sorted by {quoted(names)}."],
            )
    unclear = f"Rows stay in the file's order, since none could be read from {quoted(dated)}."
    return frame, None, [unclear] if dated else []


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
    known = calendar_columns(frame)[: len(names)]
    if len(names) < 2 or set(names) != set(known):
        return None
    parts = {"day": 1} | dict(zip(_CALENDAR, (frame[name] for name in known), strict=False))
    parts["year"] = full_years(frame[known[0]].to_numpy(float))
    times = pd.to_datetime(pd.DataFrame(parts), errors="coerce")
    return None if times.hasnans else times


def in_steps(times: pd.Series, interval: str | None, series: Array | None = None) -> pd.Series:
    """Return the start of each time's step. One that is a little early counts as on time."""
    if interval is None:
        return times
    try:
        if is_numeric(times):
            return times // float(interval) * float(interval) if float(interval) > 0 else times
        step = pd.Timedelta(interval if not str(interval).isdigit() else "?")
        own = pd.DataFrame({"series": 0 if series is None else series, "time": times.to_numpy()})
        gaps = own.drop_duplicates().sort_values("time").groupby("series")["time"].diff()
        usual = own["series"].map(gaps.groupby(own["series"]).median()).fillna(step)
        return (times + usual.clip(upper=min(step, _HOUR)).to_numpy() / _EARLY).dt.floor(step)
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
