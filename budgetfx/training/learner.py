"""A model with its way of fitting, bound to one problem and one seed."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import TYPE_CHECKING, Any, ClassVar, Generic

import numpy as np

from budgetfx.errors import SettingError
from budgetfx.problem import Array, Problem, SplitT
from budgetfx.settings import Optimizer, require_device, require_positive
from budgetfx.training.score import Score

if TYPE_CHECKING:
    from budgetfx.allocation.objective import Objective
    from budgetfx.training.trainer import Surrogate


class Stream(IntEnum):
    """Independent random streams of one seed. None depends on the plan being fitted."""

    WEIGHTS = 0
    TRAIN = 1
    VALIDATION = 2
    TEST = 3
    SURROGATE = 4
    PLACEMENT = 5
    BOOTSTRAP = 6
    SHARED = 7


@dataclass(frozen=True, kw_only=True)
class Setup:
    """How to fit, whatever the model."""

    optimizer: Optimizer = field(default_factory=Optimizer)
    seed: int = 0
    device: str = "auto"
    repeats: int = 1  # of the allocation, on other splits and draws
    progress: bool = False

    def __post_init__(self) -> None:
        require_positive("", repeats=self.repeats)
        if self.seed < 0:
            raise SettingError(f"seed must be 0 or more, not {self.seed}.")
        require_device(self.device)

    def seed_of(self, stream: Stream, *more: int) -> int:
        return int(np.random.SeedSequence([self.seed, stream, *more]).generate_state(1)[0])

    def rng(self, stream: Stream, *more: int) -> np.random.Generator:
        return np.random.default_rng(self.seed_of(stream, *more))


@dataclass(frozen=True)
class Fit:
    """A model fitted for one plan."""

    units: Array
    arrays: dict[str, Array]
    curve: Sequence[tuple[int, float]] = ()  # steps and validation losses


class Learner(ABC, Generic[SplitT]):
    """Fits stacks of plans. It is never given the test split, except to score on it."""

    kind: ClassVar[str]
    objective: "Objective | None" = None  # the linear model's training loss, where there is one
    stack_size: int = 64
    placements: ClassVar[int] = 12  # of uniform's remainder; more where fits are cheap

    def __init__(self, problem: Problem[SplitT], setup: Setup) -> None:
        self.problem, self.setup = problem.without_test(), setup
        self._fits: dict[bytes, Fit] = {}

    def fit(self, plans: Iterable[Array]) -> list[Fit]:
        """Fit a model for each plan's units. A fit depends on its plan alone, so it is kept."""
        wanted = [(np.asarray(units, dtype=float) + 0.0).tobytes() for units in plans]
        missing = [key for key in dict.fromkeys(wanted) if key not in self._fits]
        for start in range(0, len(missing), self.stack_size):
            keys = missing[start : start + self.stack_size]
            fits = self._fit(np.stack([np.frombuffer(key) for key in keys]))
            self._fits.update(zip(keys, fits, strict=True))
        return [self._fits[key] for key in wanted]

    def fitted_plans(self) -> list[Array]:
        return [fit.units for fit in self._fits.values()]

    def validate(self, plans: Iterable[Array]) -> list[Score]:
        return self.score(plans, self.problem.validation, Stream.VALIDATION)

    def score(self, plans: Iterable[Array], split: SplitT, stream: Stream) -> list[Score]:
        """Fit each plan's model under its real measurement, then evaluate it on `split`."""
        fits = self.fit(plans)
        return [
            score
            for start in range(0, len(fits), self.stack_size)
            for score in self._score(fits[start : start + self.stack_size], split, stream)
        ]

    @abstractmethod
    def _fit(self, units: Array) -> list[Fit]: ...

    @abstractmethod
    def _score(self, fits: Sequence[Fit], split: SplitT, stream: Stream) -> list[Score]: ...

    @abstractmethod
    def weight_norms(self, fit: Fit) -> Array:
        """The mean L2 norm of the first-layer weights of each context."""

    @abstractmethod
    def surrogate(self, *, published: bool) -> "Surrogate":
        """The differentiable stand-in for the measurement: the paper's, or ours."""

    @abstractmethod
    def export(self, fit: Fit) -> dict[str, Array]:
        """All that `predict` needs, preprocessing included."""

    @staticmethod
    @abstractmethod
    def predict(arrays: dict[str, Array], collected: Any) -> Array:
        """Apply an exported model to measurements; the outputs are logits under log loss."""
