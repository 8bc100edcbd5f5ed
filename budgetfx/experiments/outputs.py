"""A model's outputs as the table that users get."""

from typing import Any

import numpy as np
import pandas as pd

from budgetfx.problem import Array
from budgetfx.training.score import log_softmax


def named_outputs(outputs: Array, meta: dict[str, Any]) -> pd.DataFrame:
    """`outputs` are rows x targets, or logits under log loss."""
    names = meta["outputs"]
    if meta["loss"] == "squared":
        return pd.DataFrame(outputs, columns=names if len(names) > 1 else ["prediction"])
    table = pd.DataFrame(np.exp(log_softmax(outputs)), columns=[f"probability_{n}" for n in names])
    table.insert(0, "prediction", np.array(names)[outputs.argmax(axis=1)])
    return table
