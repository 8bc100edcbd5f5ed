"""A user's torch module as a function of stacked parameters."""

import copy
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from torch.func import functional_call, vmap

from budgetfx.core.arrays import Array
from budgetfx.core.errors import SettingError
from budgetfx.learners.parts.perceptron import Parameters, repeated
from budgetfx.learners.parts.trainer import UNTRAINED

OWN = "module."  # starts the names of its weights


class ModuleBody:
    """The module itself is never changed: its weights are only where each fit starts."""

    def __init__(self, module: Any, example: Tensor, what: str) -> None:
        if not isinstance(module, torch.nn.Module):
            raise SettingError(f"{what} must be a torch.nn.Module, not {type(module).__name__}.")
        self.module = copy.deepcopy(module).float().to(example.device).eval()
        try:
            self.shape = self.module(example).reshape(len(example), -1).shape[1:]
        except (RuntimeError, ValueError, TypeError, IndexError, AttributeError) as error:
            shape = ", ".join(["rows", *map(str, example.shape[1:])])
            raise SettingError(f"{what} must map a tensor ({shape}) to one: {error}") from error
        self.names = {}
        for name, value in (*self.module.named_parameters(), *self.module.named_buffers()):
            if value.is_floating_point():
                self.names[name] = f"{OWN if value.requires_grad else UNTRAINED + OWN}{name}"
        self._in_step = True
        try:
            self(repeated(self.initial(), 2), example.expand(2, *example.shape))
        except RuntimeError:  # recurrent layers, and branches on values, cannot be vectorised
            self._in_step = False

    def initial(self) -> Parameters:
        own = dict(self.module.named_parameters()) | dict(self.module.named_buffers())
        return {key: own[name].detach().clone()[None] for name, key in self.names.items()}

    def require_fit_for(self, arrays: Mapping[str, Array]) -> None:
        saved = {key: value.shape for key, value in arrays.items() if OWN in key}
        if saved != {key: value.shape[1:] for key, value in self.initial().items()}:
            raise SettingError("The module's weights are not those of this run; give the same one.")

    def __call__(self, parameters: Parameters, inputs: Tensor) -> Tensor:
        """(stack, rows, ...) -> (stack, rows, outputs)."""
        own = {name: parameters[key] for name, key in self.names.items()}
        self.module.train(any(value.requires_grad for value in parameters.values()))

        def one(weights: Parameters, rows: Tensor) -> Tensor:
            return functional_call(self.module, weights, (rows,)).reshape(len(rows), -1)

        inputs = inputs.contiguous()
        if self._in_step and len(inputs) > 1:
            return vmap(one, randomness="same")(own, inputs)
        each = ({name: value[i] for name, value in own.items()} for i in range(len(inputs)))
        return torch.stack(list(map(one, each, inputs)))


def require_module(module: Any) -> Any:
    if module is None:
        raise SettingError(
            "This run stores only the weights of your own module. Give the module again: "
            "model=module in Python, or model._target_ as in training."
        )
    return module
