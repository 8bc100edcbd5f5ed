"""The training loss of the best linear model, as a function of the plan.

After measuring with precisions p, let M be the covariance left in the true columns and r their
covariance with the error. Changing the precision of some columns by d then lowers the loss by
r' (M + diag(1 / d))^-1 r, taken over those columns alone.
"""

from copy import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg.blas import dtrsm

from budgetfx.core.arrays import Array
from budgetfx.learners.parts.moments import JITTER, SecondMoments
from budgetfx.measurement.noise import GaussianNoise

CHUNK_VALUES = 2_000_000  # of the systems that are solved at a time


@dataclass(frozen=True)
class LinearObjective:
    moments: SecondMoments
    noise: GaussianNoise

    @property
    def baseline(self) -> float:
        return self.moments.baseline

    def at(self, units: Array) -> "LinearPoint":
        return LinearPoint(self, units)

    def select(self, contexts: Array) -> "LinearObjective":
        noise, columns = self.noise.select(contexts)
        return LinearObjective(self.moments.select(columns), noise)

    def work(self, units: Array) -> float:
        observed, (columns, outputs) = np.count_nonzero(self.noise.precision(units)), self.shape
        return float((observed + outputs) * observed * columns)

    def losses(self, plans: Array) -> Array:
        """By an update from the first plan, on just the columns that differ."""
        point = self.at(plans[0])
        change = self.noise.precision(plans) - point.precision
        rank = max(int(np.count_nonzero(change, axis=1).max()), 1)
        columns = np.argsort(change == 0, axis=1, kind="stable")[:, :rank]
        change = np.take_along_axis(change, columns, axis=1)
        left = point.covariance(np.arange(len(point.precision)))
        size = max(1, CHUNK_VALUES // (rank * max(rank, self.shape[1])))
        falls = []
        for start in range(0, len(change), size):
            own = columns[start : start + size]
            block = left[own[:, :, None], own[:, None]]
            falls.append(fall_in_loss(block, point.residual[own], change[start : start + size]))
        return point.loss - np.concatenate(falls)

    @property
    def shape(self) -> tuple[int, ...]:
        """Columns and outputs."""
        return self.moments.cross.shape

    @cached_property
    def groups(self) -> list[tuple[Array, Array, Array]]:
        """For each size of context: those contexts, their columns, and their blocks of G."""
        sizes = np.bincount(self.noise.context)
        starts, groups = np.cumsum(sizes) - sizes, []
        for size in np.unique(sizes):
            contexts = np.flatnonzero(sizes == size)
            columns = starts[contexts, None] + np.arange(size)
            blocks = self.moments.entries(columns[:, :, None], columns[:, None])
            groups.append((contexts, columns, blocks))
        return groups


def fall_in_loss(left: Array, residual: Array, change: Array) -> Array:
    """Blocks of M (..., k, k), of r (..., k, outputs) and of d (..., k) -> the fall in loss."""
    if left.shape[-1] == 1:
        scale = np.maximum(1 + change[..., 0] * left[..., 0, 0], JITTER)
        return np.square(residual).sum(axis=(-2, -1)) * change[..., 0] / scale
    system = (1 + JITTER) * np.eye(left.shape[-1]) + change[..., None] * left
    return (np.linalg.solve(system, change[..., None] * residual) * residual).sum(axis=(-2, -1))


class LinearPoint:
    """What is known after measuring under one plan, and what more would be gained.

    M is held as B - Z'Z. B is G among the columns that were not observed when the point was
    factored. For the others it is their noise, which keeps M accurate however small it gets.
    """

    def __init__(self, objective: LinearObjective, units: Array) -> None:
        self.objective, self.units = objective, units
        self.precision = objective.noise.precision(units)
        self._unseen = self.precision == 0
        self._seen = np.flatnonzero(self.precision)
        self._noise = ~self._unseen / (self.precision + self._unseen)
        self._factor = objective.moments.factor(self._seen, self._noise[self._seen])
        self._explained = dtrsm(1.0, self._factor, objective.moments.cross[self._seen], lower=True)
        self.loss = objective.baseline - float(np.vdot(self._explained, self._explained))

    @cached_property
    def residual(self) -> Array:
        """r, for which dloss/dp = -|r|^2."""
        moments, seen = self.objective.moments, self._seen
        weights = dtrsm(1.0, self._factor, self._explained, lower=True, trans_a=True)
        residual = moments.cross - moments.gram_times(seen, weights)
        # The same value, without the cancellation that large budgets suffer.
        residual[seen] = weights * self._noise[seen, None]
        return residual

    def _whitened(self, columns: Array) -> Array:
        """Z' for some columns: columns x observed."""
        link = self.objective.moments.block(columns, self._seen) * self._unseen[columns, None]
        seen = np.flatnonzero(~self._unseen[columns])
        link[seen, np.searchsorted(self._seen, columns[seen])] = -self._noise[columns[seen]]
        return dtrsm(1.0, self._factor, link.T, lower=True, overwrite_b=True).T

    @cached_property
    def _root(self) -> Array:
        return self._whitened(np.arange(len(self.precision)))

    def _base(self, rows: Array, columns: Array | int, gram: Array) -> Array:
        """B, from the same entries of G."""
        unseen = self._unseen[rows] & self._unseen[columns]
        return gram * unseen + (rows == columns) * self._noise[rows]

    def covariance(self, columns: Array) -> Array:
        """M among some columns."""
        root = self._root[columns] if "_root" in vars(self) else self._whitened(columns)
        gram = self.objective.moments.block(columns, columns)
        return self._base(columns[:, None], columns, gram) - root @ root.T

    @cached_property
    def _blocks(self) -> list[Array]:
        """M within each context, by the objective's groups."""
        blocks = []
        for _, columns, gram in self.objective.groups:
            root = self._root[columns]
            base = self._base(columns[:, :, None], columns[:, None], gram)
            blocks.append(base - np.einsum("gis,gjs->gij", root, root))
        return blocks

    def falls(self, counts: Array) -> Array:
        change = self.objective.noise.precision(counts) - self.precision
        falls = np.empty(counts.shape)
        for (contexts, columns, _), left in zip(self.objective.groups, self._blocks, strict=True):
            falls[..., contexts] = fall_in_loss(left, self.residual[columns], change[..., columns])
        return falls

    def plus(self, context: int, count: float) -> "LinearPoint":
        """Each column that changes adds a row to Z, until factoring anew is the cheaper."""
        objective, units = self.objective, self.units.copy()
        units[context] += count
        if self._root.shape[1] > 2 * len(self._seen) + 64:
            return objective.at(units)
        root, residual, blocks = self._root, self.residual, self._blocks
        new, every = copy(self), np.arange(len(self.precision))
        new.units, new.precision = units, objective.noise.precision(units)
        for column in np.flatnonzero(new.precision > self.precision).tolist():
            gram = objective.moments.column(column)
            left = self._base(every, column, gram) - root @ root[column]
            change = new.precision[column] - self.precision[column]
            scale = (max(left[column], 0) + 1 / change) ** -0.5
            row, explained = scale * left, scale * residual[column]
            root, residual = np.column_stack([root, row]), residual - row[:, None] * explained
            blocks = [
                block - row[columns][:, :, None] * row[columns][:, None]
                for block, (_, columns, _) in zip(blocks, objective.groups, strict=True)
            ]
            new.loss -= float(explained @ explained)
        new._root, new.residual, new._blocks = root, residual, blocks
        return new

    def gains(self) -> Array:
        noise, strength = self.objective.noise, np.square(self.residual).sum(axis=1)
        return noise.per_context(strength * noise.slopes(self.units)[0])

    def hessian(self, contexts: Array) -> Array:
        noise, columns = self.objective.noise.select(contexts)
        first, second = noise.slopes(self.units[contexts])
        residual = self.residual[columns]
        scaled = residual * first[:, None]
        hessian = 2 * (scaled @ scaled.T) * self.covariance(columns)
        hessian[np.diag_indices_from(hessian)] -= np.square(residual).sum(axis=1) * second
        return noise.per_context(noise.per_context(hessian), axis=0)
