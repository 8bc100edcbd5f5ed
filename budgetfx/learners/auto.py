"""The model that `model=auto` picks."""

from typing import Any

from budgetfx.core.errors import SettingError
from budgetfx.core.problem import Problem
from budgetfx.learners.learner import Model
from budgetfx.learners.linear import Linear
from budgetfx.learners.mlp import MLP
from budgetfx.measurement.gaussian import GaussianSensors

MLP_COLUMNS = 500  # beyond this, a network's first layer is too slow to fit for every plan
MLP_ROWS_PER_COLUMN = 5  # with fewer, it finds nothing that the linear model has left


def default_model(problem: Problem[Any]) -> Model:
    if not isinstance(problem.measurement, GaussianSensors):
        from budgetfx.learners.set_network import SetNetwork

        return SetNetwork()
    rows, columns = len(problem.train), len(problem.measurement.source)
    return MLP() if columns <= min(MLP_COLUMNS, rows // MLP_ROWS_PER_COLUMN) else Linear()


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
