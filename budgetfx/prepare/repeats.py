"""Rows that share a time are averaged, but only if nothing else tells them apart."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from budgetfx.core.arrays import Array
from budgetfx.core.errors import DataError
from budgetfx.core.names import as_setting, categories, counted
from budgetfx.files.cells import is_numeric
from budgetfx.prepare.screening import IDS, TEXT, coordinate_columns, why_not_a_reading

SAME_PLACE = 0.02  # degrees, within which a fix may wander
FEW = 20  # depths, parameter codes or places of one site


def average_repeats(frame: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Leave one row for each time of the index."""
    if frame.index.is_unique:
        return frame, []
    merged = frame.select_dtypes(["number", "bool"]).groupby(level=0).mean()
    labels = frame.drop(columns=merged.columns).groupby(level=0).first()
    times = counted(frame.index[frame.index.duplicated()].nunique(), "time step")
    return merged.join(labels), [f"Readings that share a time were averaged, at {times}."]


def require_one_series(
    frame: pd.DataFrame,
    sites: Array,
    times: tuple[pd.Series, pd.Series],
    site: Sequence[str],
    known: Collection[str],
    ignore: Sequence[str],
) -> None:
    """Refuse sites that hide several series. `times` are as logged, and as cut into steps."""
    exact, steps = (pd.factorize(own)[0] * (sites.max() + 1) + sites for own in times)
    coordinates, repeats = coordinate_columns(frame), pd.Index(steps).duplicated()
    others = [name for name in frame if name not in {*site, *known, *ignore}]
    for name in sorted(others, key=coordinates.__contains__):
        column = frame[name]
        if name in coordinates:
            if not site or not _moves(column, sites, exact):
                continue
        elif not repeats.any() or not _tells_apart(column, exact, steps):
            continue
        parts = coordinates if name in coordinates else [name]
        raise DataError(
            f"Rows of one {'site' if site else 'time'} differ in {name!r}, so they cannot be "
            f"merged. If it tells series apart, give {as_setting('site', [*site, *parts])}; if "
            f"not, {as_setting('ignore', [*ignore, *parts])}."
        )


def _moves(column: pd.Series, sites: Array, exact: Array) -> bool:
    """Whether a site is in two places at once, or stands long in a few. A buoy drifts in many."""
    by_time, by_site = column.groupby(exact), column.groupby(sites)
    places = by_site.nunique()
    fixed = (places <= FEW) & (by_site.size() >= FEW * places)
    apart = fixed & (by_site.max() - by_site.min() > SAME_PLACE * places**2)
    return bool(apart.any() or (by_time.max() - by_time.min() > SAME_PLACE).mean() > 0.01)


def _tells_apart(column: pd.Series, exact: Array, steps: Array) -> bool:
    reason = why_not_a_reading(column)
    if reason not in (None, TEXT, IDS) or (reason is None and not is_numeric(column)):
        return False
    labels = pd.factorize(column)[0] if is_numeric(column) else categories(column)[0]
    if labels.max() >= (FEW if reason is None else len(labels) / 2):  # readings, or rows' own ids
        return False
    kinds = pd.Series(labels).groupby(steps).nunique()
    if reason is None:  # such as a depth: every step has each of its values
        return bool(np.mean(kinds == labels.max() + 1) > 0.5 and _splits(labels, exact))
    return bool(np.mean(kinds > 1) > 0.5 or pd.Series(labels).groupby(exact).nunique().max() > 1)


def _splits(labels: Array, exact: Array) -> bool:
    before, after = (pd.Index(k).duplicated().sum() for k in (exact, exact * (FEW + 1) + labels))
    return bool(before > 10 * after)
