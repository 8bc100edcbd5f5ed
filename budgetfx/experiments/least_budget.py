"""The least budget that reaches a loss. Test data choose nothing, so validation data decide."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from budgetfx.allocation.allocator import Allocation, Method, name_of
from budgetfx.core.arrays import Array
from budgetfx.core.score import Score
from budgetfx.experiments.frontier import snapped
from budgetfx.experiments.study import Outcome, Study
from budgetfx.learners.learner import Learner

FOLDED_ROWS = 200_000  # beyond this, one validation split is taken to be enough


@dataclass(frozen=True)
class LeastBudget:
    outcome: Outcome | None  # None if no budget reaches the loss
    held_out_loss: float  # of that outcome, or else the lowest found
    largest_tried: float


def least_budget(study: Study, method: Method, wanted: float) -> LeastBudget:
    judges = _other_judges(study)
    found: dict[float, Allocation] = {}
    losses: dict[float, float] = {}

    def reaching(totals: Array) -> list[float]:
        new = [float(total) for total in snapped(study.market, totals) if total not in losses]
        made = study.allocate(method, new)
        for total, one, score in zip(new, made, study.score(made, validate=True), strict=True):
            plans = [plan.units for plan in one.plans]
            others = [Score.mean(judge.validate(plans)).loss for judge in judges]
            found[total], losses[total] = one, float(np.mean([score.loss, *others]))
        return sorted(total for total, loss in losses.items() if loss <= wanted)

    reach = round(np.log(study.problem.measurement.reach) / np.log(4))
    for powers in (np.arange(-3, 1), np.arange(1, 3), np.arange(3, reach + 1)):
        if enough := reaching(study.market.total * 4.0**powers):
            break
    else:
        return LeastBudget(None, min(losses.values()), max(losses))
    for _ in range(6 if study.learner.knows_variance else 3):  # a formula allows a sharp answer
        low = max((total for total in losses if total < enough[0]), default=enough[0] / 1_000)
        enough = reaching(np.geomspace(low, enough[0], 7)[1:-1])
    outcome = Outcome(name_of(method), found[enough[0]], study.score([found[enough[0]]])[0])
    return LeastBudget(outcome, losses[enough[0]], max(losses))


def _other_judges(study: Study) -> list[Learner[Any]]:
    """For a lone split, learners that each validate on a third of its training blocks.

    A loss varies far more between stretches of a log than a difference of losses does, so five
    blocks can put the budget out by a factor of several.
    """
    problem = study.problem
    if problem.test is None or not problem.rotates or len(problem.train) > FOLDED_ROWS:
        return []
    train, third = problem.train, np.unique(problem.train.blocks, return_inverse=True)[1] % 3
    splits = [
        (train.take(third != i).plus(problem.validation), train.take(third == i))
        for i in np.unique(third)
    ]
    return [
        study.chosen.learner(replace(problem, train=a, validation=b), study.setup)
        for a, b in splits
    ]
