"""The outcome of any verb, in memory."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from budgetfx import __version__
from budgetfx.problem import Array


@dataclass(frozen=True)
class SavedModel:
    """A fitted model with its preprocessing, as plain data."""

    kind: str
    meta: dict[str, Any]  # JSON
    arrays: dict[str, Array]


@dataclass(frozen=True, kw_only=True, repr=False)
class Result:
    """Figures, tables and the model of one run."""

    verb: str
    summary: dict[str, Any]  # JSON
    tables: dict[str, pd.DataFrame]
    model: SavedModel | None = None
    notes: tuple[str, ...] = ()
    config: dict[str, Any] = field(default_factory=dict)
    data_hash: str = ""
    version: str = __version__  # of the budgetfx that computed it

    @property
    def plan(self) -> pd.DataFrame:
        """The table of context, units, share and spend."""
        if "plan" not in self.tables:
            raise AttributeError(f"`{self.verb}` makes no plan; it has {', '.join(self.tables)}.")
        return self.tables["plan"]

    def __repr__(self) -> str:
        from budgetfx.results.describe import describe

        return describe(self)
