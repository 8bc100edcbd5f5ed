"""Turn target columns into numbers, or into one-hot classes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from budgetfx.core.arrays import Array
from budgetfx.core.checks import require_choice
from budgetfx.core.errors import DataError
from budgetfx.core.losses import LogLoss, Loss, Squared
from budgetfx.core.names import categories, quoted
from budgetfx.files.cells import holds_truths, is_numeric, mostly_numbers, require_numbers

TASKS = ("auto", "regression", "classification")
MAX_CLASSES = 100
REMEDY = "give dataset.task=classification"


@dataclass(frozen=True)
class Targets:
    """What is to be predicted."""

    values: Array  # rows x outputs; NaN where a row has no target
    outputs: tuple[str, ...]
    loss: Loss
    notes: tuple[str, ...] = ()

    @property
    def known(self) -> Array:
        """Which rows have every target."""
        return np.asarray(np.isfinite(self.values).all(axis=1))


def holds_classes(frame: pd.DataFrame, task: str) -> bool:
    """Whether the target columns in `frame` are to be read as class labels."""
    require_choice("dataset.task", task, TASKS)
    if task != "auto":
        return task == "classification"
    return any(
        holds_truths(column)
        or column.dtype == "category"
        or not (is_numeric(column) or mostly_numbers(column))
        for _, column in frame.items()
    )


def encode_targets(frame: pd.DataFrame, task: str) -> Targets:
    """Encode every column of `frame`."""
    for name, column in frame.items():
        if column.isna().all():
            raise DataError(f"The target {name!r} has no values.")
    if holds_classes(frame, task):
        return _classes(frame)
    values = np.column_stack(
        [
            require_numbers(frame[name], "dataset.target", listable=True, otherwise=REMEDY)
            for name in frame
        ]
    )
    values = np.where(np.isfinite(values), values.astype(float), np.nan)
    if (np.nanmin(values, axis=0) == np.nanmax(values, axis=0)).all():
        raise DataError(f"The target {quoted(frame)} never varies, so there is nothing to predict.")
    notes: tuple[str, ...] = ()
    if task == "auto" and values.shape[1] == 1 and np.isin(values[values == values], (0, 1)).all():
        notes = (
            f"The target {quoted(frame)} is 0 or 1 and was read as a number; "
            "dataset.task=classification reads it as classes.",
        )
    return Targets(values, tuple(frame), Squared(), notes)


def _classes(frame: pd.DataFrame) -> Targets:
    if frame.shape[1] > 1:
        raise DataError(f"Class labels must be the only target, but {quoted(frame)} were given.")
    positions, labels = categories(frame.iloc[:, 0])
    most = min(MAX_CLASSES, max(2, int((positions >= 0).sum()) // 2))
    if not 2 <= len(labels) <= most:
        raise DataError(
            f"The target {quoted(frame)} has {len(labels):,} different labels "
            f"({quoted(labels, 3)}); these data allow from 2 to {most} classes."
        )
    values = (positions[:, None] == np.arange(len(labels))).astype(float)
    values[positions < 0] = np.nan
    note = f"The target {quoted(frame)} was read as classes: {quoted(labels)}."
    return Targets(values, tuple(labels), LogLoss(), (note,))
