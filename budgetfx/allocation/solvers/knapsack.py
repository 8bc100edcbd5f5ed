"""The best purchases if contexts did not affect each other: a model that searches step by.

With the rest of the plan held, x units of a one-column context lower a linear model's loss by
exactly a constant less a / (x + h). That shape is fitted to every context, from two probes.
Arrays are plans x contexts throughout, so that one call serves a whole population of plans.
"""

from dataclasses import dataclass

import numpy as np

from budgetfx.core.arrays import Array
from budgetfx.core.plan import Market

TINY = 1e-100  # stands for no gain, so that spare money is still spent
BISECTIONS = 12  # of the price of money; what is left between its two ends is bought in order
RATE_RANGE = 1e-12  # lower rates than this part of the best wait for another round of buying
SHORT = 1 - 1e-14  # keeps rounding error from overspending


@dataclass(frozen=True)
class Care:
    """How far branch and bound goes."""

    depth: int
    width: int  # branches that each plan keeps at each level
    tolerance: float  # the part of the loss that a branch must promise


def probes(units: Array) -> Array:
    """The two counts, for each context, at which `Curves.through` needs the fall in loss."""
    return np.stack([1.0 * (units == 0), np.where(units == 0, 4, units + np.ceil(units / 16))])


@dataclass(frozen=True)
class Curves:
    """What x > 0 units are worth beside none: `top` - `pull` / (x + `offset`)."""

    top: Array
    pull: Array
    offset: Array

    @classmethod
    def through(cls, units: Array, falls: Array, stiffness: Array | float = 1.0) -> "Curves":
        """Fit the falls at `probes(units)`.

        Contexts that stand in for each other make a joint move gain less than its parts. With a
        `stiffness` above 1 the curves of funded contexts bend more, and so they move less far.
        """
        near, far = counts = probes(units)
        first, second = np.maximum(falls / (counts - units), TINY)
        offset = (second * far - first * near) / np.maximum(first - second, 1e-12 * first)
        offset = np.maximum(offset, 1e-12)
        slope = first * (near + offset) / (units + offset)
        worth = slope * units * (units + offset) / offset
        offset = np.where(units > 0, offset / stiffness, offset)
        return cls(worth + slope * (units + offset), slope * (units + offset) ** 2, offset)

    def worth(self, units: Array) -> Array:
        return (self.top - self.pull / (units + self.offset)) * (units > 0)

    def __getitem__(self, plans: Array) -> "Curves":
        return Curves(self.top[plans], self.pull[plans], self.offset[plans])


def demand(market: Market, curves: Curves, rate: Array, lower: Array, upper: Array) -> Array:
    """The units at which each context does best, if a unit of money is worth `rate` in loss."""
    squared = curves.pull / (rate * market.cost)
    if market.whole:
        # The least x at which one more unit gains less than it costs.
        units = np.maximum(np.ceil(np.sqrt(squared + 0.25) - curves.offset - 0.5), 1)
    else:
        units = np.sqrt(squared) - curves.offset
    units = np.minimum(np.maximum(units, lower), upper)
    price = market.cost * units + market.fixed_cost
    return units * ((lower > 0) | (curves.worth(units) >= rate * price))


def clearing(market: Market, curves: Curves, lower: Array, upper: Array) -> tuple[Array, Array]:
    """Two close rates, plans x 1: demand exceeds the budget at the first, and not at the second."""
    step, open_to = float(market.whole), upper > lower
    first = curves.pull / (lower + curves.offset) / (lower + step + curves.offset)
    last = curves.pull / (upper + curves.offset) ** 2 / market.cost
    last = np.minimum(last, curves.worth(upper) / (market.cost * upper + market.fixed_cost + TINY))
    high = 2 * np.max(first / market.cost, axis=1, where=open_to, initial=TINY, keepdims=True)
    low = np.min(last, axis=1, where=open_to, initial=np.inf, keepdims=True) / 2
    low, high = np.log(np.clip(low, RATE_RANGE * high, high)), np.log(high)
    for _ in range(BISECTIONS):
        middle = (low + high) / 2
        fits = market.left(demand(market, curves, np.exp(middle), lower, upper))[:, None] >= 0
        low, high = np.where(fits, low, middle), np.where(fits, middle, high)
    return np.exp(low), np.exp(high)


def within_reach(market: Market, lower: Array, upper: Array) -> Array:
    return np.minimum(upper, lower + market.room(lower))


def _by_value(market: Market, curves: Curves, lower: Array, upper: Array) -> tuple[Array, ...]:
    """Buy in order of value for money, until something does not fit.

    Return the plans, the context that did not fit, and a ceiling on what any plan is worth.
    """
    upper = within_reach(market, lower, upper)
    rates = clearing(market, curves, lower, upper)
    wanted, bought = (demand(market, curves, rate, lower, upper) for rate in rates)
    bought = np.where(market.left(bought)[:, None] >= 0, bought, lower)
    wanted = np.maximum(wanted, bought)
    left, worth = market.left(bought), curves.worth(bought)
    price = market.spend(wanted) - market.spend(bought)
    order = np.argsort((worth - curves.worth(wanted)) / (price + TINY), axis=1, kind="stable")
    each = np.arange(len(order))[:, None]
    before = np.empty_like(price)
    before[each, order] = np.cumsum(price[each, order], axis=1) - price[each, order]
    more = (left[:, None] * SHORT - before - market.fixed_cost * (bought == 0)) / market.cost
    plans = np.clip(bought + (np.floor(more) if market.whole else more), bought, wanted)
    critical = order[each[:, 0], (plans < wanted)[each, order].argmax(axis=1)]
    return plans, critical, worth.sum(axis=1) + rates[1][:, 0] * left


def fill(market: Market, curves: Curves, lower: Array, upper: Array) -> Array:
    """Spend all that can be spent, from `lower` up and the best value for money first."""
    plans, live = lower.copy(), np.arange(len(lower))
    while len(live := live[(within_reach(market, plans[live], upper[live]) > plans[live]).any(1)]):
        before = plans[live]
        plans[live] = _by_value(market, curves[live], before, upper[live])[0]
        live = live[(plans[live] > before).any(axis=1)]
    return plans


def solve(
    market: Market, curves: Curves, lower: Array, upper: Array, care: Care, scale: float
) -> Array:
    """Branch on the context that does not fit, since it may be better than all that would."""
    best, worth = lower.copy(), np.full(len(lower), -np.inf)
    owner, low, high = np.arange(len(lower)), lower, upper
    for _ in range(care.depth):
        plans, critical, ceiling = _by_value(market, curves[owner], low, high)
        found = curves[owner].worth(plans).sum(axis=1)
        np.maximum.at(worth, owner, found)
        best[owner[found == worth[owner]]] = plans[found == worth[owner]]

        order = np.lexsort((-ceiling, owner))
        place = np.arange(len(order)) - np.searchsorted(owner[order], owner[order])
        promising = ceiling > worth[owner] + care.tolerance * scale
        kept = order[(place < care.width) & promising[order]]
        each, critical = np.arange(len(kept)), critical[kept]
        count = plans[kept, critical]
        capped, raised = high[kept], low[kept]
        capped[each, critical] = count
        raised[each, critical] = count + least_step(market)[critical]
        low, high = np.vstack([low[kept], raised]), np.vstack([capped, high[kept]])
        possible = (market.left(low) >= 0) & (low <= high).all(axis=1)
        owner, low, high = np.tile(owner[kept], 2)[possible], low[possible], high[possible]
        if not len(owner):
            break
    return fill(market, curves, best, upper)


def least_step(market: Market) -> Array:
    """The least that can be bought of each context."""
    return np.ones_like(market.cost) if market.whole else 1e-9 * market.total / market.cost
