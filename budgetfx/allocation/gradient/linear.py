"""The best plan for a linear model, on long tables and on wide ones."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from budgetfx.allocation.allocator import Case
from budgetfx.allocation.greedy import greedy_units
from budgetfx.allocation.l2 import by_weight_norms
from budgetfx.allocation.solvers.missing import expected_optimum
from budgetfx.allocation.solvers.optimum import is_convex, optimum
from budgetfx.allocation.solvers.rounding import buy
from budgetfx.core.arrays import Array
from budgetfx.core.plan import Market
from budgetfx.core.score import Score, unless_beaten

NOISE_STEP = 3.0  # between the noise levels that a wide table is planned at
MOST_FUNDED = 2_000  # a start that funds more contexts takes too long to evaluate


def simple_plans(learner: Any, market: Market) -> list[Array]:
    """Greedy's plan, an even split and l2's, for a search to start from."""
    if is_convex(market):
        return []
    spread_out = [buy(market, np.ones(len(market.cost)))]
    if len(market.cost) <= MOST_FUNDED:  # l2 fits a model of every context
        spread_out += by_weight_norms([Case(learner, market)])
    small = [units for units in spread_out if np.count_nonzero(units) <= MOST_FUNDED]
    return [greedy_units(learner, market), *small]


def best_plan(learner: Any, market: Market, starts: Sequence[Array]) -> Array:
    if learner.wide and (factor := _caution(learner.tuner, market)):
        return _cautious(learner, market, factor)
    if learner.expected is None:
        return optimum(learner.objective, market, starts)
    return expected_optimum(learner.expected, market, starts)


def _cautious(learner: Any, market: Market, factor: float) -> Array:
    objective = (
        learner.objective if learner.expected is None else learner.expected.near(market.lower)
    )
    noisier = replace(objective, noise=objective.noise.times(factor))
    return optimum(noisier, market, [market.lower], effort=0)


def _caution(learner: Any, market: Market) -> float | None:
    """With few rows a plan chases chance correlations. Noise is the penalty that keeps it sparse.

    So plan as if units were noisier, and let validation data say by how much, if at all.
    """
    noise, misses = learner.noise, 0
    worth = market.total * np.median(1 / (noise.variance * market.cost[noise.context]))
    tried: dict[float, Score] = {}
    for factor in NOISE_STEP ** np.arange(int(np.log(worth) / np.log(NOISE_STEP)), 0, -1):
        (tried[factor],) = learner.validate([_cautious(learner, market, factor)])
        best = min(tried, key=lambda one: tried[one].loss)
        if (misses := 0 if best == factor else misses + 1) == 2:
            break
    if not tried:
        return None
    (plain,) = learner.validate([_cautious(learner, market, 1.0)])
    return best if unless_beaten([plain, tried[best]]) else None
