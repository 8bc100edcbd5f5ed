"""Beliefs about one variable. Each is proper by construction.

`encode` maps a belief to two free numbers, measured from a base belief of its family, and `decode`
maps any two numbers back, so that no output of a regression can be improper.
"""

import math
from dataclasses import dataclass
from typing import Any

from budgetfx.core.errors import DataError

FLATTEST = 1e-6  # the least that a message may add, as a share of what the variable had
LOG_LIMIT = 50.0


@dataclass(frozen=True)
class Gaussian:
    mean: float
    variance: float

    def __post_init__(self) -> None:
        if not (math.isfinite(self.mean) and 0 < self.variance < math.inf):
            raise DataError(f"{self} is improper: it needs a finite mean and a variance above 0.")

    def encode(self, base: "Gaussian") -> tuple[float, float]:
        shift = (self.mean - base.mean) / math.sqrt(base.variance)
        return shift, math.log(self.variance / base.variance)

    def decode(self, shift: float, log_ratio: float) -> "Gaussian":
        """Return the belief that `encode` would give as these numbers, with this as the base."""
        return Gaussian(
            self.mean + shift * math.sqrt(self.variance), self.variance * _exp(log_ratio)
        )

    def over(self, incoming: "Gaussian") -> "Gaussian":
        """Return the message that takes `incoming` to this belief.

        If this belief is the wider, no proper message does. The result is then nearly flat, and
        moves `incoming` to this mean while leaving its variance.
        """
        precision = max(1 / self.variance - 1 / incoming.variance, FLATTEST / incoming.variance)
        pull = (self.mean - incoming.mean) / (incoming.variance * precision)
        return Gaussian(self.mean + pull, 1 / precision)

    def kl(self, other: "Gaussian") -> float:
        """Return KL(self || other)."""
        shift, log_ratio = self.encode(other)
        return (shift**2 + math.expm1(log_ratio) - log_ratio) / 2


@dataclass(frozen=True)
class Beta:
    a: float
    b: float

    def __post_init__(self) -> None:
        if not (0 < self.a < math.inf and 0 < self.b < math.inf):
            raise DataError(f"{self} is improper: a and b must be above 0.")

    @property
    def mean(self) -> float:
        return self.a / (self.a + self.b)

    @property
    def variance(self) -> float:
        return self.mean * (1 - self.mean) / (self.a + self.b + 1)

    def encode(self, base: "Beta") -> tuple[float, float]:
        return math.log(self.a / base.a), math.log(self.b / base.b)

    def decode(self, log_a: float, log_b: float) -> "Beta":
        return Beta(self.a * _exp(log_a), self.b * _exp(log_b))

    def over(self, incoming: "Beta") -> "Beta":
        """Return the message that takes `incoming` to this belief, or the nearest proper one."""
        return Beta(max(self.a - incoming.a + 1, FLATTEST), max(self.b - incoming.b + 1, FLATTEST))


Message = Gaussian | Beta


def as_message(belief: Any) -> Message:
    """Keep a Beta a Beta, and match the moments of any other distribution of one variable."""
    if isinstance(belief, Message):
        return belief
    try:
        if type(belief).__name__ == "Beta":
            return Beta(float(belief.concentration1), float(belief.concentration0))
        mean, variance = float(belief.mean), float(belief.variance)
    except DataError:
        raise
    except (AttributeError, TypeError, ValueError, RuntimeError) as error:
        raise DataError(
            f"A {type(belief).__name__} is not a message; give a Gaussian, a Beta, or a torch "
            "distribution of one variable."
        ) from error
    return Gaussian(mean, variance)


def _exp(value: float) -> float:
    return math.exp(min(max(value, -LOG_LIMIT), LOG_LIMIT))
