"""Open a stored run, ready to be shown."""

from dataclasses import replace
from pathlib import Path

from budgetfx.experiments.verbs import view_of
from budgetfx.results.result import Result
from budgetfx.results.store import read_run


def load(folder: str | Path) -> Result:
    """Read a finished run or a merged sweep, given its folder or its .h5 file."""
    result = read_run(folder)
    return replace(result, view=view_of(result.verb))
