"""The least budget that reaches a loss. Test data choose nothing, so held-out data decide."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from budgetfx.allocation.allocator import Allocation
from budgetfx.experiments.frontier import snapped
from budgetfx.experiments.study import Outcome, Study, mean_scores
from budgetfx.problem import Array, Rows
from budgetfx.training.catalog import make_learner
from budgetfx.training.learner import Learner

FOLDED_ROWS = 200_000  # beyond this, one validation split is taken to be enough


@dataclass(frozen=True)
class LeastBudget:
    outcome: Outcome | None  # None if no budget reaches the loss
    held_out_loss: float  # of that outcome, or else the lowest found
    largest_tried: float


def least_budget(study: Study, method: str, wanted: float) -> LeastBudget:
    judges = [study.learner, *_other_folds(study)]
    allocations: dict[float, Allocation] = {}
    losses: dict[float, float] = {}

    def reaching(totals: Array) -> list[float]:
        new = [float(total) for total in snapped(study.market, totals) if total not in losses]
        made = study.allocate(method, new)
        folds = [[score.loss for score in mean_scores(made, judge.validate)] for judge in judges]
        allocations.update(zip(new, made, strict=True))
        losses.update(zip(new, np.mean(folds, axis=0).tolist(), strict=True))
        return sorted(total for total, loss in losses.items() if loss <= wanted)

    # Units of a table cost nothing to simulate; every item of a bag has to be drawn.
    reach = 10 if isinstance(study.problem.train, Rows) else 2
    for powers in (np.arange(-3, 1), np.arange(1, 3), np.arange(3, reach + 1)):
        if enough := reaching(study.market.total * 4.0**powers):
            break
    else:
        return LeastBudget(None, min(losses.values()), max(losses))
    for _ in range(3):
        low = max((total for total in losses if total < enough[0]), default=enough[0] / 1_000)
        enough = reaching(np.geomspace(low, enough[0], 7)[1:-1])
    allocation = allocations[enough[0]]
    outcome = Outcome(method, allocation, study.score([allocation])[0])
    return LeastBudget(outcome, losses[enough[0]], max(losses))


def _other_folds(study: Study) -> list[Learner[Any]]:
    """Learners that each hold out a third of the training blocks instead of the validation ones.

    A loss varies far more between stretches of a log than a difference of losses does, and five
    blocks can put the budget out by a factor of several. A chronological split is left alone,
    because its point is to judge by later rows.
    """
    train, held = study.problem.train, study.problem.validation
    chronological = getattr(study.dataset, "split", None) == "chronological"
    if not isinstance(train, Rows) or chronological or len(train.blocks) > FOLDED_ROWS:
        return []
    fold = np.unique(train.blocks, return_inverse=True)[1] % 3
    learners = []
    for i in np.unique(fold):
        pairs = list(zip(vars(train).values(), vars(held).values(), strict=True))
        problem = replace(
            study.problem,
            train=Rows(*(np.concatenate([own[fold != i], more]) for own, more in pairs)),
            validation=Rows(*(own[fold == i] for own, _ in pairs)),
        )
        learners.append(make_learner(problem, study.model, study.setup))
    return learners
