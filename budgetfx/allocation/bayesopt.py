"""Gaussian-process search over the simplex, with a full fit for every trial."""

import warnings
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
import optuna
from tqdm.auto import tqdm

from budgetfx.allocation.allocator import Allocation, Budget, Case
from budgetfx.allocation.solvers.rounding import buy
from budgetfx.core.errors import LimitError
from budgetfx.core.plan import Market, Plan
from budgetfx.learners.learner import Learner
from budgetfx.learners.setup import Stream

MAX_CONTEXTS = 200  # a Gaussian process learns nothing in more dimensions from so few trials


def allocate(cases: Sequence[Case], budget: Budget) -> list[Allocation]:
    made = []
    for learner, market in cases:
        found = islice(trials(learner, market), budget.trials)
        quiet = not learner.setup.progress
        tried = list(tqdm(found, "trials", budget.trials, leave=False, disable=quiet))
        made.append(Allocation([min(tried, key=lambda trial: trial[1])[0]], tried))
    return made


def trials(learner: Learner[Any], market: Market) -> Iterator[tuple[Plan, float]]:
    """Yield plans with their validation losses, without end.

    Each context has its own coordinate u, and shares are -log(1 - u), normalised: no context is
    favoured, random trials are uniform on the simplex, and u = 0 gives an exact zero.
    """
    for_sale = np.flatnonzero(market.upper > market.lower)
    for_sale = for_sale[np.argsort(market.name_rank[for_sale])]
    if len(for_sale) > MAX_CONTEXTS:
        raise LimitError(f"bayesopt is limited to {MAX_CONTEXTS} contexts; use another method.")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        sampler = optuna.samplers.GPSampler(seed=learner.setup.seed_of(Stream.SURROGATE))
    study = optuna.create_study(sampler=sampler)
    while True:
        trial, weights = study.ask(), np.zeros(len(market.cost))
        weights[for_sale] = [
            -np.log1p(-trial.suggest_float(str(i), 0, 0.99)) for i in range(len(for_sale))
        ]
        plan = Plan(market, buy(market, weights))
        loss = learner.validate([plan.units])[0].loss
        study.tell(trial, np.log(max(loss, 1e-300)))
        yield plan, loss
