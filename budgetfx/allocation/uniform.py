"""Equal spend on every context."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from budgetfx.allocation.allocator import Allocation, Budget, Case
from budgetfx.allocation.solvers.rounding import spread, to_whole
from budgetfx.core.plan import Market, Plan
from budgetfx.learners.learner import Learner, in_groups
from budgetfx.learners.setup import Stream


def allocate(cases: Sequence[Case], budget: Budget) -> list[Allocation]:
    return in_groups(
        cases,
        lambda case: (id(case.market), case.learner.placements, case.learner.setup.seed),
        lambda folds: [Allocation(_placements(*folds[0]))] * len(folds),
    )


def _placements(learner: Learner[Any], market: Market) -> list[Plan]:
    """Random placements of what does not divide evenly.

    Each shuffle is used in all its rotations, so that every context is favoured equally often.
    """
    open_to = np.flatnonzero(market.upper > market.lower)
    open_to = open_to[np.argsort(market.name_rank[open_to])]
    count, weights = max(len(open_to), 1), np.ones(len(market.cost))
    even = spread(market, weights, base=market.installed)
    if not market.fixed_cost.any() and not (market.whole and (np.round(even, 9) % 1).any()):
        return [Plan(market, to_whole(market, even) if market.whole else even)]

    rng = learner.setup.rng(Stream.PLACEMENT)
    wanted = learner.placements if count <= 200 else 24
    rotations = count if count <= 2 * wanted else wanted
    plans = []
    for _ in range(max(1, wanted // rotations)):
        shuffle, jitter = rng.permutation(len(open_to)), rng.uniform(0.01, 0.99)
        for shift in np.arange(rotations) * count // rotations:
            luck = np.full(len(weights), 0.5)
            luck[open_to] = ((shuffle + shift) % count + jitter) / count
            if market.fixed_cost.any():
                even = spread(market, weights, base=market.installed, rank=luck)
            plans.append(Plan(market, to_whole(market, even, luck) if market.whole else even))
    return plans
