"""Sensors that add Gaussian noise, which more units average away."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from budgetfx.problem import Array, Context

EXACT = 1e-11  # the noise given to exact columns, so that copies of one leave solves defined


@dataclass(frozen=True)
class GaussianNoise:
    """With n units a column has noise variance v (s + (1 - s) / n), s being the shared part.

    Fields hold one entry per column. They may be tensors, for gradients through the units.
    """

    context: Any
    variance: Any
    shared: Any
    exact: Any  # columns that are observed whatever the plan

    @classmethod
    def of(cls, contexts: Sequence[Context], scale: Array) -> "GaussianNoise":
        """Return the noise on columns that have been divided by `scale`."""
        variance = np.concatenate([context.variance for context in contexts]) / scale**2
        shared = np.concatenate([c.shared or (0.0,) * len(c.columns) for c in contexts])
        owner = np.repeat(np.arange(len(contexts)), [len(c.columns) for c in contexts])
        # A shared part of exactly 1 would make the first unit a step, with no slope to follow.
        return cls(owner, np.maximum(variance, EXACT), np.minimum(shared, 1 - 1e-9), variance == 0)

    def times(self, factor: Array | float) -> "GaussianNoise":
        return replace(self, variance=np.where(self.exact, EXACT, self.variance * factor))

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
        """The units that give half of all that can be learned of a column with variance 1."""
        return self.variance * (1 - self.shared) / (1 + self.variance * self.shared)

    def per_context(self, values: Array, axis: int = -1) -> Array:
        """Sum over each context's columns."""
        if self.context[-1] + 1 == len(self.context):
            return values
        return np.add.reduceat(values, np.flatnonzero(np.diff(self.context, prepend=-1)), axis)
