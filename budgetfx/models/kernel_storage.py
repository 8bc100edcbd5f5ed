"""Fitted kernel models as JSON and plain arrays."""

from dataclasses import asdict
from typing import Any

import numpy as np

from budgetfx.kernels.inputs import Samples
from budgetfx.models.kernel_calibration import Calibration
from budgetfx.models.kernel_embedding import Embedding
from budgetfx.models.kernel_regressor import FeatureMap, KernelRegressor
from budgetfx.models.kernel_ridge import Ridge
from budgetfx.models.kernel_search import Outer
from budgetfx.problem import Array

Tree = dict[str, Any]


def flatten(model: Any) -> tuple[Tree, dict[str, Array]]:
    """Split nested dataclasses into plain values and arrays, each under its dotted path."""
    plain: Tree = {}
    arrays: dict[str, Array] = {}

    def visit(tree: Tree, prefix: str) -> None:
        for name, value in tree.items():
            if isinstance(value, dict):
                visit(value, f"{prefix}{name}.")
            elif name != "device":  # the machine that loads it may have no GPU
                (arrays if isinstance(value, np.ndarray) else plain)[prefix + name] = value

    visit(asdict(model), "")
    return plain, arrays


def feature_map(flat: Tree) -> FeatureMap:
    parts = _nest(flat)
    parts |= {"embedding": Embedding(**parts["embedding"]), "outer": Outer(**parts["outer"])}
    if isinstance(parts["reference"], dict):
        parts["reference"] = Samples(**parts["reference"])
    return FeatureMap(**parts)


def regressor(flat: Tree) -> KernelRegressor:
    parts = _nest(flat)
    ridge, calibration = Ridge(**parts["ridge"]), Calibration(**parts["calibration"])
    return KernelRegressor(feature_map(parts["features"]), ridge, calibration)


def _nest(flat: Tree) -> Tree:
    """Undo one level of `flatten`."""
    tree: Tree = {}
    for path, value in flat.items():
        head, _, rest = path.partition(".")
        if rest:
            tree.setdefault(head, {})[rest] = value
        else:
            tree[head] = value
    return tree
