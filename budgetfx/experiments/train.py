"""Plan one budget, and fit the model that will use it."""

from typing import Any

from budgetfx.experiments.findings import conclude
from budgetfx.experiments.study import Study
from budgetfx.problem import Dataset
from budgetfx.results.result import Result
from budgetfx.settings import Budget, Optimizer
from budgetfx.training.learner import Setup


def train(
    dataset: Dataset,
    *,
    model: Any = None,
    budget: Budget = Budget(),
    optimizer: Optimizer = Optimizer(),
    seed: int = 0,
    device: str = "auto",
    repeats: int = 1,
    progress: bool = False,
) -> Result:
    """Return a plan, its model, its test loss and those of greedy buying and an even split."""
    setup = Setup(optimizer=optimizer, seed=seed, device=device, repeats=repeats, progress=progress)
    study = Study(dataset, model, budget, setup)
    return conclude("train", study, study.run([budget.method, *study.rivals]))
