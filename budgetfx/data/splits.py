"""Deal rows or bags to training, validation and test."""

import numpy as np

from budgetfx.errors import DataError
from budgetfx.problem import Array
from budgetfx.settings import require_choice

SPLITS = ("blocks", "chronological", "random")
BLOCKS = 25
RANDOM_BLOCKS = 100
FEWEST = 10  # leaves two for a standard error


def split_rows(count: int, method: str, seed: int) -> list[tuple[Array, Array]]:
    """Return (row positions, their block numbers) for training, validation and test.

    Neighbouring rows of a log are alike, so `blocks` and `chronological` keep runs together.
    """
    require_choice("dataset.split", method, SPLITS)
    _require_enough(count, "rows with a target")
    generator = np.random.default_rng(seed)
    if method == "random":
        return [
            (rows, part * RANDOM_BLOCKS + np.arange(len(rows)) % RANDOM_BLOCKS)
            for part, rows in enumerate(_deal(generator.permutation(count)))
        ]
    total = min(BLOCKS, count)
    blocks = np.arange(count) * total // count
    order = generator.permutation(total) if method == "blocks" else np.arange(total)
    parts = [np.flatnonzero(np.isin(blocks, dealt)) for dealt in _deal(order)]
    return [(rows, blocks[rows]) for rows in parts]


def split_bags(count: int, seed: int) -> list[Array]:
    """Return the positions of whole bags for training, validation and test."""
    _require_enough(count, "labelled bags")
    return _deal(np.random.default_rng(seed).permutation(count))


def _deal(order: Array) -> list[Array]:
    fifth = round(len(order) / 5)
    return [np.sort(part) for part in np.split(order, [-2 * fifth, -fifth])]


def _require_enough(count: int, what: str) -> None:
    if count < FEWEST:
        raise DataError(f"There are {count} {what}; training and testing need at least {FEWEST}.")
