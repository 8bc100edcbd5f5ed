"""A linear model's loss when readings are sometimes missing, and it is solved again each time.

With P the inverse covariance of the funded channels and W their weights, losing the channels M
adds tr(W_M' P_MM^-1 W_M). Holes come as they did in the log, and outages by each unit's chance.
"""

from dataclasses import replace

import numpy as np

from budgetfx.core.arrays import Array
from budgetfx.learners.parts.linear_objective import LinearObjective
from budgetfx.learners.parts.moments import SecondMoments
from budgetfx.measurement.holes import patterns
from budgetfx.measurement.unit_errors import UnitErrors

LOGGED_ROWS = 2_048  # whose holes stand for the log's
LISTED_PATTERNS = 2_048  # of holes and outages together; beyond that, outages are drawn
DRAWS = 256


class ExpectedLoss:
    def __init__(
        self, moments: SecondMoments, errors: UnitErrors, whole: LinearObjective, holes: Array
    ) -> None:
        self.moments, self.errors, self.whole = moments, errors, whole
        self.present = np.maximum(1 - holes.mean(axis=0), 1e-6)
        rows = np.flatnonzero(holes.any(axis=1))
        rng = np.random.default_rng(0)
        self.holes = holes[rng.permutation(rows)[:LOGGED_ROWS]]
        self.weight = len(rows) / len(holes) / max(len(self.holes), 1)  # of each of those rows
        self.slot = errors.context * errors.lags + errors.lag  # channels that fail together
        strata = np.tile(np.arange(DRAWS) + 0.5, (self.slot.max() + 1, 1)) / DRAWS
        self.luck = rng.permuted(strata, axis=1).T if errors.fails else strata[:0]
        self.order = rng.permutation(DRAWS)
        self._known: dict[bytes, float] = {}

    def losses(self, plans: Array) -> Array:
        for units in plans:
            if units.tobytes() not in self._known:
                self._known[units.tobytes()] = sum(self._parts(units))
        return np.array([self._known[units.tobytes()] for units in plans])

    def _solved(self, units: Array) -> tuple[Array, Array, Array]:
        """Funded channels, their noise, and the inverse of their covariance."""
        channels = np.flatnonzero(self.errors.noise.precision(units))
        noise = self.errors.covariance(units, channels)
        return channels, noise, np.linalg.inv(self.moments.block(channels, channels) + noise)

    def rise(self, units: Array) -> float:
        """What readings that go missing add to the loss."""
        return self._parts(units)[1]

    def _parts(self, units: Array) -> tuple[float, float]:
        channels, _, precision = self._solved(units)
        if not len(channels):
            return self.moments.baseline, 0.0
        weights = precision @ (cross := self.moments.cross[channels])
        loss, strength = self.moments.baseline - np.vdot(weights, cross), weights @ weights.T
        (missing, chances), rise = self._missing(units, channels), 0.0
        for rows, places, covariance in patterns(precision, missing):
            own = strength[places[:, :, None], places[:, None]]
            rise += chances[rows] @ np.einsum("rij,rij->r", covariance, own)
        return float(loss), float(rise)

    def _missing(self, units: Array, channels: Array) -> tuple[Array, Array]:
        """Patterns of missing channels, and their chances."""
        rows = np.vstack([np.zeros((1, len(channels)), bool), self.holes[:, channels]])
        packed = np.ascontiguousarray(np.packbits(rows, axis=1))
        _, first, kind = np.unique(packed.view(f"V{packed.shape[1]}"), True, True)
        each = np.append(max(1 - self.weight * len(self.holes), 0), [self.weight] * len(self.holes))
        logged, chances = rows[first], np.bincount(kind.ravel(), each)
        slots, own, place = np.unique(self.slot[channels], True, True)
        silence = self.errors.silence(units)[channels][own]
        if not len(risky := np.flatnonzero(silence > 1e-9)):
            return logged, chances
        if len(logged) * 2.0 ** len(risky) <= LISTED_PATTERNS:
            out = np.zeros((2 ** len(risky), len(slots)), bool)
            out[:, risky] = np.arange(len(out))[:, None] >> np.arange(len(risky)) & 1
            odds = np.where(out, silence, 1 - silence).prod(axis=1)
            both = logged[:, None] | out[:, place]
            return both.reshape(-1, len(channels)), np.outer(chances, odds).ravel()
        out = self.luck[:, slots] < silence
        drawn = logged[np.searchsorted(np.cumsum(chances)[:-1], (self.order + 0.5) / DRAWS)]
        # Lone outages make up for the draws having too few or too many of a rare one.
        missing = np.vstack([drawn | out[:, place], np.eye(len(slots), dtype=bool)[:, place]])
        return missing, np.append(np.full(DRAWS, 1 / DRAWS), silence - out.mean(axis=0))

    def near(self, units: Array) -> LinearObjective:
        """A smooth stand-in, in which going missing counts as more noise.

        If the plan's other channels leave the variance m in a channel, then noise v that is there
        with the chance q is worth as much as (v + (1 - q) m) / q that is always there.
        """
        (funded, noise, precision), errors = self._solved(units), self.errors
        every = np.arange(len(errors.context))
        link = self.moments.block(every, funded)
        left = self.moments.entries(every, every) - ((link @ precision) * link).sum(axis=1)
        left[funded] = 1 / precision.diagonal() - noise.diagonal()

        def worth(counts: Array) -> Array:
            there = np.maximum(self.present * (1 - errors.silence(counts)), 1e-6)
            return (1 / errors.precision(counts) + (1 - there) * np.maximum(left, 0)) / there

        counts = np.maximum(units, 1)
        now, more, n = worth(counts), worth(counts + 1), counts[errors.context]
        averaged = np.clip((now - more) * n * (n + 1), 1e-9 * now, now * n)
        variance = averaged + np.maximum(now - averaged / n, 0)
        smooth = replace(errors.noise, variance=variance, shared=1 - averaged / variance)
        return replace(self.whole, noise=smooth)
