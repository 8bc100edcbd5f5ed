"""A network on bags: a statistic of each item, its mean per context, and a head.

The statistic is (w h, w) with a learned weight w > 0. Beside each context's mean the head gets
sum(w h) / (1 + sum(w)) over the whole bag, so it need not learn to divide in order to discount
items that say nothing. That matters most to plans that are spread thin, the even split among them.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from budgetfx.models import mlp
from budgetfx.models.mlp import Parameters
from budgetfx.models.scaling import Scaling
from budgetfx.problem import Array
from budgetfx.settings import SetNetwork


def initial(
    model: SetNetwork, features: int, contexts: int, outputs: int, generator: torch.Generator
) -> Parameters:
    width = model.statistics + 1
    # Items of a few features need no wide encoder, and one would overfit a small survey.
    hidden = min(model.width, 24 + 4 * features)
    encoder = mlp.layers(
        "encoder", [features + contexts, hidden, hidden // 2, width], generator, silent=False
    )
    sizes = [width + contexts * (width + 1), model.head_width, model.head_width, outputs]
    return encoder | mlp.layers("head", sizes, generator, silent=True)


def encode(parameters: Parameters, scaling: Scaling, items: Array, contexts: Array) -> Tensor:
    """(items, features) -> (stack, items, statistics + 1). The encoder is told each context."""
    first = parameters["encoder_weight0"]
    features, count = items.shape[1], first.shape[2] - items.shape[1]
    # Items of all zeros are alike, so one for each context stands for them.
    filled = items.any(axis=1)
    source = np.where(filled, np.cumsum(filled) + count - 1, contexts)
    owners = np.concatenate([np.arange(count), contexts[filled]])
    distinct = np.concatenate([np.zeros((count, features), items.dtype), items[filled]])
    distinct -= scaling.centre.astype(items.dtype)
    inputs = np.zeros((len(owners), features + count), np.float32)
    np.divide(distinct, scaling.scale.astype(items.dtype), out=inputs[:, :features])
    inputs[np.arange(len(owners)), features + owners] = 1

    stacked = torch.as_tensor(inputs, device=first.device).expand(len(first), -1, -1)
    values = mlp.forward(parameters, "encoder", stacked)
    weight = softplus(values[..., -1:])
    statistic = torch.cat([weight * values[..., :-1], weight], dim=-1)
    return statistic.index_select(1, torch.as_tensor(source, device=first.device))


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
