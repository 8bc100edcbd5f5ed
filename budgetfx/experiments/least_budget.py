"""The least budget that reaches a loss. Test data choose nothing, so held-out data decide."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from budgetfx.allocation.allocator import Allocation, Method, name_of
from budgetfx.core.arrays import Array
from budgetfx.experiments.frontier import snapped
from budgetfx.experiments.study import Outcome, Study, mean_scores
from budgetfx.learners.learner import Learner
from budgetfx.prepare.splits import rotations

FOLDED_ROWS = 200_000  # beyond this, one validation split is taken to be enough


@dataclass(frozen=True)
class LeastBudget:
    outcome: Outcome | None  # None if no budget reaches the loss
    held_out_loss: float  # of that outcome, or else the lowest found
    largest_tried: float


def least_budget(study: Study, method: Method, wanted: float) -> LeastBudget:
    judges = [study.learner, *_other_folds(study)]
    found: dict[float, Allocation] = {}
    losses: dict[float, float] = {}

    def reaching(totals: Array) -> list[float]:
        new = [float(total) for total in snapped(study.market, totals) if total not in losses]
        made = study.allocate(method, new)
        folds = [[score.loss for score in mean_scores(made, judge.validate)] for judge in judges]
        found.update(zip(new, made, strict=True))
        losses.update(zip(new, np.mean(folds, axis=0).tolist(), strict=True))
        return sorted(total for total, loss in losses.items() if loss <= wanted)

    reach = round(np.log(study.problem.measurement.reach) / np.log(4))
    for powers in (np.arange(-3, 1), np.arange(1, 3), np.arange(3, reach + 1)):
        if enough := reaching(study.market.total * 4.0**powers):
            break
    else:
        return LeastBudget(None, min(losses.values()), max(losses))
    for _ in range(3):
        low = max((total for total in losses if total < enough[0]), default=enough[0] / 1_000)
        enough = reaching(np.geomspace(low, enough[0], 7)[1:-1])
    allocation = found[enough[0]]
    outcome = Outcome(name_of(method), allocation, study.score([allocation])[0])
    return LeastBudget(outcome, losses[enough[0]], max(losses))


def _other_folds(study: Study) -> list[Learner[Any]]:
    """A loss varies far more between stretches of a log than a difference of losses does.

    So five validation blocks alone can put the budget out by a factor of several.
    """
    if not study.problem.rotates or len(study.problem.train.blocks) > FOLDED_ROWS:
        return []
    return [study.model.learner(problem, study.setup) for problem in rotations(study.problem)]
