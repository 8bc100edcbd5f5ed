"""The measurement of a table: sensors that err, and that sometimes do not report."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from budgetfx.core.arrays import Array
from budgetfx.core.errors import SettingError
from budgetfx.core.names import quoted
from budgetfx.core.problem import SHARED_ERROR, Context, Rows
from budgetfx.core.scaling import Scaling
from budgetfx.measurement.unit_errors import UnitErrors

MOSTLY_SHARED = 0.8  # cheap sensors in one published co-location shared 83% of their error


@dataclass(frozen=True)
class GaussianSensors:
    """A reading is one context's of one column. A channel is a reading, so many rows back."""

    divisible: ClassVar[bool] = True
    reach: ClassVar[float] = 4**10  # units cost nothing to simulate
    contexts: tuple[Context, ...]
    assumed_noise: float | None = None
    memory: int = 0  # earlier rows that a model may use
    unstated: tuple[str, ...] = ()  # columns whose noise nobody has given

    @cached_property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for context in self.contexts for name in context.columns))

    @property
    def logged(self) -> list[str]:
        """The columns that the rows hold."""
        return self.columns

    @cached_property
    def readings(self) -> list[str]:
        """A reading goes by its column's name, unless several contexts may observe that column."""
        uses = Counter(name for context in self.contexts for name in context.columns)
        return [
            name if uses[name] == 1 and not c.instrument else f"{name}/{c.instrument or c.name}"
            for c in self.contexts
            for name in c.columns
        ]

    @cached_property
    def source(self) -> Array:
        """Each channel's place among the columns of `lagged`."""
        places = {name: place for place, name in enumerate(self.columns)}
        own = np.array([places[name] for context in self.contexts for name in context.columns])
        return (own[:, None] * (self.memory + 1) + np.arange(self.memory + 1)).ravel()

    def lagged(self, split: Rows) -> Array:
        if not self.memory or split.unlabelled is None:
            return with_memory(split.inputs, split.steps, self.memory)
        pool = replace(split, places=np.append(split.positions, split.unlabelled))
        return with_memory(pool.inputs, pool.steps, self.memory)[: len(split)]

    def errors(self, scaling: Scaling) -> UnitErrors:
        """Return the errors of channels that `scaling` has standardised."""
        if self.unstated:
            kinds = {c.instrument: None for c in self.contexts if c.instrument and any(c.assumed)}
            raise SettingError(
                f"The noise of one unit is not stated for {quoted(kinds or self.unstated, 3)}. "
                f"Give a variance or error in dataset.{'instruments' if kinds else 'contexts'}, or "
                "dataset.noise=0.1 for a tenth of each "
                "column's variance, or dataset.noise=0 for instruments as good as those logged."
            )
        return UnitErrors(self.contexts, self.source, scaling, self.memory + 1)

    def quieter(self, factor: float) -> "GaussianSensors":
        contexts = tuple(
            replace(c, variance=tuple(c.variance * np.where(c.assumed or False, factor, 1)))
            for c in self.contexts
        )
        level = self.assumed_noise and self.assumed_noise * factor
        return replace(self, contexts=contexts, assumed_noise=level)

    def failing(self, context: int) -> "GaussianSensors":
        return self._with(partial(replace, availability=0), [context])

    def doubts(self, units: Array) -> dict[str, "GaussianSensors"]:
        def noisier(factor: float, c: Context) -> Context:
            relative = tuple(part * factor**0.5 for part in c.relative)
            return replace(c, variance=tuple(v * factor for v in c.variance), relative=relative)

        def sharing(c: Context) -> Context:
            part = max(MOSTLY_SHARED - c.common, c.felt)
            return c if c.shared else replace(c, shared=(part,) * len(c.columns))

        def spreading(c: Context) -> Context:
            if c.common or not any(c.shared):
                return c
            part = min(c.shared)
            return replace(c, common=part, ambient=(), shared=tuple(s - part for s in c.shared))

        noisy = [(c, n) for c, n in zip(self.contexts, units, strict=True) if n and not c.exact]
        changes: dict[str, Callable[[Context], Context]] = {}
        if noisy:
            changes = {
                "half the noise": partial(noisier, 0.5),
                "twice the noise": partial(noisier, 2),
            }
        if any(count > 1 and not context.shared for context, count in noisy):
            changes[SHARED_ERROR] = sharing
        kinds = Counter(c.instrument for c, _ in noisy if any(c.shared) and not c.common)
        if max(kinds.values(), default=0) > 1:
            changes["shared error reaches every site"] = spreading
        funded = np.flatnonzero(units).tolist()
        return {name: self._with(change, funded) for name, change in changes.items()}

    def _with(self, change: Callable[[Context], Context], places: list[int]) -> "GaussianSensors":
        contexts = list(self.contexts)
        for place in places:
            contexts[place] = change(contexts[place])
        return replace(self, contexts=tuple(contexts))

    def observed(self, units: Array) -> dict[str, bool | str]:
        """The one funded reading of a column may also go by the column's name."""
        pairs = zip(self.contexts, units, strict=True)
        funded = [name * bool(count or c.free) for c, count in pairs for name in c.columns]
        uses = Counter(funded)
        others = (name if name and uses[name] == 1 else bool(name) for name in funded)
        return dict(zip(self.readings, others, strict=True))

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
        return {"column": self.logged, **dict(zip(names, figures, strict=True))}


def with_memory(values: Array, steps: Array, memory: int) -> Array:
    """Follow each column by its values so many steps earlier; a step that no row has is a hole."""
    if not memory:
        return values
    order, earlier = np.argsort(steps), steps[:, None] - np.arange(memory + 1)
    rows = order[np.searchsorted(steps, earlier, sorter=order)]
    lagged = np.where((steps[rows] == earlier)[..., None], values[rows], np.nan)
    return lagged.mT.reshape(len(values), -1)
