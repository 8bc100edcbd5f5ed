"""The paper's second baseline: spend in proportion to the size of a uniform model's weights."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from budgetfx.allocation.allocator import Allocation, Budget, Case, allocations
from budgetfx.allocation.solvers.rounding import buy, spread
from budgetfx.core.arrays import Array
from budgetfx.core.plan import Market
from budgetfx.learners.learner import Learner, fit_all


def allocate(cases: Sequence[Case], budget: Budget) -> list[Allocation]:
    return allocations(cases, by_weight_norms(cases))


def by_weight_norms(cases: Sequence[Case]) -> list[Array]:
    fits = fit_all((case.learner, _even_units(*case)) for case in cases)
    return [buy(c.market, c.learner.weight_norms(fit)) for c, fit in zip(cases, fits, strict=True)]


def _even_units(learner: Learner[Any], market: Market) -> Array:
    """Uniform noise: every context is seen, so that each has weights to compare."""
    market = replace(market, fixed_cost=0 * market.cost)
    units = spread(market, np.ones(len(market.cost)), base=market.installed)
    return units if learner.problem.measurement.divisible else np.ceil(units - 1e-9)
