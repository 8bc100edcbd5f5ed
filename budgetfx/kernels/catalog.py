"""The kernels on offer, with r the distance in widths.

Each radial kernel is a scale mixture of Gaussians, k(r) = E exp(-s^2 r^2 / 2), so its spectrum is
a standard normal vector times s. The law of s stands beside the formula it belongs to.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from budgetfx.core.arrays import Array

Gamma = Callable[[float], Array]  # shape -> draws of a Gamma variable of rate 1


@dataclass(frozen=True)
class Radial:
    """A kernel that depends on distance alone."""

    profile: Callable[[Any, Any], Any]  # (r^2, numpy or torch) -> k
    scale: Callable[[Gamma], Array | float]  # draws of s
    smooth: bool = True  # false if it has a cusp at 0, which magnifies rounding in r^2


def _matern32(squared: Any, xp: Any) -> Any:
    root = xp.sqrt(3 * squared)
    return (1 + root) * xp.exp(-root)


def _matern52(squared: Any, xp: Any) -> Any:
    root = xp.sqrt(5 * squared)
    return (1 + root + root * root / 3) * xp.exp(-root)


RADIAL = {
    "gaussian": Radial(lambda r2, xp: xp.exp(-0.5 * r2), lambda gamma: 1.0),
    "exponential": Radial(
        lambda r2, xp: xp.exp(-xp.sqrt(r2)), lambda gamma: np.sqrt(0.5 / gamma(0.5)), smooth=False
    ),
    "cauchy": Radial(lambda r2, xp: 1 / (1 + r2), lambda gamma: np.sqrt(2 * gamma(1))),
    "student": Radial(
        lambda r2, xp: 1 / (1 + xp.sqrt(r2)),
        lambda gamma: gamma(1) * np.sqrt(0.5 / gamma(0.5)),
        smooth=False,
    ),
    "matern32": Radial(_matern32, lambda gamma: np.sqrt(1.5 / gamma(1.5))),
    "matern52": Radial(_matern52, lambda gamma: np.sqrt(2.5 / gamma(2.5))),
    "rational_quadratic": Radial(
        lambda r2, xp: 1 / (1 + r2 / 4) ** 2, lambda gamma: np.sqrt(gamma(2) / 2)
    ),
    "inverse_multiquadric": Radial(
        lambda r2, xp: 1 / xp.sqrt(1 + r2), lambda gamma: np.sqrt(2 * gamma(0.5))
    ),
}
POLYNOMIAL = {"polynomial2": 2, "polynomial3": 3}  # (1 + <a, b> / width^2) ^ degree
ITEM_KERNELS = (*RADIAL, *POLYNOMIAL)


def follows_by_halving(widths: Sequence[float], index: int) -> bool:
    """Whether to derive this width's values from the last one's, which is far cheaper.

    Each halving multiplies rounding error by four, so every third width starts afresh.
    """
    return index % 3 > 0 and widths[index - 1] == 2 * widths[index]
