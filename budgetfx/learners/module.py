"""A user's own torch module as the model of a table."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch

from budgetfx.core.arrays import Array
from budgetfx.core.errors import SettingError
from budgetfx.core.problem import Problem, Readings, TableProblem
from budgetfx.core.saved import Prediction, SavedModel
from budgetfx.learners import network
from budgetfx.learners.learner import Fit, Learner
from budgetfx.learners.network import NetworkLearner
from budgetfx.learners.parts.noisy_rows import measured
from budgetfx.learners.parts.own_module import ModuleBody, require_module
from budgetfx.learners.parts.perceptron import Parameters
from budgetfx.learners.parts.trainer import stacked
from budgetfx.learners.setup import Setup, Stream


@dataclass(frozen=True)
class OwnModule:
    """It maps standardised inputs, 0 where unfunded, to standardised targets or to logits."""

    name: ClassVar[str] = "module"
    module: Any

    def learner(self, problem: Problem[Any], setup: Setup) -> Learner[Any]:
        return ModuleLearner(problem, setup, self.module)


class ModuleLearner(NetworkLearner):
    kind = "module"
    body: ModuleBody

    def __init__(self, problem: TableProblem, setup: Setup, module: Any) -> None:
        super().__init__(problem, setup, hidden=())
        self.body = ModuleBody(module, self.stopping[0][:2], "The model")
        if self.body.shape != (wanted := len(problem.outputs),):
            raise SettingError(f"The model gives {self.body.shape[0]} outputs, not {wanted}.")
        self.stack_key = (self.stack_key, id(module))

    def initial(self, *, skip: bool) -> Parameters:
        return self.body.initial()

    def base(self, units: Array) -> tuple[Array, float]:
        return np.zeros_like(self.linear.moments.cross), 1.0

    def weight_norms(self, fit: Fit) -> Array:
        """A module has no known first layer, so the size of its gradient stands in."""
        model = stacked([fit.arrays], self.rows.device)
        values, noise, _ = self.stopping
        values = values.clone().requires_grad_()
        predicted = self.body(model, measured(model, values, noise))
        signs = self.setup.rng(Stream.SHARED).choice([-1, 1], predicted.shape)
        (slopes,) = torch.autograd.grad(predicted, values, self.rows.tensor(signs))
        return self.linear.noise.mean_per_context(slopes.norm(dim=0).cpu().numpy())


def predict(saved: SavedModel, collected: Readings, module: Any) -> Prediction:
    body = ModuleBody(
        require_module(module), torch.zeros(2, len(saved.arrays["input_scale"])), "The model"
    )
    body.require_fit_for(saved.arrays)
    return network.predict(saved, collected, None, body)
