"""Plans for bags: learned units start a search, which is judged on items really drawn."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from budgetfx.allocation import exchange
from budgetfx.allocation.choice import expected_losses
from budgetfx.allocation.nearby import plans_near
from budgetfx.allocation.rounding import buy
from budgetfx.plan import Market
from budgetfx.problem import Array, Bags
from budgetfx.settings import Budget
from budgetfx.training.bags import BagLearner
from budgetfx.training.score import Score

# Standard errors held against a plan's gain over an even split. On the schools and HANNA,
# less lets the luck of a small survey choose, and more throws real gains away.
CAUTION = 1.5
NEARBY = 4  # starts made from the learned units
PAIRS, ROUNDS = 30, 20  # of the search, in which every plan costs a pass over the bags
REFITTED = 5  # best plans of the search, on generated bags


def best_plans(learner: BagLearner, markets: Sequence[Market], budget: Budget) -> list[Array]:
    if learner.kind == "embedding":
        from budgetfx.allocation import within_bag

        learned = within_bag.learn_units(cast(Any, learner), list(markets))
    else:
        from budgetfx.allocation.joint import learn_units

        even = np.ones((len(markets), len(markets[0].cost)))
        learned = learn_units(learner, markets, even, even[:, 0], budget.steps)
    known: dict[bytes, Score] = {}

    def scores(plans: Array) -> list[Score]:
        for units in plans:
            if units.tobytes() not in known:
                known[units.tobytes()] = learner.evidence(learner.quick_fits(units[None]))[0]
        return [known[units.tobytes()] for units in plans]

    def search(market: Market, units: Array) -> Array:
        even, halfway = (_leaning(market, units, lean) for lean in (1e-3, 1))
        (anchor,) = scores(even[None])

        def guide(plans: Array) -> Array:
            return expected_losses(scores(plans), anchor, CAUTION)

        greedy = exchange.top_up(market, market.lower, guide)
        starts = np.vstack([even, halfway, greedy, plans_near(market, units, NEARBY)])
        start = starts[np.argmin(guide(starts))]
        return exchange.descend(market, start, guide, pairs=PAIRS, rounds=ROUNDS)[0][:REFITTED]

    found = [search(*pair) for pair in zip(markets, learned, strict=True)]
    if isinstance(learner.problem.train, Bags):
        return [plans[0] for plans in found]
    # Generated bags are plentiful enough to tell each plan's own fit from its neighbours'.
    losses = iter(learner.validate(np.vstack(found)))
    return [plans[np.argmin([next(losses).loss for _ in plans])] for plans in found]


def _leaning(market: Market, units: Array, lean: float) -> Array:
    """An even split that leans towards `units`: half way at 1, and by its remainder near 0."""
    shares = units * market.cost / max(units @ market.cost, 1e-300)
    return buy(market, 1 / len(units) + lean * shares)
