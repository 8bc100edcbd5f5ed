"""Which learner fits which model on which kind of data."""

from importlib import import_module
from typing import Any

from budgetfx.errors import SettingError
from budgetfx.models.kernel_settings import Fourier
from budgetfx.problem import Problem, Rows
from budgetfx.settings import MLP, Linear, SetNetwork
from budgetfx.training.learner import Learner, Setup
from budgetfx.training.linear import LinearLearner

MODEL_NAMES = {Linear: "linear", MLP: "mlp", SetNetwork: "set_network", Fourier: "fourier"}
LEARNERS = {
    "linear": "linear:LinearLearner",
    "network": "network:NetworkLearner",
    "set_network": "set_network:SetLearner",
    "embedding": "embedding:EmbeddingLearner",
}
MLP_COLUMNS = 500


def learner_class(kind: str) -> Any:
    """Import late: closed-form models never load torch."""
    module, name = LEARNERS[kind].split(":")
    return getattr(import_module(f"budgetfx.training.{module}"), name)


def default_model(problem: Problem[Any]) -> Any:
    train = problem.train
    if isinstance(train, Rows):
        rows, columns = train.inputs.shape
        return MLP() if columns <= min(MLP_COLUMNS, rows // 5) else Linear()
    return SetNetwork()


def make_learner(problem: Problem[Any], model: Any, setup: Setup) -> Learner[Any]:
    if isinstance(problem.train, Rows):
        if not isinstance(model, Linear | MLP):
            raise SettingError("A table is planned with model=linear or model=mlp.")
        linear = LinearLearner(problem, setup)
        if isinstance(model, Linear) and problem.loss == "squared":
            return linear
        hidden = [model.width] * model.depth if isinstance(model, MLP) else []
        return learner_class("network")(linear, hidden)
    if not isinstance(model, SetNetwork | Fourier):
        raise SettingError("Bags are planned with model=set_network or model=fourier.")
    kind = "embedding" if isinstance(model, Fourier) else "set_network"
    return learner_class(kind)(problem, setup, model)
