"""Plans for when readings go missing, whose expected loss has no curves to search by."""

from collections.abc import Callable, Sequence

import numpy as np

from budgetfx.allocation.solvers import exchange
from budgetfx.allocation.solvers.lumpy import EFFORT
from budgetfx.allocation.solvers.optimum import listed_plans, optimum
from budgetfx.core.arrays import Array
from budgetfx.core.machine import one_blas_thread
from budgetfx.core.objective import Expected, Objective
from budgetfx.core.plan import Market

NEGLIGIBLE = 1e-3  # of the loss; whole rows bound it from below, so no plan can gain more
ROUNDS = 3  # of solving the smooth stand-in around the last plan
JUDGED_PLANS = 600  # listed plans that may be tried in order of their bound
MANY_FUNDED = 30  # among more, no one outage matters much, and the stand-in is close
NEWCOMERS, PAIRS, EXCHANGES = 6, 36, 8  # limit the last search, which pays for every plan


def settled(expected: Expected, solve: Callable[[Objective, list[Array]], Array]) -> list[Array]:
    """Return what `solve` finds on whole rows, and then on stand-ins; the best comes first."""
    found = [solve(expected.whole, [])]
    for _ in range(0 if _is_negligible(expected, found[0]) else ROUNDS):
        units = solve(expected.near(found[-1]), found)
        if any(np.array_equal(units, other) for other in found):
            break
        found.append(units)
    return [found[i] for i in np.argsort(expected.losses(np.array(found)), kind="stable")]


def _is_negligible(expected: Expected, units: Array) -> bool:
    return expected.losses(units[None])[0] <= (1 + NEGLIGIBLE) * expected.whole.at(units).loss


def expected_optimum(expected: Expected, market: Market, starts: Sequence[Array]) -> Array:
    """The result is never worse than any of `starts`."""

    def solve(objective: Objective, found: list[Array]) -> Array:
        return optimum(objective, market, [*starts, *found], EFFORT / 4 if found else EFFORT)

    with one_blas_thread():
        found = settled(expected, solve)
        plans = np.array([*found, *starts])
        best = plans[np.argmin(expected.losses(plans))]
        if not market.whole or (len(found) == 1 and _is_negligible(expected, found[0])):
            return best
        if (listed := listed_plans(market)) is not None:
            bounds = expected.whole.losses(np.vstack([market.lower, listed]))[1:]
            if (hopeful := bounds < expected.losses(best[None])[0]).sum() <= JUDGED_PLANS:
                plans = np.vstack([best, listed[hopeful]])
                return plans[np.argmin(expected.losses(plans))]
        if np.count_nonzero(best) > MANY_FUNDED:
            return best
        return _exchanged(expected, market, best, np.any(found, axis=0) | (best > 0))


def _exchanged(expected: Expected, market: Market, best: Array, funded: Array) -> Array:
    price = market.cost + market.fixed_cost
    promise = expected.near(best).at(best).falls(best + 1) / price * (market.upper > 0)
    contexts = np.sort(np.argsort(np.where(funded, -np.inf, -promise))[: funded.sum() + NEWCOMERS])

    def widened(plans: Array) -> Array:
        whole = np.tile(market.lower, (len(plans), 1))
        whole[:, contexts] = plans
        return whole

    def guide(plans: Array) -> Array:
        return expected.losses(widened(plans))

    plans, _ = exchange.descend(
        market.select(contexts), best[contexts], guide, pairs=PAIRS, rounds=EXCHANGES
    )
    return exchange.top_up(market, widened(plans[:1])[0], expected.losses)
