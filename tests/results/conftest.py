import numpy as np
import pandas as pd
import pytest

from budgetfx.results.result import Result, SavedModel


@pytest.fixture
def make_result():
    """Return a maker of small invented results, whose contexts have the given names."""

    def make(names=("north", "south"), *, verb="train", tables=None, summary=None, **fields):
        units = np.arange(len(names), dtype=float) + 1
        plan = {"context": list(names), "units": units, "share": units / units.sum()}
        figures = {"loss": 0.5, "loss_se": 0.01, "uniform_loss": 0.8, "total": units.sum()}
        defaults = {
            "config": {"dataset": {"name": "table"}, "seed": 0},
            "data_hash": "abc",
            "model": SavedModel("linear", {"max": np.inf}, {"layer/0.weight": np.eye(2)}),
        }
        return Result(
            verb=verb,
            summary=figures | (summary or {}),
            tables={"plan": pd.DataFrame({**plan, "spend": units}), **(tables or {})},
            **defaults | fields,
        )

    return make


@pytest.fixture
def no_plots(monkeypatch):
    """Skip the drawing, in tests that are not about it."""
    monkeypatch.setattr("budgetfx.results.plots.draw", lambda result: {})
