"""The best linear model on noisy inputs, from second moments alone.

With Gram matrix G, input-target moments b and noise precisions p, the weights are
w = (G + diag(1/p))^-1 b on the observed columns, and the loss falls from the baseline by b'w.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import LinAlgError, cho_solve
from scipy.linalg.lapack import dpotrf

from budgetfx.core.arrays import Array

GRAM_COLUMNS = 2_000  # a wider table, if wider than long, has its Gram matrix made in blocks
JITTER = 1e-13  # above the rounding error of a standardised Gram matrix


@dataclass(frozen=True)
class SecondMoments:
    """Second moments of centred inputs and targets; losses are summed over targets."""

    cross: Array  # columns x outputs
    baseline: float  # the loss of predicting the mean
    gram: Array | None = None
    inputs: Array | None = None  # rows x columns, where there is no `gram`

    @classmethod
    def of(cls, inputs: Array, targets: Array) -> "SecondMoments":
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

    def column(self, column: int) -> Array:
        return self.gram_times(np.array([column]), np.ones(1))

    def entries(self, rows: Array, columns: Array) -> Array:
        """G[rows, columns], for index arrays that broadcast together."""
        if self.inputs is not None:
            products = np.einsum("r...,r...->...", self.inputs[:, rows], self.inputs[:, columns])
            return products / len(self.inputs)
        assert self.gram is not None
        return self.gram[rows, columns]

    def select(self, columns: Array) -> "SecondMoments":
        return SecondMoments(self.cross[columns], self.baseline, gram=self.block(columns, columns))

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
        noisy.flat[:: len(noisy) + 1] += noise + JITTER
        # LAPACK directly: a search factors thousands of small matrices.
        factor, failed = dpotrf(noisy.T, lower=True, overwrite_a=True)
        if failed:
            raise LinAlgError("The inputs' covariance is not positive definite.")
        return factor
