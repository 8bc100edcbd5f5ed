"""Deal rows or bags to training, validation and test."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from budgetfx.core.arrays import Array
from budgetfx.core.checks import require_choice
from budgetfx.core.errors import DataError
from budgetfx.core.problem import Rows, TableProblem

SPLITS = ("blocks", "chronological", "random")
BLOCKS = 25  # few enough that each outlasts a log's autocorrelation
RANDOM_BLOCKS = 100  # independent rows allow a steadier standard error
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


def rotations(problem: TableProblem) -> Iterator[TableProblem]:
    """Yield problems that each validate on a third of the training blocks instead."""
    train, held = problem.train, problem.validation
    fold = np.unique(train.blocks, return_inverse=True)[1] % 3
    pairs = list(zip(vars(train).values(), vars(held).values(), strict=True))
    for i in np.unique(fold):
        yield replace(
            problem,
            train=Rows(*(np.concatenate([own[fold != i], more]) for own, more in pairs)),
            validation=Rows(*(own[fold == i] for own, _ in pairs)),
        )
