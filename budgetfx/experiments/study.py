"""One problem in its folds: where allocators are run and their plans are scored."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from budgetfx.allocation.allocator import (
    Allocation,
    Budget,
    Case,
    Method,
    allocations,
    name_of,
    run_method,
)
from budgetfx.core.arrays import Array
from budgetfx.core.errors import SettingError, UnsupportedError
from budgetfx.core.losses import Loss
from budgetfx.core.machine import one_blas_thread, reuse_freed_memory
from budgetfx.core.plan import Market, Plan
from budgetfx.core.problem import Dataset, Problem
from budgetfx.core.score import Score
from budgetfx.learners.auto import as_model, default_model
from budgetfx.learners.learner import Learner, score_all
from budgetfx.learners.setup import Setup, Stream
from budgetfx.prepare.plans import read_plan

FOLD_PLACEMENTS = 3  # of uniform's remainder, at least; between them the folds try the rest


@dataclass(frozen=True)
class Outcome:
    """A method's plan at one budget, with the test loss of that method."""

    method: str
    allocation: Allocation
    score: Score

    @property
    def plan(self) -> Plan:
        return self.allocation.plans[0]


def load_problem(dataset: Dataset, seed: int, loss: Loss | None = None) -> Problem[Any]:
    if not isinstance(dataset, Dataset):
        name = getattr(dataset, "name", type(dataset).__name__)
        verb = "regress" if hasattr(dataset, "read") else "noise"
        raise SettingError(f"dataset={name} has no contexts to plan for; use `budgetfx {verb}`.")
    problem = dataset.load(seed)
    if loss is not None and not isinstance(loss, Loss):
        raise SettingError(
            f"{loss!r} is not a loss. Give Squared(), Absolute(), Pinball(), LogLoss(), or an "
            "instance of your own subclass of budgetfx.Loss."
        )
    if loss is not None and loss.link != problem.loss.link:
        kind = "classes" if problem.loss.classes else "numbers"
        raise SettingError(f"The target holds {kind}, which {loss.title} cannot score.")
    return problem


@dataclass
class Study:
    """Each fold plans and fits afresh. Its test data stop here: no learner holds them.

    `learner` makes what is delivered. It has all the data, unless there is only one split.
    """

    dataset: Dataset
    model: Any
    budget: Budget
    setup: Setup
    loss: Loss | None = None
    quieter: float = 1.0  # times the assumed noise

    def __post_init__(self) -> None:
        reuse_freed_memory()
        first = load_problem(self.dataset, self.setup.seed, self.loss)
        dealt = first.deal(self.setup.folds) if first.deal and self.setup.folds > 1 else [first]
        dealt = [
            replace(
                one, loss=self.loss or one.loss, measurement=one.measurement.quieter(self.quieter)
            )
            for one in dealt
        ]
        self.problem, whole = dealt[-1], self.budget.units == "whole"
        contexts = self.problem.contexts
        if not whole and not self.problem.measurement.divisible:
            raise SettingError("Items come whole: bags cannot use budget.units=continuous.")
        self.market = Market.of(contexts, self.budget.total, whole=whole)
        self.market.require_a_purchase(contexts)
        self._budget = self.budget
        if self.budget.plan is not None:
            self._budget = replace(self.budget, plan=read_plan(self.budget.plan, contexts))
        with one_blas_thread():
            # Each fold chooses its own, since test data choose nothing.
            models = [
                default_model(p.without_test(), self.setup)
                if self.model is None
                else as_model(self.model)
                for p in dealt
            ]
            self.learners = [m.learner(p, self.setup) for m, p in zip(models, dealt, strict=True)]
        self.chosen = models[-1]
        self.learner = self.learners[-1]
        pairs = zip(self.learners, dealt, strict=True)
        self.tests = {learner: one.test for learner, one in pairs if one.test is not None}
        self.notes: list[str] = []

    @property
    def rivals(self) -> list[str]:
        """The simple methods that every plan is shown beside."""
        return ["uniform"] if self.learner.linear is None else ["greedy", "uniform"]

    def allocate(self, method: Method, totals: Iterable[float] | None = None) -> list[Allocation]:
        """Return the allocation to deliver at each budget, which holds each fold's too."""
        markets = [self.market] if totals is None else [self.market.at(float(t)) for t in totals]
        cases = [Case(learner, market) for market in markets for learner in self.learners]
        if method != "fixed" and not any(market.total for market in markets):
            made = allocations(cases, (case.market.lower for case in cases))
        else:
            made = run_method(method, cases, self._budget)
        step = len(self.learners)
        each = (made[start : start + step] for start in range(0, len(made), step))
        return [replace(own[-1], folds=own[: len(self.tests)]) for own in each]

    def _tested(self, learner: Learner[Any], plans: list[Array]) -> list[Score]:
        """The one way to a reported loss: a fit under the real measurement, then test data."""
        return learner.score(plans, self.tests[learner], Stream.TEST)

    def test(self, plans: Sequence[Array], folds: int | None = None) -> list[Score]:
        """Score the same plans in every fold, or in the first few."""
        jobs = [(learner, units) for units in plans for learner in [*self.tests][:folds]]
        scores, step = score_all(jobs, self._tested), len(jobs) // len(plans)
        return [Score.joined(scores[start : start + step]) for start in range(0, len(jobs), step)]

    def score(self, made: Sequence[Allocation], *, validate: bool = False) -> list[Score]:
        """Score each fold's own plans, all in one stack."""
        cells = [
            [(learner, units) for units in self._placements(one.folds[fold], fold)]
            for one in made
            for fold, learner in enumerate(self.tests)
        ]
        jobs = {(job[0], job[1].tobytes()): job for cell in cells for job in cell}
        scorer = (lambda learner, plans: learner.validate(plans)) if validate else self._tested
        scores = dict(zip(jobs, score_all(list(jobs.values()), scorer), strict=True))
        means = (Score.mean([scores[own, u.tobytes()] for own, u in cell]) for cell in cells)
        return [Score.joined([next(means) for _ in self.tests]) for _ in made]

    def _placements(self, allocation: Allocation, fold: int) -> list[Array]:
        plans = [plan.units for plan in allocation.plans]
        count = max(FOLD_PLACEMENTS, -(-self.learner.placements // len(self.tests)))
        if len(self.tests) == 1 or len(plans) < 2 * count:
            return plans
        return [plans[(fold * count + i) % len(plans)] for i in range(count)]

    def sweep(
        self, methods: Iterable[Method], totals: Callable[[str], Iterable[float]]
    ) -> dict[str, list[Outcome]]:
        """Each method at its budgets, with all the final fits in one stack."""
        made = {}
        for name, method in by_name(methods).items():
            try:
                made[name] = self.allocate(method, totals(name))
            except UnsupportedError as error:
                if name == name_of(self.budget.method):
                    raise
                self.notes.append(f"Left out: {error}")
        scores = iter(self.score([one for own in made.values() for one in own]))
        return {name: [Outcome(name, one, next(scores)) for one in made[name]] for name in made}

    def run(self, methods: Iterable[Method]) -> dict[str, Outcome]:
        """Each method at the study's own budget."""
        swept = self.sweep(methods, lambda name: [self.market.total])
        return {name: outcome for name, (outcome,) in swept.items()}


def by_name(methods: Iterable[Method]) -> dict[str, Method]:
    return {name_of(method): method for method in methods}
