"""Frequencies w for which the mean of cos(w'(a - b)) estimates a radial kernel without bias."""

import math

import numpy as np

from budgetfx.kernels.catalog import RADIAL
from budgetfx.problem import Array


def draw_frequencies(kernel: str, dimension: int, count: int, rng: np.random.Generator) -> Array:
    """Return dimension x count frequencies for width 1; divide them by any other width.

    Directions come in orthogonal blocks and lengths are stratified. Each frequency alone still
    follows the kernel's spectrum, and together they cover it more evenly than independent ones.
    """
    from scipy.special import gammaincinv

    def gamma(shape: float) -> Array:
        return gammaincinv(shape, (rng.permutation(count) + rng.random(count)) / count)

    block = min(dimension, count)
    frames = np.linalg.qr(rng.standard_normal((math.ceil(count / block), dimension, block)))[0]
    directions = np.concatenate(frames, axis=1)[:, :count] * rng.choice([-1.0, 1.0], count)
    return directions * np.sqrt(2 * gamma(dimension / 2)) * RADIAL[kernel].scale(gamma)
