"""What can be measured, and the data that say what measuring it is worth."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Generic, Protocol, TypeVar, runtime_checkable

import numpy as np

from budgetfx.core.arrays import Array
from budgetfx.core.errors import DataError
from budgetfx.core.losses import Loss, Squared


@dataclass(frozen=True, kw_only=True)
class Context:
    """One thing that can be bought more or less of. Several may observe one column.

    `variance` and `shared` hold one entry per column. A context of bags has no columns, and
    `variance=(0,)` if its items come free. `min` and `max` count installed units.
    """

    name: str
    columns: tuple[str, ...] = ()
    variance: tuple[float, ...] = ()
    shared: tuple[float, ...] = ()
    assumed: tuple[bool, ...] = field(default=(), compare=False)  # which variances are guesses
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

    inputs: Array  # rows x columns, in the order that the contexts first name them; NaN is a hole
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


@runtime_checkable
class BagGenerator(Protocol):
    """A source that draws bags afresh."""

    def draw(self, rows: int, seed: int) -> Draws: ...


class Measurement(Protocol):
    """Turns the truth into what a plan would observe. Learners use what each kind adds to this."""

    divisible: ClassVar[bool]  # whether a fraction of a unit means something
    reach: ClassVar[float]  # times a usual budget that can still be simulated

    @property
    def contexts(self) -> tuple[Context, ...]: ...

    @property
    def assumed_noise(self) -> float | None:
        """dataset.noise, if any variance had to be assumed."""
        ...

    def quieter(self, factor: float) -> "Measurement":
        """The same, with every assumed variance multiplied."""
        ...

    def observed(self, units: Array) -> dict[str, bool]:
        """The name of each thing that can be observed, and whether this plan does."""
        ...

    def describe(self, split: Any) -> dict[str, Any]:
        """Columns of a table about the data, in which a misread file would show."""
        ...


SplitT = TypeVar("SplitT")


@dataclass(frozen=True, kw_only=True)
class Problem(Generic[SplitT]):
    """A measurement of some contexts, split data and a loss."""

    measurement: Measurement
    train: SplitT
    validation: SplitT
    test: SplitT | None
    outputs: tuple[str, ...]  # target names, or class labels
    loss: Loss = field(default_factory=Squared)
    rotates: bool = False  # whether any training block could as well have validated
    notes: tuple[str, ...] = ()  # whole sentences on how the data were read
    facts: dict[str, Any] = field(default_factory=dict)  # counts for summary.json
    reader: Any = None  # fitted to these data; it is saved with the run, to read new ones

    @property
    def contexts(self) -> tuple[Context, ...]:
        return self.measurement.contexts

    def without_test(self) -> "Problem[SplitT]":
        """Return what an allocator may see."""
        return replace(self, test=None)


TableProblem = Problem[Rows]
BagSplit = Bags | BagGenerator
BagProblem = Problem[BagSplit]


@runtime_checkable
class Dataset(Protocol):
    """Anything with these two methods can be planned for."""

    def load(self, seed: int) -> Problem[Any]:
        """Read or simulate the data; `seed` deals the split."""
        ...

    def fingerprint(self) -> str:
        """Return text that changes whenever the data do, such as a hash of the file."""
        ...
