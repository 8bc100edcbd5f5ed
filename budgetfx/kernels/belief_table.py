"""Gaussian beliefs in a table: a pair of columns NAME_mean, NAME_var for each input."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from budgetfx.core.arrays import Array
from budgetfx.core.errors import DataError
from budgetfx.kernels.inputs import Beliefs

HALF = re.compile(r"(.+)_(mean|var)", re.IGNORECASE)


def belief_columns(names: Iterable[str], barred: Iterable[str] = ()) -> list[str]:
    """Return each input's mean and variance columns in turn; barring one half bars the pair."""
    pairs: dict[str, dict[str, str]] = {}
    for name in names:
        if found := HALF.fullmatch(name):
            pairs.setdefault(found[1].casefold(), {})[found[2].lower()] = name
    barred, columns = set(barred), []
    for pair in pairs.values():
        if barred.intersection(pair.values()):
            continue
        if len(pair) == 1:
            ((half, name),) = pair.items()
            missing = name[: -len(half)] + ("var" if half == "mean" else "mean")
            raise DataError(
                f"The column {name!r} has no {missing!r} beside it. Add it (a variance is a "
                "standard deviation squared, and 0 for an exact value), or ignore the column."
            )
        columns += [pair["mean"], pair["var"]]
    if not columns:
        raise DataError("No input is left: each needs two columns, NAME_mean and NAME_var.")
    return columns


def paired(frame: pd.DataFrame, columns: Sequence[str]) -> tuple[Beliefs, Array]:
    """Return the beliefs under `belief_columns`, and which rows are complete."""
    values = frame[list(columns)].to_numpy(dtype=float)
    for row, pair in np.argwhere(values[:, 1::2] < 0)[:1]:
        raise DataError(
            f"The variance {columns[2 * pair + 1]!r} is negative in data row {row + 1:,}. "
            "Correct it, or list the value in dataset.missing."
        )
    return Beliefs(values[:, ::2], values[:, 1::2]), np.isfinite(values.sum(axis=1))
