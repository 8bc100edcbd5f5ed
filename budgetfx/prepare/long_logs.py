"""Long logs (time, site, value) and one file per site, made into one row a time step."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from budgetfx.core.errors import DataError
from budgetfx.core.limits import require_table
from budgetfx.core.names import categories, counted, fold
from budgetfx.files.cells import is_numeric, require_numbers
from budgetfx.files.layout import Hints
from budgetfx.files.tables import Opened, open_table

FILE_SITE = "(file)"  # the column that holds each file's name
_COORDINATES = ({"lat", "latitude"}, {"lon", "long", "lng", "longitude"})


def read_site_files(files: dict[str, Path], hints: Hints) -> Opened:
    """Return the files one below the other, with the column FILE_SITE."""
    frames, notes = [], []
    spelling: dict[str, str] = {}
    for site, path in files.items():
        frame, more, mark = open_table(path, hints)
        frame.columns = [spelling.setdefault(fold(name), name) for name in frame]
        frames.append(frame.assign(**{FILE_SITE: site}))
        notes += more
    return Opened(pd.concat(frames, ignore_index=True), notes[:6], mark)


def widen(
    frame: pd.DataFrame, times: pd.Series, site: str, values: Sequence[str], suffixed: bool
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Return the wide table, and each of its columns' site.

    A time that a site logs twice gets two rows, so that codes can be cleared before averaging.
    """
    places, sites = categories(frame[site])
    if (places < 0).any():
        raise DataError(f"Data row {int((places < 0).argmax()) + 1:,} has no {site!r}. Fill it in.")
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


def average_repeats(frame: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Leave one row for each time of the index."""
    if frame.index.is_unique:
        return frame, []
    merged = frame.select_dtypes(["number", "bool"]).groupby(level=0).mean()
    labels = frame.drop(columns=merged.columns).groupby(level=0).first()
    times = counted(frame.index[frame.index.duplicated()].nunique(), "time step")
    return merged.join(labels), [f"Readings that share a time were averaged, at {times}."]


def coordinate_columns(frame: pd.DataFrame) -> list[str]:
    """Return the latitude and longitude columns, if there are both."""
    found = [
        next((name for name in frame if fold(name) in names and is_numeric(frame[name])), None)
        for names in _COORDINATES
    ]
    return [name for name in found if name] if all(found) else []


def site_positions(frame: pd.DataFrame, site: str) -> dict[str, tuple[float, float]]:
    if not (coordinates := coordinate_columns(frame)):
        return {}
    places, sites = categories(frame[site])
    middles = frame[coordinates].groupby(places).quantile(0.5, interpolation="nearest").dropna()
    return {sites[place]: (float(lat), float(lon)) for place, lat, lon in middles.itertuples()}
