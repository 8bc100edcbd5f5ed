"""What can be measured, and the data that say what measuring it is worth."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, Generic, Literal, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from budgetfx.errors import DataError

Array = NDArray[Any]
Loss = Literal["squared", "log"]


@dataclass(frozen=True, kw_only=True)
class Context:
    """One thing that can be measured more or less.

    `variance` and `shared` hold one entry per column. A context of bags has no columns, and
    `variance=(0,)` if its items come free. `min` and `max` count installed units.
    """

    name: str
    columns: tuple[str, ...] = ()
    variance: tuple[float, ...] = ()
    shared: tuple[float, ...] = ()
    cost: float = 1.0
    fixed_cost: float = 0.0
    min: float = 0.0
    max: float = math.inf
    installed: float = 0.0
    position: tuple[float, float] | None = None  # latitude and longitude, for the map

    def __post_init__(self) -> None:
        amounts = (self.fixed_cost, self.min, self.installed, *self.variance)
        rules = {
            "cost must be above 0": 0 < self.cost < math.inf,
            "variance, fixed_cost, min and installed must be 0 or more": all(
                0 <= amount < math.inf for amount in amounts
            ),
            "shared must be from 0 to 1": all(0 <= part <= 1 for part in self.shared),
            f"max ({self.max:g}) is below min ({self.min:g})": self.max >= self.min,
            f"max ({self.max:g}) is below installed ({self.installed:g})": (
                self.max >= self.installed
            ),
        }
        for message, holds in rules.items():
            if not holds:
                raise DataError(f"Context {self.name!r}: {message}.")

    @property
    def free(self) -> bool:
        """Whether it is always observed, exactly, and so never bought."""
        return bool(self.variance) and not any(self.variance)


@dataclass(frozen=True)
class Rows:
    """Rows of a table, in the file's own units."""

    inputs: Array  # rows x columns, in the order of the contexts' columns; NaN is a hole
    targets: Array  # rows x outputs; classes are one-hot
    blocks: Array  # rows; equal integers mark rows that count once in a standard error


@dataclass(frozen=True)
class Bags:
    """Stored bags: ragged and finite."""

    items: Array  # items x features, finite, sorted by bag and then by context
    sizes: Array  # bags x contexts, the number of items held
    targets: Array  # bags x outputs; classes are one-hot; no columns if unlabelled
    ids: Array  # bags, as text

    def take(self, bags: Array) -> "Bags":
        """Return the bags at the given positions, in that order."""
        totals = self.sizes.sum(axis=1)
        starts, lengths = (np.cumsum(totals) - totals)[bags], totals[bags]
        shifts = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
        items = self.items[shifts + np.arange(lengths.sum())]
        return Bags(items, self.sizes[bags], self.targets[bags], self.ids[bags])


class Draws(Protocol):
    """Bags whose items stand in a fixed random order, so that a plan takes the first n."""

    targets: Array  # rows x outputs
    blocks: Array  # rows
    available: Array  # rows x contexts; inf where items never run out

    def items(self, context: int, start: int, stop: int) -> Array:
        """Return rows x (stop - start) x features; places past `available` hold anything finite."""
        ...


class BagGenerator(Protocol):
    """A source that draws bags afresh."""

    def draw(self, rows: int, seed: int) -> Draws: ...


SplitT = TypeVar("SplitT")


@dataclass(frozen=True, kw_only=True)
class Problem(Generic[SplitT]):
    """Contexts, split data and a loss."""

    contexts: tuple[Context, ...]
    train: SplitT
    validation: SplitT
    test: SplitT | None
    outputs: tuple[str, ...]  # target names, or class labels under log loss
    loss: Loss = "squared"
    assumed_noise: float | None = None  # dataset.noise, if any variance had to be assumed
    notes: tuple[str, ...] = ()  # whole sentences on how the data were read
    facts: dict[str, Any] = field(default_factory=dict)  # counts for summary.json
    reading: dict[str, Any] = field(default_factory=dict)  # JSON recipe for reading new data

    def without_test(self) -> "Problem[SplitT]":
        """Return what an allocator may see."""
        return replace(self, test=None)


TableProblem = Problem[Rows]
BagProblem = Problem[Bags | BagGenerator]


class Dataset(Protocol):
    """Typed settings that know how to become a problem."""

    def load(self, seed: int) -> Problem[Any]:
        """Read or simulate the data; `seed` deals the split."""
        ...

    def fingerprint(self) -> str:
        """Return a hash of the data behind the settings, without parsing them."""
        ...
