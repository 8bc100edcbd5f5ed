"""Random Fourier features of points, of bags and of Gaussians.

With m frequencies, a point x has the features [cos(w'x), sin(w'x)] / sqrt(m), and a distribution
has their expectation. Inner products of features estimate the kernel, with error O(m^-1/2).
"""

import math
from collections.abc import Sequence

import numpy as np

from budgetfx.core.arrays import Array
from budgetfx.kernels.catalog import follows_by_halving
from budgetfx.kernels.inputs import BLOCK_ITEMS, Beliefs, Samples
from budgetfx.kernels.pooling import add_at

TILE = 2**17  # phases at a time


def point_features(points: Array, frequencies: Array) -> Array:
    """Return ... x 2m for points of shape ... x dimension and frequencies of dimension x m."""
    phases = points @ frequencies
    return np.concatenate([np.cos(phases), np.sin(phases)], -1) / math.sqrt(phases.shape[-1])


def belief_features(beliefs: Beliefs, frequencies: Array) -> Array:
    """Return rows x 2m in closed form: E exp(i w'x) = exp(i w'mean - w'Sw / 2)."""
    if beliefs.covariance.ndim == 2:
        spread = beliefs.covariance @ frequencies**2
    else:
        spread = np.einsum("rij,im,jm->rm", beliefs.covariance, *[frequencies] * 2, optimize=True)
    damping = np.exp(-spread / 2)
    return point_features(beliefs.mean, frequencies) * np.concatenate([damping, damping], -1)


def bag_features(
    bags: Samples,
    frequencies: Array,
    *,
    centre: Array | float = 0.0,
    widths: Sequence[float] = (1.0,),
    device: str = "cpu",
) -> Array:
    """Return widths x bags x 2m, the mean of `point_features` of (item - centre) / width.

    Items are streamed a block at a time. Phases are float32, so give a centre for offset data.
    """
    import torch

    count = frequencies.shape[1]
    halves = [
        torch.tensor(frequencies / (2 * w), dtype=torch.float32, device=device) for w in widths
    ]
    sums = torch.zeros(len(bags), len(widths), 2, count, dtype=torch.float64, device=device)
    one, two = torch.ones((), device=device), torch.full((), 2.0, device=device)
    for owners, positions in bags.blocks(max(BLOCK_ITEMS, TILE // count)):
        points = torch.as_tensor(bags.items[positions] - centre, dtype=torch.float32, device=device)
        pooled = points.new_empty(len(owners), len(widths), 2, count)
        shares = None if bags.weights is None else points.new_tensor(bags.weights[positions, None])
        # One tangent gives both halves of a pair: with t = tan(x / 2), 1 + cos x = 2 / (1 + t^2)
        # and sin x = t (1 + cos x). Twice the frequency then needs only products.
        for index, half in enumerate(halves):
            if not follows_by_halving(widths, index):
                sine = (points @ half).tan_()
                raised = torch.addcmul(one, sine, sine)
                sine.mul_(torch.div(two, raised, out=raised))
            else:
                sine.mul_(raised.sub_(one)).mul_(two)
                raised.mul_(raised).mul_(two)
            for place, wave in enumerate((raised, sine)):
                pooled[:, index, place] = (wave if shares is None else shares * wave).sum(1)
        add_at(sums, torch.as_tensor(owners, device=device), pooled.double())
    means = sums.cpu().numpy()
    means /= bags.sizes[:, None, None, None]
    means[:, :, 0] -= 1
    means /= math.sqrt(count)
    return means.reshape(len(bags), len(widths), -1).transpose(1, 0, 2)
