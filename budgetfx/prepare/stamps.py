"""Written dates and times. pandas parses them; this settles what it would guess."""

import re
import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from budgetfx.core.arrays import Array
from budgetfx.core.errors import DataError
from budgetfx.core.names import quoted

DATE_ORDERS = {"dmy": [2, 1, 0], "mdy": [2, 0, 1], "ymd": [0, 1, 2]}  # places of year, month, day
NO_DATE = "1900-01-01"
LAST_SHORT_YEAR = 40  # 2040; a log that ends in 41 ends in 1941
_STAMP = (
    r"(?i)^(?P<date>.*?)(?:(?:^|[\sT,_]+|(?<=\d{4}):)"
    r"(?P<clock>\d{1,2}(?::\d\d){1,2}(?:[.,]\d+)?(?:\s*[ap]\.?m\.?)?|\d{1,2}\s*[ap]\.?m\.?)"
    r"\s*(?P<zone>[a-z]{1,5})?\s*(?:(?P<hours>[+-]\d{1,2}?):?(?P<minutes>\d\d)??)?)?$"
)
_DOTTED_CLOCK = r"(?<=\d )(\d{1,2})\.(\d\d)(?:\.(\d\d))?$"
_SUMMER_TIMES = {"BST": "GMT", "CEST": "CET", "EEST": "EET", "WEST": "WET", "MESZ": "MEZ"}


class Times(NamedTuple):
    values: pd.DatetimeIndex
    order: str | None  # of day, month and year, if the stamps had to be read in one


def full_years(years: Array) -> Array:
    """Give two-digit years the centuries in which they lie closest together."""
    seen = np.unique(years[np.isfinite(years)])
    if not len(seen) or seen[-1] > 99:
        return years
    last = seen[np.diff(seen, append=seen[0] + 100).argmax()]
    return years + (2000 if last <= LAST_SHORT_YEAR else 1900) - 100 * (years > last)


def parse_stamps(stamps: pd.Index, names: Sequence[str], order: str | None) -> Times:
    """`stamps` are distinct, and in the order that the file first shows them."""
    if re.match(r"\d{4}-?\d\d-?\d\d|\d{4}-\d\d$", stamps[0]):
        plain = pd.to_datetime(stamps, format="ISO8601", errors="coerce", utc=True)
        if not plain.hasnans:
            return Times(plain.tz_localize(None), None)
    text = stamps.str.replace(
        _DOTTED_CLOCK, lambda m: ":".join(filter(None, m.groups())), regex=True
    )
    parts = text.str.extract(_STAMP)
    places, dates = pd.factorize(parts["date"].fillna("?").str.strip())
    clock = _clocks(parts["clock"].fillna("0:00")) - _offsets(parts, names)
    readings = {key: days[places] + clock for key, days in _days(pd.Series(dates)).items()}
    whole = {key: times for key, times in readings.items() if not times.hasnans}
    if not whole:
        odd = stamps[max(times.isna().argmax() for times in readings.values())]
        raise DataError(
            f"{odd!r} in {quoted(names)} cannot be read as a time, or is written unlike the rest. "
            "Write times like 2024-12-31 23:59."
        )
    if len(whole) > 1 and order not in whole:
        order = _evident_order(whole, stamps[0], names)
    order = order if order in whole else next(iter(whole))
    return Times(whole[order], order)


def _parsed(text: pd.Series) -> pd.DatetimeIndex:
    with warnings.catch_warnings(action="ignore"):
        times = pd.to_datetime(text, format="mixed", errors="coerce", utc=True)
    return pd.DatetimeIndex(times).tz_localize(None)


def _clocks(clocks: pd.Series) -> pd.TimedeltaIndex:
    places, own = pd.factorize(clocks)
    text = pd.Series(own).str.replace(",", ".").str.replace(r"^24:", "0:", regex=True)
    times = _parsed(NO_DATE + " " + text) - pd.Timestamp(NO_DATE)
    return (times + pd.to_timedelta(1 * own.str.startswith("24:"), "D"))[places]


def _offsets(parts: pd.DataFrame, names: Sequence[str]) -> pd.TimedeltaIndex:
    """A zone's name alone has no one meaning, but summer time is an hour ahead of its zone."""
    hours, minutes = (parts[key].astype(float).fillna(0) for key in ("hours", "minutes"))
    hours += np.copysign(minutes / 60, hours)
    zones = parts["zone"].where(parts["hours"].isna()).dropna().str.upper()
    zones = zones.replace({"UTC": "GMT", "Z": "GMT"})
    if zones.nunique() > 1:
        winter = zones.replace(_SUMMER_TIMES).str.replace(r"DT$", "ST", regex=True)
        if winter.nunique() > 1:
            raise DataError(
                f"{quoted(names)} holds times in {quoted(zones.unique())}. Write offsets, as in "
                "2024-12-31 23:59+01:00."
            )
        hours[zones.index] += winter != zones
    return pd.to_timedelta(hours.to_numpy(), "h")


def _days(dates: pd.Series) -> dict[str | None, pd.DatetimeIndex]:
    """Each way to read the dates."""
    numbers = dates.str.extract(r"^(?:[^\W\d]+,? )?(\d{1,4})[-/. ]+(\d\d?)[-/. ]+(\d{1,4})\.?$")
    if numbers[0].notna().mean() > 0.5:
        readings: dict[str | None, pd.DatetimeIndex] = {}
        for order, places in DATE_ORDERS.items():
            year, month, day = numbers[places].astype(float).to_numpy().T
            fields = {"year": full_years(year), "month": month, "day": np.where(day < 32, day, 0)}
            readings[order] = pd.DatetimeIndex(
                pd.to_datetime(pd.DataFrame(fields), errors="coerce")
            )
        return readings
    # Jun-23 is a month, as spreadsheets write it. Anything else without a year is no date.
    dates = dates.str.replace(r"^([^\W\d]+)[- ](\d\d)$", r"01-\1-\2", regex=True)
    short = dates.str.extract(r"^(.*\d.*[^\W\d].*\D|.*[^\W\d].*\d\D+)(\d\d)$")
    if short[1].notna().all() and not dates.str.contains(r"\d{4}").any():
        dates = short[0] + full_years(short[1].astype(float).to_numpy()).astype(int).astype(str)
    dates = dates.replace("", NO_DATE) if (dates == "").all() else dates
    return {None: _parsed(dates.where(dates.str.contains(r"\d{4}")))}


def _evident_order(
    readings: dict[str | None, pd.DatetimeIndex], example: str, names: Sequence[str]
) -> str | None:
    """That which the file follows, or the one in which its steps are evenest."""
    followed = {
        key: times
        for key, times in readings.items()
        if times.is_monotonic_increasing or times.is_monotonic_decreasing
    }
    usual = followed or {key: readings[key] for key in readings if key != "ymd"}
    if len({times.argsort().tobytes() for times in usual.values()}) > 1:
        raise DataError(
            f"Dates such as {example!r} in {quoted(names)} could have the day or the month "
            "first. Give dataset.date_order=dmy or dataset.date_order=mdy."
        )

    def unevenness(key: str | None) -> tuple[float, float]:
        gaps = np.diff(np.sort((usual[key] - usual[key][0]).total_seconds()))
        return (round(gaps.std() / (gaps.mean() or 1), 1), gaps.sum()) if len(gaps) else (0, 0)

    return min(usual, key=unevenness)
