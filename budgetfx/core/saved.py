"""A fitted model as plain data, and what it predicts."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from scipy.special import softmax

from budgetfx.core.arrays import Array

NORMAL_90 = 1.6449  # standard deviations on each side of a 90% interval


@dataclass(frozen=True)
class SavedModel:
    kind: str  # the file under learners/ whose `predict` applies it
    meta: dict[str, Any]  # JSON
    arrays: dict[str, Array]


@dataclass(frozen=True)
class Prediction:
    mean: Array  # rows x outputs; for classes, their probabilities
    std: Array | None = None  # rows x outputs; not for classes
    doubt: Array | None = None  # the variance that holes add
    notes: tuple[str, ...] = ()

    @classmethod
    def linked(cls, outputs: Array, link: str, notes: Iterable[str] = ()) -> "Prediction":
        return cls(softmax(outputs, axis=1) if link == "softmax" else outputs, notes=tuple(notes))
