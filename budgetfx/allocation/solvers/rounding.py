"""From shares to units within bounds, and from there to whole units."""

import numpy as np

from budgetfx.core.arrays import Array
from budgetfx.core.plan import Market


def spread(
    market: Market, weights: Array, *, base: Array | None = None, rank: Array | None = None
) -> Array:
    """Return continuous units, clip(base + k weights / cost), with k set by the budget.

    A context with a fixed cost is opened only if it then gets a whole unit, the heaviest first
    and equals by `rank`. Money that the weighted contexts cannot take goes evenly to the rest.
    """
    base = np.zeros_like(market.cost) if base is None else base
    optional = np.flatnonzero((market.fixed_cost > 0) & (market.lower == 0))
    if len(optional):
        rank = market.name_rank if rank is None else rank
        optional = optional[np.lexsort((rank[optional], -weights[optional]))]
        optional = optional[market.fixed_cost[optional] < market.left(market.lower)]
    closed = (market.fixed_cost > 0) & (market.lower == 0)

    def opening(count: int) -> Array:
        upper = np.where(closed, 0.0, market.upper)
        upper[optional[:count]] = market.upper[optional[:count]]
        money = market.total - market.fixed_cost[upper > 0].sum() + market.cost @ market.installed
        units = _fill(market.cost, weights, base, market.lower, upper, money)
        if (weights <= 0).any() and (units >= upper)[weights > 0].all():
            units = _fill(market.cost, 1.0 * (weights <= 0), units, units, upper, money)
        return units

    low, high = 0, len(optional)
    while low < high:
        middle = (low + high + 1) // 2
        opened = optional[:middle]
        if (opening(middle)[opened] >= np.minimum(1, market.upper[opened])).all():
            low = middle
        else:
            high = middle - 1
    units = opening(low)
    if low < len(optional) and not market.spend(units).any():
        units = opening(low + 1)  # less than a unit is better than nothing
    return within_budget(market, units)


def _fill(
    cost: Array, weights: Array, base: Array, lower: Array, upper: Array, money: float
) -> Array:
    """Solve cost . clip(base + k weights / cost) = money, which is piecewise linear in k."""
    active = np.flatnonzero((weights > 0) & (upper > lower))
    spare = money - cost @ lower
    if len(active) == 0 or spare <= 0:
        return lower.copy()
    rate = weights[active] / weights[active].max() / cost[active]
    # No context can take more than all the money, which keeps every kink finite.
    ceiling = np.minimum(upper, lower + 2 * spare / cost)[active]

    def units_at(level: float) -> Array:
        return np.clip(base[active] + level * rate, lower[active], ceiling)

    def spent_at(level: float) -> float:
        return float(cost[active] @ (units_at(level) - lower[active]))

    kinks = np.unique((np.stack([lower[active], ceiling]) - base[active]) / rate)
    low, high = 0, len(kinks) - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if spent_at(kinks[middle]) < spare else (low, middle)
    ends = kinks[[low, high]]
    units = lower.copy()
    full = spent_at(ends[1]) <= spare and high == len(kinks) - 1
    level = np.inf if full else float(np.interp(spare, [spent_at(end) for end in ends], ends))
    units[active] = units_at(level)
    return units


def within_budget(market: Market, units: Array) -> Array:
    """Take back what floating-point error has overspent."""
    units = np.clip(units, market.lower, market.upper)
    excess = market.spend(units).sum() - market.total
    if excess > 0 and (bought := market.cost @ (units - market.lower)) > 0:
        units = market.lower + (units - market.lower) * max(0.0, 1 - excess / bought - 1e-15)
    return units


def to_whole(market: Market, units: Array, luck: Array | None = None) -> Array:
    """Round down, then buy units in order of largest remainder until none can be afforded.

    With `luck`, uniform numbers on (0, 1), the order is Pareto sampling's instead: a context's
    chance of an extra unit is close to its remainder.
    """
    whole = np.floor(units + 1e-9)
    if not market.allows(whole):
        whole = np.floor(units)
    remainder = np.clip(np.round(units - whole, 9), 1e-12, 1 - 1e-12)
    key = -remainder if luck is None else luck / (1 - luck) * (1 - remainder) / remainder
    order = np.lexsort((market.name_rank, key))
    for wanted in (units > 0, units == 0):
        while (can_buy := wanted & (market.room(whole) > 0)).any():
            left = float(market.left(whole))
            each = max(1.0, left // (market.cost + market.fixed_cost * (whole == 0))[can_buy].sum())
            for i in order[can_buy[order]]:
                count = min(each, market.upper[i] - whole[i])
                price = count * market.cost[i] + market.fixed_cost[i] * (whole[i] == 0)
                if price <= left:
                    whole[i], left = whole[i] + count, left - price
    return whole


def buy(market: Market, weights: Array) -> Array:
    """Spend in proportion to `weights`, in the market's kind of units."""
    units = spread(market, weights, base=market.installed)
    return to_whole(market, units) if market.whole else units
