"""One label per bag, from a column that repeats it or from a file of its own."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from budgetfx.core.arrays import Array
from budgetfx.core.errors import DataError
from budgetfx.core.names import categories
from budgetfx.core.weights import relative
from budgetfx.files.cells import holds_truths, require_numbers
from budgetfx.prepare.items import varies_within
from budgetfx.prepare.targets import REMEDY, Targets, encode_targets, holds_classes


def bag_targets(
    columns: pd.DataFrame,
    bags: Array,
    ids: Sequence[str],
    task: str,
    average: bool,
    weights: Array | None,
) -> Targets:
    """Return a row for each of `ids`. `bags` gives the bag of each row of `columns`, or -1."""
    truths = all(holds_truths(column) for _, column in columns.items())
    classes = holds_classes(columns, task) and not (average and truths)
    if classes and average:
        raise DataError("dataset.aggregate=mean needs numbers, but the target holds class labels.")
    per_bag = {}
    for name, column in columns.items():
        if classes:
            places, labels = categories(column)
            values = np.where(places >= 0, places, np.nan)
        else:
            values = require_numbers(
                column, "dataset.target", listable=True, otherwise=REMEDY
            ).astype(float)
        if not average and (odd := varies_within(values, ~np.isnan(values), bags)).any():
            remedy = "Correct it" + ("" if classes else ", or give dataset.aggregate=mean")
            raise DataError(f"{name!r} varies within bag {ids[bags[odd.argmax()]]!r}. {remedy}.")
        one = pd.Series(values).groupby(bags).first()
        if average:
            shares = pd.Series(relative(weights, len(values)) * np.isfinite(values))
            one = (shares * values).groupby(bags).sum() / shares.groupby(bags).sum()
        one = one.reindex(range(len(ids)))
        per_bag[name] = one.map(dict(enumerate(labels))) if classes else one
    return encode_targets(pd.DataFrame(per_bag), "classification" if classes else task)
