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


def stratified_means(domains: Bags, weights: Array) -> tuple[Array, Array]:
    """Return each domain's mean, and domains x targets x strata terms A of its variance.

    `weights` are the strata's sizes, or any multiple. With n of N drawn from each stratum, the
    variance of a mean is sum A (1 / n - 1 / N). A domain's mean is a ratio, and is linearised.
    """
    sizes, items = domains.sizes, domains.items.astype(float)
    held, cells = np.maximum(sizes.sum(axis=0), 1), np.arange(sizes.size).repeat(sizes.ravel())

    def summed(values: Array) -> Array:
        return np.stack(
            [np.bincount(cells, one, sizes.size).reshape(sizes.shape) for one in values.T], axis=1
        )

    totals = (sizes @ (weights / held))[:, None]
    means = summed(items) @ (weights / held) / totals
    apart = items - means[cells // sizes.shape[1]]
    spread = (summed(apart**2) - summed(apart) ** 2 / held) / np.maximum(held - 1, 1)
    return means, np.maximum(spread, 0) * (weights / totals[..., None]) ** 2
