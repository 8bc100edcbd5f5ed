"""Point out inputs that all but copy a target or each other."""

from collections.abc import Iterator, Sequence

import numpy as np

from budgetfx.core.arrays import Array
from budgetfx.core.problem import Rows

NEAR = 0.995  # absolute correlation
FEWEST_SHARED_ROWS = 12  # with fewer, chance alone reaches NEAR
SAMPLE_ROWS = 2000
ALL_PAIRS_COLUMNS = 1000
PROJECTIONS, NEIGHBOURS, SKETCH = 12, 24, 48
MOST_SHOWN = 5


def copy_notes(train: Rows, columns: Sequence[str], outputs: Sequence[str]) -> list[str]:
    """Return sentences on near-copies, judged on an even sample of the training rows."""
    step = -(-len(train.inputs) // SAMPLE_ROWS)
    inputs, notes = _standardise(train.inputs[::step]), []
    if 0 < len(outputs) <= ALL_PAIRS_COLUMNS:
        correlation = _correlations(inputs, _standardise(train.targets[::step]))
        copies = [
            f"{columns[i]!r} and {outputs[j]!r} (correlation {correlation[i, j]:.3f})"
            for i, j in np.argwhere(np.abs(correlation) >= NEAR)
        ]
        if copies:
            notes.append(
                f"An input all but copies the target: {_first_few(copies)}. If it is derived "
                "from the target, add it to dataset.ignore."
            )
    if pairs := [f"{columns[i]!r} and {columns[j]!r}" for i, j in sorted(_near_pairs(inputs))]:
        notes.append(
            f"Inputs that all but copy each other: {_first_few(pairs)}. A plan may take either."
        )
    return notes


def _first_few(phrases: list[str]) -> str:
    return "; ".join(phrases[:MOST_SHOWN]) + ("; and more" if len(phrases) > MOST_SHOWN else "")


def _standardise(values: Array) -> Array:
    seen = np.maximum(np.isfinite(values).sum(axis=0), 1)
    centred = values - np.nansum(values, axis=0) / seen
    scale = np.sqrt(np.nansum(centred**2, axis=0) / seen)
    return centred / np.where(scale > 0, scale, 1)


def _correlations(left: Array, right: Array) -> Array:
    """Return left columns x right columns, each over the rows that both have."""
    left_seen, right_seen = np.isfinite(left).astype(float), np.isfinite(right).astype(float)
    left, right = np.nan_to_num(left), np.nan_to_num(right)
    count = left_seen.T @ right_seen
    left_sum, right_sum = left.T @ right_seen, left_seen.T @ right
    left_spread = count * ((left**2).T @ right_seen) - left_sum**2
    right_spread = count * (left_seen.T @ right**2) - right_sum**2
    sound = (count >= FEWEST_SHARED_ROWS) & (np.minimum(left_spread, right_spread) > 1e-6)
    scale = np.sqrt(np.where(sound, left_spread * right_spread, np.inf))
    return (count * (left.T @ right) - left_sum * right_sum) / scale


def _near_pairs(inputs: Array) -> set[tuple[int, int]]:
    if inputs.shape[1] <= ALL_PAIRS_COLUMNS:
        near = np.triu(np.abs(_correlations(inputs, inputs)) >= NEAR, k=1)
        return {(int(i), int(j)) for i, j in np.argwhere(near)}
    pairs = set()
    for i, j in _likely_pairs(inputs):
        if abs(_correlations(inputs[:, [i]], inputs[:, [j]])[0, 0]) >= NEAR:
            pairs.add((min(i, j), max(i, j)))
            if len(pairs) > MOST_SHOWN:
                break
    return pairs


def _likely_pairs(inputs: Array) -> Iterator[tuple[int, int]]:
    """Yield candidates without a columns x columns matrix.

    Near-copies fall on the same side of most random planes, so sorting columns by those
    sides brings them together.
    """
    generator = np.random.default_rng(0)
    sketch = np.nan_to_num(inputs).T @ generator.standard_normal((len(inputs), SKETCH))
    sketch /= np.maximum(np.linalg.norm(sketch, axis=1, keepdims=True), 1e-12)
    for _ in range(PROJECTIONS):
        sides = sketch @ generator.standard_normal((SKETCH, 24)) > 0
        order = np.lexsort((sides ^ sides[:, :1]).T)  # a mirrored copy sorts the same
        ranked = sketch[order]
        for shift in range(1, NEIGHBOURS + 1):
            alike = np.abs(np.einsum("ij,ij->i", ranked[:-shift], ranked[shift:]))
            for place in np.argsort(-alike)[: 2 * MOST_SHOWN]:
                if alike[place] >= 0.9:
                    yield int(order[place]), int(order[place + shift])
