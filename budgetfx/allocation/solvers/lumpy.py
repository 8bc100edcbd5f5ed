"""The best plan when money goes in lumps: whole units, or fixed costs.

A plan is improved by solving the knapsack of its own curves, which is exact where contexts do not
affect each other. To get out of a local optimum one context is forced up or down, and the rest of
the plan is rebuilt around it: that trades one dear unit for many cheap ones, and back.
"""

from collections.abc import Sequence

import numpy as np

from budgetfx.allocation.solvers import knapsack
from budgetfx.allocation.solvers.knapsack import Curves
from budgetfx.core.arrays import Array
from budgetfx.core.objective import Objective
from budgetfx.core.plan import Market

# Effort is counted in multiplications rather than seconds, so that a plan can be reproduced.
EFFORT = 5e9
OVERHEAD = 1.5e6  # what Python adds to each evaluation
# Against a search with eight times the effort, these lose under 0.01% on `make check-prices`.
FORCED = 48  # moves tried from one plan, the most promising first
PATIENCE = 2  # plans from which they may all fail
SURVIVORS = 4  # descents that are never dropped for lagging behind the others
STEPS = 30  # of one descent; most end within six
ROUGH = knapsack.Care(depth=3, width=2, tolerance=1e-3)
FINE = knapsack.Care(depth=40, width=32, tolerance=1e-7)


class Search:
    """Remembers every plan that it has evaluated."""

    def __init__(self, objective: Objective, market: Market, effort: float = EFFORT) -> None:
        self.objective, self.market, self.effort = objective, market, effort
        self._known: dict[bytes, tuple[float, Array]] = {}
        self._ends: dict[bytes, float] = {}

    def best(self, starts: Sequence[Array]) -> list[Array]:
        """Return plans that leave no useful money, the best first. Starts need not be feasible."""
        plans = np.unique(starts, axis=0)
        self._descend(plans, *self._bounds(len(plans)))
        left_behind: set[bytes] = set()
        misses = 0
        while misses < PATIENCE and self.effort > 0:
            fresh = [key for key in self._ranked() if key not in left_behind]
            if not fresh:
                break
            left_behind.add(fresh[0])
            before = min(self._ends.values())
            self._move_from(np.frombuffer(fresh[0])[None])
            gained = min(self._ends.values()) < before * (1 - 10 * FINE.tolerance)
            misses = 0 if gained else misses + 1
        return [np.frombuffer(key) for key in self._ranked()]

    def _ranked(self) -> list[bytes]:
        return sorted(self._ends, key=self._ends.__getitem__)

    def _bounds(self, plans: int) -> tuple[Array, Array]:
        return np.tile(self.market.lower, (plans, 1)), np.tile(self.market.upper, (plans, 1))

    def _evaluate(self, plans: Array) -> tuple[Array, Array]:
        """Losses, and the falls at each plan's probes: 2 x plans x contexts."""
        counts, found = knapsack.probes(plans), []
        for i, units in enumerate(plans + 0.0):  # no negative zero in a key
            if (key := units.tobytes()) not in self._known:
                point = self.objective.at(units)
                self._known[key] = point.loss, point.falls(counts[:, i])
                self.effort -= OVERHEAD + self.objective.work(units)
            found.append(self._known[key])
        losses, falls = zip(*found, strict=True)
        return np.array(losses), np.stack(falls, axis=1)

    def _end_at(self, plans: Array) -> None:
        self._ends.update(zip(map(bytes, plans + 0.0), self._evaluate(plans)[0], strict=True))

    def _move_from(self, plan: Array) -> None:
        loss, falls = self._evaluate(plan)
        curves = Curves.through(plan, falls)
        self._end_at(knapsack.solve(self.market, curves, *self._bounds(1), FINE, abs(loss[0])))
        plans, lower, upper = self._forced(plan[0], curves)
        if len(plans):
            self._descend(plans, lower, upper)

    def _forced(self, units: Array, curves: Curves) -> tuple[Array, Array, Array]:
        """Plans with one context raised, lowered or closed, and bounds that hold it so."""
        market, step = self.market, knapsack.least_step(self.market)
        most = market.lower + market.room(market.lower)
        rate = knapsack.clearing(market, curves, market.lower[None], most[None])[1]
        least = np.minimum(units + step, most)
        more = knapsack.demand(market, curves, rate, least, most)[0]
        counts = np.stack([more, np.maximum(units - step, market.lower), market.lower])
        possible = np.stack([more > units, counts[1] > market.lower, units > market.lower])
        if not market.whole:  # only fixed costs make lumps
            possible &= (market.fixed_cost > 0) & ((counts == 0) | (units == 0))

        # A move is promising if it is large, and if what it gains is near to what it costs.
        money = rate * np.abs(market.spend(counts) - market.spend(units))
        gain = np.abs(curves.worth(counts) - curves.worth(units))
        promise = np.minimum(money, gain) ** 2 / (np.maximum(money, gain) + knapsack.TINY)
        chosen = np.argsort(np.where(possible, -promise, 1), axis=None, kind="stable")
        kind, context = np.unravel_index(chosen[: min(FORCED, possible.sum())], counts.shape)
        plans, each, raised = np.tile(units, (len(kind), 1)), np.arange(len(kind)), kind == 0
        lower, upper = self._bounds(len(plans))
        plans[each, context] = counts[kind, context]
        lower[each[raised], context[raised]] = least[context[raised]]
        upper[each[~raised], context[~raised]] = counts[kind, context][~raised]
        return plans, lower, upper

    def _descend(self, plans: Array, lower: Array, upper: Array) -> None:
        """Improve each plan within its own bounds, trusting its curves less after each failure."""
        market, live = self.market, np.arange(len(plans))
        losses, falls = self._evaluate(plans)
        scale = abs(losses.min())
        losses[market.left(plans) < 0] = np.inf
        changes, stiffness = np.full(len(plans), 2), np.ones(len(plans))
        for step in range(STEPS):
            curves = Curves.through(plans[live], falls[:, live], stiffness[live, None])
            bounds = self._trusted(plans[live], curves, lower[live], upper[live], changes[live])
            moved = knapsack.solve(market, curves, *bounds, ROUGH, scale)
            new, new_falls = self._evaluate(moved)
            better = new < losses[live] - FINE.tolerance * scale
            going = better | ((moved != plans[live]).any(axis=1) & (changes[live] > 0))
            won, lost = live[better], live[~better]
            plans[won], losses[won] = moved[better], new[better]
            falls[:, won] = new_falls[:, better]
            changes[won] = np.maximum(1, 2 * changes[won])
            changes[lost] = np.where(changes[lost] > 1, np.maximum(changes[lost] // 4, 1), 0)
            stiffness[lost] *= 4
            live = live[going][np.argsort(losses[live[going]], kind="stable")]
            live = live[: max(SURVIVORS, len(live) * 2 // 3)] if step else live
            if not len(live) or (self.effort < -EFFORT and step):
                break
        # The bounds that forced a plan may have kept money from being spent.
        curves = Curves.through(plans, falls)
        self._end_at(knapsack.fill(market, curves, plans, self._bounds(len(plans))[1]))

    def _trusted(
        self, plans: Array, curves: Curves, lower: Array, upper: Array, changes: Array
    ) -> tuple[Array, Array]:
        """Bounds within which only so many contexts open, and only so many close.

        Near copies all look worth opening when none is, and worth closing when several are.
        """
        market = self.market
        most = knapsack.within_reach(market, lower, upper)
        rate = knapsack.clearing(market, curves, lower, most)[1]
        one = np.minimum(knapsack.least_step(market), upper)
        wanted = knapsack.demand(market, curves, rate, np.maximum(lower, one), most)
        profit = curves.worth(wanted) - rate * (market.cost * wanted + market.fixed_cost)
        closed, optional = (plans == 0) & (lower == 0), (plans > 0) & (lower == 0)
        opening = _rank(np.where(closed & (most > 0), -profit, np.inf)) < changes[:, None]
        closing = _rank(np.where(optional, profit, np.inf)) < changes[:, None]
        kept = np.where(optional & ~closing, one, lower)
        lower = np.where(market.left(kept)[:, None] >= 0, kept, lower)
        return lower, np.where(closed & ~opening, 0, upper)


def _rank(values: Array) -> Array:
    return np.argsort(np.argsort(values, axis=1, kind="stable"), axis=1)
