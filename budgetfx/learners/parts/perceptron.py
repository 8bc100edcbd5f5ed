"""Stacks of perceptrons as plain dictionaries of tensors, the stack along the first axis."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
from torch import Tensor
from torch.nn.functional import hardswish

Parameters = dict[str, Tensor]
Body = Callable[[Parameters, Tensor], Tensor]  # (stack, rows, inputs) -> (stack, rows, outputs)


def layers(name: str, sizes: list[int], generator: torch.Generator, *, silent: bool) -> Parameters:
    """Return a stack of one. A `silent` perceptron starts with an output of 0."""
    parameters = {}
    for i, (inputs, outputs) in enumerate(pairwise(sizes)):
        gain = 0.0 if silent and i == len(sizes) - 2 else 1.0
        weight = torch.randn(1, outputs, inputs, generator=generator) / inputs**0.5
        parameters[f"{name}_weight{i}"] = gain * weight
        parameters[f"{name}_bias{i}"] = gain * 0.2 * torch.randn(1, outputs, 1, generator=generator)
    return parameters


def forward(parameters: Parameters, name: str, inputs: Tensor) -> Tensor:
    """(stack, rows, inputs) -> (stack, rows, outputs).

    Inside, rows run along the last axis: a batched product with one output is then several times
    faster. Hardswish fits as well as SiLU here, at a fifth of the cost.
    """
    values, i = inputs.mT, 0
    while (weight := parameters.get(f"{name}_weight{i}")) is not None:
        bias = parameters[f"{name}_bias{i}"]
        values, i = torch.baddbmm(bias, weight, hardswish(values) if i else values), i + 1
    return values.mT


def with_skip(parameters: Parameters, inputs: Tensor) -> Tensor:
    """The perceptron "net", plus weights straight from the inputs if there are any."""
    learned = forward(parameters, "net", inputs).mT
    if "skip" in parameters:
        learned = torch.baddbmm(learned, parameters["skip"], inputs.mT)
    return learned.mT


def joined(stacks: Sequence[Parameters], device: torch.device) -> Parameters:
    return {name: torch.cat([one[name] for one in stacks]).to(device) for name in stacks[0]}


def repeated(parameters: Parameters, count: int) -> Parameters:
    """Return `count` copies of a stack of one."""
    return {name: value.repeat_interleave(count, dim=0) for name, value in parameters.items()}
