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
from budgetfx.measurement.spatial import SpatialSensors
from budgetfx.measurement.stratified import StratifiedSample

MLP_COLUMNS = 500  # beyond this, a network's first layer is too slow to fit for every plan
MLP_ROWS_PER_COLUMN = 5  # with fewer, it finds nothing that the linear model has left
KERNEL_FEATURES = 8  # of an item; past this, a network that learns which of them matter is safer
LEAST_ALLOWANCE = 0.03  # of the loss: about what the kernel loses by fitting only three folds
PROBED_ITEMS = 12  # in all, about what a plan collects


def default_model(problem: Problem[Any], setup: Setup) -> Model:
    measurement, train = problem.measurement, problem.train
    if isinstance(measurement, StratifiedSample | SpatialSensors):
        return Linear()
    if isinstance(measurement, GaussianSensors):  # by one split's rows, so that folds agree
        return (
            MLP()
            if len(measurement.source)
            <= min(MLP_COLUMNS, 3 * len(train.all_inputs) // 5 // MLP_ROWS_PER_COLUMN)
            else Linear()
        )
    closed_form = isinstance(train, Bags) and problem.loss in (Squared(), LogLoss())
    if closed_form and not too_wide(problem, features := train.items.shape[1]):
        if _means_suffice(problem, train, setup):
            return Linear()
        if features <= KERNEL_FEATURES:
            return Fourier()
    from budgetfx.learners.set_network import SetNetwork

    return SetNetwork()


def _means_suffice(problem: BagProblem, bags: Bags, setup: Setup) -> bool:
    """Unless the kernel model beats them under an even plan."""
    units = np.full(len(problem.contexts), math.ceil(PROBED_ITEMS / len(problem.contexts)))
    units = np.minimum(units, pilot_depths(bags.effective)).astype(float)
    means = MeansLearner(problem, setup)
    (own,), (kernel,) = (
        means.evidence(units[None]),
        Fourier().learner(problem, setup).evidence(units[None]),
    )
    # The means were judged on bags that they had been fitted to, and the kernel on held-out ones.
    fitted = max(means.bags.means[0].size / len(means.bags.sizes), LEAST_ALLOWANCE)
    kernel = replace(kernel, sums=kernel.sums * (1 - fitted))
    # Only the linear model uses sizes, and covariates where no item is drawn.
    if means.drawing.population or not means.model.varies.all():
        return not kernel.beats(own)
    return own.loss < kernel.loss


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
