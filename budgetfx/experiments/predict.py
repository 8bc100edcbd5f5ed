"""Apply a finished run to what was collected under its plan."""

import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from budgetfx.data.collected import read_bags, read_columns
from budgetfx.data.files import fingerprint
from budgetfx.errors import DataError, ResultError
from budgetfx.experiments.findings import as_config
from budgetfx.experiments.outputs import named_outputs
from budgetfx.problem import Array, Bags
from budgetfx.results.result import Result, SavedModel
from budgetfx.results.store import load
from budgetfx.training.catalog import LEARNERS, learner_class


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
    if model.kind in LEARNERS:
        table, notes = _predict_planned(model, data)
    else:
        from budgetfx.experiments.regress_predict import predict_regression

        table, notes = predict_regression(model, data)
    return Result(
        verb="predict",
        summary={"rows": len(table), "seconds": time.perf_counter() - started},
        tables={"predictions": table},
        notes=tuple(notes),
        config={"run": source.config, "data": as_config(data)},
        data_hash=fingerprint(data),
    )


def _predict_planned(model: SavedModel, data: Any) -> tuple[pd.DataFrame, list[str]]:
    collected, keys, notes = (_bags if "wanted" in model.arrays else _rows)(model, data)
    table = named_outputs(learner_class(model.kind).predict(model.arrays, collected), model.meta)
    if keys.name:
        table.insert(0, keys.name, keys, allow_duplicates=True)
    return table, notes


def _rows(model: SavedModel, data: Any) -> tuple[Array, pd.Index, list[str]]:
    columns, funded = model.meta["columns"], model.arrays["columns"]
    frame, notes = read_columns(model.meta["reading"], data, [columns[i] for i in funded])
    inputs = np.full((len(frame), len(columns)), np.nan)
    inputs[:, funded] = frame
    by_time = frame.index.name == "time"
    return inputs, frame.index.astype(str) if by_time else pd.RangeIndex(len(frame)), notes


def _bags(model: SavedModel, data: Any) -> tuple[Bags, pd.Index, list[str]]:
    if not model.meta["reading"]:
        raise DataError(
            "This run was trained on generated bags, which have no file layout to read."
        )
    bags, notes = read_bags(model.meta["reading"], data)
    wanted, differences = model.arrays["wanted"], []
    for name, count, sizes in zip(model.meta["contexts"], wanted, bags.sizes.T, strict=True):
        sides = {"fewer": (sizes < count).sum(), "more": (sizes > count).sum()}
        found = [f"{n} of {len(sizes)} bags have {side}" for side, n in sides.items() if n]
        if found and np.isfinite(count):
            differences.append(f"{name!r} (planned {count:g}): {', '.join(found)}")
    if differences:
        notes.append(
            f"Counts differ from the plan. {'; '.join(differences)}. Fewer items mean more error "
            "than was reported. Extra ones go into their context's mean, unless its plan is 0."
        )
    return bags, pd.Index(bags.ids, name="bag"), notes
