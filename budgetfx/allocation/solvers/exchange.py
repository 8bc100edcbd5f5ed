"""Search over whole-unit plans under a loss that can only be measured, a plan at a time."""

from collections.abc import Callable

import numpy as np

from budgetfx.core.arrays import Array
from budgetfx.core.plan import Market

Guide = Callable[[Array], Array]  # plans x contexts -> losses; the first plan is the current one


def descend(
    market: Market, units: Array, guide: Guide, *, pairs: int = 2_500, rounds: int = 1_000
) -> tuple[Array, Array]:
    """Move money between pairs of contexts while that lowers the guide's loss.

    Return the best plan and its neighbours, each with all the money spent, and their losses.
    """
    units = top_up(market, units, guide)
    for _ in range(rounds):
        plans = np.vstack([units, _neighbours(market, units, guide, pairs)])
        losses = guide(plans)
        order = _best_first(market, plans, losses)
        # A move may leave change that buys something elsewhere, which its loss does not show yet.
        unspent = order[market.room(plans[order]).any(axis=1)]
        for i in unspent[: max(2, pairs // 250)]:
            plans[i] = top_up(market, plans[i], guide)
        if len(unspent):
            plans = plans[~market.room(plans).any(axis=1)]
            losses = guide(plans)
            order = _best_first(market, plans, losses)
        if losses[order[0]] >= losses[0] - 1e-10 * abs(losses[0]):
            break
        units = plans[order[0]]
    return plans[order], losses[order]


def _best_first(market: Market, plans: Array, losses: Array) -> Array:
    return np.lexsort((plans @ market.name_rank, np.round(losses / (abs(losses[0]) or 1), 11)))


def top_up(market: Market, units: Array, guide: Guide) -> Array:
    """Spend what is left, each time on the context that gains most for the money."""
    while (room := market.room(units)).any():
        open_to = np.flatnonzero(room)
        plans = _changed(units, open_to, np.ceil(room[open_to] / 4))
        losses = guide(np.vstack([units, plans]))
        price = market.left(units) - market.left(plans)
        value = (losses[1:] - losses[0]) / np.maximum(price, market.cost[open_to])
        units = plans[_best_first(market, plans, value)[0]]
    return units


def _changed(units: Array, contexts: Array, change: Array | float) -> Array:
    plans = np.tile(units, (len(contexts), 1))
    plans[np.arange(len(contexts)), contexts] += change
    return plans


def _neighbours(market: Market, units: Array, guide: Guide, pairs: int) -> Array:
    givers, takers = np.flatnonzero(units > market.lower), np.flatnonzero(units < market.upper)
    if len(givers) * len(takers) > pairs:
        losses = guide(np.vstack([units, _changed(units, givers, -1), _changed(units, takers, 1)]))
        per_money = (losses[1:] - losses[0]) / market.cost[np.concatenate([givers, takers])]
        lost, gained = np.split(per_money, [len(givers)])
        givers = givers[np.argsort(lost)[: int(pairs**0.5)]]
        takers = takers[np.argsort(gained)[: pairs // len(givers)]]
    giver, taker = (grid.ravel() for grid in np.meshgrid(givers, takers))
    giver, taker = giver[giver != taker], taker[giver != taker]

    spare = (units - market.lower)[giver]
    price = market.cost[taker] + market.fixed_cost[taker] * (units[taker] == 0)
    needed = np.ceil((price - market.left(units)) / market.cost[giver])
    # Give just enough for one unit, twice that, a quarter, or everything.
    amounts = np.clip([needed, 2 * needed, np.ceil(spare / 4), spare], 1, spare).ravel()
    moves = np.unique(np.column_stack([np.tile(giver, 4), np.tile(taker, 4), amounts]), axis=0)
    giver, taker = moves[:, 0].astype(int), moves[:, 1].astype(int)
    plans, each = _changed(units, giver, -moves[:, 2]), np.arange(len(moves))
    bought = market.room(plans)[each, taker]
    plans[each, taker] += bought
    return np.vstack([plans[bought > 0], _making_room(market, units)])


def _making_room(market: Market, units: Array) -> Array:
    """For each unit that no one context can pay for, the plan where all give in proportion."""
    price = market.spend(units + 1) - market.spend(units)
    spare, money = units - market.lower, market.left(units)
    dear = np.flatnonzero((units < market.upper) & (price > money + (market.cost * spare).max()))
    others = spare * (np.arange(len(units)) != dear[:, None])
    part = (price[dear] - money) / np.maximum(others @ market.cost, 1e-300)
    plans = _changed(units, dear, 1) - np.ceil(others * np.minimum(part, 1)[:, None])
    return plans[market.left(plans) >= 0]
