"""The exact continuous plan, where there are no fixed costs.

An objective is convex in the units and smooth down to zero, so Newton's method on a working set
finds the optimum, exact zeros included. The Frank-Wolfe gap bounds what is still to gain, and is
the stopping rule.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from budgetfx.allocation.solvers.rounding import spread, within_budget
from budgetfx.core.arrays import Array
from budgetfx.core.machine import one_blas_thread
from budgetfx.core.objective import Objective, Point
from budgetfx.core.plan import Market

FIRST_CONTEXTS = 32  # in the working set, which then at most doubles at each step
PLENTIFUL = 1_000  # a usual context's value for money, over that of the first ones once funded
ALL_CONTEXTS = 2_000  # the most that are funded at once on a guess
MAX_ITERATIONS = 200  # a safeguard; about ten are usual


def solve(
    objective: Objective, market: Market, tolerance: float = 1e-8, most: float = np.inf
) -> Point:
    """Minimise the training loss over continuous units; fixed costs are not counted.

    It stops short once it funds more than `most` contexts.
    """
    with one_blas_thread():
        return _solve(objective, replace(market, fixed_cost=0 * market.cost), tolerance, most)


def _solve(objective: Objective, market: Market, tolerance: float, most: float) -> Point:
    point = objective.at(market.lower)
    value = point.gains() / market.cost * (market.upper > market.lower)
    cut = np.sort(value)[-min(FIRST_CONTEXTS, len(value))]
    point = objective.at(spread(market, np.sqrt(value) * (value >= cut)))
    if len(value) <= min(most, ALL_CONTEXTS):
        point = _spread_out(objective, market, point)
    damping = 1e-9
    for _ in range(MAX_ITERATIONS):
        value = point.gains() / market.cost
        scale = max(point.loss, 1e-7 * objective.baseline)
        if (
            _gap(market, point.units, value) <= tolerance * scale
            or np.count_nonzero(point.units) > most
        ):
            break
        moved, step = _line_search(objective, point, _newton_target(market, point, value, damping))
        damping = max(damping / 10, 1e-12) if step == 1 else max(damping * 30, 1e-4)
        if step < 1 or moved.loss < 0.995 * point.loss:
            moved = _rebalanced(objective, market, moved)
        if damping > 1e6:
            break
        point = moved
    return point


def _spread_out(objective: Objective, market: Market, point: Point) -> Point:
    """Where money is plentiful, fund everything at once, and save Newton's dear steps for last."""
    value, funded = point.gains() / market.cost, point.units > market.lower
    if not funded.any() or np.median(value) <= PLENTIFUL * value[funded].max():
        return point
    moved = objective.at(spread(market, np.sqrt(market.cost)))
    gap = np.inf
    while 0 < (left := _gap(market, moved.units, moved.gains() / market.cost)) < gap / 2:
        gap, moved = left, _rebalanced(objective, market, moved)
    return min(point, moved, key=lambda one: one.loss)


def _rebalanced(objective: Objective, market: Market, point: Point) -> Point:
    """Spend in proportion to sqrt(cost w'Vw). Far from the optimum this outruns Newton's step."""
    weights = point.units * np.sqrt(point.gains() * market.cost)
    return min(point, objective.at(spread(market, weights)), key=lambda one: one.loss)


def _gap(market: Market, units: Array, value: Array) -> float:
    """What the best plan would gain if every context kept its present value for money."""
    order = np.argsort(-value)
    spare = market.total - market.spend(market.lower).sum()
    room = np.minimum(market.cost * (market.upper - market.lower), spare)[order]
    best = np.clip(spare - (np.cumsum(room) - room), 0, room)
    return float(best @ value[order] - (market.cost * (units - market.lower)) @ value)


def _newton_target(market: Market, point: Point, value: Array, damping: float) -> Array:
    units = point.units
    can_give, can_take = units > market.lower, units < market.upper
    inside = can_give & can_take
    if not (can_give.any() and can_take.any()):
        return units
    level = (value[can_give].min() + value[can_take].max()) / 2
    if inside.any():
        level = np.average(value[inside], weights=(units * market.cost)[inside])
    pull = np.where(inside, 0, np.where(can_take, value - level, (level - value) * can_give))
    entering = np.argsort(-pull)[: max(FIRST_CONTEXTS, inside.sum())]
    working = np.union1d(np.flatnonzero(inside), entering[pull[entering] > 0])

    cost = market.cost[working]
    hessian = point.hessian(working) / np.outer(cost, cost)
    diagonal = np.maximum(hessian.diagonal(), 0)
    hessian[np.diag_indices_from(hessian)] += damping * (diagonal + level / market.total)
    low, high = (cost * (bound - units)[working] for bound in (market.lower, market.upper))
    change = _box_step(hessian, value[working] - level, low, high)
    target = units.copy()
    target[working] += change / cost
    target[working[change == low]] = market.lower[working[change == low]]
    target[working[change == high]] = market.upper[working[change == high]]
    return within_budget(market, target)


def _box_step(hessian: Array, pull: Array, low: Array, high: Array) -> Array:
    """Newton's step with sum zero, pinning what leaves the box and solving for the rest again."""
    step, free = np.zeros(len(pull)), np.ones(len(pull), dtype=bool)
    while free.any():
        index = np.flatnonzero(free)
        step[index] = 0
        rows = hessian.take(index, axis=0)
        try:
            factor = cho_factor(rows.take(index, axis=1), check_finite=False)
        except LinAlgError:
            break
        sides = np.column_stack([pull[index] - rows @ step, np.ones(len(index))])
        newton, balance = cho_solve(factor, sides, check_finite=False).T
        step[index] = newton - balance * (newton.sum() + step.sum()) / balance.sum()
        over, under = np.maximum(step - high, 0), np.maximum(low - step, 0)
        if not (over.any() or under.any()):
            return step
        # Pinning one side at a time keeps a zero sum within reach of the rest.
        pinned = over > 0 if over.sum() > under.sum() else under > 0
        step[pinned] = np.clip(step, low, high)[pinned]
        free &= ~pinned
    return step if abs(step.sum()) <= 1e-12 * np.abs(step).sum() and not free.any() else 0 * step


def _line_search(objective: Objective, point: Point, target: Array) -> tuple[Point, float]:
    for step in (1.0, 0.5, 0.125, 0.02):
        moved = objective.at(target if step == 1 else point.units + step * (target - point.units))
        if moved.loss < point.loss:
            return moved, step
    return point, 0.0
