"""How units err and fail: the moments of that, and draws of it.

One unit's error has the variance v = absolute + (relative x reading)^2. A part of it is common to
every unit of the instrument, a part is shared by the units at one site, and the rest is its own.
Of the shared part, other instruments at the site feel some too, which is called ambient.
Each part has the correlation `persistence` with the row before. A reading is the mean over the
units that report.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from operator import attrgetter

import numpy as np
from scipy.special import bdtr, ndtr

from budgetfx.core.arrays import Array
from budgetfx.core.problem import Context
from budgetfx.core.scaling import Scaling
from budgetfx.measurement.noise import EXACT, GaussianNoise

MANY_UNITS = 1_000  # from here, as many report as are expected to

# Standard normal draws, rows x ids, for a kind of error. The same id may give the same draws.
Normal = Callable[[int, Array], Array]
OWN, COMMON, WHO_REPORTS, AMBIENT = range(4)


class UnitErrors:
    """Arrays hold an entry for each channel, in standard units."""

    def __init__(
        self, contexts: Sequence[Context], source: Array, scaling: Scaling, lags: int
    ) -> None:
        widths = [len(context.columns) for context in contexts]

        def each(name: str) -> Array:
            values: list[float] = []
            for own, width in zip(map(attrgetter(name), contexts), widths, strict=True):
                given = own if own and isinstance(own, tuple | list) else (own or 0.0,)
                values += given * (width // len(given))
            return np.array(values, float).repeat(lags)

        self.lags, self.context = lags, np.repeat(np.arange(len(contexts)), widths).repeat(lags)
        self.lag = np.arange(len(self.context)) % lags
        self.absolute, self.relative = each("variance") / scaling.scale**2, each("relative")
        self.origin = scaling.centre / scaling.scale
        self.variance = np.maximum(self.absolute + self.relative**2 * (1 + self.origin**2), EXACT)
        self.persistence, self.availability = each("persistence"), each("availability")
        kinds = np.unique([c.instrument or "" for c in contexts], return_inverse=True)[1]
        # What several channels feel together: each one's loading on it, and which of them it is.
        self.factors = {
            COMMON: (np.sqrt(each("common")), kinds[self.context] * lags + self.lag),
        }
        for i in range(max(len(context.ambient) for context in contexts)):
            loadings = np.array([(*context.ambient, *[0.0] * (i + 1))[i] for context in contexts])
            self.factors[AMBIENT + i] = loadings[self.context], source
        # A part of exactly 1 would make the first unit a step, with no slope to follow.
        self.common = np.minimum(each("common") + each("felt"), 1 - 1e-9)
        shared = np.clip((each("shared") - each("felt")) / (1 - self.common), 0, 1 - 1e-9)
        self.gain, self.offset = each("gain"), each("offset")
        own = np.maximum(self.variance * (1 - self.common), EXACT)
        self.noise = GaussianNoise(self.context, own, shared, each("free") > 0)  # all but common

    @property
    def plain(self) -> bool:
        """Whether the noise is independent, of one size, and always there."""
        persistent = self.lags > 1 and self.persistence.any()
        return not (self.relative.any() or self.common.any() or persistent or self.fails)

    @property
    def fails(self) -> bool:
        return bool((self.availability < 1).any())

    def silence(self, units: Array) -> Array:
        """The chance that no unit of a channel reports."""
        return (1 - self.availability) ** np.maximum(np.ceil(units[self.context]), 1)

    def precision(self, units: Array) -> Array:
        """That of a reading which did arrive, but for the common error; 0 is not funded."""
        if not self.fails:
            return self.noise.precision(units)
        chances = self.availability[np.searchsorted(self.context, np.arange(len(units)))]
        return self.noise.precision(units * list(map(_reporting_part, np.ceil(units), chances)))

    def covariance(self, units: Array, channels: Array) -> Array:
        """Of the errors of some funded channels, but for the common one."""
        persistent = 1 / self.noise.precision(units)[channels]
        reading, lag = np.divmod(channels, self.lags)
        kept = self.persistence[channels] ** np.abs(lag[:, None] - lag)
        matrix = (reading[:, None] == reading) * kept * persistent
        np.fill_diagonal(matrix, 1 / self.precision(units)[channels])
        return matrix

    def common_covariance(self, values: Array) -> Array:
        """Between all channels, given a sample of their true values."""
        every = np.arange(len(self.context))
        size, correlation = np.sqrt(self.variance) * self.sizes(values, every), 0
        for loading, ids in self.factors.values():
            mixing = loading * self._persisting(1.0 * (np.unique(ids)[:, None] == ids), every)
            correlation += mixing.T @ mixing
        return size.T @ size / len(size) * correlation

    def common_between(self, rows: Array, columns: Array) -> Array:
        """A block of that, for errors of their usual size and no memory."""
        block = np.zeros((len(rows), len(columns)))
        for loading, ids in self.factors.values() if self.common.any() else ():
            size = loading * np.sqrt(self.variance)
            block += np.outer(size[rows], size[columns]) * (ids[rows, None] == ids[columns])
        return block

    def whitened(self, matrix: Array) -> Array:
        """Take from each channel's row what persists from the one before it."""
        kept = (self.persistence * (self.lag < self.lags - 1))[:, None]
        return (matrix - kept * np.roll(matrix, -1, axis=0)) / np.sqrt(1 - kept**2)

    def sizes(self, values: Array, channels: Array) -> Array:
        """Each row's standard deviation over the usual one."""
        relative = self.relative[channels] * (np.nan_to_num(values) + self.origin[channels])
        return np.sqrt(
            (self.absolute[channels] + relative**2 + EXACT) / (self.variance[channels] + EXACT)
        )

    def draw(self, values: Array, channels: Array, normal: Normal) -> tuple[Array, Array]:
        """Return the values with their common error, and the other error at unit variance."""
        size = self.sizes(values, channels).astype(np.float32) if self.relative.any() else 1
        for kind, (loading, ids) in self.factors.items():
            if loading[channels].any():
                ids, places = np.unique(ids[channels], return_inverse=True)
                felt = self._persisting(normal(kind, ids)[:, places], channels)
                values = values + size * felt * (loading * np.sqrt(self.variance))[channels]
        return values, size * self._persisting(normal(OWN, channels), channels)

    def _persisting(self, draws: Array, channels: Array) -> Array:
        kept = self.persistence[channels][:: self.lags]
        for lag in range(1, self.lags if kept.any() else 0):
            fresh, last = draws[:, lag :: self.lags], draws[:, lag - 1 :: self.lags]
            fresh[:] = kept * last + np.sqrt(1 - kept**2) * fresh
        return draws

    def read(self, values: Array, units: Array, channels: Array, normal: Normal) -> Array:
        """Return what the plan's funded channels would give, with NaN where they give nothing."""
        readings, noise = self.draw(values, channels, normal)
        readings = readings + noise * self.noise.precision(units)[channels] ** -0.5
        for place in np.flatnonzero(self.availability[channels] < 1):
            one = channels[[place]]
            count = max(math.ceil(units[self.context[one[0]]]), 1)
            luck = normal(WHO_REPORTS, self.context[one] * self.lags + self.lag[one])[:, 0]
            reporting = _reporting(ndtr(luck), count, self.availability[one[0]])
            # Which units report changes from row to row, so the error that this adds is fresh.
            own = (self.noise.variance * (1 - self.noise.shared))[one]
            more = np.sqrt(own * (1 / np.where(reporting, reporting, np.nan) - 1 / count))
            fresh = normal(OWN, one + len(self.context)) * self.sizes(values[:, [place]], one)
            readings[:, place] += more * fresh[:, 0]
        return readings

    def read_in_time(self, values: Array, units: Array, rng: np.random.Generator) -> Array:
        """`read` for every channel of a whole log, along whose rows the errors persist."""

        def normal(kind: int, ids: Array) -> Array:
            draws = rng.standard_normal((len(values), len(ids)))
            own = self.factors[kind][1] if kind in self.factors else np.arange(len(self.context))
            for place, one in enumerate(ids if kind != WHO_REPORTS else ()):
                if kept := self.persistence[own == one].max(initial=0):
                    from scipy.signal import lfilter  # slow to import, and seldom needed

                    draws[1:, place] *= np.sqrt(1 - kept**2)
                    draws[:, place] = lfilter([1], [1, -kept], draws[:, place])
            return draws

        return self.read(values, units, np.arange(len(self.context)), normal)


def _reporting(luck: Array, count: int, chance: float) -> Array:
    """Binomial counts by their quantiles, so that plans are compared on the same outages."""
    if count > MANY_UNITS:
        return np.full(len(luck), count * chance)
    return np.searchsorted(bdtr(np.arange(count), count, chance), luck)


@lru_cache(maxsize=4_096)
def _reporting_part(count: float, chance: float) -> float:
    """The part of `count` units that, always reporting, would average as well as those that do."""
    if count <= 1 or chance in (0, 1) or count > MANY_UNITS:
        return chance if count > MANY_UNITS else 1.0
    masses = np.diff(bdtr(np.arange(count + 1), int(count), chance))
    return float(masses.sum() / (masses @ (count / np.arange(1, count + 1))))
