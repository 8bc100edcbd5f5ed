"""What a prediction costs when it is wrong."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import log_softmax

from budgetfx.core.arrays import Array
from budgetfx.core.errors import SettingError


class Loss(ABC):
    """A name, a link, and a value for each row. To add one, define `name` and `__call__`."""

    name: ClassVar[str]
    link: ClassVar[str] = "identity"  # or softmax: outputs are logits, and targets are one-hot
    # If set, shifting both arguments changes nothing, and scaling both by a gives a^power times the
    # loss. Networks then train in standard units, where float32 is enough.
    power: ClassVar[float | None] = None

    @property
    def title(self) -> str:
        """What reports call the mean over rows."""
        return f"{self.name} loss"

    @property
    def classes(self) -> bool:
        return self.link == "softmax"

    @abstractmethod
    def __call__(self, predicted: Any, actual: Any) -> Any:
        """Tensors of (..., rows, targets), in the targets' units -> (..., rows)."""

    def of_arrays(self, predicted: Array, actual: Array) -> Array:
        import torch

        pair = (torch.tensor(values, dtype=torch.float64) for values in (predicted, actual))
        return self(*torch.broadcast_tensors(*pair)).detach().numpy()


class PlainLoss(Loss):
    """A loss written in operators alone, which serve arrays and tensors alike."""

    def of_arrays(self, predicted: Array, actual: Array) -> Array:
        return np.asarray(self(predicted, actual))


@dataclass(frozen=True)
class Squared(PlainLoss):
    """Squared error, whose best prediction is the mean."""

    name, power, title = "squared", 2, "mean squared error"

    def __call__(self, predicted: Any, actual: Any) -> Any:
        return ((predicted - actual) ** 2).mean(-1)


@dataclass(frozen=True)
class Absolute(PlainLoss):
    """Absolute error, whose best prediction is the median."""

    name, power, title = "absolute", 1, "mean absolute error"

    def __call__(self, predicted: Any, actual: Any) -> Any:
        return abs(predicted - actual).mean(-1)


@dataclass(frozen=True)
class Pinball(PlainLoss):
    """The loss whose best prediction is a quantile."""

    name, power = "pinball", 1
    quantile: float = 0.9

    def __post_init__(self) -> None:
        if not 0 < self.quantile < 1:
            raise SettingError(f"loss.quantile must be between 0 and 1, not {self.quantile}.")

    @property
    def title(self) -> str:
        return f"pinball loss at {self.quantile:g}"

    def __call__(self, predicted: Any, actual: Any) -> Any:
        short = actual - predicted
        return (abs(short) / 2 + (self.quantile - 0.5) * short).mean(-1)


@dataclass(frozen=True)
class LogLoss(Loss):
    """Minus the log of the probability given to the true class."""

    name, link, power = "log", "softmax", 0

    def __call__(self, predicted: Any, actual: Any) -> Any:
        return -(predicted.log_softmax(-1) * actual).sum(-1)

    def of_arrays(self, predicted: Array, actual: Array) -> Array:
        return -(log_softmax(predicted, axis=-1) * actual).sum(-1)
