"""One problem with one learner: where allocators are run and their plans are scored."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

from budgetfx.allocation.allocator import Allocation, Allocator
from budgetfx.errors import SettingError
from budgetfx.plan import Market, Plan
from budgetfx.problem import Array, Dataset, Problem, Rows
from budgetfx.settings import Budget
from budgetfx.training.catalog import default_model, make_learner
from budgetfx.training.learner import Setup, Stream
from budgetfx.training.score import Score


@dataclass(frozen=True)
class Outcome:
    """A method's plan at one budget, with its test loss."""

    method: str
    allocation: Allocation
    score: Score

    @property
    def plan(self) -> Plan:
        return self.allocation.plans[0]


def mean_scores(
    allocations: Sequence[Allocation], scorer: Callable[[Sequence[Array]], list[Score]]
) -> list[Score]:
    """Score every distinct plan in one stack, and average over each allocation's plans."""
    plans = {plan.units.tobytes(): plan.units for one in allocations for plan in one.plans}
    scores = dict(zip(plans, scorer(list(plans.values())), strict=True))
    return [Score.mean([scores[plan.units.tobytes()] for plan in one.plans]) for one in allocations]


class Study:
    """The test split stops here: allocators get the learner, which does not hold it."""

    def __init__(self, dataset: Dataset, model: Any, budget: Budget, setup: Setup) -> None:
        self.started = time.perf_counter()
        self.dataset, self.given_budget, self.setup = dataset, budget, setup
        self.problem: Problem[Any] = dataset.load(setup.seed)
        whole = budget.units == "whole"
        if not whole and not isinstance(self.problem.train, Rows):
            raise SettingError("Items come whole: bags cannot use budget.units=continuous.")
        self.market = Market.of(self.problem.contexts, budget.total, whole=whole)
        self.market.require_a_purchase(self.problem.contexts)
        self.budget = budget
        if budget.plan is not None:
            from budgetfx.data.plans import read_plan

            self.budget = replace(budget, plan=read_plan(budget.plan, self.problem.contexts))
        self.model = default_model(self.problem) if model is None else model
        self.learner = make_learner(self.problem, self.model, setup)

    @property
    def rivals(self) -> list[str]:
        """The simple methods that every plan is shown beside."""
        return ["uniform"] if self.learner.objective is None else ["greedy", "uniform"]

    def again(self, *, dataset: Dataset | None = None, seed: int | None = None) -> "Study":
        setup = self.setup if seed is None else replace(self.setup, seed=seed)
        return Study(dataset or self.dataset, self.model, self.given_budget, setup)

    def allocate(self, method: str, totals: Iterable[float] | None = None) -> list[Allocation]:
        if method == "fixed" and self.budget.plan is None:
            raise SettingError("The method `fixed` needs budget=fixed and budget.plan=FILE.")
        markets = (
            [self.market] if totals is None else [self.market.at(float(total)) for total in totals]
        )
        allocator: Allocator = import_module(f"budgetfx.allocation.{method}").allocate
        return allocator(self.learner, markets, self.budget) if markets else []

    def test(self, units: Sequence[Array]) -> list[Score]:
        """The one way to a reported loss: a fit under the real measurement, then test data."""
        return self.learner.score(units, self.problem.test, Stream.TEST)

    def score(self, allocations: Sequence[Allocation]) -> list[Score]:
        return mean_scores(allocations, self.test)

    def sweep(self, totals: Mapping[str, Iterable[float]]) -> dict[str, list[Outcome]]:
        """Each method at its budgets, with all the final fits in one stack."""
        allocations = {method: self.allocate(method, own) for method, own in totals.items()}
        scores = iter(self.score([one for own in allocations.values() for one in own]))
        return {
            method: [Outcome(method, allocation, next(scores)) for allocation in own]
            for method, own in allocations.items()
        }

    def run(self, methods: Sequence[str]) -> dict[str, Outcome]:
        """Each method at the study's own budget."""
        swept = self.sweep(dict.fromkeys(methods, (self.market.total,)))
        return {method: outcome for method, (outcome,) in swept.items()}
