import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from budgetfx.core.saved import SavedModel
from budgetfx.experiments.verbs import view_of
from budgetfx.results.result import Result


@pytest.fixture(scope="session")
def public_data():
    """Return a function that finds a file under BUDGETFX_DATA, or skips the test."""

    def find(name):
        path = Path(os.environ.get("BUDGETFX_DATA", "")) / name
        if not path.exists():
            pytest.skip(f"{name} is not under BUDGETFX_DATA")
        return path.resolve()

    return find


@pytest.fixture
def log():
    """A small simulated log whose names and numbers are awkward to save."""
    generator = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "Zürich (°C)": generator.normal(2, 5, 100).round(2),
            "flow": generator.normal(3000, 900, 100).round(1),
            "CO(GT)": generator.normal(0, 1, 100).round(4),
        }
    )
    return frame.assign(y=(frame.iloc[:, 0] + 4 * generator.normal(size=100)).round(2))


@pytest.fixture
def saved(tmp_path):
    """Return a function that writes text or bytes to a file, and returns its path."""

    def save(content, name="log.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def by_block():
    """Return a function that puts a table problem's splits back in the file's order."""

    def gather(problem):
        parts = (problem.train, problem.validation, problem.test)
        order = np.argsort(np.concatenate([part.blocks for part in parts]), kind="stable")
        columns = [column for context in problem.contexts for column in context.columns]
        inputs = pd.DataFrame(np.vstack([part.inputs for part in parts])[order], columns=columns)
        return inputs, np.vstack([part.targets for part in parts])[order]

    return gather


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
            "view": view_of(verb),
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
    monkeypatch.setattr("budgetfx.display.canvas.draw", lambda figures, result: {})
