"""What the studies of kernel regression share: simulated bags and a peer."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, KFold

from budgetfx.core.arrays import Array


def spread_bags(sizes: Sequence[int], features: int, seed: int) -> tuple[list[Array], Array]:
    """Simulate Gaussian bags whose noisy label depends on their mean and their spread."""
    rng = np.random.default_rng(seed)
    means, spreads = rng.uniform(-1, 1, len(sizes)), rng.uniform(0.5, 1.5, len(sizes))
    bags = [
        rng.normal(mean, spread, (size, features))
        for mean, spread, size in zip(means, spreads, sizes, strict=True)
    ]
    return bags, np.sin(2 * means) + 2 * spreads + rng.normal(0, 0.1, len(sizes))


def peer_set_kernel(bags: Sequence[Array], width: float, others: Sequence[Array] = ()) -> Array:
    """The set kernel by `rbf_kernel` in blocks; without `others`, the upper triangle only."""

    def blocks(group: Sequence[Array]) -> list[tuple[slice, Array, Array, Array]]:
        step, made = max(1, 1000 * len(group) // sum(map(len, group))), []
        for at in range(0, len(group), step):
            sizes = np.array([len(bag) for bag in group[at : at + step]])
            items = np.concatenate(group[at : at + step])
            made.append((slice(at, at + step), items, np.cumsum(sizes) - sizes, sizes))
        return made

    rows, gram = blocks(bags), np.zeros((len(bags), len(others or bags)))
    columns = blocks(others) if others else rows
    for index, (i, a, a_starts, a_sizes) in enumerate(rows):
        for j, b, b_starts, b_sizes in columns[0 if others else index :]:
            sums = np.add.reduceat(rbf_kernel(a, b, gamma=0.5 / width**2), b_starts, axis=1)
            gram[i, j] = np.add.reduceat(sums, a_starts, axis=0) / np.outer(a_sizes, b_sizes)
    return gram if others else np.triu(gram) + np.triu(gram, 1).T


def peer_search(grams: Sequence[Array], labels: Array, train: Array) -> tuple[int, Any]:
    """Grid-search `KernelRidge` over Gram matrices, two outer kernels and nine penalties.

    Return the best matrix's position, and a function from inner products with the `train` rows,
    and squared norms, to predictions. Labels are centred, because it fits no intercept.
    """
    centre, tried = labels[train].mean(), []
    for index, whole in enumerate(grams):
        gram = whole[np.ix_(train, train)]
        own = np.diagonal(gram)
        unit = np.median(own[:, None] + own - 2 * gram)

        def linear(products: Array, norms: Array) -> Array:
            return products

        def gaussian(products: Array, norms: Array, own: Array = own, unit: float = unit) -> Array:
            return np.exp((2 * products - norms[:, None] - own) / (4 * unit))

        for outer, scale in ((linear, unit), (gaussian, 1.0)):
            grid = GridSearchCV(
                KernelRidge(kernel="precomputed"),
                {"alpha": scale * np.logspace(-6, 2, 9)},
                scoring="neg_mean_squared_error",
                cv=KFold(5, shuffle=True, random_state=0),
            )
            tried.append((grid.fit(outer(gram, own), labels[train] - centre), index, outer))
    best, index, chosen = max(tried, key=lambda entry: entry[0].best_score_)
    return index, lambda products, norms: centre + best.predict(chosen(products, norms))
