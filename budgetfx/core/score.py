"""Losses kept per block of rows, so that errors count blocks and comparisons can be paired."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from budgetfx.core.arrays import Array
from budgetfx.core.errors import SettingError
from budgetfx.core.losses import Loss


@dataclass(frozen=True)
class Score:
    sums: Array  # loss summed within each block
    rows: Array  # rows in each block
    accuracy: float | None = None
    short: float | None = None  # the fraction of bags that hold less than the plan

    @property
    def loss(self) -> float:
        return float(self.sums.sum() / self.rows.sum())

    @property
    def se(self) -> float:
        blocks = len(self.rows)
        spread = np.square(self.sums - self.loss * self.rows).sum() * blocks / max(blocks - 1, 1)
        return float(np.sqrt(spread) / self.rows.sum())

    def __sub__(self, other: "Score") -> "Score":
        """The paired difference."""
        return Score(self.sums - other.sums, self.rows)

    @classmethod
    def over_blocks(cls, *scores: "Score") -> "Score":
        """One score in which every block of each counts the same."""
        means = np.concatenate([score.sums / score.rows for score in scores])
        return cls(means, np.ones(len(means)))

    @classmethod
    def mean(cls, scores: Sequence["Score"]) -> "Score":
        def average(field: str) -> float | None:
            values = [getattr(score, field) for score in scores]
            return None if values[0] is None else float(np.mean(values))

        sums = np.mean([score.sums for score in scores], axis=0)
        return cls(sums, scores[0].rows, average("accuracy"), average("short"))


class Tally:
    """Adds up the losses of a stack of models, a chunk of rows at a time."""

    def __init__(self, stack: int, blocks: Array, loss: Loss) -> None:
        self.blocks, self.loss = np.unique(blocks, return_inverse=True)[1], loss
        self.rows = np.zeros(self.blocks.max() + 1)
        self.sums, self.hits = np.zeros((stack, len(self.rows))), np.zeros(stack)

    def add(self, rows: Array | slice, outputs: Array, targets: Array) -> None:
        """`outputs` (stack x rows x outputs) are in the targets' units, or logits."""
        losses = self.loss.of_arrays(outputs, targets)
        if losses.shape != outputs.shape[:-1]:
            raise SettingError(f"The loss must give a value for each row, not {losses.shape}.")
        if self.loss.classes:
            self.hits += (outputs.argmax(axis=-1) == targets.argmax(axis=-1)).sum(axis=-1)
        blocks, count = self.blocks[rows], len(self.rows)
        self.rows += np.bincount(blocks, minlength=count)
        self.sums += [np.bincount(blocks, row, minlength=count) for row in losses]

    def scores(self) -> list[Score]:
        return [
            Score(sums, self.rows, float(hits / self.rows.sum()) if self.loss.classes else None)
            for sums, hits in zip(self.sums, self.hits, strict=True)
        ]


def unless_beaten(scores: Sequence[Score]) -> int:
    """The first is the favourite, and yields only to a gain of over a paired standard error."""
    gains = [scores[0] - score for score in scores]
    clear = [i for i, gain in enumerate(gains) if gain.loss > gain.se] or [0]
    return min(clear, key=lambda i: scores[i].loss)
