"""Apply a finished run to what was collected under its plan."""

import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from budgetfx.data.collected import read_bags, read_rows
from budgetfx.data.files import fingerprint
from budgetfx.errors import DataError, ResultError
from budgetfx.experiments.findings import as_config
from budgetfx.problem import Array, Bags
from budgetfx.results.result import Result, SavedModel
from budgetfx.results.store import load
from budgetfx.training.catalog import LEARNERS, learner_class
from budgetfx.training.score import log_softmax


def predict(run: Result | str | Path, data: Any) -> Result:
    """Predict from measurements as they are; no noise is added. Only funded columns are needed."""
    started = time.perf_counter()
    source = run if isinstance(run, Result) else load(run)
    model = source.model
    if model is None:
        raise ResultError(
            f"A result of `{source.verb}` holds no model; give one of train, compare, match or "
            "regress (in a sweep, the folder of one job)."
        )
    if model.kind not in LEARNERS:
        from budgetfx.experiments.regress_predict import predict_regression

        return predict_regression(source, data)

    collected, notes = _bags(model, data) if "wanted" in model.arrays else _rows(model, data)
    table = named_outputs(learner_class(model.kind).predict(model.arrays, collected), model.meta)
    if isinstance(collected, Bags):
        table.insert(0, "bag", collected.ids, allow_duplicates=True)
    return Result(
        verb="predict",
        summary={"rows": len(table), "seconds": time.perf_counter() - started},
        tables={"predictions": table},
        notes=tuple(notes),
        config={"run": source.config, "data": as_config(data)},
        data_hash=fingerprint(data),
    )


def _rows(model: SavedModel, data: Any) -> tuple[Array, list[str]]:
    columns, funded = model.meta["columns"], model.arrays["columns"]
    values, notes = read_rows(model.meta["reading"], data, [columns[i] for i in funded])
    inputs = np.full((len(values), len(columns)), np.nan)
    inputs[:, funded] = values
    return inputs, list(notes)


def _bags(model: SavedModel, data: Any) -> tuple[Bags, list[str]]:
    if not model.meta["reading"]:
        raise DataError(
            "This run was trained on generated bags, which have no file layout to read."
        )
    bags, read = read_bags(model.meta["reading"], data)
    notes = list(read)
    for name, wanted, sizes in zip(
        model.meta["contexts"], model.arrays["wanted"], bags.sizes.T, strict=True
    ):
        fewer, more = int((sizes < wanted).sum()), int((sizes > wanted).sum())
        differ = f"Counts differ from the plan of {wanted:g} items for {name!r}:"
        if fewer and np.isfinite(wanted):
            notes.append(f"{differ} {fewer} of {len(sizes)} bags have fewer, so expect more error.")
        if more:
            use = "all go into the context's mean" if wanted else "the model cannot use them"
            notes.append(f"{differ} {more} of {len(sizes)} bags have more; {use}.")
    return bags, notes


def named_outputs(outputs: Array, meta: dict[str, Any]) -> pd.DataFrame:
    names = meta["outputs"]
    if meta["loss"] == "squared":
        return pd.DataFrame(outputs, columns=names if len(names) > 1 else ["prediction"])
    table = pd.DataFrame(np.exp(log_softmax(outputs)), columns=[f"probability_{n}" for n in names])
    table.insert(0, "prediction", np.array(names)[outputs.argmax(axis=1)])
    return table
