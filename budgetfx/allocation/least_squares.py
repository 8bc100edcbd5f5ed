"""The best plan for a linear model: fixed costs, whole units and wide tables included."""

from dataclasses import replace
from typing import Any

import numpy as np

from budgetfx.allocation import convex, search
from budgetfx.allocation.rounding import spread, to_whole, within_budget
from budgetfx.measurement.gaussian import GaussianNoise
from budgetfx.models.linear import Moments, Posterior, one_blas_thread
from budgetfx.plan import Market
from budgetfx.problem import Array
from budgetfx.training.linear import LinearLearner

LISTED_PLANS = 30_000  # up to this many whole-unit plans, all are tried
RIVALS = 100  # unfunded contexts that the whole-unit search may bring in
SWAPS = 6  # contexts tried for opening, and for closing, at a time


def best_plan(learner: LinearLearner, market: Market) -> Array:
    moments, noise = learner.moments, learner.mean_noise
    if not learner.crowded(len(noise.variance)):
        return _optimum(moments, noise, market)
    # With few rows a plan chases chance correlations. Noise is the penalty that keeps it sparse,
    # so plan as if units were noisier, and let validation data say by how much.
    worth = market.total * np.median(1 / (noise.variance * market.cost[noise.context]))
    best, lowest, misses = market.lower, np.inf, 0
    for factor in 3.0 ** np.arange(max(0, int(np.log(worth) / np.log(3))), -1, -1):
        units = _optimum(moments, noise.times(factor), market)
        loss = learner.validate([units])[0].loss
        best, lowest, misses = (units, loss, 0) if loss < lowest else (best, lowest, misses + 1)
        if misses == 2:
            break
    return best


def _optimum(moments: Moments, noise: GaussianNoise, market: Market) -> Array:
    point = convex.solve(moments, noise, market)
    if ((market.fixed_cost > 0) & (market.upper > 0)).any():
        point = _choose_sites(point, market)
    units = within_budget(market, point.units)
    if not market.whole:
        return units

    value = np.where(units > 0, np.inf, point.gains() / market.cost)
    value[noise.context[noise.exact]] = np.inf
    contexts = np.sort(np.argsort(-value)[: np.isinf(value).sum() + RIVALS])
    shortlist, (noise, columns) = market.select(contexts), noise.select(contexts)
    moments = moments.select(columns)

    def guide(plans: Array) -> Array:
        precision = noise.precision(plans)
        with one_blas_thread():
            return Posterior(moments, precision[0]).losses(precision)

    listed = search.every_full_plan(shortlist, LISTED_PLANS if len(columns) <= 40 else 0)
    if listed is not None:
        starts = [listed[np.argmin(guide(np.vstack([shortlist.lower, listed]))[1:])]]
    else:
        starts = [to_whole(shortlist, units[contexts])]
        if market.affordable(market.lower).max() <= 64:  # lumpy, so rounding may start far off
            starts += [np.floor(units[contexts]), shortlist.lower]
    ends = [search.descend(shortlist, start, guide) for start in starts]
    whole = market.lower.copy()
    whole[contexts] = min(ends, key=lambda end: end[1][0])[0][0]
    return whole


def _choose_sites(relaxed: convex.Point, market: Market) -> convex.Point:
    """Search over which fixed costs to pay, solving for the units within each choice."""
    optional = (market.fixed_cost > 0) & (market.lower == 0) & (market.upper > 0)
    tried: dict[frozenset[int], convex.Point] = {}

    def best_of(choices: list[frozenset[int]]) -> frozenset[int]:
        for sites in choices:
            upper = np.where(optional, 0.0, market.upper)
            upper[list(sites)] = market.upper[list(sites)]
            money = market.total - market.fixed_cost[upper > 0].sum()
            if sites not in tried and (money >= market.cost @ (market.lower - market.installed)):
                opened = replace(market, upper=upper, total=money)
                tried[sites] = convex.solve(relaxed.moments, relaxed.noise, opened, 1e-6)
        return min(tried, key=lambda sites: tried[sites].loss)

    ranked = np.argsort(-relaxed.units * market.cost * optional, kind="stable")
    sizes = np.unique(np.geomspace(1, max(1, (optional & (relaxed.units > 0)).sum()), 12).round())
    affordable = spread(market, relaxed.units * market.cost) > 0
    starts: list[Any] = [
        [],
        np.flatnonzero(optional & affordable),
        *(ranked[: int(n)] for n in sizes),
    ]
    sites = best_of([frozenset(int(i) for i in start if optional[i]) for start in starts])
    while True:
        point = tried[sites]
        weakest = sorted(sites, key=lambda i: point.units[i] * market.cost[i])[:SWAPS]
        promise = np.argsort(-point.gains() / (market.cost + market.fixed_cost))
        strongest = [int(i) for i in promise if optional[i] and i not in sites][:SWAPS]
        closings = [set(), *({i} for i in weakest)]
        openings = [set(), *({i} for i in strongest)]
        better = best_of([(sites - closed) | opened for closed in closings for opened in openings])
        if better == sites:
            return point
        sites = better
