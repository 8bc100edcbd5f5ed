"""Applies the model of a `regress` run."""

from typing import Any

from budgetfx.core.problem import Bags
from budgetfx.core.saved import Prediction, SavedModel
from budgetfx.kernels.inputs import Beliefs, Samples
from budgetfx.regression.storage import regressor


def predict(saved: SavedModel, collected: Bags | Beliefs, module: Any) -> Prediction:
    inputs = Samples.pooled(collected) if isinstance(collected, Bags) else collected
    return regressor(saved.meta["regressor"] | saved.arrays).predict(inputs)
