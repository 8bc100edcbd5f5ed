import numpy as np
import pandas as pd
import pytest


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
