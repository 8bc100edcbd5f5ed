"""The perceptron. Its learner is in network.py, so that naming it does not load torch."""

from dataclasses import dataclass
from typing import Any, ClassVar

from budgetfx.core.checks import require_positive
from budgetfx.core.problem import Problem
from budgetfx.learners.learner import Learner
from budgetfx.learners.setup import Setup


@dataclass(frozen=True, kw_only=True)
class MLP:
    """A perceptron on top of the linear model."""

    name: ClassVar[str] = "mlp"
    width: int = 32
    depth: int = 2

    def __post_init__(self) -> None:
        require_positive("model", width=self.width, depth=self.depth)

    def learner(self, problem: Problem[Any], setup: Setup) -> Learner[Any]:
        from budgetfx.learners.network import NetworkLearner

        return NetworkLearner(problem, setup, hidden=(self.width,) * self.depth)
