"""A user's own plan, from a file or a DataFrame."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from budgetfx.core.arrays import Array
from budgetfx.core.errors import DataError
from budgetfx.core.names import Names
from budgetfx.core.problem import Context
from budgetfx.files.cells import require_numbers
from budgetfx.files.sources import describe
from budgetfx.files.tables import read_named_rows


def read_plan(source: Any, contexts: Sequence[Context]) -> Array:
    """Return units per context, installed ones included; 0 where the plan lists none."""
    where = describe(source, "budget.plan")
    places = {context.name: place for place, context in enumerate(contexts)}
    fields = ("context", "units")
    frame, key = read_named_rows(source, ("context", "column"), fields, Names(places, "context"))
    given = require_numbers(frame[Names(frame.columns).find("units", where)], where)
    units = np.zeros(len(contexts))
    for name, count in zip(frame[key], given, strict=True):
        # A blank is no unit; a free context is always observed, whatever stands beside it.
        if count < 0 or (np.isinf(count) and not contexts[places[name]].free):
            raise DataError(f"{where}: {name!r} has {count:g} units. Give a count of 0 or more.")
        units[places[name]] = count if np.isfinite(count) else 0
    return units
