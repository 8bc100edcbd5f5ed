"""Stacks of perceptrons as plain dictionaries of tensors, the stack along the first axis."""

from itertools import pairwise

import torch
from torch import Tensor
from torch.nn.functional import silu

Parameters = dict[str, Tensor]


def layers(name: str, sizes: list[int], generator: torch.Generator, *, silent: bool) -> Parameters:
    """Return a stack of one. A `silent` perceptron starts with an output of 0."""
    parameters = {}
    for i, (inputs, outputs) in enumerate(pairwise(sizes)):
        gain = 0.0 if silent and i == len(sizes) - 2 else 1.0
        weight = torch.randn(1, inputs, outputs, generator=generator) / inputs**0.5
        parameters[f"{name}_weight{i}"] = gain * weight
        parameters[f"{name}_bias{i}"] = gain * 0.2 * torch.randn(1, 1, outputs, generator=generator)
    return parameters


def forward(
    parameters: Parameters, name: str, inputs: Tensor, shift: Tensor | None = None
) -> Tensor:
    """(stack, rows, inputs) -> (stack, rows, outputs); `shift` replaces the first bias."""
    bias = parameters[f"{name}_bias0"] if shift is None else shift
    values = torch.baddbmm(bias, inputs, parameters[f"{name}_weight0"])
    i = 1
    while (weight := parameters.get(f"{name}_weight{i}")) is not None:
        values = torch.baddbmm(parameters[f"{name}_bias{i}"], silu(values), weight)
        i += 1
    return values


def repeated(parameters: Parameters, count: int) -> Parameters:
    """Return `count` copies of a stack of one."""
    return {name: value.repeat_interleave(count, dim=0) for name, value in parameters.items()}
