"""positions.csv: where each site is, logged or not, and what else is known of it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from budgetfx.core.errors import DataError
from budgetfx.core.names import Names, counted, fold, quoted
from budgetfx.files.cells import is_numeric, mostly_numbers, require_numbers
from budgetfx.files.sources import describe
from budgetfx.files.tables import read_named_rows
from budgetfx.measurement.spatial import Sites
from budgetfx.prepare.context_sheet import FIELDS
from budgetfx.prepare.screening import coordinate_columns, why_not_a_reading

FEWEST_LOGGED = 5
KEYS = ("site", "station", "column", "name")


def read_sites(
    source: Any, columns: Sequence[str], empty: Sequence[str], notes: list[str]
) -> Sites:
    """`columns` are the log's. A site that is `empty` there is as good as new."""
    where = describe(source, "dataset.positions")
    frame, key = read_named_rows(source, KEYS, (*KEYS, "latitude", "longitude"), None)
    if not (coordinates := coordinate_columns(frame)):
        raise DataError(f"{where} needs the columns site, latitude and longitude, in degrees.")
    logged, listed = Names(columns), set(frame[key])
    # A site that is spelt unlike the log's is the same one, unless both are listed.
    spelt = [(name, logged.get(name) or name) for name in frame[key]]
    names = [name if other in listed else other for name, other in spelt]
    frame = frame.set_axis(names).drop(columns=key)
    measured = [n for n in frame if n not in coordinates and fold(n) not in map(fold, FIELDS)]
    covariates = [
        name
        for name in measured
        if (is_numeric(frame[name]) or mostly_numbers(frame[name]))
        and not why_not_a_reading(frame[name])
    ]
    values = np.column_stack([require_numbers(frame[n], where) for n in coordinates + covariates])
    for row, column in np.argwhere(~np.isfinite(values))[:1]:
        lacking = (coordinates + covariates)[column]
        raise DataError(
            f"{where}: {names[row]!r} has no {lacking!r}. Fill it in, or remove either."
        )
    for row in np.flatnonzero((np.abs(values[:, :2]) > (90, 360)).any(axis=1))[:1]:
        raise DataError(f"{where}: give the latitude and longitude of {names[row]!r} in degrees.")
    known = np.isin(names, [name for name in columns if name not in empty])
    if known.sum() < FEWEST_LOGGED:
        raise DataError(
            f"{where} lists {known.sum()} of the log's columns ({quoted(columns, 3)}), and a field "
            f"needs at least {FEWEST_LOGGED}. Name the sites as the log does."
        )
    used = f" Covariates: {quoted(covariates)}." if covariates else ""
    notes.append(
        f"{where} lists {counted(int((~known).sum()), 'candidate site')} that the log lacks, "
        f"beside {known.sum():,} that it has.{used}"
    )
    if unused := [name for name in frame if name not in coordinates + covariates]:
        notes.append(f"Columns of {where} that are not covariates: {quoted(unused)}.")
    order = np.argsort(~known, kind="stable")
    return Sites(
        [names[i] for i in order], values[order, :2], values[order, 2:], int(known.sum()), []
    )
