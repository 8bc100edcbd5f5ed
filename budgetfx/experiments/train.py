"""Plan one budget, and fit the model that will use it."""

from typing import Any

from budgetfx.allocation.allocator import Budget
from budgetfx.core.losses import Loss
from budgetfx.core.problem import Dataset
from budgetfx.experiments.findings import PLAN_VIEW, conclude
from budgetfx.experiments.job import verb
from budgetfx.experiments.study import Study
from budgetfx.learners.setup import Optimizer, Setup
from budgetfx.results.result import Result

VIEW = PLAN_VIEW


@verb
def train(
    dataset: Dataset,
    *,
    model: Any = None,
    loss: Loss | None = None,
    budget: Budget = Budget(),
    optimizer: Optimizer = Optimizer(),
    seed: int = 0,
    device: str = "auto",
    folds: int = 5,
    repeats: int = 1,
    progress: bool = False,
) -> Result:
    """Return a plan, its model, its test loss and those of greedy buying and an even split."""
    setup = Setup(
        optimizer=optimizer,
        seed=seed,
        device=device,
        folds=folds,
        repeats=repeats,
        progress=progress,
    )
    study = Study(dataset, model, budget, setup, loss)
    return conclude("train", study, study.run([budget.method, *study.rivals]))
