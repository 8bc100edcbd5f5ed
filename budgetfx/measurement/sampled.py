"""Items really drawn from bags, and the sums of a statistic over them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from budgetfx.core.arrays import Array
from budgetfx.core.errors import LimitError
from budgetfx.core.problem import Bags, BagSplit, Context, Draws
from budgetfx.core.weights import evened
from budgetfx.kernels.inputs import ranks
from budgetfx.measurement.donors import Donors

Statistic = Callable[[Array, Array], Array]  # items x features, their contexts -> items x width

MAX_GENERATED = 5_000  # items per context and bag
SHUFFLED_ITEMS = 4_000_000  # in all the shuffles that are held at once
CHUNK_VALUES = 2_000_000  # of the statistic, computed at a time
# For sums that no plan has asked for yet. With stored bags, every fold keeps its own.
SPARE_BYTES, STORED_SPARE_BYTES = 100_000_000, 16_000_000


@dataclass(frozen=True)
class SampledItems:
    """The measurement of bags: a unit is an item, drawn without replacement."""

    divisible: ClassVar[bool] = False
    reach: ClassVar[float] = 4**2  # every item has to be drawn
    assumed_noise: ClassVar[None] = None
    contexts: tuple[Context, ...]
    item_shape: tuple[int, ...] = (-1,)  # items are held flat; an image is channels x side x side
    population: bool = False  # whether a stored bag lists all its members
    depths: tuple[int, ...] = ()  # if stored bags are samples: the items that each is filled to

    def quota(self, units: Array) -> Array:
        """The items that a plan asks for: its units, and all there are where they come free."""
        return np.array(
            [
                (np.inf if c.free else n) if c.availability else 0
                for c, n in zip(self.contexts, units, strict=True)
            ],
            float,
        )

    def wanted(self, units: Array) -> Array:
        """The items that a model counts on. More than a pilot can show are not credited."""
        return np.minimum(self.quota(units), self.depths or np.inf)

    def draw(self, split: BagSplit, rows: int, seed: int, *, every_bag: bool = True) -> Draws:
        """Return about `rows` bags; with `every_bag`, all stored ones where they are more."""
        if not isinstance(split, Bags):
            return split.draw(rows, seed)
        rng = np.random.default_rng(seed)
        if len(split.sizes) > rows and not every_bag:
            split = split.take(rng.choice(len(split.sizes), rows, replace=False))
        return StoredDraws(split, -(-rows // len(split.sizes)), rng, self.depths)

    def failing(self, context: int) -> "SampledItems":
        contexts = list(self.contexts)
        contexts[context] = replace(contexts[context], availability=0)
        return replace(self, contexts=tuple(contexts))

    def doubts(self, units: Array) -> dict[str, "SampledItems"]:
        return {}

    def quieter(self, factor: float) -> "SampledItems":
        return self

    def observed(self, units: Array) -> dict[str, bool]:
        return {c.name: bool(n) for c, n in zip(self.contexts, self.wanted(units), strict=True)}

    def describe(self, split: BagSplit) -> dict[str, Any]:
        """How many items each context has in a bag, which is all that a plan can draw."""
        if not isinstance(split, Bags):
            return {}
        return {
            "column": [context.name for context in self.contexts],
            "fewest_items": split.sizes.min(axis=0),
            "median_items": np.median(split.sizes, axis=0),
            "most_items": split.sizes.max(axis=0),
            "bags_without": (split.sizes == 0).mean(axis=0),
        }


def pilot_depths(sizes: Array) -> tuple[int, ...]:
    """As many items as a quarter of the bags hold; beyond that, nearly all would be lent."""
    own = (column[column > 0] if column.any() else [1] for column in sizes.T)
    return tuple(round(np.quantile(column, 0.75, method="lower")) for column in own)


class StoredDraws:
    """Each of the bags `repeats` times, its items drawn without replacement.

    Given `depths`, every bag has that many items of each context: its own, and then lent ones.
    Weighted bags come as often as their weights ask, and a weighted bag has its effective size.
    """

    def __init__(
        self, bags: Bags, repeats: int, rng: np.random.Generator, depths: Sequence[int] = ()
    ) -> None:
        count, sizes = len(bags.sizes), bags.sizes.ravel()
        self.bags, self.rows = bags, np.tile(np.arange(count), repeats)
        turns = np.arange(repeats).repeat(count)
        if bags.importance is not None:
            rows = evened(bags.importance, count, max(repeats, 2) * count)
            order = rng.permutation(len(rows))
            self.rows, turns = rows[order], ranks(np.bincount(rows))[order]
        self.blocks = self.rows if bags.groups is None else bags.groups[self.rows]
        self.targets = bags.targets[self.rows]
        self._own = np.round(bags.effective).astype(int)[self.rows]
        self.available = np.broadcast_to(depths, self._own.shape) if depths else self._own
        self._starts = (np.cumsum(sizes) - sizes).reshape(bags.sizes.shape)[self.rows]
        # Large bags share a few shuffles between repeats, each read from its own random place.
        shuffles = int(np.clip(SHUFFLED_ITEMS // max(len(bags.items), 1), 1, repeats))
        cell = np.repeat(np.arange(len(sizes)), sizes)
        self._orders = np.argsort(cell + 0.5 * rng.random((shuffles, len(cell))), axis=1)
        self._shuffle = (turns % shuffles)[:, None]
        self._offsets = rng.integers(np.maximum(self._own, 1))
        if bags.weights is not None:
            self._ladder = np.cumsum(bags.shares[self._orders])
            self._offsets = self._offsets + rng.random(self._own.shape)
        self._lent = {}
        if len(short := np.flatnonzero((self._own < self.available).any(axis=0))):
            donors, self._turns = Donors(bags, rng), rng.integers(2**30, size=(len(self.rows), 1))
            self._lent = {
                context: donors.lend(context, depths[context]) for context in short.tolist()
            }

    def items(self, context: int, start: int, stop: int) -> Array:
        size = np.maximum(self._own[:, context, None], 1)
        place = (self._offsets[:, context, None] + np.arange(start, stop)) % size
        first = self._shuffle * len(self.bags.items) + self._starts[:, context, None]
        if self.bags.weights is not None:  # even steps along the weights take each by its own
            held = self.bags.sizes[self.rows, context, None]
            place = np.searchsorted(self._ladder, first + place * held / size) - first
            place = place.clip(0, np.maximum(held - 1, 0))
        place = self._orders.take(first + place, mode="clip")
        if (lent := self._lent.get(context)) is not None:
            other = lent[self.rows[:, None], (self._turns + np.arange(start, stop)) % lent.shape[1]]
            place = np.where(np.arange(start, stop) < self._own[:, context, None], place, other)
        return self.bags.items[place]


def some_bags(split: BagSplit, rows: int, depth: int, seed: int) -> Bags:
    """Return at most `rows` different bags; generated ones hold `depth` items of each context."""
    if isinstance(split, Bags):
        return split.take(np.sort(np.random.default_rng(seed).permutation(len(split.ids))[:rows]))
    pool = Pool(split.draw(rows, seed), depth)
    return Bags(pool.items[pool.held], pool.held.sum(axis=2), pool.targets, np.arange(rows))


def short_fraction(bags: Bags, wanted: Array) -> float:
    """The fraction of bags that hold fewer items than the plan buys, in any context."""
    return float(((bags.sizes < wanted) & np.isfinite(wanted)).any(axis=1).mean())


class Sampler:
    """Observes fixed draws under any plan, computing the statistic of each item about once."""

    def __init__(self, draws: Draws, statistic: Statistic) -> None:
        self.draws, self.statistic = draws, statistic
        probe = draws.items(0, 0, 1)[:, 0]
        width = statistic(probe[:1], np.zeros(1, dtype=int)).shape[-1]
        self._chunk = max(1, CHUNK_VALUES // (len(probe) * max(width, probe.shape[1])))
        nothing = np.zeros((len(probe), width), dtype=np.float32)
        self._sums = [{0: nothing} for _ in range(draws.available.shape[1])]
        stored = isinstance(draws, StoredDraws)
        self._spare = (STORED_SPARE_BYTES if stored else SPARE_BYTES) // nothing.nbytes

    def observe(self, wanted: Array) -> tuple[Array, Array]:
        """Return sums (rows x contexts x width) and counts (rows x contexts)."""
        counts = np.minimum(wanted, self.draws.available)
        most = counts.max(axis=0)
        if (most[np.isinf(self.draws.available[0])] > MAX_GENERATED).any():
            raise LimitError(
                f"Generated bags are limited to {MAX_GENERATED} items a context; lower the budget."
            )
        sums = [self._sum(context, int(count)) for context, count in enumerate(most)]
        return np.stack(sums, axis=1), counts.astype(np.float32)

    def _sum(self, context: int, count: int) -> Array:
        known = self._sums[context]
        done = max(size for size in known if size <= count)
        total = known[done]
        for start in range(done, count, self._chunk):
            places = np.arange(start, min(start + self._chunk, count))
            items = self.draws.items(context, start, places[-1] + 1)
            flat = items.reshape(-1, items.shape[-1])
            values = self.statistic(flat, np.full(len(flat), context)).reshape(*items.shape[:2], -1)
            held = places < self.draws.available[:, context, None]
            for i, place in enumerate(places.tolist()):
                total = total + values[:, i] * held[:, i, None]
                if self._spare > 0:  # a search asks for the counts in between next
                    known[place + 1], self._spare = total, self._spare - 1
        known[count] = total
        return total


def observe_collected(bags: Bags, statistic: Statistic, wanted: Array) -> tuple[Array, Array]:
    """Return sums and counts. Items beyond the plan sharpen a mean, but add no weight."""
    cells = np.arange(bags.sizes.size).repeat(bags.sizes.ravel())
    contexts, counts = cells % len(wanted), np.minimum(bags.sizes, wanted).astype(np.float32)
    width = statistic(bags.items[:1], contexts[:1]).shape[-1]
    sums, step = np.zeros((bags.sizes.size, width)), max(1, CHUNK_VALUES // width)
    for part in (slice(start, start + step) for start in range(0, len(cells), step)):
        values = statistic(bags.items[part], contexts[part]) * bags.shares[part, None]
        own, starts = np.unique(cells[part], return_index=True)
        sums[own] += np.add.reduceat(values, starts)
    scale = (counts / np.maximum(bags.sizes, 1))[..., None]
    return (sums.reshape(*counts.shape, width) * scale).astype(np.float32), counts


class Pool:
    """The first few items of every context of some bags, held for reuse."""

    def __init__(self, draws: Draws, depth: int) -> None:
        contexts = range(draws.available.shape[1])
        self.items = np.stack([draws.items(context, 0, depth) for context in contexts], axis=1)
        self.available, self.targets = draws.available, draws.targets
        self.held = np.arange(depth) < draws.available[:, :, None]  # rows x contexts x depth
