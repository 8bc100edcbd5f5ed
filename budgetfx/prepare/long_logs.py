"""Long logs (time, site, value) and one file per site, made into one row a time step."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from budgetfx.core.arrays import Array
from budgetfx.core.errors import DataError
from budgetfx.core.limits import require_table
from budgetfx.core.names import fold, quoted
from budgetfx.files.cells import require_numbers
from budgetfx.files.layout import Hints, repeated_names
from budgetfx.files.tables import Opened, open_table
from budgetfx.prepare.items import row_keys
from budgetfx.prepare.reader import as_numbers
from budgetfx.prepare.screening import coordinate_columns

FILE_SITE = "(file)"  # the column that holds each file's name


def read_site_files(files: dict[str, Path], hints: Hints) -> Opened:
    """Return the files one below the other, with the column FILE_SITE."""
    frames, notes = [], []
    spelling: dict[str, str] = {}
    for site, path in files.items():
        frame, more, mark = open_table(path, hints)
        known = [spelling.setdefault(fold(name), name) for name in frame]
        frame = frame if repeated_names(known) else frame.set_axis(known, axis=1)
        frames.append(frame.assign(**{FILE_SITE: site}))
        notes += more
    return Opened(pd.concat(frames, ignore_index=True), notes[:6], mark)


def site_keys(
    frame: pd.DataFrame, site: Sequence[str], times: pd.Series
) -> tuple[Array, list[str]]:
    """Return each row's place among the sites. Spellings that log at one time are two sites."""
    exact, merged = (
        row_keys(frame, site, merge_spellings=one, joiner="_") for one in (False, True)
    )
    if (exact[0] < 0).any():
        row = int((exact[0] < 0).argmax()) + 1
        raise DataError(f"Data row {row:,} has no {quoted(site)}. Fill it in.")
    if len(merged[1]) == len(exact[1]):
        return exact
    repeats = (
        pd.DataFrame({"time": times, "site": own[0]}).duplicated().sum() for own in (exact, merged)
    )
    return merged if len(set(repeats)) == 1 else exact


def widen(
    frame: pd.DataFrame,
    times: pd.Series,
    keys: tuple[Array, list[str]],
    values: Sequence[str],
    suffixed: bool,
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Return the wide table, and each of its columns' site.

    A time that a site logs twice gets two rows, so that codes can be cleared before averaging.
    """
    places, sites = keys
    steps, moments = pd.factorize(times, sort=True)
    repeat = pd.Series(steps).groupby(steps * len(sites) + places).cumcount().to_numpy()
    depth = int(repeat.max()) + 1
    rows, slots = pd.factorize(steps * depth + repeat, sort=True)
    require_table(len(slots), len(sites) * len(values), "The log, with a column a site,")

    grids = {value: np.full((len(sites), len(slots)), np.nan) for value in values}
    for value, grid in grids.items():
        grid[places, rows] = require_numbers(frame[value], "The log", listable=True)
    columns, owners = {}, {}
    for place, name in enumerate(sites):
        for value, grid in grids.items():
            if not np.isnan(grid[place]).all():
                column = f"{name}_{value}" if suffixed else name
                columns[column], owners[column] = grid[place], name
    return pd.DataFrame(columns, index=moments[slots // depth].rename("time"), copy=False), owners


def site_positions(
    frame: pd.DataFrame, keys: tuple[Array, list[str]]
) -> dict[str, tuple[float, float]]:
    if not (coordinates := coordinate_columns(frame)):
        return {}
    places, sites = keys
    middles = (
        as_numbers(frame[coordinates], "The log")
        .groupby(places)
        .quantile(0.5, interpolation="nearest")
        .dropna()
    )
    return {sites[place]: (float(lat), float(lon)) for place, lat, lon in middles.itertuples()}
