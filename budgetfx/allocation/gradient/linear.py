"""The best plan for a linear model, on long tables and on wide ones."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from budgetfx.allocation.allocator import Case
from budgetfx.allocation.l2 import by_weight_norms
from budgetfx.allocation.solvers.greedy import greedy_plan
from budgetfx.allocation.solvers.optimum import is_convex, optimum
from budgetfx.allocation.solvers.rounding import buy
from budgetfx.core.arrays import Array
from budgetfx.core.plan import Market
from budgetfx.core.score import unless_beaten

NOISE_STEP = 3.0  # between the noise levels that a wide table is planned at
MOST_FUNDED = 2_000  # a start that funds more contexts takes too long to evaluate


def simple_plans(learner: Any, market: Market) -> list[Array]:
    """Greedy's plan, an even split and l2's, for a search to start from."""
    if is_convex(market):
        return []
    spread_out = buy(market, np.ones(len(market.cost))), by_weight_norms([Case(learner, market)])[0]
    small = [units for units in spread_out if np.count_nonzero(units) <= MOST_FUNDED]
    return [greedy_plan(learner.objective, market), *small]


def best_plan(learner: Any, market: Market, starts: Sequence[Array]) -> Array:
    objective = learner.objective
    plain, noise = optimum(objective, market, starts), objective.noise
    if not learner.crowded(len(noise.variance)):
        return plain
    # With few rows a plan chases chance correlations. Noise is the penalty that keeps it sparse,
    # so plan as if units were noisier, and let validation data say by how much.
    worth = market.total * np.median(1 / (noise.variance * market.cost[noise.context]))
    best, lowest, misses = plain, np.inf, 0
    for factor in NOISE_STEP ** np.arange(int(np.log(worth) / np.log(NOISE_STEP)), 0, -1):
        noisier = replace(objective, noise=noise.times(factor))
        units = optimum(noisier, market, [market.lower], effort=0)
        loss = learner.validate([units])[0].loss
        best, lowest, misses = (units, loss, 0) if loss < lowest else (best, lowest, misses + 1)
        if misses == 2:
            break
    return [plain, best][unless_beaten(learner.validate([plain, best]))]
