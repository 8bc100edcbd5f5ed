"""The TAO buoy array in the Pacific (NOAA PMEL, through the UCI repository; CC BY 4.0)."""

import hashlib
from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd

from budgetfx.core.errors import SettingError
from budgetfx.core.names import Names, listed
from budgetfx.core.problem import TableProblem
from budgetfx.datasets.table_problem import Log, TableSettings, table_problem
from budgetfx.files import downloads

VARIABLES = ("zonal_wind", "meridional_wind", "humidity", "air_temp", "sst")
_FILE_COLUMNS = ("obs", "year", "month", "day", "date", "latitude", "longitude", *VARIABLES)
DEFAULT_TARGET = "0N140W"


@dataclass(frozen=True, kw_only=True)
class Tao(TableSettings):
    """Predict a buoy from the others. Buoys are named by position, as in 0N140W."""

    name: ClassVar[str] = "tao"
    target: str | list[str] | None = (
        None  # a buoy or several; the first of `variables` is predicted there
    )
    buoys: int | list[str] = 12  # how many, taken by most days in common; or their names
    variables: list[str] = field(default_factory=lambda: ["sst"])
    complete: bool = True  # only days on which every buoy has the first variable
    reconstruct: bool = False
    noise: float | None = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.reconstruct and self.target is not None:
            raise SettingError("dataset.reconstruct=true predicts every buoy; drop dataset.target.")

    def buoy_names(self) -> list[str]:
        """Return the buoys that these settings select, from west to east."""
        readings, positions = _series(downloads.fetch(downloads.TAO))
        known = Names(positions, "buoy")
        if isinstance(self.buoys, int):
            chosen = _most_in_common(readings[self._variables()[0]].notna(), self.buoys)
        else:
            chosen = known.find_all(self.buoys, "dataset.buoys")
        chosen = list({*chosen, *known.find_all(self.target, "dataset.target")})
        return sorted(chosen, key=lambda name: (round(positions[name][1] % 360), name))

    def frame(self) -> pd.DataFrame:
        """Return days x columns. A column is a buoy, or BUOY_VARIABLE if there are several."""
        readings, _ = _series(downloads.fetch(downloads.TAO))
        buoys, variables = self.buoy_names(), self._variables()
        seen = readings[variables[0]][buoys].notna()
        days = seen.all(axis=1) if self.complete else seen.any(axis=1)
        if not days.any():
            raise SettingError(
                "These buoys have no day in common. Choose fewer, or set dataset.complete=false."
            )
        return pd.DataFrame(
            {
                self._column(buoy, variable): readings[variable][buoy][days]
                for buoy in buoys
                for variable in variables
            }
        )

    def load(self, seed: int) -> TableProblem:
        buoys, variables = self.buoy_names(), self._variables()
        targets = Names(buoys, "buoy").find_all(self.target, "dataset.target")
        if not targets and not self.reconstruct:
            targets = [DEFAULT_TARGET if DEFAULT_TARGET in buoys else buoys[0]]
        sites = {self._column(buoy, variable): buoy for buoy in buoys for variable in variables}
        wanted = [self._column(buoy, variables[0]) for buoy in targets]
        log = Log(
            frame=self.frame(),
            sites=sites,
            positions=_series(downloads.fetch(downloads.TAO))[1],
            ignore=[column for column, buoy in sites.items() if buoy in targets],
        )
        return table_problem(log, wanted, self, seed)

    def fingerprint(self) -> str:
        content = downloads.TAO.sha256 + self._sheets_fingerprint()
        return hashlib.sha256(content.encode()).hexdigest()

    def _variables(self) -> list[str]:
        if not listed(self.variables):
            raise SettingError(f"dataset.variables needs at least one of {', '.join(VARIABLES)}.")
        return Names(VARIABLES, "variable").find_all(self.variables, "dataset.variables")

    def _column(self, buoy: str, variable: str) -> str:
        return buoy if len(listed(self.variables)) == 1 else f"{buoy}_{variable}"


@lru_cache(maxsize=1)
def _series(path: Path) -> tuple[pd.DataFrame, dict[str, tuple[float, float]]]:
    """Return days x (variable, buoy), and each buoy's median position."""
    rows = pd.read_csv(path, sep=" ", names=_FILE_COLUMNS, na_values=".")
    rows["longitude"] %= 360
    # The file has no buoy id, and moorings drift, so a break in date or place marks a new one.
    series = ((rows["date"].diff() <= 0) | (rows["longitude"].diff().abs() > 10)).cumsum()
    places = rows.groupby(series)[["latitude", "longitude"]].median()
    names, positions, taken = {}, {}, Counter[str]()
    for number in series.value_counts().index:
        latitude, longitude = places.loc[number]
        longitude = (longitude + 180) % 360 - 180
        name = _position_name(round(latitude), round(longitude))
        taken[name] += 1
        names[number] = name if taken[name] == 1 else f"{name}-{taken[name]}"
        positions[names[number]] = (round(float(latitude), 2), round(float(longitude), 2))
    rows["buoy"] = series.map(names)
    readings = rows.pivot(index="date", columns="buoy", values=list(VARIABLES))
    readings.index = pd.to_datetime((readings.index + 19_000_000).astype(str), format="%Y%m%d")
    return readings, positions


def _position_name(latitude: int, longitude: int) -> str:
    north, east = "N" if latitude >= 0 else "S", "E" if 0 <= longitude < 180 else "W"
    return f"{abs(latitude)}{north}{abs(longitude)}{east}"


def _most_in_common(seen: pd.DataFrame, count: int) -> list[str]:
    if not 2 <= count <= seen.shape[1]:
        raise SettingError(f"dataset.buoys must be from 2 to {seen.shape[1]}, or a list of names.")
    matrix, days = seen.to_numpy(), np.ones(len(seen), dtype=bool)
    chosen: list[int] = []
    for _ in range(count):
        overlap = matrix[days].sum(axis=0)
        overlap[chosen] = -1
        chosen.append(int(overlap.argmax()))
        days &= matrix[:, chosen[-1]]
    return list(seen.columns[chosen])
