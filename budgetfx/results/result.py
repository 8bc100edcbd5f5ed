"""The outcome of any verb, in memory."""

from dataclasses import dataclass, field
from typing import Any, Protocol

import pandas as pd

from budgetfx import __version__
from budgetfx.core.saved import SavedModel


class Shows(Protocol):
    """How a verb's result is shown."""

    def text(self, result: "Result") -> str: ...

    def files(self, result: "Result") -> dict[str, bytes]: ...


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
    view: Shows | None = field(default=None, compare=False)

    @property
    def plan(self) -> pd.DataFrame:
        """The table of context, units, share and spend."""
        if "plan" not in self.tables:
            raise AttributeError(f"`{self.verb}` makes no plan; it has {', '.join(self.tables)}.")
        return self.tables["plan"]

    def __repr__(self) -> str:
        return self.view.text(self) if self.view else f"Result of {self.verb}: {self.summary}"
