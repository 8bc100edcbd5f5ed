"""The moments that a table would have without its holes, by the EM algorithm for a Gaussian."""

import math
from dataclasses import replace

import numpy as np

from budgetfx.core.arrays import Array
from budgetfx.core.losses import Loss
from budgetfx.core.problem import Rows
from budgetfx.core.scaling import Scaling
from budgetfx.core.weights import part_of, relative
from budgetfx.learners.parts.moments import SecondMoments
from budgetfx.measurement.holes import Pattern, filled, with_holes_drawn

ITERATIONS, TOLERANCE = 12, 1e-4  # from the regressions' start, more changes no loss
MOST_WORK = 3e9  # multiplications in one iteration
MOST_COLUMNS = 600  # the start takes their fourth power
RIDGE = 1e-8  # keeps exact copies, and classes that sum to one, invertible


class Completion:
    """Standardises a table's columns and targets, and knows what their holes are likely to hold.

    `twins` gives each target's place among the columns, where the targets are inputs too.
    """

    def __init__(self, inputs: Array, rows: Rows, loss: Loss, twins: Array | None) -> None:
        targets, weights = rows.targets, rows.weights
        self.columns = Scaling.of_columns(inputs, weights)
        self.targets = Scaling.of_targets(targets, loss, weights)
        self.twins, self.covariance = twins, None
        holes, width = np.isnan(inputs), inputs.shape[1]
        work = holes.any(axis=1).sum() * width**2 + (holes.sum(axis=1) ** 3.0).sum()
        if not holes.any() or width > min(MOST_COLUMNS, len(inputs)):
            # Dividing by the part observed keeps products between columns unbiased.
            values, goals = self.columns.apply(inputs), self.targets.apply(targets)
            if holes.any():
                values /= np.maximum(1 - holes.mean(axis=0), 0.05)
            for part in () if weights is None else (values, goals):
                part *= np.sqrt(relative(weights, len(part)))[:, None]
            self.moments = SecondMoments.of(values, goals)
            return
        some = slice(None, None, math.ceil(work / MOST_WORK))
        joined = self._joined(inputs[some], targets[some])
        mean, joint = gaussian_moments(joined, part_of(weights, some))
        own = np.arange(width, len(mean)) if twins is None else twins
        self._unit = 1.0 if twins is None else self.columns.scale[twins] / self.targets.scale
        self.columns = replace(self.columns, centre=self.columns.undo(mean[:width]))
        self.targets = replace(self.targets, centre=self.targets.undo(mean[own] * self._unit))
        baseline = float((joint[own, own] * self._unit**2).sum())
        gram = joint[:width, :width].copy()
        self.moments = SecondMoments(joint[:width, own] * self._unit, baseline, gram=gram)
        self.covariance, self._own = joint + RIDGE * np.eye(len(joint)), own

    def _joined(self, inputs: Array, targets: Array) -> Array:
        values = self.columns.with_holes(inputs)
        return (
            values if self.twins is not None else np.hstack([values, self.targets.apply(targets)])
        )

    def drawn(self, inputs: Array, targets: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return standardised inputs, and targets in their own units, with each hole drawn."""
        if self.covariance is None:
            return self.columns.apply(inputs), np.where(
                np.isnan(targets), self.targets.centre, targets
            )
        values = with_holes_drawn(self.covariance, self._joined(inputs, targets), rng)
        goals = self.targets.undo(values[:, self._own] * self._unit)
        return values[:, : inputs.shape[1]], np.where(np.isnan(targets), goals, targets)


def gaussian_moments(
    values: Array,
    weights: Array | None = None,
    prior: tuple[Array, Array] | None = None,
    trust: float = 0.0,
) -> tuple[Array, Array]:
    """The mean and covariance of greatest likelihood, given rows with holes.

    A `prior` mean and covariance are the start, and holes are filled with that part of it.
    """
    mean, covariance = prior or _by_regressions(values)
    steady = trust * covariance + RIDGE * np.eye(len(mean))
    order = np.lexsort(np.packbits(np.isnan(values), axis=1).T)  # like patterns together
    values, shares = values[order], relative(weights, len(values))[order, None]
    for _ in range(ITERATIONS):
        before, unknown = covariance, np.zeros(covariance.size)

        def add(pattern: Pattern, _: Array, unknown: Array = unknown) -> None:
            cells = pattern.places[:, :, None] * values.shape[1] + pattern.places[:, None]
            spread = shares[pattern.rows, None] * pattern.covariance
            unknown += np.bincount(cells.ravel(), spread.ravel(), len(unknown))

        rows = filled(np.linalg.inv((1 - trust) * before + steady), values - mean, add)
        shift = shares[:, 0] @ rows / len(rows)
        mean, rows = mean + shift, (rows - shift) * np.sqrt(shares)
        covariance = (rows.T @ rows + unknown.reshape(before.shape)) / len(rows)
        covariance = (covariance + covariance.T) / 2
        if np.abs(covariance - before).max() < TOLERANCE:
            break
    return mean, covariance


def _by_regressions(values: Array) -> tuple[Array, Array]:
    """Regress each column on those with fewer holes.

    That is the exact answer for sites that start late or end early, on which EM is slowest.
    """
    order = np.argsort(np.isnan(values).sum(axis=0), kind="stable")
    done = np.asfortranarray(np.column_stack([np.ones(len(values)), values[:, order]]))
    products = np.zeros((done.shape[1],) * 2)
    products[0, 0], unknown = len(done), np.zeros(done.shape[1])
    for j in range(1, done.shape[1]):
        holes, known = np.isnan(column := done[:, j]), done[:, :j]
        if holes.any():
            column[holes], absent, seen = 0, known[holes], max(len(done) - holes.sum(), 1)
            gram, cross = products[:j, :j] - absent.T @ absent, column @ known
            # The ridge matters only where a column has about as few values as regressors.
            weights = np.linalg.solve(gram + (RIDGE * seen + (j / seen) ** 2) * np.eye(j), cross)
            column[holes] = absent @ weights
            left = max(column[~holes] @ column[~holes] - cross @ weights, 0)
            unknown[j] = holes.sum() * left / max(seen - j, 1)
        products[j, : j + 1] = products[: j + 1, j] = column @ done[:, : j + 1]
    products, back = (products + np.diag(unknown)) / len(done), np.argsort(order) + 1
    return products[0, back], products[np.ix_(back, back)] - np.outer(*[products[0, back]] * 2)
