"""The budget that an even split needs to reach a loss, read off its curve."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import ndtri, stdtrit

from budgetfx.core.arrays import Array
from budgetfx.core.score import Score

RESAMPLES = 1_000  # places a 2.5% quantile to about half a percent


@dataclass(frozen=True)
class ExtraCost:
    """Uniform's budget over the plan's, less 1. If `cut_off` is set, `value` is only a bound."""

    value: float
    low: float
    high: float
    cut_off: str  # "", "more than" or "less than"


def _falling(values: Array) -> Array:
    """Isotonic regression of many short curves, in one call: set far apart, they never pool."""
    if not values.size:
        return values
    curves = values.reshape(-1, values.shape[-1])
    drops = 2 * np.ptp(curves) * np.arange(len(curves))[:, None]
    fitted = isotonic_regression((curves - drops).ravel(), increasing=False).x
    return (fitted.reshape(curves.shape) + drops).reshape(values.shape)


def monotone(losses: Array, anchor: int) -> Array:
    """The nearest falling curves that keep their values at `anchor`, the plan's own budget."""
    before, held, after = np.split(losses, [anchor, anchor + 1], axis=-1)
    parts = np.maximum(_falling(before), held), held, np.minimum(_falling(after), held)
    return np.concatenate(parts, axis=-1)


def log_ratios(budgets: Array, curves: Array, anchor: int, losses: Array) -> Array:
    """Log of (budget where each curve meets its loss) / (anchor's); infinite if it never does."""
    positions = np.log(budgets / budgets[anchor])
    heights = np.log(np.maximum(monotone(curves, anchor), 1e-300))
    heights -= np.log(np.maximum(losses, 1e-300))[:, None]
    after = np.argmax(heights <= 0, axis=1)
    before, each = np.maximum(after - 1, 0), np.arange(len(losses))
    above, below = heights[each, before], heights[each, after]
    met = positions[before] + (positions[after] - positions[before]) * above / np.maximum(
        above - below, 1e-12
    )
    special = [np.abs(heights[:, anchor]) < 1e-9, heights[:, -1] > 0, heights[:, 0] < 0]
    return np.select(special, [0, np.inf, -np.inf], met)


def extra_cost(
    budgets: Array, uniform: Sequence[Score], anchor: int, plan: Score, rng: np.random.Generator
) -> ExtraCost:
    """With a 95% interval from resampling blocks, the same ones for the plan and the curve."""
    sums, blocks = np.stack([score.sums for score in (*uniform, plan)]), len(plan.rows)
    weights = rng.multinomial(blocks, np.full(blocks, 1 / blocks), RESAMPLES)
    losses = np.vstack([np.ones(blocks), weights]) @ sums.T  # a common divisor would cancel
    estimate, *resampled = log_ratios(budgets, losses[:, :-1], anchor, losses[:, -1])

    least, most = np.log(budgets[[0, -1]] / budgets[anchor])
    centre = float(np.clip(estimate, least, most))
    # A bootstrap of a few blocks is too narrow, by the factor that Student's t makes up.
    freedom = max(blocks - 1, 1)
    widen = stdtrit(freedom, 0.975) / ndtri(0.975) * np.sqrt(blocks / freedom)
    ends = centre + widen * (np.quantile(resampled, [0.025, 0.975], method="nearest") - centre)
    low = -np.inf if ends[0] < least else min(ends[0], centre)
    high = np.inf if ends[1] > most else max(ends[1], centre)
    cut_off = {np.inf: "more than", -np.inf: "less than"}.get(estimate, "")
    return ExtraCost(math.expm1(centre), math.expm1(low), math.expm1(high), cut_off)
