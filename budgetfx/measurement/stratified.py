"""One population, sampled by strata. Its bags are domains, and its items hold the targets."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from budgetfx.core.arrays import Array
from budgetfx.core.problem import Bags
from budgetfx.measurement.sampled import SampledItems


@dataclass(frozen=True)
class StratifiedSample(SampledItems):
    divisible: ClassVar[bool] = True
    reach: ClassVar[float] = 4**10
    by_domain: bool = False  # whether the loss is the largest variance, and not the mean


def stratum_sizes(domains: Bags) -> Array:
    """The number of rows in each stratum, or the sum of their weights."""
    return np.bincount(
        _cells(domains) % domains.sizes.shape[1], domains.weights, domains.sizes.shape[1]
    )


def _cells(domains: Bags) -> Array:
    return np.arange(domains.sizes.size).repeat(domains.sizes.ravel())


def stratified_means(domains: Bags, strata: Array, counts: bool = False) -> tuple[Array, Array]:
    """Return each domain's mean, and domains x targets x strata terms A of its variance.

    `strata` are their sizes, or any multiple. With n of N drawn from each stratum, the variance of
    a mean is sum A (1 / n - 1 / N). A domain's mean is a ratio, and is linearised. `counts` says
    that whole weights count like members, and do not stand for others that were not seen.
    """
    shape, items, cells = domains.sizes.shape, domains.items.astype(float), _cells(domains)
    held, weights = stratum_sizes(domains), domains.weights
    weights = np.ones(len(items)) if weights is None else weights
    shares = weights / held[cells % shape[1]]

    def averaged(values: Array) -> Array:
        each = (np.bincount(cells, shares * one, np.prod(shape)).reshape(shape) for one in values.T)
        return np.stack(list(each), axis=1)

    totals = averaged(np.ones((len(items), 1))) @ strata
    means = averaged(items) @ strata / totals
    apart = items - means[cells // shape[1]]
    lost = averaged(shares[:, None]).sum(axis=(0, 1))
    lost = 1 / held if counts and not (weights % 1).any() else lost
    spread = (averaged(apart**2) - averaged(apart) ** 2) / np.maximum(1 - lost, 1e-3)
    return means, np.maximum(spread, 0) * (strata / totals[..., None]) ** 2
