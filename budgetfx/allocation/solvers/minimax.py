"""The plan whose largest variance is least, where each is sum A (1 / n - 1 / N) over strata.

For given weights on the variances the best plan is Neyman's, and it bounds the optimum from below.
Raising the weights of the largest closes that gap. In whole units 1 / n equals its chords, so a
small integer program near that plan finishes the job.
"""

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from budgetfx.allocation.solvers.rounding import spread, to_whole
from budgetfx.core.arrays import Array
from budgetfx.core.plan import Market
from budgetfx.kernels.inputs import ranks

ITERATIONS, TOLERANCE = 3_000, 1e-4
WINDOW = 4  # units on each side of the continuous plan, for the dearest stratum
WIDEST, NODES = 40, 300


def least_largest(terms: Array, members: Array, market: Market) -> Array:
    """`terms` is variances x strata. Every stratum has a lower bound above 0."""
    weights, best, least = np.ones(len(terms)), market.lower, np.inf
    for _ in range(ITERATIONS):
        units = spread(market, np.sqrt(weights @ terms * market.cost))
        variances = terms @ np.maximum(1 / units - 1 / members, 0)
        if variances.max() < least:
            best, least = units, variances.max()
        if least <= (1 + TOLERANCE) * np.average(variances, weights=weights):
            break
        weights = (
            weights
            * (variances + terms @ (1 / members))
            / (variances.max() + terms @ (1 / members) + 1e-300)
        )
        weights = np.maximum(weights / weights.max(), 1e-12)
    if not market.whole:
        return best
    plans = [to_whole(market, best), *_whole(terms / (least or 1), members, market, best)]
    return min(plans, key=lambda units: (terms @ (1 / units - 1 / members)).max())


def _whole(terms: Array, members: Array, market: Market, near: Array) -> list[Array]:
    """The variables are n, then t >= near / n, and last the largest variance."""
    count, reach = len(near), np.minimum(np.ceil(WINDOW * market.cost.max() / market.cost), WIDEST)
    low, high = (
        np.maximum(np.floor(near) - reach, market.lower),
        np.minimum(np.ceil(near) + reach, market.upper),
    )
    spans = np.maximum(high - low, 1).astype(int)
    stratum = np.arange(count).repeat(spans)
    start, chord = low[stratum] + ranks(spans), np.arange(len(stratum))
    slope = near[stratum] / (start * (start + 1))
    cells = np.tile(chord, 2), np.append(stratum, count + stratum)
    chords = sparse.coo_array(
        (np.append(slope, np.ones(len(chord))), cells), (len(chord), 2 * count + 1)
    )
    largest = np.hstack([0 * terms, terms / near, -np.ones((len(terms), 1))])
    money = market.left(low) + market.cost @ low
    found = milp(
        np.append(np.zeros(2 * count), 1),
        integrality=np.append(np.ones(count), np.zeros(count + 1)),
        bounds=Bounds(
            np.append(low, np.zeros(count + 1)), np.append(high, np.full(count + 1, np.inf))
        ),
        constraints=[
            LinearConstraint(chords, lb=near[stratum] / start + slope * start),
            LinearConstraint(largest, ub=terms @ (1 / members)),
            LinearConstraint(np.append(market.cost, np.zeros(count + 1)), ub=money),
        ],
        options={"node_limit": NODES, "mip_rel_gap": 1e-7 if len(terms) == 1 else 1e-3},
    )
    if found.x is None or not market.allows(units := found.x[:count].round()):
        return []
    return [to_whole(market, units)]
