"""Candidate plans for each kind of model that has no exact answer, the favourite first."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from budgetfx.allocation import least_squares, search
from budgetfx.allocation.rounding import buy, spread, to_whole
from budgetfx.plan import Market
from budgetfx.problem import Array
from budgetfx.settings import Budget
from budgetfx.training.learner import Learner

if TYPE_CHECKING:
    from budgetfx.training.embedding import EmbeddingLearner
    from budgetfx.training.network import NetworkLearner
    from budgetfx.training.set_network import SetLearner

QUIET_START = 10.0  # times the budget, for the run that looks for effects that noise hides


def propose(learner: Learner[Any], markets: Sequence[Market], budget: Budget) -> list[list[Array]]:
    if learner.kind == "network":
        return _for_network(cast("NetworkLearner", learner), markets, budget)
    if learner.kind == "set_network":
        return _for_set_network(cast("SetLearner", learner), markets, budget)
    return _for_embedding(cast("EmbeddingLearner", learner), markets)


def _for_network(
    learner: "NetworkLearner", markets: Sequence[Market], budget: Budget
) -> list[list[Array]]:
    from budgetfx.allocation.joint import learn_units

    exact = [least_squares.best_plan(learner.linear, market) for market in markets]
    even = np.ones((len(markets), len(markets[0].cost)))
    # Half of the warm start is spread evenly, so that it shuts out no context.
    warm = np.stack([u * m.cost / m.total for u, m in zip(exact, markets, strict=True)])
    warm += even / even.shape[1]
    boosts = np.repeat([1.0, QUIET_START], len(markets))
    learned = learn_units(
        learner, [*markets, *markets], np.vstack([warm, even]), boosts, budget.steps
    )
    return [
        [exact[i], *_near(market, learned[i], 4), *_near(market, learned[i + len(markets)], 4)]
        for i, market in enumerate(markets)
    ]


def _for_set_network(
    learner: "SetLearner", markets: Sequence[Market], budget: Budget
) -> list[list[Array]]:
    from budgetfx.allocation.joint import learn_units

    even = np.ones((len(markets), len(markets[0].cost)))
    learned = learn_units(learner, markets, even, even[:, 0], budget.steps)
    known: dict[bytes, float] = {}

    def guide(plans: Array) -> Array:
        for units in plans:
            if units.tobytes() not in known:
                known[units.tobytes()] = learner.quick_losses(units[None])[0]
        return np.array([known[units.tobytes()] for units in plans])

    candidates = []
    for market, units in zip(markets, learned, strict=True):
        found, _ = search.descend(market, _near(market, units, 1)[0], guide, pairs=30, rounds=20)
        # On a few dozen bags the search mostly finds luck, and an even split is the best bet.
        candidates.append([*(_leaning(market, found[0], lean) for lean in (1e-3, 1)), *found[:5]])
    return candidates


def _for_embedding(learner: "EmbeddingLearner", markets: Sequence[Market]) -> list[list[Array]]:
    from budgetfx.allocation.within_bag import learn_units

    learned = learn_units(learner, list(markets))
    return [
        [*(_leaning(market, units, lean) for lean in (1, 1e-3)), *_near(market, units, 6)]
        for market, units in zip(markets, learned, strict=True)
    ]


def _leaning(market: Market, units: Array, lean: float) -> Array:
    """An even split that leans towards `units`: half way at 1, and by its remainder near 0."""
    shares = units * market.cost / max(units @ market.cost, 1e-300)
    return buy(market, 1 / len(units) + lean * shares)


def _near(market: Market, units: Array, count: int) -> list[Array]:
    """Feasible plans close to continuous `units`, which know nothing of fixed costs."""
    spend = units * market.cost
    if not market.whole:
        # The plan itself, and without its lightest contexts.
        cuts = np.sort(spend[spend > 0])[: max(1, count // 2)]
        return [spread(market, spend * (spend >= cut)) for cut in cuts] or [spread(market, spend)]
    # Near its optimum a loss looks like sum(a^2 / (n + 1)), with a set by where the optimum is.
    pull = market.cost * (units + 1) ** 2 * np.where(units > 0, 1, 0.5)
    start = to_whole(market, spread(market, spend))
    plans, _ = search.descend(
        market, start, lambda plans: (pull / (plans + 1)).sum(axis=1), pairs=400
    )
    return list(plans[:count])
