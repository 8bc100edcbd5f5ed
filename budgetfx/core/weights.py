"""Arithmetic on survey weights. None stands for equal ones."""

import numpy as np

from budgetfx.core.arrays import Array

LEAST_DRAWS, DRAWS_EACH = 4_096, 4  # that stand for weighted cases in `evened`


def part_of(weights: Array | None, places: Array | slice) -> Array | None:
    return None if weights is None else weights[places]


def relative(weights: Array | None, count: int) -> Array:
    """Weights whose mean is 1."""
    return np.ones(count) if weights is None else weights / weights.mean()


def relative_in_runs(weights: Array, sizes: Array) -> Array:
    """Weights whose mean is 1 in each of the runs that follow one another."""
    runs = np.arange(len(sizes)).repeat(sizes)
    return weights * sizes[runs] / np.bincount(runs, weights)[runs]


def evened(weights: Array | None, count: int, draws: int | None = None) -> Array:
    """Positions that count equally, each coming as often as its weight asks."""
    if weights is None:
        return np.arange(count)
    draws = draws or max(LEAST_DRAWS, DRAWS_EACH * count)
    return np.searchsorted(np.cumsum(weights), (np.arange(draws) + 0.5) / draws * weights.sum())
