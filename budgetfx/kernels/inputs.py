"""What kernel models take: distributions, known by a sample or by their Gaussian moments."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from budgetfx.core.arrays import Array
from budgetfx.core.problem import Bags
from budgetfx.core.weights import part_of, relative_in_runs

BLOCK_ITEMS = 256  # rows of a tile, which must stay in cache
SCALING_ITEMS = 200_000


def ranks(sizes: Array) -> Array:
    """Return 0 .. size - 1 for each size in turn."""
    return np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)


def with_contexts(items: Array, contexts: Array, count: int) -> Array:
    """Where there are several contexts, an item's own is one more feature."""
    return np.hstack([items, contexts[:, None] == np.arange(count)]) if count > 1 else items


@dataclass(frozen=True)
class Samples:
    """Ragged bags as windows on one array, so that choosing bags copies no items."""

    items: Array  # items x features, or a vector of objects for a kernel given as a function
    starts: Array  # bags
    sizes: Array  # bags, each at least 1
    weights: Array | None = None  # of the items, with a mean of 1 in each bag
    importance: Array | None = None  # the weight of each bag

    @classmethod
    def of(
        cls,
        items: Array,
        sizes: Array,
        weights: Array | None = None,
        importance: Array | None = None,
    ) -> "Samples":
        """Return bags whose items follow one another."""
        sizes = np.asarray(sizes, dtype=np.int64)
        weights = None if weights is None else relative_in_runs(weights, sizes)
        return cls(items, np.cumsum(sizes) - sizes, sizes, weights, importance)

    @classmethod
    def pooled(cls, bags: Bags) -> "Samples":
        """Pool each bag's contexts."""
        items, (count, contexts) = bags.items, bags.sizes.shape
        context = np.repeat(np.tile(np.arange(contexts), count), bags.sizes.ravel())
        items = with_contexts(items, context, contexts)
        return cls.of(items, bags.sizes.sum(axis=1), bags.weights, bags.importance)

    def __len__(self) -> int:
        return len(self.sizes)

    def take(self, bags: Array | slice) -> "Samples":
        return Samples(
            self.items,
            self.starts[bags],
            self.sizes[bags],
            self.weights,
            part_of(self.importance, bags),
        )

    def gathered(self, positions: Array, sizes: Array) -> "Samples":
        """The same bags, with a copy of just these items."""
        weights = part_of(self.weights, positions)
        return Samples.of(self.items[positions], sizes, weights, self.importance)

    def positions(self) -> Array:
        return np.repeat(self.starts, self.sizes) + ranks(self.sizes)

    def thin(self, size: int | Array, rng: np.random.Generator) -> "Samples":
        """Keep at most `size` items of each bag, drawn without replacement."""
        kept = np.minimum(self.sizes, size)
        shuffled = np.argsort(np.repeat(np.arange(len(self)), self.sizes) + rng.random(self.total))
        chosen = shuffled[ranks(self.sizes) < np.repeat(kept, self.sizes)]
        return self.gathered(self.positions()[chosen], kept)

    @property
    def total(self) -> int:
        return int(self.sizes.sum())

    def blocks(self, items: int = BLOCK_ITEMS) -> Iterator[tuple[Array, Array]]:
        """Yield (bag of each piece, positions as pieces x length), about `items` at a time.

        Bags are cut into pieces and pieces of one length go together, so a sum over a bag's items
        is a sum over an axis, with no padding, however ragged the bags are.
        """
        counts = -(-self.sizes // items)
        owners, offsets = np.repeat(np.arange(len(self)), counts), ranks(counts) * items
        lengths = np.minimum(self.sizes[owners] - offsets, items)
        starts = self.starts[owners] + offsets
        for length in np.unique(lengths):
            pieces, step = np.flatnonzero(lengths == length), items // length
            for first in range(0, len(pieces), step):
                block = pieces[first : first + step]
                yield owners[block], starts[block, None] + np.arange(length)

    def means(self) -> Array:
        sums = np.zeros((len(self), self.items.shape[1]))
        for owners, positions in self.blocks():
            shares = 1 if self.weights is None else self.weights[positions, None]
            np.add.at(sums, owners, (shares * self.items[positions]).sum(axis=1, dtype=float))
        return sums / self.sizes[:, None]

    def location(self) -> tuple[Array, Array]:
        """Return each feature's centre and scale, which is mostly its standard deviation."""
        stride = -(-self.total // SCALING_ITEMS) | 1
        points = self.items[self.positions()[::stride]]
        centre, scale = trimmed_moments(points)
        # By their own deviations, a category's indicator columns would count once each, and a
        # rare one would swamp the rest. Instead, a change of category is a distance of 2, whether
        # it shows in one column or in two that exclude each other.
        low, high = points.min(axis=0).astype(float), points.max(axis=0)
        indicator = ((points == low) | (points == high)).all(axis=0)
        on = (points == high)[:, indicator].astype(np.float32)
        one_hot = (on.T @ on == 0).any(axis=0)
        scale[indicator] = (high - low)[indicator] / np.where(one_hot, np.sqrt(2), 2)
        return centre, scale


@dataclass(frozen=True)
class Beliefs:
    """Gaussian distributions."""

    mean: Array  # rows x features
    covariance: Array  # rows x features if diagonal, or rows x features x features
    importance: Array | None = None  # the weight of each row

    def __len__(self) -> int:
        return len(self.mean)

    def take(self, rows: Array | slice) -> "Beliefs":
        return Beliefs(self.mean[rows], self.covariance[rows], part_of(self.importance, rows))

    @property
    def sizes(self) -> Array:
        """An exact distribution is a bag without end."""
        return np.full(len(self), np.inf)

    def means(self) -> Array:
        return self.mean

    def location(self) -> tuple[Array, Array]:
        """Return each feature's centre and standard deviation, within and between beliefs."""
        full = self.covariance.ndim == 3
        variance = np.diagonal(self.covariance, axis1=1, axis2=2) if full else self.covariance
        centre, between = trimmed_moments(self.mean)
        # The median, because a few nearly flat beliefs would swamp a mean.
        return centre, np.sqrt(between**2 + np.median(variance, axis=0))


Inputs = Samples | Beliefs


def trimmed_moments(points: Array) -> tuple[Array, Array]:
    """Return means and standard deviations, with the outer 1% of each column pulled in.

    One wild value would otherwise squeeze the rest of its column into a point.
    """
    points = points.astype(float)
    low, high = np.quantile(points, [0.005, 0.995], axis=0, method="nearest")
    points = np.where(high > low, np.clip(points, low, high), points)
    return points.mean(axis=0), np.where(np.ptp(points, axis=0) > 0, points.std(axis=0), 0)


def inverse_or_zero(scale: Array) -> Array:
    """Return the factors that standardise columns; a column that never varied is switched off."""
    return np.divide(1, scale, out=np.zeros(len(scale)), where=scale > 0)
