"""The linear model, under any loss."""

from dataclasses import dataclass
from typing import Any, ClassVar

from budgetfx.core.losses import Squared
from budgetfx.core.problem import Problem
from budgetfx.learners.learner import Learner
from budgetfx.learners.least_squares import LeastSquares
from budgetfx.learners.setup import Setup


@dataclass(frozen=True, kw_only=True)
class Linear:
    """Least squares in closed form; under another loss, a linear model that starts from it."""

    name: ClassVar[str] = "linear"

    def learner(self, problem: Problem[Any], setup: Setup) -> Learner[Any]:
        if problem.loss == Squared():
            return LeastSquares(problem, setup)
        from budgetfx.learners.network import NetworkLearner

        return NetworkLearner(problem, setup, hidden=())
