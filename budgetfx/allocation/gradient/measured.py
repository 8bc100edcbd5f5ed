"""Plans without a closed form, as on bags: a search that is judged on what is really drawn."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from budgetfx.allocation.allocator import Budget, Case
from budgetfx.allocation.gradient import linear
from budgetfx.allocation.greedy import greedy_units
from budgetfx.allocation.solvers import exchange
from budgetfx.allocation.solvers.nearby import plans_near
from budgetfx.allocation.solvers.rounding import buy, spread
from budgetfx.core.arrays import Array
from budgetfx.core.plan import Market
from budgetfx.core.problem import BagGenerator
from budgetfx.core.score import Score

# Standard errors held against a plan's gain over an even split. On the schools and HANNA,
# less lets the luck of a small survey choose, and more throws real gains away.
CAUTION = 1.5
NEARBY = 4  # starts made from the learned units
PAIRS, ROUNDS = 30, 20  # of the search, in which every plan costs a pass over the bags
CHECKED_ROUNDS = 2  # from a plan that is already the best by a closed form
NEAR_LINEAR = 0.9  # of the linear model's loss
REFITTED = 5  # best plans of the search, where data are generated


def best_plans(cases: Sequence[Case], budget: Budget) -> list[Array]:
    learner, even = cases[0].learner, np.ones((len(cases), len(cases[0].market.cost)))
    learned = [spread(case.market, even[0]) for case in cases]
    if learner.learns_units:
        from budgetfx.allocation.solvers.joint import learn_units

        learned = list(learn_units(cases, even, even[:, 0], budget.steps))
    scores = _scorer(learner)

    def search(market: Market, units: Array) -> Array:
        even, halfway = (_leaning(market, units, lean) for lean in (1e-3, 1))
        (anchor,) = scores(even[None])

        def guide(plans: Array) -> Array:
            return np.array([one.loss + CAUTION * (one - anchor).se for one in scores(plans)])

        if _means_lead(learner, even):
            best = linear.best_plan(
                learner.linear, market, linear.simple_plans(learner.linear, market)
            )
            plans = np.vstack([even, _leaning(market, best, 1), best])
            return plans[np.argsort(guide(plans), kind="stable")]
        greedy = exchange.top_up(market, market.lower, guide)
        starts = np.vstack([even, halfway, greedy, plans_near(market, units, NEARBY)])
        if learner.linear is not None:
            starts = np.vstack([starts, greedy_units(learner.linear, market)])
        start = starts[np.argmin(guide(starts))]
        return exchange.descend(market, start, guide, pairs=PAIRS, rounds=ROUNDS)[0][:REFITTED]

    found = [search(case.market, units) for case, units in zip(cases, learned, strict=True)]
    if not isinstance(learner.problem.train, BagGenerator):
        return [plans[0] for plans in found]
    # Generated bags are plentiful enough to tell each plan's own fit from its neighbours'.
    losses = iter(learner.validate(np.vstack(found)))
    return [plans[np.argmin([next(losses).loss for _ in plans])] for plans in found]


def _means_lead(learner: Any, even: Array) -> bool:
    """Whether the model gains so little over the linear one that its closed form can plan."""
    if learner.linear is None:
        return False
    deep = np.minimum(2 * even + 2, learner.drawing.depths or np.inf)[None]  # shows a spread too
    return learner.evidence(deep)[0].loss > NEAR_LINEAR * learner.linear.evidence(deep)[0].loss


def checked(case: Case, units: Array) -> Array:
    """Real bags are not Gaussian, so let their own losses overrule a closed form's near tie."""
    scores = _scorer(case.learner)

    def guide(plans: Array) -> Array:
        return np.array([score.loss for score in scores(plans)])

    found = exchange.descend(case.market, units, guide, pairs=PAIRS, rounds=CHECKED_ROUNDS)[0]
    planned, measured = scores(np.vstack([units, found[0]]))
    # At one standard error, a few bags with heavy tails chose worse plans as often as better.
    return found[0] if measured.beats(planned) else units


def _scorer(learner: Any) -> Callable[[Array], list[Score]]:
    """A search meets the same plans again, and each costs a pass over the bags."""
    known: dict[bytes, Score] = {}

    def scores(plans: Array) -> list[Score]:
        for units in plans:
            if units.tobytes() not in known:
                known[units.tobytes()] = learner.evidence(units[None])[0]
        return [known[units.tobytes()] for units in plans]

    return scores


def _leaning(market: Market, units: Array, lean: float) -> Array:
    """An even split that leans towards `units`: half way at 1, and by its remainder near 0."""
    shares = units * market.cost / max(units @ market.cost, 1e-300)
    return buy(market, 1 / len(units) + lean * shares)
