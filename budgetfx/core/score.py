"""Losses kept per block of rows, so that errors count blocks and comparisons can be paired."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from budgetfx.core.arrays import Array
from budgetfx.core.errors import SettingError
from budgetfx.core.losses import Loss
from budgetfx.core.weights import evened


@dataclass(frozen=True)
class Score:
    sums: Array  # loss summed within each block
    rows: Array  # rows in each block
    accuracy: float | None = None
    short: float | None = None  # the fraction of bags that hold less than the plan
    doubt: float | None = None  # a standard error that all blocks share, and so do not show

    @property
    def loss(self) -> float:
        return float(self.sums.sum() / self.rows.sum())

    @property
    def se(self) -> float:
        blocks = len(self.rows)
        spread = np.square(self.sums - self.loss * self.rows).sum() * blocks / max(blocks - 1, 1)
        return math.hypot(np.sqrt(spread) / self.rows.sum(), self.doubt or 0)

    def __sub__(self, other: "Score") -> "Score":
        """The paired difference."""
        return Score(
            self.sums - other.sums, self.rows, doubt=(self.doubt or 0) - (other.doubt or 0)
        )

    def beats(self, other: "Score") -> bool:
        """Beyond noise: by over two paired standard errors."""
        gain = other - self
        return gain.loss > 2 * gain.se

    @classmethod
    def over_blocks(cls, *scores: "Score") -> "Score":
        """One score in which the blocks of each count as much as those of the others."""
        return cls.joined([cls(s.sums / s.rows.mean(), s.rows / s.rows.mean()) for s in scores])

    @classmethod
    def mean(cls, scores: Sequence["Score"]) -> "Score":
        """Of several plans on the same blocks."""
        return cls(np.mean([one.sums for one in scores], axis=0), scores[0].rows, *_rates(scores))

    @classmethod
    def joined(cls, scores: Sequence["Score"]) -> "Score":
        """Of one method on the blocks of several folds."""
        sums, rows = (
            np.concatenate(part) for part in zip(*((s.sums, s.rows) for s in scores), strict=True)
        )
        return cls(sums, rows, *_rates(scores))

    def interval(self) -> tuple[float, float]:
        """A 95% interval. Losses are skewed, so it is even in their logarithm."""
        reach = float(stdtrit(max(len(self.rows) - 1, 1), 0.975)) * self.se
        if self.loss <= 0 or (self.sums < 0).any():
            return self.loss - reach, self.loss + reach
        return self.loss * math.exp(-reach / self.loss), self.loss * math.exp(reach / self.loss)


def _rates(scores: Sequence[Score]) -> list[float | None]:
    weights = [score.rows.sum() for score in scores]
    each = zip(*((score.accuracy, score.short, score.doubt) for score in scores), strict=True)
    # Folds may choose different models, and to one that fills any quota no bag is short.
    return [
        None if set(own) == {None} else float(np.average([r or 0 for r in own], weights=weights))
        for own in each
    ]


class Simulated(NamedTuple):
    """A model's outputs on draws of some data. Each array has an entry for every draw."""

    rows: Array  # which of the data it is
    outputs: Array  # in the targets' units, or logits
    doubt: Array  # the variance that holes add to each output
    targets: Array
    blocks: Array
    weights: Array | None = None

    @classmethod
    def joined(cls, parts: Sequence["Simulated"]) -> "Simulated":
        fields = zip(*parts, strict=True)
        return cls(*(np.concatenate(field) for field in fields if field[0] is not None))

    def evened(self) -> "Simulated":
        """The same with no weights: heavy draws come more often."""
        places = evened(self.weights, len(self.rows))
        return Simulated(*(field[places] for field in self[:-1]))

    def of_target(self, target: int) -> "Simulated":
        return self._replace(outputs=self.outputs[:, [target]], targets=self.targets[:, [target]])

    def losses(self, loss: Loss) -> Array:
        """Each draw's loss on the targets that it has."""
        holes = np.isnan(self.targets)
        losses = loss.of_arrays(self.outputs, np.where(holes, self.outputs, self.targets))
        if losses.shape != self.rows.shape:
            raise SettingError(f"The loss must give a value for each row, not {losses.shape}.")
        if not holes.any():
            return losses
        return losses / np.where(holes.all(axis=1), np.nan, 1 - holes.mean(axis=1))

    def score(self, loss: Loss) -> Score:
        """Rows count once, however often they were drawn."""
        blocks = np.unique(self.blocks, return_inverse=True)[1]
        weights = np.ones(len(blocks)) if self.weights is None else self.weights
        weights = weights * np.count_nonzero(np.bincount(self.rows)) / len(self.rows)
        sums, rows = np.bincount(blocks, weights * self.losses(loss)), np.bincount(blocks, weights)
        if not loss.classes:
            return Score(sums, rows)
        right = self.outputs.argmax(axis=1) == self.targets.argmax(axis=1)
        return Score(sums, rows, float(weights @ right / rows.sum()))


def unless_beaten(scores: Sequence[Score]) -> int:
    """The first is the favourite, and yields only to a gain of over a paired standard error."""
    gains = [scores[0] - score for score in scores]
    clear = [i for i, gain in enumerate(gains) if gain.loss > gain.se] or [0]
    return min(clear, key=lambda i: scores[i].loss)
