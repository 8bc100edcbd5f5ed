"""Bags as their contexts' means, and the linear model of those."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from budgetfx.core.arrays import Array
from budgetfx.core.problem import Bags
from budgetfx.core.scaling import Scaling
from budgetfx.learners.parts.bag_objective import gain_matrix, precisions
from budgetfx.learners.parts.bag_priors import PopulationPrior, Prior, SamplePrior, Summary

JITTER = 1e-8  # keeps a feature that never varies within a context invertible


@dataclass(frozen=True)
class MeansModel:
    """It works in standard units."""

    varies: Array  # which features differ within a bag; the others are known without a survey
    whiten: Array  # contexts x features x features, after which one item's covariance is I
    prior: SamplePrior | PopulationPrior

    def believed(self, bags: Summary) -> Prior:
        prior, whiten = self.prior.of(bags), block_diag(*self.whiten)
        covariance = whiten @ prior.covariance @ whiten.T
        return prior._replace(
            mean=prior.mean @ whiten.T, covariance=covariance, cross=whiten @ prior.cross
        )

    def members(self, bags: Summary) -> Array:
        return (
            bags.sizes
            if isinstance(self.prior, PopulationPrior)
            else np.full_like(bags.sizes, np.inf, float)
        )

    def solved(self, bags: Summary, counts: Array) -> tuple[Array, Array, Array]:
        """Return predictions, their variances, and the weights on the whitened means."""
        prior, each = self.believed(bags), np.arange(len(counts))
        precision = (precisions(counts, self.members(bags)) / prior.scatter).repeat(
            self.whiten.shape[1], axis=1
        )
        if len(prior.covariance) == 1:  # then bags with the same counts share their weights
            precision, each = np.unique(precision, axis=0, return_inverse=True)
        weights = (gain_matrix(prior.covariance, precision) @ prior.cross)[each.ravel()]
        seen = np.einsum("cfg,bcg->bcf", self.whiten, bags.means).reshape(len(counts), -1)
        predicted = prior.label + np.einsum("bm,bmo->bo", seen - prior.mean, weights)
        return (
            predicted,
            np.maximum(prior.variance - (weights * prior.cross).sum(axis=1), 1e-12),
            weights,
        )


def summarised(bags: Bags, scaling: Scaling, varies: Array) -> tuple[Summary, Array]:
    """Return the summary, and each item less its context's mean in its bag.

    Under weights the sizes are effective ones, and the squares of a context's items add up to as
    much as those of that many would.
    """
    items, sizes = scaling.apply(bags.items.astype(float)), bags.sizes
    sums, held = np.zeros((*sizes.shape, items.shape[1])), np.maximum(sizes, 1)
    starts = (np.cumsum(sizes) - sizes.ravel())[sizes.ravel() > 0]
    sums[sizes > 0] = np.add.reduceat(items * bags.shares[:, None], starts)
    means, known = sums / held[..., None], sums.sum(axis=1) / sizes.sum(axis=1)[:, None]
    apart = (items - means.reshape(sizes.size, -1).repeat(sizes.ravel(), axis=0))[:, varies]
    apart *= np.sqrt(bags.shares * (bags.effective / held).repeat(sizes.ravel()))[:, None]
    return Summary(means[..., varies], bags.effective, known[:, ~varies]), apart


def within_bags(bags: Bags, apart: Array) -> Array:
    """Each context's covariance within bags. One that never has two items counts as exact."""
    count = bags.sizes.shape[1]
    contexts = np.tile(np.arange(count), len(bags.sizes)).repeat(bags.sizes.ravel())
    freedom = np.maximum(np.maximum(bags.effective - 1, 0).sum(axis=0), 1)
    each = (apart[contexts == context] for context in range(count))
    products = np.stack([own.T @ own for own in each])
    return products / freedom[:, None, None] + JITTER * np.eye(apart.shape[1])
