"""Learners of bags that keep the linear model beside them."""

from dataclasses import replace
from functools import cached_property

from budgetfx.core.losses import LogLoss, Squared
from budgetfx.core.problem import Bags
from budgetfx.learners.bag_means import MeansLearner, too_wide
from budgetfx.learners.bags import BagLearner


class RivalledLearner(BagLearner):
    """A learner of bags that has the linear model beside it, for greedy buying."""

    @cached_property
    def linear(self) -> MeansLearner | None:
        problem = self.problem
        if not isinstance(problem.train, Bags) or too_wide(problem, self.features):
            return None
        return MeansLearner(
            replace(problem, loss=LogLoss() if problem.loss.classes else Squared()), self.setup
        )
