"""Gaussian-process search over the simplex, with a full fit for every trial."""

import warnings
from collections.abc import Generator, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
import optuna
from threadpoolctl import threadpool_limits
from tqdm.auto import tqdm

from budgetfx.allocation.allocator import Allocation, Budget, Case
from budgetfx.allocation.solvers.rounding import buy
from budgetfx.core.errors import LimitError
from budgetfx.core.plan import Market, Plan
from budgetfx.learners.learner import Learner, score_all
from budgetfx.learners.setup import Stream

MAX_CONTEXTS = 200  # a Gaussian process learns nothing in more dimensions from so few trials


def allocate(cases: Sequence[Case], budget: Budget) -> list[Allocation]:
    found, quiet = islice(trials(cases), budget.trials), not cases[0].learner.setup.progress
    rounds = list(tqdm(found, "trials", budget.trials, leave=False, disable=quiet))
    return [
        Allocation([min(tried, key=lambda trial: trial[1])[0]], tried)
        for tried in zip(*rounds, strict=True)
    ]


def trials(cases: Sequence[Case]) -> Iterator[list[tuple[Plan, float]]]:
    """Yield each case's next plan with its validation loss, without end. They fit in one stack."""
    searches = [_search(*case) for case in cases]
    plans = list(map(next, searches))
    while True:
        jobs = [(case.learner, plan.units) for case, plan in zip(cases, plans, strict=True)]
        losses = [one.loss for one in score_all(jobs, lambda learner, own: learner.validate(own))]
        yield list(zip(plans, losses, strict=True))
        with threadpool_limits(1):  # its matrices are tiny
            plans = [search.send(loss) for search, loss in zip(searches, losses, strict=True)]


def _search(learner: Learner[Any], market: Market) -> Generator[Plan, float, None]:
    """Yield a plan, and be sent its loss.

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
        loss = yield Plan(market, buy(market, weights))
        study.tell(trial, np.log(max(loss, 1e-300)))
