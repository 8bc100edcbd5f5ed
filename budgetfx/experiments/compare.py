"""Every allocator at one budget, on the same splits and draws."""

import time
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from budgetfx.allocation.allocator import Budget, Method, require_methods
from budgetfx.core.losses import Loss
from budgetfx.core.problem import Dataset
from budgetfx.experiments.findings import PLAN_VIEW, conclude, plans_table
from budgetfx.experiments.job import verb
from budgetfx.experiments.study import Outcome, Study, by_name
from budgetfx.learners.setup import Optimizer, Setup
from budgetfx.results.result import Result

VIEW = replace(PLAN_VIEW, terminal=(*PLAN_VIEW.terminal, "compare"))


@dataclass(frozen=True, kw_only=True)
class Compare:
    """The allocators that `compare` runs."""

    methods: list[Method] = field(
        default_factory=lambda: ["gradient", "paper", "l2", "bayesopt", "uniform"]
    )

    def __post_init__(self) -> None:
        require_methods("compare.methods", self.methods)


@verb
def compare(
    dataset: Dataset,
    *,
    compare: Compare = Compare(),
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
    """Return each method's test loss, its paired difference from the first, and its time."""
    setup = Setup(
        optimizer=optimizer,
        seed=seed,
        device=device,
        folds=folds,
        repeats=repeats,
        progress=progress,
    )
    study = Study(dataset, model, budget, setup, loss)
    outcomes: dict[str, Outcome] = {}
    seconds = {}
    for name, method in by_name([budget.method, *compare.methods, *study.rivals]).items():
        started = time.perf_counter()
        outcomes |= study.run([method])
        seconds[name] = time.perf_counter() - started

    scores = [outcome.score for outcome in outcomes.values()]
    table = pd.DataFrame(
        {
            "method": list(outcomes),
            "loss": [score.loss for score in scores],
            "loss_se": [score.se for score in scores],
            "seconds": [seconds[name] for name in outcomes],
            "difference": [(score - scores[0]).loss for score in scores],
            "difference_se": [(score - scores[0]).se for score in scores],
        }
    )
    if study.problem.loss.classes:
        table["accuracy"] = [score.accuracy for score in scores]
    tables = {"compare": table, "plans": plans_table(outcomes.values())}
    return conclude("compare", study, outcomes, tables=tables)
