"""Items that a pilot bag lacks, lent by bags that look like it.

How many items a pilot happened to hold says nothing about a filled quota, so a model must not see
it. Repeating a bag's own items would still show it, in their spread. A lent item tells no more of
the bag than its own items do, so a loss can only be overstated.
"""

import numpy as np
from scipy.special import softmax

from budgetfx.core.arrays import Array
from budgetfx.core.problem import Bags

DONORS = 256  # bags that may lend, which bounds the work
LENT_ITEMS = 64  # for each bag and context; a bag's repeated draws take different ones
CHUNK_BAGS = 4_096


class Donors:
    """A lender is drawn by how likely its mean is to have given the borrower's items."""

    def __init__(self, bags: Bags, rng: np.random.Generator) -> None:
        self.bags, self.rng, sizes = bags, rng, bags.sizes
        self.starts = (np.cumsum(sizes) - sizes.ravel()).reshape(sizes.shape)
        sums, totals = np.zeros((*sizes.shape, bags.items.shape[1])), sizes.sum(axis=1)[:, None]
        sums[sizes > 0] = np.add.reduceat(bags.items, self.starts[sizes > 0], dtype=float)
        usual = sums.sum(axis=0) / np.maximum(sizes.sum(axis=0), 1)[:, None]
        self.means = (sums.sum(axis=1) - sizes @ usual) / totals
        spread = (
            bags.items.var(axis=0, dtype=float)
            - sizes.sum(axis=0) @ (usual - bags.items.mean(axis=0, dtype=float)) ** 2 / totals.sum()
        )
        among = (totals * self.means**2).sum(axis=0)
        within = (spread * totals.sum() - among) / max(totals.sum() - len(sizes), 1)
        self.errors = np.maximum(within, 1e-3 * spread + 1e-300) / totals
        self.between = np.maximum((self.means**2 - self.errors).mean(axis=0), 0)

    def lend(self, context: int, count: int) -> Array:
        """Return bags x at least `count` places among the items."""
        sizes, count = self.bags.sizes[:, context], max(count, LENT_ITEMS)
        if not sizes.any():
            return self.rng.integers(len(self.bags.items), size=(len(sizes), count))
        donors = self.rng.permutation(np.flatnonzero(sizes))[:DONORS]
        chunks = np.array_split(np.arange(len(sizes)), -(-len(sizes) // CHUNK_BAGS))
        lenders = donors[np.vstack([self._chosen(bags, donors, count) for bags in chunks])]
        first, size = self.starts[lenders, context], sizes[lenders]
        if self.bags.weights is None:
            return first + self.rng.integers(size)
        marks = first + size * self.rng.random(size.shape)
        return np.searchsorted(np.cumsum(self.bags.shares), marks).clip(first, first + size - 1)

    def _chosen(self, bags: Array, donors: Array, count: int) -> Array:
        trust = self.between / (self.between + self.errors[donors])
        theirs = trust * self.means[donors]
        doubt = (self.between * (1 - trust)).mean(axis=0) + self.errors[bags]
        likelihood = (self.means[bags] / doubt) @ theirs.T - 0.5 / doubt @ (theirs**2).T
        likelihood[bags[:, None] == donors] = -1e300
        ladder = np.cumsum(softmax(likelihood, axis=1), axis=1) + np.arange(len(bags))[:, None]
        luck = self.rng.random((len(bags), count)) + np.arange(len(bags))[:, None]
        return np.searchsorted(ladder.ravel(), luck) % len(donors)
