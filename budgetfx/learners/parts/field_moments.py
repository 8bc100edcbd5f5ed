"""A field's covariance as the solvers take it, computed only where they look."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from budgetfx.core.arrays import Array
from budgetfx.learners.parts.moments import SecondMoments

Block = Callable[[Array, Array], Array]
LANDMARKS, DIRECTIONS = 400, 128  # that stand for more targets than that, in planning


@dataclass(frozen=True)
class LazyMoments(SecondMoments):
    between: Block = field(kw_only=True)
    variances: Array = field(kw_only=True)

    def block(self, rows: Array, columns: Array) -> Array:
        return self.between(rows, columns)

    def entries(self, rows: Array, columns: Array) -> Array:
        rows, columns = np.broadcast_arrays(rows, columns)
        values = self.variances[rows]
        for place in map(tuple, np.argwhere(rows != columns)):  # a context of several columns
            values[place] = self.between(rows[place][None], columns[place][None])[0, 0]
        return values

    def gram_times(self, columns: Array, weights: Array) -> Array:
        return self.between(np.arange(len(self.cross)), columns) @ weights


def condensed(block: Block, inputs: Array, targets: Array, rng: np.random.Generator) -> Array:
    """The inputs' covariance with the targets, or with a few directions that hold most of them."""
    if len(targets) <= LANDMARKS:
        return block(inputs, targets)
    some = rng.choice(targets, LANDMARKS, replace=False)
    values, vectors = np.linalg.eigh(block(some, some))
    whiten = vectors / np.sqrt(np.maximum(values, 1e-9 * values[-1]))
    every, places = np.unique(np.append(inputs, targets), return_inverse=True)
    own, theirs = np.split((block(every, some) @ whiten)[places], [len(inputs)])
    values, vectors = np.linalg.eigh(theirs.T @ theirs)
    return own @ (vectors * np.sqrt(np.maximum(values, 0)))[:, -DIRECTIONS:]
