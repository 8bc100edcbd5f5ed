"""Sensors that may also stand where nothing was ever logged."""

from dataclasses import dataclass, field

import numpy as np

from budgetfx.core.arrays import Array
from budgetfx.measurement.gaussian import GaussianSensors


@dataclass(frozen=True)
class Sites:
    """Every listed site, the logged ones first."""

    names: list[str]
    degrees: Array  # sites x (latitude, longitude)
    covariates: Array  # sites x any number
    logged: int
    others: list[str]  # logged columns that have no position

    @property
    def variables(self) -> list[str]:
        """The columns of the table, and then the new sites."""
        return [*self.names[: self.logged], *self.others, *self.names[self.logged :]]

    def features(self) -> Array:
        """East, north and up from the middle of the sites, and the covariates, in standard units.

        Straight lines through the globe keep any kernel valid at the date line and the poles.
        """
        north, east = np.radians(self.degrees).T
        points = np.stack(
            [np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)], 1
        )
        x, y, z = middle = points.mean(axis=0)
        a, b = np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))
        eastward = np.array([-np.sin(a), np.cos(a), 0])
        up = np.array([np.cos(b) * np.cos(a), np.cos(b) * np.sin(a), np.sin(b)])
        points = (points - middle) @ np.stack([eastward, np.cross(up, eastward), up], axis=1)
        points /= np.sqrt(np.square(points).sum(axis=1).mean()) or 1
        more = (self.covariates - self.covariates.mean(axis=0)) / self.covariates.std(axis=0)
        # On a patch of the globe, "up" says nothing more.
        return np.hstack([points[:, : 2 + (points[:, 2].std() > 0.1)], more])


@dataclass(frozen=True)
class SpatialSensors(GaussianSensors):
    """The rows hold only what was logged."""

    sites: Sites = field(kw_only=True)

    @property
    def logged(self) -> list[str]:
        return self.sites.variables[: self.sites.logged + len(self.sites.others)]
