"""Gray and Storkey's method as published.

The inputs are x + sigma eps (equation 2) with sigma_i^2 = v_i / (B softmax_i(gamma)) (equation 3),
and gamma descends the expected loss (equation 1) along with the model. The paper has no prices or
bounds: a share is divided by the unit cost, and bounds are applied to the learned shares.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch

from budgetfx.allocation.allocator import Allocation, Budget, Case, allocations, in_stacks
from budgetfx.allocation.solvers.rounding import buy
from budgetfx.core.arrays import Array
from budgetfx.learners.parts.trainer import Descent, require_finite, steps_bar


def allocate(cases: Sequence[Case], budget: Budget) -> list[Allocation]:
    return allocations(cases, in_stacks(cases, partial(_plans, budget=budget)))


def _plans(cases: Sequence[Case], budget: Budget) -> list[Array]:
    (learner, prices), markets = cases[0], [case.market for case in cases]
    surrogate = learner.surrogate([case.learner for case in cases], published=True)
    for_sale = prices.upper > prices.installed
    cost, installed, barred, totals = (
        torch.as_tensor(values, dtype=torch.float32, device=surrogate.device)
        for values in (
            prices.cost,
            prices.installed,
            np.where(for_sale, 0, -1e4),
            np.array([[market.total] for market in markets]),
        )
    )
    gamma = cost.new_zeros(len(markets), len(cost))
    descent = Descent(surrogate.initial() | {"gamma": gamma}, learner.setup.optimizer)
    for _ in steps_bar(budget.steps or surrogate.steps, "learning shares", learner.setup):
        shares = (surrogate.share_pace * descent.parameters["gamma"] + barred).softmax(dim=1)
        losses = surrogate.loss(descent.parameters, installed + totals * shares / cost)
        descent.step(losses)
    require_finite(losses.detach().cpu().numpy())
    learned = shares.detach().double().cpu().numpy()
    return list(map(buy, markets, learned))
