"""Fitted kernel models as JSON and plain arrays."""

from dataclasses import asdict
from typing import Any

import numpy as np

from budgetfx.core.arrays import Array
from budgetfx.core.nesting import dotted, nested
from budgetfx.kernels.inputs import Samples
from budgetfx.regression.calibration import Calibration
from budgetfx.regression.embedding import Embedding
from budgetfx.regression.regressor import FeatureMap, KernelRegressor
from budgetfx.regression.ridge import Ridge
from budgetfx.regression.search import Outer

Tree = dict[str, Any]


def as_plain(model: Any) -> tuple[Tree, dict[str, Array]]:
    """Split nested dataclasses into plain values and arrays, each under its dotted path."""
    # The machine that loads it may have no GPU.
    flat = {key: value for key, value in dotted(asdict(model)).items() if "device" not in key}
    arrays = {key: value for key, value in flat.items() if isinstance(value, np.ndarray)}
    return {key: value for key, value in flat.items() if key not in arrays}, arrays


def feature_map(flat: Tree) -> FeatureMap:
    parts = nested(flat)
    parts |= {"embedding": Embedding(**parts["embedding"]), "outer": Outer(**parts["outer"])}
    if isinstance(parts["reference"], dict):
        parts["reference"] = Samples(**parts["reference"])
    return FeatureMap(**parts)


def regressor(flat: Tree) -> KernelRegressor:
    parts = nested(flat)
    ridge, calibration = Ridge(**parts["ridge"]), Calibration(**parts["calibration"])
    return KernelRegressor(feature_map(parts["features"]), ridge, calibration)
