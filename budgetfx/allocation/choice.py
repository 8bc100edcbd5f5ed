"""Choosing among plans whose losses were measured, and so hold some luck."""

from collections.abc import Sequence

import numpy as np

from budgetfx.training.score import Score


def unless_beaten(scores: Sequence[Score]) -> int:
    """The first is the favourite, and yields only to a gain of over a paired standard error."""
    gains = [scores[0] - score for score in scores]
    clear = [i for i, gain in enumerate(gains) if gain.loss > gain.se] or [0]
    return min(clear, key=lambda i: scores[i].loss)


def expected_losses(scores: Sequence[Score], even: Score, caution: float) -> np.ndarray:
    """Each loss, plus so many standard errors of its difference from an even split's."""
    return np.array([score.loss + caution * (score - even).se for score in scores])
