"""A model with its way of fitting, bound to one problem and one seed."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Protocol, Self, TypeVar, runtime_checkable

import numpy as np

from budgetfx.core.arrays import Array
from budgetfx.core.errors import SettingError, UnsupportedError
from budgetfx.core.losses import LogLoss, Loss, Squared
from budgetfx.core.problem import Problem, SplitT
from budgetfx.core.score import Score, Simulated
from budgetfx.learners.setup import Setup, Stream

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class Fit:
    """A model fitted for one plan."""

    units: Array
    arrays: dict[str, Array]
    curve: Sequence[tuple[int, float]] = ()  # steps and validation losses


class Surrogate(Protocol):
    """A loss that is differentiable in the units as well as in the model."""

    steps: int
    pace: float  # times the learning rate, when our method moves the units
    share_pace: float  # times the learning rate, for the paper's shares
    device: Any

    def initial(self) -> dict[str, Any]: ...

    def loss(self, parameters: dict[str, Any], units: Any) -> Any:
        """The loss of each model on a fresh batch; `units` is stack x contexts."""
        ...


@runtime_checkable
class Model(Protocol):
    """A model's settings, which make its learner."""

    name: ClassVar[str]

    def learner(self, problem: Problem[Any], setup: Setup) -> "Learner[Any]": ...


class Learner(ABC, Generic[SplitT]):
    """Fits stacks of plans. It is never given the test split, except to score on it."""

    kind: ClassVar[str]  # of the saved model
    stack_size: int = 64
    placements: ClassVar[int] = 12  # of uniform's remainder; more where fits are cheap
    gain_contexts: ClassVar[int] = 48  # each costs a fit
    predicts_cases: ClassVar[bool] = True  # whether it can `simulate`, and so has errors to show
    knows_variance: ClassVar[bool] = False  # whether its loss is a formula, which needs no test
    checks_plans = False  # whether real losses may overrule its objective, which only models them
    learns_units: ClassVar[bool] = False  # whether it has our surrogate, beside the paper's

    def __init__(self, problem: Problem[SplitT], setup: Setup) -> None:
        self.problem, self.setup = problem.without_test(), setup
        self.fits: dict[bytes, Fit] = {}
        self.stack_key: Hashable = id(self)  # learners with one key can be fitted in one stack

    def fit(self, plans: Iterable[Array]) -> list[Fit]:
        return fit_all((self, units) for units in plans)

    def validate(self, plans: Iterable[Array]) -> list[Score]:
        return self.score(plans, self.problem.validation, Stream.VALIDATION)

    def score(self, plans: Iterable[Array], split: SplitT, stream: Stream) -> list[Score]:
        """Fit each plan's model under its real measurement, then evaluate it on `split`."""
        stacks = _chunks(self.fit(plans), self.stack_size)
        return [score for fits in stacks for score in self.evaluate(fits, split, stream)]

    @abstractmethod
    def fit_stack(self, owners: Sequence[Self], units: Array) -> list[Fit]:
        """Fit each row of `units` for its owner, which shares this learner's `stack_key`."""

    @abstractmethod
    def simulate(self, fit: Fit, split: SplitT, stream: Stream, actual: Any = None) -> Simulated:
        """Apply a fit to what its plan would collect, under the `actual` measurement if given."""

    def evaluate(self, fits: Sequence[Fit], split: SplitT, stream: Stream) -> list[Score]:
        return [self.simulate(fit, split, stream).score(self.problem.loss) for fit in fits]

    def score_under(self, fit: Fit, split: SplitT, stream: Stream, actual: Any) -> Score:
        """The loss of a fit that is left as it is, when the measurement is `actual`."""
        return self.simulate(fit, split, stream, actual).score(self.problem.loss)

    @abstractmethod
    def export(self, fit: Fit) -> dict[str, Array]:
        """All that `predict` needs, preprocessing included."""

    # What follows is optional. Only some allocators ask for each.

    @property
    def linear(self) -> Any:
        """A closed-form learner of the same problem, with an `objective`; it may be this one."""
        return None

    def evidence(self, plans: Array) -> list[Score]:
        """Losses that are good enough to compare plans by, in a search."""
        return self.validate(plans)

    def tables(self, units: Array) -> dict[str, Any]:
        """Any of its own that a result should hold."""
        return {}

    def figures(self) -> tuple[dict[str, Any], list[str]]:
        """Any of its own for the summary, and notes."""
        return {}, []

    def weight_norms(self, fit: Fit) -> Array:
        """The mean L2 norm of the first-layer weights of each context."""
        raise UnsupportedError("budget=l2 needs weights for each context; this model has none.")

    def surrogate(self, owners: Sequence[Self], *, published: bool) -> Surrogate:
        """The differentiable stand-in for the measurement: the paper's, or ours."""
        raise UnsupportedError("budget=paper needs gradients, which this model does not give.")


Job = tuple[Learner[Any], Array]  # a learner, and a plan's units


def require_closed_form(model: str, loss: Loss) -> None:
    if loss not in (Squared(), LogLoss()):
        raise SettingError(
            f"On bags, model={model} cannot fit {loss.title}; use model=set_network."
        )


def fit_all(jobs: Iterable[Job]) -> list[Fit]:
    """A fit depends on its learner and plan alone, so it is kept."""
    wanted = [(owner, (np.asarray(units, dtype=float) + 0.0).tobytes()) for owner, units in jobs]

    def fit_group(group: list[tuple[Learner[Any], bytes]]) -> list[Fit]:
        for stack in _chunks(group, group[0][0].stack_size):
            owners, units = [job[0] for job in stack], [np.frombuffer(job[1]) for job in stack]
            fits = owners[0].fit_stack(owners, np.stack(units))
            for (owner, key), fit in zip(stack, fits, strict=True):
                owner.fits[key] = fit
        return [owner.fits[key] for owner, key in group]

    missing = [(owner, key) for owner, key in dict.fromkeys(wanted) if key not in owner.fits]
    in_groups(missing, lambda job: job[0].stack_key, fit_group)
    return [owner.fits[key] for owner, key in wanted]


def score_all(
    jobs: Sequence[Job], score: Callable[[Learner[Any], list[Array]], list[Score]]
) -> list[Score]:
    """Fit all the jobs in as few stacks as can be, then score each learner's plans."""
    fit_all(jobs)
    return in_groups(jobs, lambda job: job[0], lambda own: score(own[0][0], [u for _, u in own]))


def in_groups(
    items: Sequence[T], key: Callable[[T], Hashable], run: Callable[[list[T]], Iterable[R]]
) -> list[R]:
    """Run the items that share a key together, and return the results in the items' order."""
    places, results = defaultdict(list), dict[int, R]()
    for place, item in enumerate(items):
        places[key(item)].append(place)
    for group in places.values():
        results.update(zip(group, run([items[place] for place in group]), strict=True))
    return [results[place] for place in range(len(items))]


def _chunks(items: Sequence[T], size: int) -> Iterable[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))
