"""The expected loss of a linear model of bags, as a function of the items drawn.

In units where one item's covariance is I, the mean of n out of N has the precision nN / (N - n).
"""

from dataclasses import dataclass

import numpy as np

from budgetfx.core.arrays import Array
from budgetfx.learners.parts.linear_objective import fall_in_loss

CENSUS = 1e9  # the precision of a mean of every member


def precisions(counts: Array, members: Array) -> Array:
    """(..., contexts) items drawn from bags x contexts members -> (..., bags, contexts)."""
    taken = np.minimum(counts, members)
    return taken / np.maximum(1 - taken / np.maximum(members, 1), taken / CENSUS + 1e-300)


def gain_matrix(covariance: Array, precision: Array) -> Array:
    """(S + diag(1 / p))^-1, in a form that allows p = 0."""
    root = np.sqrt(precision)
    both = root[..., :, None] * root[..., None, :]
    return both * np.linalg.inv(np.eye(root.shape[-1]) + both * covariance)


@dataclass(frozen=True)
class BagObjective:
    """The mean over some bags. For samples that lack no context, one of endless members serves."""

    covariance: Array  # bags x means x means
    cross: Array  # bags x means x outputs
    members: Array  # bags x contexts
    scatter: Array  # bags x 1, the variance of an item
    free: Array  # the items of each context that come unbought
    baseline: float

    @property
    def features(self) -> int:
        return self.cross.shape[1] // len(self.free)

    def precision(self, units: Array) -> Array:
        return precisions(np.maximum(units, self.free)[..., None, :], self.members) / self.scatter

    def at(self, units: Array) -> "BagPoint":
        return BagPoint(self, units)

    def losses(self, plans: Array) -> Array:
        return np.array([self.at(units).loss for units in plans])

    def select(self, contexts: Array) -> "BagObjective":
        own = (contexts[:, None] * self.features + np.arange(self.features)).ravel()
        parts = self.covariance[:, own[:, None], own], self.cross[:, own], self.members[:, contexts]
        return BagObjective(*parts, self.scatter, self.free[contexts], self.baseline)

    def work(self, units: Array) -> float:
        return 20.0 * self.covariance.size * max(self.cross.shape[1], 30)


class BagPoint:
    def __init__(self, objective: BagObjective, units: Array) -> None:
        self.objective, self.units, self.precision = objective, units, objective.precision(units)
        self._gain = gain_matrix(
            objective.covariance, self.precision.repeat(objective.features, -1)
        )
        self._weights = self._gain @ objective.cross
        self.loss = objective.baseline - float(np.vdot(self._weights, objective.cross)) / len(
            self._gain
        )

    def falls(self, counts: Array) -> Array:
        prior, features = self.objective.covariance, self.objective.features
        shape = (len(prior), len(self.units), features)
        left = np.einsum(
            "bcfcg->bcfg", (prior - prior @ self._gain @ prior).reshape(*shape, *shape[1:])
        )
        residual = (self.objective.cross - prior @ self._weights).reshape(*shape, -1)
        change = (self.objective.precision(counts) - self.precision)[..., None].repeat(features, -1)
        return fall_in_loss(left, residual, change).mean(axis=-2)

    def plus(self, context: int, count: float) -> "BagPoint":
        return BagPoint(
            self.objective, self.units + count * (np.arange(len(self.units)) == context)
        )
