"""Noise that more units average away, as a smooth function of the plan."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from budgetfx.core.arrays import Array

EXACT = 1e-11  # the noise given to exact columns, so that copies of one leave solves defined


def published_mix(precision: Any) -> tuple[Any, Any]:
    """The weights of truth and of standard noise in a reading: x + sigma eps."""
    return precision**0, precision**-0.5


def bounded_mix(precision: Any) -> tuple[Any, Any]:
    """The same over sqrt(1 + sigma^2), so that a share can reach zero and come back."""
    deviation = (1 + precision) ** -0.5
    return precision**0.5 * deviation, deviation


@dataclass(frozen=True)
class GaussianNoise:
    """With n units a channel has noise variance v (s + (1 - s) / n), s being the shared part.

    Fields hold one entry per channel. They may be tensors, for gradients through the units.
    """

    context: Any
    variance: Any
    shared: Any
    exact: Any  # columns that are observed whatever the plan

    def times(self, factor: Array | float) -> "GaussianNoise":
        return replace(self, variance=np.where(self.exact, self.variance, self.variance * factor))

    def select(self, contexts: Array) -> tuple["GaussianNoise", Array]:
        """Return the noise of some contexts, in that order, and their columns."""
        place = np.full(self.context[-1] + 1, -1)
        place[contexts] = np.arange(len(contexts))
        columns = np.argsort(place[self.context], kind="stable")[(place[self.context] < 0).sum() :]
        owner = place[self.context[columns]]
        rest = (field[columns] for field in (self.variance, self.shared, self.exact))
        return GaussianNoise(owner, *rest), columns

    def precision(self, units: Any) -> Any:
        """One over the noise variance, (..., contexts) -> (..., columns); 0 is not observed."""
        count = units[..., self.context] * ~self.exact + self.exact
        return count / (self.variance * (self.shared * count + 1 - self.shared))

    def slopes(self, units: Array) -> tuple[Array, Array]:
        """The first and second derivatives of each column's precision in its context's units."""
        damping = self.shared * units[self.context] + 1 - self.shared
        first = ~self.exact * (1 - self.shared) / (self.variance * damping**2)
        return first, -2 * self.shared * first / damping

    def halfway(self) -> Array:
        """The units that give half of all that can be learned of a context, at variance 1."""
        own = self.variance * (1 - self.shared)
        return self.mean_per_context(own / (1 + self.variance * self.shared))

    def mean_per_context(self, values: Array) -> Array:
        return self.per_context(values) / np.bincount(self.context)

    def per_context(self, values: Array, axis: int = -1) -> Array:
        """Sum over each context's columns."""
        if self.context[-1] + 1 == len(self.context):
            return values
        return np.add.reduceat(values, np.flatnonzero(np.diff(self.context, prepend=-1)), axis)
