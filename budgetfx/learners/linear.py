"""The linear model, under any loss."""

from dataclasses import dataclass
from typing import Any, ClassVar

from budgetfx.core.losses import Squared
from budgetfx.core.problem import Problem
from budgetfx.learners.bag_means import MeansLearner
from budgetfx.learners.field import FieldLearner
from budgetfx.learners.learner import Learner
from budgetfx.learners.least_squares import LeastSquares
from budgetfx.learners.setup import Setup
from budgetfx.learners.stratified_mean import StratifiedMean
from budgetfx.measurement.sampled import SampledItems
from budgetfx.measurement.spatial import SpatialSensors
from budgetfx.measurement.stratified import StratifiedSample


@dataclass(frozen=True, kw_only=True)
class Linear:
    """Least squares in closed form; under another loss, a linear model that starts from it."""

    name: ClassVar[str] = "linear"

    def learner(self, problem: Problem[Any], setup: Setup) -> Learner[Any]:
        if isinstance(problem.measurement, StratifiedSample):
            return StratifiedMean(problem, setup)
        if isinstance(problem.measurement, SampledItems):
            return MeansLearner(problem, setup)
        if isinstance(problem.measurement, SpatialSensors):
            return FieldLearner(problem, setup)
        if problem.loss == Squared():
            return LeastSquares(problem, setup)
        from budgetfx.learners.network import NetworkLearner

        return NetworkLearner(problem, setup, hidden=())
