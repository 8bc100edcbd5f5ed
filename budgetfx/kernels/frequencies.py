"""Frequencies w for which the mean of cos(w'(a - b)) estimates a radial kernel without bias."""

import math

import numpy as np

from budgetfx.core.arrays import Array
from budgetfx.kernels.catalog import RADIAL

SOBOL_DIMENSIONS = 12  # `make feature-error` shows where orthogonal directions overtake it


def draw_frequencies(kernel: str, dimension: int, count: int, rng: np.random.Generator) -> Array:
    """Return dimension x count frequencies for width 1; divide them by any other width.

    Each frequency alone follows the kernel's spectrum, and together they cover it more evenly
    than independent draws would.
    """
    draw = sobol_frequencies if dimension <= SOBOL_DIMENSIONS else orthogonal_frequencies
    return draw(kernel, dimension, count, rng)


def sobol_frequencies(kernel: str, dimension: int, count: int, rng: np.random.Generator) -> Array:
    """Take a scrambled Sobol sequence through the spectrum's quantiles."""
    from scipy.special import gammaincinv, ndtri
    from scipy.stats.qmc import Sobol

    points = Sobol(dimension + 2, rng=rng).random_base2(math.ceil(math.log2(count)))[:count]
    uniform = points.T + 2.0**-31  # the middle of each cell, so never 0
    spare = iter(uniform[dimension:])
    return ndtri(uniform[:dimension]) * RADIAL[kernel].scale(lambda k: gammaincinv(k, next(spare)))


def orthogonal_frequencies(
    kernel: str, dimension: int, count: int, rng: np.random.Generator
) -> Array:
    """Take directions in orthogonal blocks, and stratified lengths."""
    from scipy.special import gammaincinv

    def gamma(shape: float) -> Array:
        return gammaincinv(shape, (rng.permutation(count) + rng.random(count)) / count)

    block = min(dimension, count)
    frames = np.linalg.qr(rng.standard_normal((math.ceil(count / block), dimension, block)))[0]
    directions = np.concatenate(frames, axis=1)[:, :count] * rng.choice([-1.0, 1.0], count)
    return directions * np.sqrt(2 * gamma(dimension / 2)) * RADIAL[kernel].scale(gamma)
