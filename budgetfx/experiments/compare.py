"""Every allocator at one budget, on the same splits and draws."""

import time
from typing import Any

import pandas as pd

from budgetfx.experiments.findings import conclude, plans_table
from budgetfx.experiments.study import Outcome, Study
from budgetfx.problem import Dataset
from budgetfx.results.result import Result
from budgetfx.settings import Budget, Compare, Optimizer
from budgetfx.training.learner import Setup


def compare(
    dataset: Dataset,
    *,
    compare: Compare = Compare(),
    model: Any = None,
    budget: Budget = Budget(),
    optimizer: Optimizer = Optimizer(),
    seed: int = 0,
    device: str = "auto",
    repeats: int = 1,
    progress: bool = False,
) -> Result:
    """Return each method's test loss, its paired difference from the first, and its time."""
    setup = Setup(optimizer=optimizer, seed=seed, device=device, repeats=repeats, progress=progress)
    study = Study(dataset, model, budget, setup)
    outcomes: dict[str, Outcome] = {}
    seconds = []
    for method in dict.fromkeys([budget.method, *compare.methods, *study.rivals]):
        started = time.perf_counter()
        outcomes |= study.run([method])
        seconds.append(time.perf_counter() - started)

    scores = [outcome.score for outcome in outcomes.values()]
    table = pd.DataFrame(
        {
            "method": list(outcomes),
            "loss": [score.loss for score in scores],
            "loss_se": [score.se for score in scores],
            "seconds": seconds,
            "difference": [(score - scores[0]).loss for score in scores],
            "difference_se": [(score - scores[0]).se for score in scores],
        }
    )
    if study.problem.loss == "log":
        table["accuracy"] = [score.accuracy for score in scores]
    tables = {"compare": table, "plans": plans_table(outcomes.values())}
    return conclude("compare", study, outcomes, settings=compare, tables=tables)
