"""One problem with one learner: where allocators are run and their plans are scored."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from budgetfx.allocation.allocator import Allocation, Budget, Case, Method, name_of, run_method
from budgetfx.core.arrays import Array
from budgetfx.core.errors import SettingError, UnsupportedError
from budgetfx.core.losses import Loss
from budgetfx.core.plan import Market, Plan
from budgetfx.core.problem import Dataset, Problem
from budgetfx.core.score import Score
from budgetfx.learners.auto import as_model, default_model
from budgetfx.learners.learner import Learner
from budgetfx.learners.setup import Setup, Stream
from budgetfx.prepare.plans import read_plan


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
    made: Sequence[Allocation], scorer: Callable[[Sequence[Array]], list[Score]]
) -> list[Score]:
    """Score every distinct plan in one stack, and average over each allocation's plans."""
    plans = {plan.units.tobytes(): plan.units for one in made for plan in one.plans}
    scores = dict(zip(plans, scorer(list(plans.values())), strict=True))
    return [Score.mean([scores[plan.units.tobytes()] for plan in one.plans]) for one in made]


def load_problem(dataset: Dataset, seed: int, loss: Loss | None = None) -> Problem[Any]:
    if not isinstance(dataset, Dataset):
        name = getattr(dataset, "name", type(dataset).__name__)
        raise SettingError(f"dataset={name} has no contexts to plan for; use `budgetfx regress`.")
    problem = dataset.load(seed)
    if loss is None:
        return problem
    if not isinstance(loss, Loss):
        raise SettingError(
            f"{loss!r} is not a loss. Give Squared(), Absolute(), Pinball(), LogLoss(), or an "
            "instance of your own subclass of budgetfx.Loss."
        )
    if loss.link != problem.loss.link:
        kind = "classes" if problem.loss.classes else "numbers"
        raise SettingError(f"The target holds {kind}, which {loss.title} cannot score.")
    return replace(problem, loss=loss)


@dataclass
class Study:
    """The test split stops here: allocators get the learner, which does not hold it."""

    dataset: Dataset
    model: Any
    budget: Budget
    setup: Setup
    loss: Loss | None = None
    quieter: float = 1.0  # times the assumed noise

    def __post_init__(self) -> None:
        problem = load_problem(self.dataset, self.setup.seed, self.loss)
        self.problem = replace(problem, measurement=problem.measurement.quieter(self.quieter))
        whole, contexts = self.budget.units == "whole", self.problem.contexts
        if not whole and not problem.measurement.divisible:
            raise SettingError("Items come whole: bags cannot use budget.units=continuous.")
        self.market = Market.of(contexts, self.budget.total, whole=whole)
        self.market.require_a_purchase(contexts)
        self._budget = self.budget
        if self.budget.plan is not None:
            self._budget = replace(self.budget, plan=read_plan(self.budget.plan, contexts))
        self.model = default_model(problem) if self.model is None else as_model(self.model)
        self.learner: Learner[Any] = self.model.learner(self.problem, self.setup)
        self.notes: list[str] = []

    @property
    def rivals(self) -> list[str]:
        """The simple methods that every plan is shown beside."""
        return ["uniform"] if self.learner.linear is None else ["greedy", "uniform"]

    def allocate(self, method: Method, totals: Iterable[float] | None = None) -> list[Allocation]:
        totals = [self.market.total] if totals is None else totals
        cases = [Case(self.learner, self.market.at(float(total))) for total in totals]
        return run_method(method, cases, self._budget) if cases else []

    def test(self, units: Sequence[Array]) -> list[Score]:
        """The one way to a reported loss: a fit under the real measurement, then test data."""
        return self.learner.score(units, self.problem.test, Stream.TEST)

    def score(self, made: Sequence[Allocation]) -> list[Score]:
        return mean_scores(made, self.test)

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
