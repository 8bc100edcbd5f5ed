"""Standard deviations and class probabilities, fitted to leave-one-out errors.

A prediction's variance is a + b v + sum_k c_k / (n + n_k): a floor, the Gaussian-process variance
v, and a term that falls with the bag's size n. No weight is negative, so all else being equal a
smaller bag gets a wider interval. The whole is then scaled so that 1.645 standard deviations
hold 90% of the left-out errors, whatever their tails.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from budgetfx.core.arrays import Array
from budgetfx.core.losses import LogLoss
from budgetfx.core.saved import NORMAL_90, Prediction

HALF_SIZES = np.array([0, 4, 16, 64, 256])  # the n_k: between them they follow any slow decay
LEVEL, FEWEST_CASES = 0.9, 10
TEMPERATURES = np.geomspace(0.02, 20, 61)


@dataclass(frozen=True)
class Calibration:
    """Turns the output of a ridge regression into a prediction."""

    weights: Array  # terms x targets
    largest: float  # nothing was seen of bags larger than this, so they are trusted no further
    least_variance: Array  # targets; likewise
    sharpness: float = 0.0  # of the softmax over class scores; 0 for regression

    @classmethod
    def fit(
        cls, mean: Array, variance: Array, sizes: Array, targets: Array, classes: bool
    ) -> "Calibration":
        """Maximise the Gaussian likelihood of left-out predictions, then that of their classes."""
        terms = _terms(variance, sizes)
        scale = terms.mean(axis=0)
        terms = np.divide(terms, scale, out=np.zeros_like(terms), where=scale > 0)
        unit = np.maximum(((targets - mean) ** 2).mean(axis=0), 1e-300)
        squares = np.maximum((targets - mean) ** 2 / unit, 1e-12)
        weights = np.full(terms.shape[1:], 1 / terms.shape[1])
        for _ in range(150):  # a multiplicative step, which keeps the weights positive
            fitted = np.einsum("rkt,kt->rt", terms, weights)
            wanted = np.einsum("rkt,rt->kt", terms, squares / fitted**2)
            given = np.einsum("rkt,rt->kt", terms, 1 / fitted)
            weights *= np.sqrt(wanted / np.maximum(given, 1e-300))
        weights = np.divide(weights * unit, scale, out=np.zeros_like(weights), where=scale > 0)
        spread = cls(weights, float(sizes.max()), variance.min(axis=0))
        if not classes:
            ratios = _covering(squares * unit / spread.std(variance, sizes) ** 2)
            return replace(spread, weights=weights * ratios / NORMAL_90**2)
        scores = _scores(mean, spread.std(variance, sizes))
        return replace(spread, sharpness=sharpness(scores, targets))

    def holding_for(self, mean: Array, variance: Array, targets: Array) -> "Calibration":
        """Widen the intervals of small bags until they cover these bags of one item too."""
        if self.sharpness or len(mean) < FEWEST_CASES:
            return self
        short = ((targets - mean) / NORMAL_90) ** 2 - self.std(variance, np.ones(len(mean))) ** 2
        weights = self.weights.copy()
        weights[-len(HALF_SIZES)] += np.maximum(np.quantile(short, LEVEL, axis=0), 0)
        return replace(self, weights=weights)

    def std(self, variance: Array, sizes: Array) -> Array:
        terms = _terms(np.maximum(variance, self.least_variance), np.minimum(sizes, self.largest))
        return np.sqrt(np.einsum("rkt,kt->rt", terms, self.weights))

    def apply(self, mean: Array, variance: Array, sizes: Array) -> Prediction:
        std = self.std(variance, sizes)
        if not self.sharpness:
            return Prediction(mean, std)
        return Prediction(softmax(self.sharpness * _scores(mean, std), axis=1))


def _covering(values: Array) -> Array:
    """The conformal quantile, and one rank more, since these errors also chose the model."""
    rank = min(math.ceil((len(values) + 1) * LEVEL) + 1, len(values))
    return np.sort(values, axis=0)[rank - 1]


def _terms(variance: Array, sizes: Array) -> Array:
    """Return rows x terms x targets."""
    by_size = np.column_stack([np.ones(len(sizes)), 1 / (sizes[:, None] + HALF_SIZES)])
    return np.concatenate([variance[:, None], by_size[..., None].repeat(variance.shape[1], 2)], 1)


def _scores(mean: Array, std: Array) -> Array:
    return mean / np.maximum(np.sqrt((std**2).mean(axis=1, keepdims=True)), 1e-3)


def sharpness(scores: Array, targets: Array, prior: Array | float = 0.0) -> float:
    """The factor that best turns held-out scores of classes into logits, beside `prior`."""
    # As in Platt scaling, softened labels keep a separable problem from claiming certainty.
    softened = (len(targets) * targets + 1) / (len(targets) + targets.shape[1])
    logits = TEMPERATURES[:, None, None] * scores + prior
    return float(TEMPERATURES[np.argmin(LogLoss().of_arrays(logits, softened).sum(axis=1))])
