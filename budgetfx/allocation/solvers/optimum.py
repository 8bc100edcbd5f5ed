"""The plan with the lowest loss on an objective, by whichever solver suits the market."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from budgetfx.allocation.solvers import convex, lumpy
from budgetfx.allocation.solvers.listing import every_full_plan
from budgetfx.allocation.solvers.rounding import within_budget
from budgetfx.core.arrays import Array
from budgetfx.core.machine import one_blas_thread
from budgetfx.core.objective import Objective
from budgetfx.core.plan import Market

LISTED_PLANS = 5_000  # trying up to this many is about as quick as a search
LISTED_CONTEXTS = 40
RIVALS = 300  # contexts that no start funds, and that the search may bring in
SITE_CHOICES = 6  # in continuous units, the best choices of fixed costs are each solved exactly


def is_convex(market: Market) -> bool:
    return not market.whole and not _optional_sites(market).any()


def optimum(
    objective: Objective, market: Market, starts: Sequence[Array], effort: float = lumpy.EFFORT
) -> Array:
    """The result is never worse than any of `starts`, which are feasible plans."""
    if is_convex(market):
        return _within_sites(objective, market, market.lower)
    with one_blas_thread():
        best_start = min((objective.at(units) for units in starts), key=lambda point: point.loss)
        # The relaxation buys slivers of dear instruments, so it can be a very bad start.
        smooth, most = (
            hasattr(best_start, "hessian"),
            RIVALS + 2 * int(np.count_nonzero(best_start.units)),
        )
        relaxed = convex.solve(objective, market, 1e-4, most).units if smooth else best_start.units
        one_more = best_start.falls(best_start.units + 1) / (market.cost + market.fixed_cost)
        wanted = (best_start.units > 0) | (relaxed > 0) | (market.upper == market.lower)
        if effort and len(wanted) > wanted.sum() + RIVALS:
            wanted[_stand_ins(objective, market, best_start.units)] = True
        ranked = np.argsort(np.where(wanted, -np.inf, -one_more), kind="stable")
        contexts = ranked[: wanted.sum() + RIVALS]
        contexts = contexts[np.argsort(market.name_rank[contexts])]

        rounded = [np.round(relaxed), np.ceil(relaxed)] if market.whole else [relaxed]
        starts = [units[contexts] for units in (*starts, *rounded, market.lower)]
        units = market.lower.copy()
        units[contexts] = _best(objective.select(contexts), market.select(contexts), starts, effort)
    return units


def _stand_ins(objective: Objective, market: Market, units: Array) -> Array:
    """The best contexts to take each funded one's place. Beside it, they seem to add nothing."""
    funded, found = np.flatnonzero(units > market.lower)[: RIVALS // 10], [np.arange(0)]
    for context in funded:
        without = np.where(np.arange(len(units)) == context, market.lower, units)
        value = objective.at(without).falls(without + 1) / (market.cost + market.fixed_cost)
        found.append(np.argsort(-value, kind="stable")[: RIVALS // len(funded)])
    return np.concatenate(found)


def listed_plans(market: Market) -> Array | None:
    few = market.whole and len(market.cost) <= LISTED_CONTEXTS
    return every_full_plan(market, LISTED_PLANS) if few else None


def _best(objective: Objective, market: Market, starts: Sequence[Array], effort: float) -> Array:
    if (plans := listed_plans(market)) is not None:
        return plans[np.argmin(objective.losses(np.vstack([market.lower, plans]))[1:])]
    found = lumpy.Search(objective, market, effort).best(starts)
    if market.whole:
        return found[0]
    choices = {(_optional_sites(market) & (units > 0)).tobytes(): units for units in found}
    solved = [_within_sites(objective, market, u) for u in [*choices.values()][:SITE_CHOICES]]
    return min(solved, key=lambda units: objective.at(units).loss)


def _optional_sites(market: Market) -> Array:
    return (market.fixed_cost > 0) & (market.lower == 0) & (market.upper > 0)


def _within_sites(objective: Objective, market: Market, units: Array) -> Array:
    """The continuous optimum that pays the same fixed costs as `units`."""
    upper = np.where(_optional_sites(market) & (units == 0), 0, market.upper)
    opened = replace(market, upper=upper, total=market.total - market.fixed_cost @ (units > 0))
    return within_budget(market, convex.solve(objective, opened).units)
