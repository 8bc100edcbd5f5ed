"""Applies the `model=fourier` of format 1, which had weights for each context's embedding."""

from typing import Any

import numpy as np

from budgetfx.core.arrays import Array
from budgetfx.core.problem import Bags
from budgetfx.core.saved import Prediction, SavedModel
from budgetfx.core.scaling import Scaling
from budgetfx.kernels.fourier import point_features
from budgetfx.learners.bags import predict_bags


def predict(saved: SavedModel, collected: Bags, module: Any) -> Prediction:
    arrays = saved.arrays

    def statistic(items: Array, contexts: Array) -> Array:
        scaled = Scaling.restore(arrays, "item").apply(items)
        waves = point_features(scaled, arrays["frequencies"])
        return np.hstack([scaled[:, :1], scaled / scaled.shape[1] ** 0.5, waves])

    def outputs(sums: Array, counts: Array) -> Array:
        parts = sums / np.maximum(counts.sum(axis=1), 1)[:, None, None]
        parts[:, :, 0] = 0.6 * counts / (1 + counts)
        return parts.reshape(len(parts), -1) @ arrays["weights"] + arrays["intercept"]

    return predict_bags(saved, collected, statistic, outputs)
