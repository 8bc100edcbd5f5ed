"""Sensors that add Gaussian noise, which more units average away."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from budgetfx.core.arrays import Array
from budgetfx.core.problem import Context, Rows

EXACT = 1e-11  # the noise given to exact columns, so that copies of one leave solves defined


@dataclass(frozen=True)
class GaussianSensors:
    """The measurement of a table. A channel is one context's reading of one column."""

    divisible: ClassVar[bool] = True
    reach: ClassVar[float] = 4**10  # units cost nothing to simulate
    contexts: tuple[Context, ...]
    assumed_noise: float | None = None

    @cached_property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for context in self.contexts for name in context.columns))

    @cached_property
    def source(self) -> Array:
        """Each channel's place among the columns."""
        places = {name: place for place, name in enumerate(self.columns)}
        return np.array([places[name] for context in self.contexts for name in context.columns])

    @cached_property
    def channels(self) -> list[str]:
        """A channel goes by its column's name, unless other contexts observe that column too."""
        uses = Counter(name for context in self.contexts for name in context.columns)
        return [
            name if uses[name] == 1 else f"{name}/{context.name.removeprefix(f'{name}/')}"
            for context in self.contexts
            for name in context.columns
        ]

    def truth(self, inputs: Array) -> Array:
        """Rows x columns -> what each channel would read without noise."""
        return inputs if len(self.source) == inputs.shape[1] else inputs[:, self.source]

    def noise(self, scale: Array) -> "GaussianNoise":
        """Return the noise on channels that have been divided by `scale`."""
        contexts = self.contexts
        variance = np.concatenate([context.variance for context in contexts]) / scale**2
        shared = np.concatenate([c.shared or (0.0,) * len(c.columns) for c in contexts])
        owner = np.repeat(np.arange(len(contexts)), [len(c.columns) for c in contexts])
        # A shared part of exactly 1 would make the first unit a step, with no slope to follow.
        shared = np.minimum(shared, 1 - 1e-9)
        return GaussianNoise(owner, np.maximum(variance, EXACT), shared, variance == 0)

    def quieter(self, factor: float) -> "GaussianSensors":
        contexts = tuple(
            replace(c, variance=tuple(c.variance * np.where(c.assumed or False, factor, 1)))
            for c in self.contexts
        )
        return GaussianSensors(contexts, self.assumed_noise and self.assumed_noise * factor)

    def observed(self, units: Array) -> dict[str, bool]:
        precision = self.noise(np.ones(1)).precision(units)
        return dict(zip(self.channels, (precision > 0).tolist(), strict=True))

    def describe(self, split: Rows) -> dict[str, Any]:
        inputs = pd.DataFrame(split.inputs, copy=False)
        figures = (
            inputs.min(),
            inputs.mean(),
            inputs.max(),
            inputs.std(ddof=0),
            inputs.isna().mean(),
        )
        names = "lowest", "mean", "highest", "sd", "holes"
        return {"column": self.columns, **dict(zip(names, figures, strict=True))}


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
