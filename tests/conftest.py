import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def public_data():
    """Return a function that finds a file under BUDGETFX_DATA, or skips the test."""

    def find(name):
        path = Path(os.environ.get("BUDGETFX_DATA", "")) / name
        if not path.exists():
            pytest.skip(f"{name} is not under BUDGETFX_DATA")
        return path.resolve()

    return find
