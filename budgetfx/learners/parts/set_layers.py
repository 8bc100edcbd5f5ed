"""A network on bags: a statistic of each item, its mean per context, and a head.

The statistic is (w h, w) with a learned weight w > 0. Beside each context's mean the head gets
sum(w h) / (1 + sum(w)) over the whole bag, so it need not learn to divide in order to discount
items that say nothing. That matters most to plans that are spread thin, the even split among them.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from budgetfx.core.arrays import Array
from budgetfx.core.scaling import Scaling
from budgetfx.kernels.pooling import gathered
from budgetfx.learners.parts import perceptron
from budgetfx.learners.parts.own_module import ModuleBody
from budgetfx.learners.parts.perceptron import Parameters


class Encoder:
    """(items, features) -> (stack, items, statistics + 1). It is told each item's context.

    A user's module, if there is one, goes before the perceptron.
    """

    def __init__(
        self, scaling: Scaling, contexts: int, module: Any, shape: Sequence[int], device: str
    ) -> None:
        self.scaling, self.contexts, self.shape = scaling, contexts, tuple(shape)
        self.features, self.front = len(scaling.centre), None
        if module is not None:
            if len(shape) > 1:  # pixels are left as they are, for a convolution to compare
                self.scaling = Scaling(0 * scaling.centre, np.ones(1))
            example = torch.zeros(2, self.features, device=device).reshape(2, *shape)
            self.front = ModuleBody(module, example, "model.encoder")
            self.features = self.front.shape[0]

    def initial(self, width: int, statistics: int, generator: torch.Generator) -> Parameters:
        # Items of a few features need no wide encoder, and one would overfit a small survey.
        hidden = min(width, 24 + 4 * self.features)
        sizes = [self.features + self.contexts, hidden, hidden // 2, statistics + 1]
        own = self.front.initial() if self.front else {}
        return own | perceptron.layers("encoder", sizes, generator, silent=False)

    def __call__(self, parameters: Parameters, items: Array, contexts: Array) -> Tensor:
        first, count = parameters["encoder_weight0"], self.contexts
        # Items of all zeros are alike, so one for each context stands for them.
        filled = items.any(axis=1)
        source = np.where(filled, np.cumsum(filled) + count - 1, contexts)
        owners = np.concatenate([np.arange(count), contexts[filled]])
        distinct = np.concatenate([np.zeros((count, items.shape[1]), items.dtype), items[filled]])
        distinct -= self.scaling.centre.astype(items.dtype)
        inputs = np.zeros((len(owners), items.shape[1] + count), np.float32)
        np.divide(distinct, self.scaling.scale.astype(items.dtype), out=inputs[:, :-count])
        inputs[np.arange(len(owners)), items.shape[1] + owners] = 1

        values = torch.as_tensor(inputs, device=first.device).expand(len(first), -1, -1)
        if self.front:
            own = self.front(parameters, values[..., :-count].unflatten(2, self.shape))
            values = torch.cat([own, values[..., -count:]], dim=-1)
        values = perceptron.forward(parameters, "encoder", values)
        weight = softplus(values[..., -1:])
        statistic = torch.cat([weight * values[..., :-1], weight], dim=-1)
        return gathered(statistic, torch.as_tensor(source, device=first.device))


def head_inputs(sums: Tensor, counts: Tensor) -> Tensor:
    """Sums (..., contexts, width) and counts (..., contexts) -> (..., inputs of the head)."""
    total = sums.sum(dim=-2)
    evidence = total[..., -1:].clamp(min=0)  # Gaussian noise can take a sum of weights below 0
    means = torch.cat([sums, counts[..., None]], dim=-1) / (1 + counts[..., None])
    pooled = total[..., :-1] / (1 + evidence)
    # Inputs per context share the weight of one, so that many contexts do not drown the pool.
    means = means.flatten(-2) / sums.shape[-2] ** 0.5
    return torch.cat([pooled, (1 + evidence).rsqrt(), means], dim=-1)


def context_weight_norms(first_layer: Array, sums: Array, counts: Array) -> Array:
    """The mean L2 norm of the head's weights on each context's standardised statistics.

    A statistic reaches the first layer twice, through its context's mean and through the pool.
    """
    _, contexts, width = sums.shape
    own = first_layer[width:].reshape(contexts, width + 1, -1)[:, : width - 1]
    own = own / (contexts**0.5 * (1 + counts.mean(axis=0)))[:, None, None]
    pooled = first_layer[: width - 1] / (1 + sums[..., -1].sum(axis=1).mean())
    spread = sums[..., :-1].std(axis=0) / np.maximum(counts.mean(axis=0), 1)[:, None]
    return (np.linalg.norm(own + pooled, axis=2) * spread).mean(axis=1)
