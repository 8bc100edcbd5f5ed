"""Point out new readings that look wrong. None is changed."""

from collections.abc import Mapping, Sequence

import numpy as np

from budgetfx.core.arrays import Array
from budgetfx.core.names import counted

STUCK_ROWS = 6  # the same value so often, and twice as often as the log ever had it
DEAD_ROWS = 3


def longest_runs(values: Array) -> Array:
    """The most rows on end that hold one value, for each column."""
    rows = np.arange(len(values))[:, None]
    changed = np.vstack([np.ones((1, values.shape[1]), bool), values[1:] != values[:-1]])
    return (rows - np.maximum.accumulate(rows * changed, axis=0)).max(axis=0) + 1


def input_notes(usual: Mapping[str, Array], names: Sequence[str], readings: Array) -> list[str]:
    """`usual` has each funded reading's range and longest run in the log, if the run kept them."""
    holes = np.isnan(readings)
    dead = holes[-DEAD_ROWS:].all(axis=0) & (len(holes) >= DEAD_ROWS)
    findings = {
        "Holes": holes.sum(axis=0) * ~dead,
        "Dead, with no value in the last rows": holes.sum(axis=0) * dead,
    }
    if "lowest" in usual:
        runs = longest_runs(readings)
        stuck = runs >= np.maximum(STUCK_ROWS, 2 * usual["longest_run"])
        outside = (readings < usual["lowest"]) | (readings > usual["highest"])
        findings["Stuck at one value, and used as it is"] = runs * stuck
        findings["Outside the logged range, and used as it is"] = outside.sum(axis=0)
    notes = []
    for what, counts in findings.items():
        found = [
            f"{names[i]!r} in {counted(counts[i], 'row')}" for i in np.flatnonzero(counts).tolist()
        ]
        if found:
            notes.append(f"{what}: {', '.join(found[:8])}{', and more' * (len(found) > 8)}.")
    return notes
