"""What the observed values of a Gaussian row say about its holes.

With P the inverse covariance, the holes M have the mean -P_MM^-1 P_MO x_O and the covariance
P_MM^-1. A linear model of whole rows, applied to that mean, is least squares on what was observed.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from budgetfx.core.arrays import Array

CHUNK_VALUES = 4_000_000  # of the inverses that are held at once


class Pattern(NamedTuple):
    """Rows that have the same number of holes."""

    rows: Array
    places: Array  # rows x holes
    covariance: Array  # rows x holes x holes


def patterns(precision: Array, holes: Array) -> Iterator[Pattern]:
    counts = holes.sum(axis=1)
    for count in np.unique(counts[counts > 0]):
        alike = np.flatnonzero(counts == count)
        for rows in np.array_split(alike, -(-len(alike) * count**2 // CHUNK_VALUES)):
            places = np.nonzero(holes[rows])[1].reshape(len(rows), count)
            # A dead sensor leaves long runs of one pattern, which need one inverse.
            new = np.append(True, (places[1:] != places[:-1]).any(axis=1))[: len(rows)]
            inverses = np.linalg.inv(precision[places[new, :, None], places[new, None]])
            yield Pattern(rows, places, inverses[np.cumsum(new) - 1])


def filled(
    precision: Array, values: Array, visit: Callable[[Pattern, Array], None] | None = None
) -> Array:
    """Return centred values with each hole at its expectation; `visit` sees each filled pattern."""
    holes = np.isnan(values)
    values = np.where(holes, 0, values)
    for pattern in patterns(precision, holes):
        rows, places, covariance = pattern
        pull = np.take_along_axis(values[rows] @ precision, places, axis=1)
        values[rows[:, None], places] = -np.einsum("rij,rj->ri", covariance, pull)
        if visit:
            visit(pattern, values[rows])
    return values


def with_holes_drawn(covariance: Array, values: Array, rng: np.random.Generator) -> Array:
    """Fill centred values in place: a draw of each row, moved to agree with what was observed."""
    rows = np.isnan(values).any(axis=1)
    draw = rng.standard_normal(values[rows].shape) @ np.linalg.cholesky(covariance).T
    values[rows] = draw + filled(np.linalg.inv(covariance), values[rows] - draw)
    return values


def likeliest_mean(precision: Array, values: Array) -> Array:
    """Generalised least squares: a column that has values only in winter is not taken for cold."""
    unknown = np.zeros_like(precision)

    def add(pattern: Pattern, _: Array) -> None:
        places = pattern.places
        np.add.at(unknown, (places[:, :, None], places[:, None]), pattern.covariance)

    mean = filled(precision, values, add).mean(axis=0)
    return np.linalg.solve((1 + 1e-6) * np.eye(len(mean)) - unknown @ precision / len(values), mean)
