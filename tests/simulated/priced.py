"""Simulated problems with very uneven prices, and exact answers that share no code with ours."""

from dataclasses import dataclass, replace

import numpy as np

from budgetfx.core.arrays import Array


@dataclass(frozen=True)
class PricedWorld:
    """Gaussian inputs of unit variance, linear targets, and a price list in whole money."""

    covariance: Array
    weights: Array  # inputs x targets
    residual: float
    variance: Array
    shared: Array
    cost: Array
    fixed_cost: Array
    installed: Array
    min: Array
    max: Array
    total: float

    @classmethod
    def random(cls, count: int, seed: int, *, correlated: bool) -> "PricedWorld":
        """Dearer instruments are better, and the budget buys a few of the dearest."""
        rng = np.random.default_rng([seed, count])

        def some(values: Array, default: float) -> Array:
            """Each feature is absent from half the problems, and has a third of the contexts."""
            return np.where(rng.random(count) < rng.choice([0, 1 / 3]), values, default)

        cost = np.round(10 ** rng.uniform(0, rng.choice([3, 4, 4]), count))
        installed, least = some(rng.choice([0, 1, 2], count), 0), some(1.0 * (cost < 30), 0)
        fixed_cost = some(np.round(cost.max() * 10 ** rng.uniform(-3, -0.5, count)), 0)
        most = np.maximum(some(rng.choice([1, 1, 2, 5], count), np.inf), installed)
        floor = cost @ np.maximum(least - installed, 0) + fixed_cost @ (least > installed)
        weights = rng.normal(size=(count, rng.choice([1, 1, 3])))
        weights *= rng.exponential(size=(count, 1)) ** rng.choice([0, 1])
        covariance = _correlations(count, rng) if correlated else np.eye(count)
        return cls(
            covariance=covariance,
            weights=weights / np.sqrt(np.trace(weights.T @ covariance @ weights)),
            residual=rng.choice([0.001, 0.03]),
            variance=10 ** rng.uniform(-0.5, 3)
            * cost ** -rng.uniform(0.5, 1.6, rng.choice([1, count])),
            shared=some(rng.uniform(0, 0.8, count), 0),
            cost=cost,
            fixed_cost=fixed_cost,
            installed=installed,
            min=least,
            max=most,
            total=float(np.round(floor + rng.uniform(1, 3) * (cost + fixed_cost).max())),
        )

    @property
    def fields(self) -> dict[str, Array]:
        names = ("variance", "shared", "cost", "fixed_cost", "installed", "min", "max")
        return {name: getattr(self, name) for name in names}

    @property
    def least(self) -> Array:
        return np.maximum(self.min, self.installed)

    def rows(self, count: int, seed: int) -> tuple[Array, Array]:
        """Inputs and targets whose first three fifths have exactly this world's moments."""
        rng, (inputs, targets) = np.random.default_rng(seed), self.weights.shape
        white, first = rng.normal(size=(count, inputs + targets)), count * 3 // 5
        white[:first] = np.linalg.qr(white[:first] - white[:first].mean(axis=0))[0] * first**0.5
        values = white[:, :inputs] @ np.linalg.cholesky(self.covariance).T
        return values, values @ self.weights + (self.residual / targets) ** 0.5 * white[:, inputs:]

    def without(self, contexts: Array) -> "PricedWorld":
        """The same world with some contexts no longer for sale."""
        most = self.max.copy()
        most[contexts] = self.least[contexts]
        return replace(self, max=most)

    def spend(self, units: Array) -> Array:
        opened = (units > 0) & (self.installed == 0)
        return self.cost * (units - self.installed) + self.fixed_cost * opened

    def noise(self, units: Array) -> Array:
        with np.errstate(divide="ignore"):
            return self.variance * (self.shared + (1 - self.shared) / units)

    def loss(self, units: Array) -> float:
        """The least squared error under a plan, summed over the targets."""
        seen, cross = units > 0, self.covariance @ self.weights
        noisy = self.covariance[np.ix_(seen, seen)] + np.diag(self.noise(units)[seen])
        explained = np.vdot(cross[seen], np.linalg.solve(noisy, cross[seen]))
        return float(self.residual + np.vdot(self.weights, cross) - explained)

    def greedy(self) -> Array:
        units, steps = self.least.copy(), np.eye(len(self.cost))
        while True:
            price, now = self.spend(units + 1) - self.spend(units), self.loss(units)
            able = np.flatnonzero(
                (price <= self.total - self.spend(units).sum()) & (units < self.max)
            )
            if not len(able):
                return units
            units[max(able, key=lambda i: (now - self.loss(units + steps[i])) / price[i])] += 1

    def optimum_if_independent(self) -> float:
        """Dynamic programming over money: the least loss of the first inputs, at every budget."""
        spare = int(self.total - self.spend(self.least).sum())
        best = np.zeros(spare + 1)
        for i, strength in enumerate(np.square(self.weights).sum(axis=1)):
            counts = np.arange(self.least[i], min(self.max[i], self.least[i] + spare) + 1)
            price = self.cost[i] * (counts - counts[0]) + self.fixed_cost[i] * (counts[0] == 0)
            price[0] = 0
            precision = counts / (self.variance[i] * (self.shared[i] * counts + 1 - self.shared[i]))
            before, best = best, np.full(spare + 1, np.inf)
            for money, left in zip(price.astype(int), strength / (1 + precision), strict=True):
                if money > spare:
                    break
                np.minimum(best[money:], before[: spare + 1 - money] + left, out=best[money:])
        return float(self.residual + best[-1])


def _correlations(count: int, rng: np.random.Generator) -> Array:
    """A few common factors, or a field over random sites; either may make near copies."""
    if rng.random() < 0.5:
        loadings = rng.normal(size=(count, rng.choice([2, 5, 10])))
        common = loadings @ loadings.T
    else:
        places = rng.random((count, 2))
        distance = np.linalg.norm(places[:, None] - places, axis=2) / rng.uniform(0.2, 1)
        common = np.exp(-(distance ** rng.choice([1, 2])))
    common /= np.sqrt(np.outer(common.diagonal(), common.diagonal()))
    own = 10 ** rng.uniform(-2, -0.3)
    return (1 - own) * common + own * np.eye(count)
