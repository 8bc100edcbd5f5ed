"""The budget that an even split needs to reach a loss, read off its curve."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import ndtri, stdtrit

from budgetfx.problem import Array
from budgetfx.training.score import Score

RESAMPLES = 1_000


@dataclass(frozen=True)
class ExtraCost:
    """Uniform's budget over the plan's, less 1. If `cut_off` is set, `value` is only a bound."""

    value: float
    low: float
    high: float
    cut_off: str  # "", "more than" or "less than"


def monotone(losses: Array, anchor: int) -> Array:
    """The nearest falling curve that keeps its value at `anchor`, the plan's own budget."""
    before, after = (
        isotonic_regression(part, increasing=False).x if len(part) else part
        for part in (losses[:anchor], losses[anchor + 1 :])
    )
    held = losses[anchor : anchor + 1]
    return np.concatenate([np.maximum(before, held), held, np.minimum(after, held)])


def log_ratio(budgets: Array, losses: Array, anchor: int, loss: float) -> float:
    """Log of (budget where the curve meets `loss`) / (anchor's); infinite if it never does."""
    if np.isclose(loss, losses[anchor], rtol=1e-9, atol=0):
        return 0.0
    curve = np.log(np.maximum(monotone(losses, anchor), 1e-300))
    level, positions = np.log(max(loss, 1e-300)), np.log(budgets / budgets[anchor])
    if not curve[-1] <= level <= curve[0]:
        return np.inf if level < curve[-1] else -np.inf
    reached = max(1, int(np.argmax(curve <= level)))
    return float(np.interp(level, curve[[reached, reached - 1]], positions[[reached, reached - 1]]))


def extra_cost(
    budgets: Array, uniform: Sequence[Score], anchor: int, plan: Score, rng: np.random.Generator
) -> ExtraCost:
    """With a 95% interval from resampling blocks, the same ones for the plan and the curve."""
    sums, blocks = np.stack([score.sums for score in (*uniform, plan)]), len(plan.rows)
    weights = rng.multinomial(blocks, np.full(blocks, 1 / blocks), RESAMPLES)
    losses = np.vstack([np.ones(blocks), weights]) @ sums.T  # a common divisor would cancel
    estimate, *resampled = (log_ratio(budgets, row[:-1], anchor, row[-1]) for row in losses)

    least, most = np.log(budgets[[0, -1]] / budgets[anchor])
    centre = float(np.clip(estimate, least, most))
    # A bootstrap of a few blocks is too narrow, by the factor that Student's t makes up.
    freedom = max(blocks - 1, 1)
    widen = stdtrit(freedom, 0.975) / ndtri(0.975) * np.sqrt(blocks / freedom)
    ends = centre + widen * (np.quantile(resampled, [0.025, 0.975], method="nearest") - centre)
    low = -np.inf if ends[0] < least else min(ends[0], centre)
    high = np.inf if ends[1] > most else max(ends[1], centre)
    cut_off = {np.inf: "more than", -np.inf: "less than"}.get(estimate, "")
    return ExtraCost(*(float(np.expm1(end)) for end in (centre, low, high)), cut_off)
