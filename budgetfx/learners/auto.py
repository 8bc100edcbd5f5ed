"""The model that `model=auto` picks. It sees no test data."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from budgetfx.core.errors import SettingError
from budgetfx.core.losses import LogLoss, Squared
from budgetfx.core.problem import BagProblem, Bags, Problem
from budgetfx.learners.bag_means import MeansLearner, too_wide
from budgetfx.learners.fourier import Fourier
from budgetfx.learners.learner import Model
from budgetfx.learners.linear import Linear
from budgetfx.learners.mlp import MLP
from budgetfx.learners.setup import Setup
from budgetfx.measurement.gaussian import GaussianSensors
from budgetfx.measurement.sampled import pilot_depths
from budgetfx.measurement.stratified import StratifiedSample

MLP_COLUMNS = 500  # beyond this, a network's first layer is too slow to fit for every plan
MLP_ROWS_PER_COLUMN = 5  # with fewer, it finds nothing that the linear model has left
PROBE = Fourier(features=64, outer="linear")  # quick, and sees more of a bag than its means
PROBED_ITEMS = 12  # in all, about what a plan collects


def default_model(problem: Problem[Any], setup: Setup) -> Model:
    measurement, train = problem.measurement, problem.train
    if isinstance(
        measurement, GaussianSensors
    ):  # by one split's training rows, so that folds agree
        return (
            MLP()
            if len(measurement.source)
            <= min(MLP_COLUMNS, 3 * len(train.all_inputs) // 5 // MLP_ROWS_PER_COLUMN)
            else Linear()
        )
    if isinstance(measurement, StratifiedSample) or _means_suffice(problem, setup):
        return Linear()
    from budgetfx.learners.set_network import SetNetwork

    return SetNetwork()


def _means_suffice(problem: BagProblem, setup: Setup) -> bool:
    """Unless a kernel on the items beats their means, under an even plan, beyond noise."""
    bags = problem.train
    if not isinstance(bags, Bags) or too_wide(problem, bags.items.shape[1]):
        return False
    if problem.loss not in (Squared(), LogLoss()):
        return False
    units = np.full(len(problem.contexts), math.ceil(PROBED_ITEMS / len(problem.contexts)))
    units = np.minimum(units, pilot_depths(bags.sizes)).astype(float)
    means = MeansLearner(problem, setup)
    (own,), (kernel,) = (
        means.evidence(units[None]),
        PROBE.learner(problem, setup).evidence(units[None]),
    )
    # The means were judged on bags that they had been fitted to.
    spare = 1 - means.bags.means[0].size / len(means.bags.sizes)
    return spare > 0 and not replace(kernel, sums=kernel.sums * spare).beats(own)


def as_model(model: Any) -> Model:
    """Return settings that make a learner, given those or a bare torch module."""
    if isinstance(model, Model) and not isinstance(model, type):
        return model
    if hasattr(model, "named_parameters"):
        from budgetfx.learners.module import OwnModule

        return OwnModule(model)
    raise SettingError(
        f"{getattr(model, 'name', model)!r} is not a model to plan with. Give Linear(), MLP(), "
        "SetNetwork(), Fourier() or a torch.nn.Module."
    )
