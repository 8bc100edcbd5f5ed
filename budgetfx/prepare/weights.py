"""A column of survey weights."""

import numpy as np
import pandas as pd

from budgetfx.core.errors import DataError
from budgetfx.core.limits import require_table
from budgetfx.core.names import counted
from budgetfx.files.cells import require_numbers


def weighted_rows(frame: pd.DataFrame, column: str | None, notes: list[str]) -> pd.DataFrame:
    """Check the weights, and leave out the rows whose weight is 0."""
    if column is None:
        return frame
    weights = require_numbers(frame[column], "dataset.weight").astype(float)
    for row in np.flatnonzero(~((weights >= 0) & np.isfinite(weights)))[:1]:
        found = "no weight" if np.isnan(weights[row]) else f"the weight {weights[row]:g}"
        raise DataError(f"Data row {row + 1:,} has {found} in {column!r}. Give 0 or more.")
    if not weights.any():
        raise DataError(f"Every weight in {column!r} is 0. Check dataset.weight.")
    if not weights.all():
        notes.append(f"Left out for a weight of 0: {counted((weights == 0).sum(), 'row')}.")
    return frame.assign(**{column: weights})[weights > 0]


def members_of(frame: pd.DataFrame, column: str) -> pd.DataFrame:
    """In a population, a row stands for as many like members as its weight."""
    if (frame[column] % 1).any():
        raise DataError(
            f"With dataset.population=true a weight counts members, but {column!r} holds "
            "fractions. For a weighted sample, give dataset.population=false."
        )
    require_table(int(frame[column].sum()), frame.shape[1], "With a row for each member, the table")
    return frame.iloc[np.arange(len(frame)).repeat(frame[column].astype(int))]
