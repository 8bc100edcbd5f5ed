"""What can be measured, and the data that say what measuring it is worth."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Generic, NamedTuple, Protocol, TypeVar, runtime_checkable

import numpy as np

from budgetfx.core.arrays import Array
from budgetfx.core.errors import DataError
from budgetfx.core.losses import Loss, Squared
from budgetfx.core.weights import part_of, relative_in_runs

AMBIENT_FIELDS = ("ambient", "ambient2", "ambient3")  # three fit any five instruments closely


@dataclass(frozen=True, kw_only=True)
class Context:
    """One thing that can be bought more or less of. Several may observe one column.

    `variance`, `relative` and `shared` hold one entry per column, or none where nothing is stated.
    A context of bags has no columns. `min` and `max` count installed units.
    """

    name: str
    columns: tuple[str, ...] = ()
    instrument: str | None = None
    free: bool = False  # always observed, exactly, and so never bought
    variance: tuple[float, ...] = ()
    relative: tuple[float, ...] = ()  # standard deviation, as a part of the reading
    shared: tuple[float, ...] = ()  # the part of the variance that its units share
    assumed: tuple[bool, ...] = field(default=(), compare=False)  # which variances are guesses
    common: float = 0.0  # the part that all units of the instrument share, at every site
    ambient: tuple[
        float, ...
    ] = ()  # correlations with disturbances that all instruments at a site feel
    gain: float = 1.0  # a raw reading is offset + gain x what is described here
    offset: float = 0.0
    persistence: float = 0.0  # correlation of an error with the row before
    availability: float = 1.0  # the chance that a unit reports
    cost: float = 1.0
    fixed_cost: float = 0.0
    min: float = 0.0
    max: float = math.inf
    installed: float = 0.0
    position: tuple[float, float] | None = None  # latitude and longitude, for the map

    def __post_init__(self) -> None:
        amounts = (self.fixed_cost, self.min, self.installed, *self.variance, *self.relative)
        rules = {
            "cost must be above 0": 0 < self.cost < math.inf,
            "variance, errors, fixed_cost, min and installed must be 0 or more": all(
                0 <= amount < math.inf for amount in amounts
            ),
            "shared must be from 0 to 1": all(0 <= part <= 1 for part in self.shared),
            "common must be from 0 to 1 less shared": 0
            <= self.common
            <= 1 + 1e-9 - max(self.shared or [0]),
            "ambient squared must not exceed shared": self.felt
            <= 1e-3 + min(self.shared or [1 - self.common]),
            "gain must be above 0": 0 < self.gain < math.inf and math.isfinite(self.offset),
            "persistence must be 0 or more, and below 1": 0 <= self.persistence < 1,
            "availability must be from 0 to 1": 0 <= self.availability <= 1,
            f"max ({self.max:g}) is below min ({self.min:g})": self.max >= self.min,
            f"max ({self.max:g}) is below installed ({self.installed:g})": (
                self.max >= self.installed
            ),
        }
        for message, holds in rules.items():
            if not holds:
                raise DataError(f"Context {self.name!r}: {message}.")

    @property
    def felt(self) -> float:
        """The part of the variance that is ambient."""
        return sum(loading**2 for loading in self.ambient)

    @property
    def exact(self) -> bool:
        return bool(self.variance) and not any(self.variance + self.relative)


@dataclass(frozen=True)
class Rows:
    """Some rows of a table, in the file's own units. Folds share the table, and copy nothing."""

    all_inputs: Array  # rows x columns, in the order that the contexts first name them
    all_targets: Array  # rows x outputs; classes are one-hot. In both, NaN is a hole.
    all_blocks: Array  # equal integers mark rows that count once in a standard error
    places: Array | None = None  # which of the rows these are
    all_steps: Array | None = None  # whole time steps, by which earlier rows are found
    unlabelled: Array | None = None  # rows of no split, which any may remember
    all_weights: Array | None = None

    def __len__(self) -> int:
        return len(self.all_blocks if self.places is None else self.places)

    def _own(self, values: Array) -> Array:
        return values if self.places is None else values[self.places]

    @property
    def positions(self) -> Array:
        return np.arange(len(self)) if self.places is None else self.places

    @property
    def inputs(self) -> Array:
        return self._own(self.all_inputs)

    @property
    def targets(self) -> Array:
        return self._own(self.all_targets)

    @property
    def blocks(self) -> Array:
        return self._own(self.all_blocks)

    @property
    def weights(self) -> Array | None:
        return None if self.all_weights is None else self._own(self.all_weights)

    @property
    def steps(self) -> Array:
        return self.positions if self.all_steps is None else self._own(self.all_steps)

    def take(self, rows: Array) -> "Rows":
        return replace(self, places=self.positions[rows])

    def plus(self, other: "Rows") -> "Rows":
        """These and some more of the same table."""
        return replace(self, places=np.union1d(self.positions, other.positions))


class Readings(NamedTuple):
    """What was collected under a table's plan."""

    values: Array  # rows x funded readings
    steps: Array


@dataclass(frozen=True)
class Bags:
    """Stored bags: ragged and finite."""

    items: Array  # items x features, finite, sorted by bag and then by context
    sizes: Array  # bags x contexts, the number of items held
    targets: Array  # bags x outputs; classes are one-hot; no columns if unlabelled
    ids: Array  # bags, as text
    groups: Array | None = None  # equal numbers mark bags that count once in a standard error
    members: Array | None = None  # bags x contexts, in the population that was drawn from
    weights: Array | None = None  # of each item, within its bag
    importance: Array | None = None  # the weight of each bag

    @cached_property
    def shares(self) -> Array:
        """The items' weights, with a mean of 1 in each context of a bag."""
        if self.weights is None:
            return np.ones(len(self.items))
        return relative_in_runs(self.weights, self.sizes.ravel())

    @cached_property
    def effective(self) -> Array:
        """Bags x contexts: how many unweighted items would give as sure a mean."""
        if self.weights is None:
            return self.sizes
        cells = np.arange(self.sizes.size).repeat(self.sizes.ravel())
        squares = np.bincount(cells, self.shares**2, self.sizes.size).reshape(self.sizes.shape)
        return self.sizes**2 / np.maximum(squares, 1)

    def between(self, start: int, stop: int) -> "Bags":
        """Return a run of the bags, without copying their items."""
        first, run = self.sizes[:start].sum(), slice(start, stop)
        return self._part(run, slice(first, first + self.sizes[run].sum()))

    def take(self, bags: Array) -> "Bags":
        """Return the bags at the given positions, in that order."""
        totals = self.sizes.sum(axis=1)
        starts, lengths = (np.cumsum(totals) - totals)[bags], totals[bags]
        shifts = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
        return self._part(bags, shifts + np.arange(lengths.sum()))

    def _part(self, bags: Array | slice, items: Array | slice) -> "Bags":
        return Bags(
            self.items[items],
            self.sizes[bags],
            self.targets[bags],
            self.ids[bags],
            part_of(self.groups, bags),
            weights=part_of(self.weights, items),
            importance=part_of(self.importance, bags),
        )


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

    def failing(self, context: int) -> "Measurement":
        """The same, with nothing ever arriving from one context."""
        ...

    def doubts(self, units: Array) -> Mapping[str, "Measurement"]:
        """Other ways that things may be, which would matter to this plan, each under its name."""
        ...

    def observed(self, units: Array) -> Mapping[str, bool | str]:
        """The name of each thing that can be observed, and whether this plan does.

        In place of True there may be a shorter name, which will do as well.
        """
        ...

    def describe(self, split: Any) -> dict[str, Any]:
        """Columns of a table about the data, in which a misread file would show."""
        ...


SHARED_ERROR = "units share most of their error"  # the doubt that the headline shows
SplitT = TypeVar("SplitT")


@dataclass(frozen=True, kw_only=True)
class Problem(Generic[SplitT]):
    """A measurement of some contexts, split data and a loss."""

    measurement: Measurement
    train: SplitT
    validation: SplitT
    test: SplitT | None
    known: SplitT | None = (
        None  # training and validation together, for a fit that needs no stopping
    )
    outputs: tuple[str, ...]  # target names, or class labels
    loss: Loss = field(default_factory=Squared)
    rotates: bool = False  # whether any training block could as well have validated
    deal: Callable[[int], Sequence["Problem[SplitT]"]] | None = None  # folds, then all the data
    times: Any = None  # an index of when each row of a table was logged
    notes: tuple[str, ...] = ()  # whole sentences on how the data were read
    facts: dict[str, Any] = field(default_factory=dict)  # counts for summary.json
    reader: Any = None  # fitted to these data; it is saved with the run, to read new ones

    @property
    def contexts(self) -> tuple[Context, ...]:
        return self.measurement.contexts

    def without_test(self) -> "Problem[SplitT]":
        """Return what an allocator may see."""
        return replace(self, test=None, deal=None)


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
