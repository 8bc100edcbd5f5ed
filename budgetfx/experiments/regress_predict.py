"""Apply the model of a `regress` run to new bags or beliefs."""

from typing import Any

import numpy as np
import pandas as pd

from budgetfx.data.aerosol import read_misr
from budgetfx.data.collected import read_bags
from budgetfx.data.gaussians import read_beliefs
from budgetfx.data.names import counted
from budgetfx.data.sources import describe
from budgetfx.errors import DataError, ResultError
from budgetfx.experiments.outputs import named_outputs
from budgetfx.kernels.inputs import Samples
from budgetfx.models import kernel_storage
from budgetfx.models.kernel_calibration import Prediction
from budgetfx.results.result import SavedModel

KINDS = ("set_kernel", "fourier_ridge", "gaussian_ridge")


def table_with_std(prediction: Prediction, meta: dict[str, Any]) -> pd.DataFrame:
    if prediction.std is None:
        return named_outputs(np.log(np.maximum(prediction.mean, 1e-300)), meta)
    spreads = pd.DataFrame(prediction.std, columns=column_names(meta["outputs"], "std"))
    return pd.concat([named_outputs(prediction.mean, meta), spreads], axis=1)


def column_names(outputs: list[str], suffix: str) -> list[str]:
    return [f"{name}_{suffix}" for name in outputs] if len(outputs) > 1 else [suffix]


def predict_regression(saved: SavedModel, data: Any) -> tuple[pd.DataFrame, list[str]]:
    """Return a prediction for each bag of `data`, or for each row if they are beliefs."""
    if saved.kind not in KINDS:
        raise ResultError("This run holds no model that this version of budgetfx can apply.")
    meta = saved.meta
    model = kernel_storage.regressor(meta["regressor"] | saved.arrays)
    if saved.kind == "gaussian_ridge":
        beliefs, complete, notes = read_beliefs(meta["reading"], data)
        if not complete.any():
            raise DataError(f"{describe(data)} has no row with every mean and variance.")
        table = table_with_std(model.predict(beliefs.take(complete)), meta)
        table = table.set_axis(np.flatnonzero(complete)).reindex(range(len(beliefs)))
        if lost := int((~complete).sum()):
            notes.append(f"Left blank for lack of a value: {counted(lost, 'row')}.")
    else:
        source = read_misr(data) if describe(data).lower().endswith(".mat") else data
        bags, notes = read_bags(meta["reading"], source)
        table = table_with_std(model.predict(Samples.pooled(bags)), meta)
        table.insert(0, "bag", bags.ids, allow_duplicates=True)
    return table, notes
