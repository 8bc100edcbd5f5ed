"""Units learned along with a network, by mirror descent on the surrogate loss.

At the best plan every funded context gains the same per unit of money. So every few steps each
context's spend is multiplied by a factor that grows with its gain relative to that level. Unlike
steps on a softmax this moves small shares as fast as large ones, and respects the bounds.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from budgetfx.allocation.solvers.rounding import spread
from budgetfx.core.arrays import Array
from budgetfx.core.plan import Market
from budgetfx.learners.learner import Learner
from budgetfx.learners.parts.trainer import Descent, require_finite, steps_bar

UPDATES = 60  # of the units; each averages its steps' gradients, since one batch is too noisy
STRIDE = 0.4  # in log spend, for a context that gains twice the going rate
WARM_UP = 0.2  # of the steps, before any money moves
FLOOR = 0.01  # of an even share, for the dearest context: enough to keep its gain measurable


def learn_units(
    cases: Sequence[tuple[Learner[Any], Market]],
    starts: Array,
    boosts: Array,
    steps: int | None,
) -> Array:
    """Return continuous units for each market, with contexts that sank to the floor at zero.

    `starts` holds the first spend shares. A run with a boost above 1 begins with that many times
    its units, so that the network finds effects which noise would hide, and comes down to 1.
    """
    learner = cases[0][0]
    surrogate = learner.surrogate([owner for owner, _ in cases], published=False)
    steps = steps or surrogate.steps
    markets = [replace(market, fixed_cost=0 * market.cost) for _, market in cases]
    cost = markets[0].cost
    floor = FLOOR / len(cost) * cost / cost.max()

    def spend_by(weights: Array) -> Array:
        shares = np.maximum(weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-300), floor)
        return np.stack([spread(*pair) for pair in zip(markets, shares, strict=True)])

    units = spend_by(starts)
    descent = Descent(surrogate.initial(), learner.setup.optimizer)
    interval = max(1, steps // UPDATES)
    for step in steps_bar(steps, "learning the plan", learner.setup):
        done = step / steps
        if (step - 1) % interval == 0:
            boosted = units * boosts[:, None] ** max(0.0, 1 - 2 * done)
            leaf = torch.tensor(boosted, dtype=torch.float32, device=surrogate.device)
            leaf, slope = leaf.requires_grad_(), torch.zeros_like(leaf)
        losses = surrogate.loss(descent.parameters, leaf)
        slope += descent.step(losses, leaf, pace=surrogate.pace * min(1.0, 2.1 - 2 * done))[0]
        if step % interval == 0 and done > WARM_UP:
            value = -slope.double().cpu().numpy() / cost
            require_finite(value)
            lower, upper = markets[0].lower, markets[0].upper
            movable = units * cost * (((lower < units) & (units < upper)) + 1e-9)
            level = (movable * np.abs(value)).sum(axis=1) / (movable.sum(axis=1) + 1e-300)
            excess = np.clip(value / (level[:, None] + 1e-300) - 1, -2, 2)
            units = spend_by(units * cost * np.exp(STRIDE * min(1.0, 2.2 - 2 * done) * excess))
    spend = units * cost
    return units * (spend > 5 * floor * spend.sum(axis=1, keepdims=True))
