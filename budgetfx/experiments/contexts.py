"""Write a contexts.csv to edit, and show how the data were read."""

from typing import Any

import numpy as np
import pandas as pd

from budgetfx.data.context_sheet import sheet_of
from budgetfx.problem import Bags, Dataset, Problem, Rows
from budgetfx.results.result import Result


def contexts(dataset: Dataset, *, seed: int = 0) -> Result:
    """Return the table "contexts", filled in with what `train` would use, and "columns"."""
    problem = dataset.load(seed)
    tables = {"contexts": sheet_of(problem.contexts, problem.reading.get("assumed", ()))}
    notes = list(problem.notes)
    if isinstance(problem.train, Rows):
        tables["columns"] = _columns(problem, problem.train)
    elif isinstance(problem.train, Bags):
        tables["columns"] = _strata(problem, problem.train)
    if problem.assumed_noise is not None:
        notes.append(
            "In contexts.csv, a variance that still equals assumed_variance counts as assumed, "
            "and follows dataset.noise."
        )
    summary = {
        **problem.facts,
        "contexts": len(problem.contexts),
        "outputs": list(problem.outputs),
        "assumed_noise": problem.assumed_noise,
        "seed": seed,
    }
    return Result(
        verb="contexts",
        summary=summary,
        tables=tables,
        notes=tuple(notes),
        data_hash=dataset.fingerprint(),
    )


def _columns(problem: Problem[Any], train: Rows) -> pd.DataFrame:
    """Describe each input in the training rows, so that a misread file shows."""
    names = [column for context in problem.contexts for column in context.columns]
    inputs = pd.DataFrame(train.inputs, columns=names, copy=False)
    figures = {
        "lowest": inputs.min(),
        "mean": inputs.mean(),
        "highest": inputs.max(),
        "sd": inputs.std(ddof=0),
        "holes": inputs.isna().mean(),
    }
    return pd.DataFrame(figures).rename_axis("column").reset_index()


def _strata(problem: Problem[Any], train: Bags) -> pd.DataFrame:
    """Say how many items each context has in a training bag, which is all a plan can draw."""
    return pd.DataFrame(
        {
            "column": [context.name for context in problem.contexts],
            "fewest_items": train.sizes.min(axis=0),
            "median_items": np.median(train.sizes, axis=0),
            "most_items": train.sizes.max(axis=0),
            "bags_without": (train.sizes == 0).mean(axis=0),
        }
    )
