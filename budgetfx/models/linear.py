"""The best linear model on noisy inputs, from second moments alone.

With Gram matrix G, input-target moments b and noise precisions p, the weights are
w = (G + diag(1/p))^-1 b on the observed columns, and the loss falls from the baseline by b'w.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular
from threadpoolctl import ThreadpoolController

from budgetfx.problem import Array

GRAM_COLUMNS = 2_000  # a wider table, if wider than long, has its Gram matrix made in blocks

# NumPy and SciPy each bring a BLAS, whose idle threads spin. Code that alternates between the two
# on modest matrices runs several times faster with one thread each.
_POOLS = ThreadpoolController()


def one_blas_thread() -> Any:
    return _POOLS.limit(limits=1, user_api="blas")


@dataclass(frozen=True)
class Moments:
    """Second moments of centred inputs and targets; losses are summed over targets."""

    cross: Array  # columns x outputs
    baseline: float  # the loss of predicting the mean
    gram: Array | None = None
    inputs: Array | None = None  # rows x columns, where there is no `gram`

    @classmethod
    def of(cls, inputs: Array, targets: Array) -> "Moments":
        rows, columns = inputs.shape
        cross, baseline = inputs.T @ targets / rows, float(np.square(targets).sum() / rows)
        if columns > max(GRAM_COLUMNS, rows):
            return cls(cross, baseline, inputs=inputs)
        return cls(cross, baseline, gram=inputs.T @ inputs / rows)

    def block(self, rows: Array, columns: Array) -> Array:
        if self.inputs is not None:
            return self.inputs[:, rows].T @ self.inputs[:, columns] / len(self.inputs)
        assert self.gram is not None
        return self.gram.take(np.add.outer(rows * len(self.gram), columns))

    def select(self, columns: Array) -> "Moments":
        return Moments(self.cross[columns], self.baseline, gram=self.block(columns, columns))

    def gram_times(self, columns: Array, weights: Array) -> Array:
        """G[:, columns] @ weights."""
        if self.inputs is not None:
            return self.inputs.T @ (self.inputs[:, columns] @ weights) / len(self.inputs)
        assert self.gram is not None
        return self.gram[columns].T @ weights

    def weights(self, columns: Array, noise: Array) -> Array:
        """Solve for the weights of `columns`, whose noise variances are `noise`."""
        if self.inputs is None or len(columns) <= len(self.inputs):
            return cho_solve((self.factor(columns, noise), True), self.cross[columns])
        # More columns than rows: Woodbury's identity leaves a rows x rows system.
        root = self.inputs[:, columns] / np.sqrt(len(self.inputs) * noise)
        scaled = self.cross[columns] / np.sqrt(noise)[:, None]
        inner = np.linalg.solve(root @ root.T + np.eye(len(root)), root @ scaled)
        return (scaled - root.T @ inner) / np.sqrt(noise)[:, None]

    def factor(self, columns: Array, noise: Array) -> Array:
        noisy = self.block(columns, columns)
        noisy[np.diag_indices_from(noisy)] += noise + 1e-13
        return cholesky(noisy.T, lower=True, overwrite_a=True, check_finite=False)


class Posterior:
    """What is known after measuring with given precisions, and what more would be gained."""

    def __init__(self, moments: Moments, precision: Array) -> None:
        self.moments, self.precision = moments, precision
        self.observed = np.flatnonzero(precision)
        self._factor = moments.factor(self.observed, 1 / precision[self.observed])
        cross = moments.cross[self.observed]
        self.weights = cho_solve((self._factor, True), cross, check_finite=False)
        self.loss = moments.baseline - float(np.vdot(cross, self.weights))

    @cached_property
    def residual(self) -> Array:
        """r, the covariance of each true column with the error: dloss/dp = -|r|^2."""
        residual = self.moments.cross - self.moments.gram_times(self.observed, self.weights)
        # The same value, without the cancellation that large budgets suffer.
        residual[self.observed] = self.weights / self.precision[self.observed, None]
        return residual

    def covariance(self, columns: Array) -> Array:
        """M, the covariance left in the true `columns`."""
        seen = self.precision[columns] > 0
        noise = seen / np.where(seen, self.precision[columns], 1)
        # What is left of an observed column is what is left of its noise, which is better scaled.
        link, unseen = np.zeros((len(columns), len(self.observed))), np.flatnonzero(~seen)
        link[unseen] = self.moments.block(columns[unseen], self.observed)
        link[seen, np.searchsorted(self.observed, columns[seen])] = -noise[seen]
        whitened = solve_triangular(
            self._factor, link.T, lower=True, overwrite_b=True, check_finite=False
        )
        left = np.diag(noise) - whitened.T @ whitened
        left[np.ix_(unseen, unseen)] += self.moments.block(columns[unseen], columns[unseen])
        return left

    def losses(self, precisions: Array) -> Array:
        """The loss at each row of `precisions`, by an update on just the columns that differ."""
        change = precisions - self.precision
        rank = max(int(np.count_nonzero(change, axis=1).max()), 1)
        columns = np.argsort(change == 0, axis=1, kind="stable")[:, :rank]
        change = np.take_along_axis(change, columns, axis=1)[:, :, None]
        covariance, residual = self.covariance(np.arange(len(self.precision))), self.residual
        size = max(1, 2_000_000 // (rank * max(rank, residual.shape[1])))
        gains = []
        for start in range(0, len(change), size):
            index, step = columns[start : start + size], change[start : start + size]
            system = np.eye(rank) + step * covariance[index[:, :, None], index[:, None, :]]
            weights = np.linalg.solve(system, step * residual[index])
            gains.append((weights * residual[index]).sum(axis=(1, 2)))
        return self.loss - np.concatenate(gains)
