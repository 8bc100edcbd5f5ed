"""Simulated problems with known answers, shared by the tests, the checks and the benchmarks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import brentq, minimize

from budgetfx.core.arrays import Array
from budgetfx.core.problem import Bags, Context, Problem, Rows
from budgetfx.measurement.gaussian import GaussianSensors
from budgetfx.measurement.sampled import SampledItems


@dataclass(frozen=True)
class Given:
    """A dataset that is a problem already."""

    problem: Any

    def load(self, seed: int) -> Problem[Any]:
        return self.problem

    def fingerprint(self) -> str:
        return "simulated"


def sensors(count: int, **fields: Sequence[float]) -> tuple[Context, ...]:
    """Contexts x0, x1, ... of one column each; `fields` give a value for every context."""
    contexts = []
    for i in range(count):
        own: dict[str, Any] = {name: float(values[i]) for name, values in fields.items()}
        noise = {"variance": (own.pop("variance", 1.0),), "shared": (own.pop("shared", 0.0),)}
        own["free"] = noise["variance"] == (0,)
        contexts.append(Context(name=f"x{i}", columns=(f"x{i}",), **noise, **own))
    return tuple(contexts)


def table(inputs: Array, targets: Array, contexts: Sequence[Context], **more: Any) -> Given:
    """Rows in order, in 25 blocks dealt 15/5/5."""
    targets = targets.reshape(len(inputs), -1)
    blocks = np.arange(len(inputs)) * 25 // len(inputs)
    parts = (blocks < 15, (blocks >= 15) & (blocks < 20), blocks >= 20)
    train, validation, test = (Rows(inputs, targets, blocks).take(i) for i in parts)
    outputs = tuple(f"y{i}" for i in range(targets.shape[1]))
    return Given(
        Problem(
            measurement=GaussianSensors(tuple(contexts)),
            rotates=True,
            train=train,
            validation=validation,
            test=test,
            outputs=outputs,
            **more,
        )
    )


@dataclass(frozen=True)
class LinearWorld:
    """Correlated Gaussian inputs and a linear target, with unequal costs and noise."""

    covariance: Array
    weights: Array
    residual: float
    cost: Array
    variance: Array

    @classmethod
    def random(cls, count: int, seed: int, *, factors: int = 3) -> "LinearWorld":
        rng = np.random.default_rng(seed)
        loadings = rng.normal(size=(count, factors)) / factors**0.5
        return cls(
            covariance=loadings @ loadings.T + np.diag(rng.uniform(0.3, 1, count)),
            weights=rng.normal(size=count) * rng.exponential(size=count),
            residual=0.1,
            cost=rng.uniform(0.5, 2, count).round(1),
            variance=rng.uniform(0.3, 3, count),
        )

    def sample(self, rows: int, seed: int) -> tuple[Array, Array]:
        rng = np.random.default_rng([seed, 1])
        root = np.linalg.cholesky(self.covariance)
        inputs = rng.normal(size=(rows, len(root))) @ root.T
        return inputs, inputs @ self.weights + self.residual**0.5 * rng.normal(size=rows)

    def dataset(self, rows: int, seed: int, **fields: Sequence[float]) -> Given:
        given: dict[str, Any] = {"cost": self.cost, "variance": self.variance} | fields
        return table(*self.sample(rows, seed), sensors(len(self.cost), **given))

    def seen_in(self, rows: Rows) -> "LinearWorld":
        """The world whose moments are exactly those of some rows."""
        moments = np.cov(np.hstack([rows.inputs, rows.targets]).T, bias=True)
        covariance, cross = moments[:-1, :-1], moments[:-1, -1]
        weights = np.linalg.solve(covariance, cross)
        residual = moments[-1, -1] - cross @ weights
        return replace(self, covariance=covariance, weights=weights, residual=residual)

    def loss(self, units: Array, shared: Array | float = 0.0) -> float:
        """The least expected squared error under a plan."""
        seen, cross = units > 0, self.covariance @ self.weights
        noise = (self.variance * (shared + (1 - shared) / np.where(seen, units, 1)))[seen]
        noisy = self.covariance[np.ix_(seen, seen)] + np.diag(noise)
        explained = cross[seen] @ np.linalg.solve(noisy, cross[seen])
        return float(self.residual + self.weights @ cross - explained)

    def optimum(self, total: float) -> float:
        """The least of MSE(w) + (sum sqrt(c v) |w|)^2 / B, by a general solver on w+ and w-."""
        price, count = np.sqrt(self.cost * self.variance), len(self.cost)

        def objective(parts: Array) -> tuple[float, Array]:
            error = parts[:count] - parts[count:] - self.weights
            slope, penalty = 2 * self.covariance @ error, np.tile(price, 2) @ parts
            gradient = np.concatenate([slope, -slope]) + 2 * penalty * np.tile(price, 2) / total
            return self.residual + error @ slope / 2 + penalty**2 / total, gradient

        bounds, options = [(0, None)] * (2 * count), {"ftol": 1e-15, "gtol": 1e-12}
        start = np.maximum(0, np.concatenate([self.weights, -self.weights]))
        return float(minimize(objective, start, jac=True, bounds=bounds, options=options).fun)

    def extra_cost(self, units: Array) -> float:
        """What equal spend, in continuous units, needs beyond the plan's cost to match it."""

        def excess(total: float) -> float:
            return self.loss(total / len(self.cost) / self.cost) - self.loss(units)

        return float(brentq(excess, 1e-6, 1e9) / (self.cost @ units) - 1)


def hidden_effects(rows: int, seed: int) -> pd.DataFrame:
    """Twelve inputs, and a target x0^2 + x1 x2 that no linear model can see."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 12)), columns=[f"x{i}" for i in range(12)])
    return frame.assign(y=frame.x0**2 + frame.x1 * frame.x2 + 0.1 * rng.normal(size=rows))


def spread_bags(bags: int, seed: int, *, size: int = 30, telling: int = 2) -> Bags:
    """Four contexts with the same mean. The label is the log spread of one of them."""
    rng = np.random.default_rng(seed)
    log_spreads = rng.uniform(-1, 1, (bags, 4))
    items = np.exp(log_spreads)[:, :, None] * rng.normal(size=(bags, 4, size))
    ids = np.arange(bags).astype(str)
    return Bags(items.reshape(-1, 1), np.full((bags, 4), size), log_spreads[:, [telling]], ids)


def bag_problem(bags: Bags) -> Given:
    order = np.arange(len(bags.ids))
    parts = np.split(order, [len(order) * 3 // 5, len(order) * 4 // 5])
    train, validation, test = (bags.take(part) for part in parts)
    contexts = tuple(Context(name=f"c{i}") for i in range(bags.sizes.shape[1]))
    return Given(
        Problem(
            measurement=SampledItems(contexts),
            train=train,
            validation=validation,
            test=test,
            outputs=("y",),
        )
    )


def long_table(bags: Bags) -> pd.DataFrame:
    """One-feature bags as a user would hold them."""
    bag, context = np.divmod(np.repeat(np.arange(bags.sizes.size), bags.sizes.ravel()), 4)
    return pd.DataFrame(
        {
            "bag": bags.ids[bag],
            "stratum": np.char.add("c", context.astype(str)),
            "answer": bags.items[:, 0],
            "y": bags.targets[bag, 0],
        }
    )
