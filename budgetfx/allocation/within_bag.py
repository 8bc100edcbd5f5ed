"""Continuous units for a mean-embedding model, from the covariance of features within bags.

Drawing n of a context's N items adds V (1 / n - 1 / N) to its mean embedding, V being that
covariance. So the ridge has a closed form for any units, and for given weights w the best spend is
proportional to sqrt(cost w'Vw). The two steps alternate.
"""

import numpy as np
from scipy.linalg import block_diag

from budgetfx.allocation.rounding import spread
from budgetfx.measurement.sampled import Pool, draw, wanted_items
from budgetfx.plan import Market
from budgetfx.problem import Array
from budgetfx.training.bags import Split
from budgetfx.training.embedding import EmbeddingLearner, design
from budgetfx.training.learner import Stream

BAGS = 1_024
DEPTH = 32  # items of each context that stand for the bag
ROUNDS = 10


class Spread:
    """The mean embedding of each bag and context, and the covariance within them."""

    def __init__(self, learner: EmbeddingLearner, split: Split) -> None:
        seed = learner.setup.seed_of(Stream.SURROGATE)
        pool = Pool(draw(split, BAGS, seed, every_bag=False), DEPTH)
        self.learner, self.available, self.targets = learner, pool.available, pool.targets
        self.seen = np.maximum(pool.held.sum(axis=2), 1)
        means, self.covariances = [], []
        for context in range(pool.held.shape[1]):
            items, held = pool.items[:, context], pool.held[:, context, :, None]
            flat = items.reshape(-1, items.shape[-1])
            values = learner.statistic(flat, np.full(len(flat), context)).reshape(
                *held.shape[:2], -1
            )
            means.append((values * held).sum(axis=1) / self.seen[:, context, None])
            deviations = ((values - means[-1][:, None]) * held).reshape(len(flat), -1)
            freedom = max((self.seen[:, context] - 1).sum(), 1)
            self.covariances.append(deviations.T @ deviations / freedom)
        self.means = np.stack(means, axis=1)

    def under(self, units: Array) -> tuple[Array, Array, Array]:
        """Return the design without noise, the noise's covariance, and each context's weight."""
        counts = np.minimum(wanted_items(self.learner.problem.contexts, units), self.available)
        parts = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        added = parts**2 * np.maximum(0, 1 / np.maximum(counts, 1e-9) - 1 / self.seen)
        blocks = (
            size * one for size, one in zip(added.mean(axis=0), self.covariances, strict=True)
        )
        inputs = design(self.means * counts[..., None], counts)
        return inputs, block_diag(*blocks), np.sqrt(np.square(parts).mean(axis=0))


def learn_units(learner: EmbeddingLearner, markets: list[Market]) -> Array:
    train, held = (Spread(learner, s) for s in (learner.problem.train, learner.problem.validation))
    learned = []
    for market in markets:
        units = spread(market, np.ones(len(market.cost)))
        for _ in range(ROUNDS):
            inputs, noise, parts = train.under(units)
            weights, _ = learner.ridge(
                inputs, train.targets, held.under(units)[0], held.targets, noise
            )
            blocks = weights.reshape(len(units), learner.width, -1)
            variance = np.einsum("gft,gfh,ght->g", blocks, np.stack(train.covariances), blocks)
            units = spread(market, parts * np.sqrt(market.cost * np.maximum(variance, 0)))
        learned.append(units)
    return np.stack(learned)
