"""Apply a finished run to what was collected under its plan."""

import pkgutil
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from budgetfx import learners
from budgetfx.core.errors import DataError, ResultError, SettingError
from budgetfx.core.saved import NORMAL_90, Prediction, SavedModel
from budgetfx.datasets.new_data import NewData
from budgetfx.display.view import View
from budgetfx.experiments.job import verb
from budgetfx.prepare.bag_reader import BagReader
from budgetfx.prepare.belief_reader import BeliefReader
from budgetfx.prepare.table_reader import TableReader
from budgetfx.results.result import Result
from budgetfx.results.store import read_run

VIEW = View(
    main_file="predictions.csv", terminal=("predictions",), plots="run_plots", least_plotted=50
)
READERS = {reader.kind: reader for reader in (TableReader, BagReader, BeliefReader)}


@verb
def predict(
    run: Result | str | Path,
    data: Any,
    *,
    model: Any = None,
    sizes: Any = None,
    dataset: NewData = NewData(),
) -> Result:
    """Predict from measurements as they are; no noise is added. Only funded columns are needed.

    A run stores only the weights of a module of your own, so give that again as `model`.
    A linear model of a population needs `sizes`: a table of bag, context and size.
    """
    source = run if isinstance(run, Result) else read_run(run)
    if (saved := source.model) is None:
        raise ResultError(
            f"A result of `{source.verb}` holds no model; give one of train, compare, match or "
            "regress (in a sweep, the folder of one job)."
        )
    if saved.kind not in {module.name for module in pkgutil.iter_modules(learners.__path__)}:
        raise ResultError("This run holds no model that this version of budgetfx can apply.")
    if not (reader := saved.meta["reader"]):
        raise DataError("This run's data set has no reader, so new data cannot be laid out.")
    reader = READERS[reader["kind"]].restored(reader)
    reader = dataset.applied_to(reader)
    collected = reader.read(data, saved.meta.get("observed", {}))
    if sizes is not None:
        if not isinstance(reader, BagReader):
            raise SettingError("sizes is for a run on bags.")
        collected = collected._replace(values=reader.with_members(collected.values, sizes))
    apply = import_module(f"budgetfx.learners.{saved.kind}").predict
    prediction = apply(saved, collected.values, model)
    table = prediction_table(prediction, saved.meta)
    table = pd.concat([table, *_intervals(prediction, saved)], axis=1)
    if collected.rows is not None:
        table = table.set_axis(collected.rows)
    keys = collected.keys.rename(columns=lambda name: f"{name} (given)" if name in table else name)
    return Result(
        verb="predict",
        summary={"rows": len(keys), "keys": list(keys)},
        tables={"predictions": pd.concat([keys, table], axis=1)},
        notes=(*collected.notes, *prediction.notes),
    )


def _intervals(prediction: Prediction, saved: SavedModel) -> list[pd.DataFrame]:
    """The ends of each target's 90% interval, where the run can give one."""
    if prediction.std is not None:
        middle, half = prediction.mean, NORMAL_90 * prediction.std
    elif "interval_half" in saved.arrays and prediction.doubt is not None:
        middle = prediction.mean + saved.arrays["interval_middle"]
        half = np.sqrt(saved.arrays["interval_half"] ** 2 + NORMAL_90**2 * prediction.doubt)
    else:
        return []
    ends = {"low": middle - half, "high": middle + half}
    return [pd.DataFrame(ends[end], columns=suffixed(saved.meta["outputs"], end)) for end in ends]


def prediction_table(prediction: Prediction, meta: Mapping[str, Any]) -> pd.DataFrame:
    names = meta["outputs"]
    if meta["link"] == "softmax":
        table = pd.DataFrame(prediction.mean, columns=[f"probability_{name}" for name in names])
        table.insert(0, "prediction", np.array(names)[prediction.mean.argmax(axis=1)])
        return table
    table = pd.DataFrame(prediction.mean, columns=names if len(names) > 1 else ["prediction"])
    if prediction.std is None:
        return table
    return pd.concat([table, pd.DataFrame(prediction.std, columns=suffixed(names, "std"))], axis=1)


def suffixed(outputs: Sequence[str], suffix: str) -> list[str]:
    return [f"{name}_{suffix}" for name in outputs] if len(outputs) > 1 else [suffix]
