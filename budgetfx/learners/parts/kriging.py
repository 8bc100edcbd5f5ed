"""Gaussian processes over sites, and the field that they make of a log.

A site's value is its own mean plus that row's departure from it. Each has a process. A new site is
A x, for the logged values x, plus what neither process can tell from them. So the field has the
covariance A S A' + R: S is the log's own, and R is 0 at logged sites. That keeps whatever the log
shows and no stationary kernel can.
"""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, DotProduct, Matern, WhiteKernel

from budgetfx.core.arrays import Array
from budgetfx.core.problem import Rows
from budgetfx.core.scaling import Scaling
from budgetfx.core.weights import part_of, relative
from budgetfx.learners.parts.completion import gaussian_moments
from budgetfx.measurement.holes import likeliest_mean

FITTED_SITES = 100  # that the kernel's few settings are fitted to; all of them then predict
FITTED_ROWS = 20_000
SIZES, LENGTHS = (1e-4, 1e2), (0.02, 50)  # bounds, in standard units


def _size(value: float) -> ConstantKernel:
    return ConstantKernel(value, SIZES)


def _draws(covariance: Array) -> Array:
    """Sites x as many draws, whose mean products are the covariance."""
    values, vectors = np.linalg.eigh(covariance)
    return vectors * np.sqrt(len(values) * np.maximum(values, 0))


def _fitted(kernel: Any, places: Array, draws: Array) -> Any:
    """The likeliest kernel, plus a nugget. `draws` are sites x independent draws, of mean 0."""
    unit = float(np.square(draws).mean()) or 1.0
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = GaussianProcessRegressor(kernel + WhiteKernel(0.05, (1e-5, 10)))
        found = model.fit(places, draws / unit**0.5).kernel_
    return ConstantKernel(unit, "fixed") * found.k1 + WhiteKernel(unit * found.k2.noise_level)


class Process:
    """A fitted kernel, conditioned on the logged sites, and checked by leaving each one out."""

    def __init__(self, kernel: Any, places: Array, draws: Array) -> None:
        count, self.kernel, self.places = len(draws), kernel.k1, places
        self.link = self.kernel(places, places[:count])
        inverse = np.linalg.inv(kernel(places[:count]))
        self.weights = self.link @ inverse
        self.weights[:count] = np.eye(count)
        self.nugget = kernel.k2.noise_level * (np.arange(len(places)) >= count)
        self.errors = np.square(inverse @ draws / inverse.diagonal()[:, None]).mean(axis=1)
        # The left-out sites did help to fit the kernel, which flatters a single draw most.
        self.errors *= 1 + len(kernel.theta) / draws.size
        self.promised = float((1 / inverse.diagonal()).sum())
        self.scale = self.errors.sum() / self.promised  # of R

    def left(self, rows: Array, columns: Array) -> Array:
        """A block of R."""
        if not (len(rows) and len(columns)):
            return np.zeros((len(rows), len(columns)))
        block = self.kernel(self.places[rows], self.places[columns])
        block += (rows[:, None] == columns) * self.nugget[rows, None] - self.weights[
            rows
        ] @ self.link[columns].T
        return block * (self.scale * np.outer(self.nugget[rows] > 0, self.nugget[columns] > 0))

    def left_variances(self) -> Array:
        own = self.kernel.diag(self.places) + self.nugget - (self.weights * self.link).sum(axis=1)
        return self.scale * own * (self.nugget > 0)


class Field:
    """Variables are the logged sites, any other logged columns, and then the new sites."""

    def __init__(self, places: Array, logged: int, rows: Rows) -> None:
        some = slice(None, None, -(-len(rows) // FITTED_ROWS))
        values, weights, width = (
            rows.inputs[some],
            part_of(rows.weights, some),
            rows.all_inputs.shape[1],
        )
        lengths, fitted = np.ones(places.shape[1]), _best_logged(values[:, :logged])
        smooth, rough = Matern(lengths, LENGTHS, 1.5), Matern(1.0, LENGTHS, 0.5)
        kernel = _size(0.5) + _size(0.5) * smooth + _size(0.05) * rough
        kernel = _fitted(kernel, places[fitted], _draws(_by_differences(values[:, fitted])))

        # With few rows the log's covariance is mostly luck; the kernel's is worth a row a site.
        own = Scaling.of_columns(values, weights)
        prior = np.diag(own.scale**2)
        prior[:logged, :logged] = kernel(places[:logged])
        trust = logged / (logged + len(values) / np.square(relative(weights, len(values))).mean())
        unseen = np.isnan(values).all(axis=0)
        own = Scaling(
            np.where(unseen, own.centre[fitted].mean(), own.centre), np.sqrt(prior.diagonal())
        )
        units = np.outer(own.scale, own.scale)
        start = likeliest_mean(np.linalg.inv(prior / units), own.with_holes(values)), prior / units
        shift, covariance = gaussian_moments(own.with_holes(values), weights, start, trust)
        means, covariance = own.undo(shift), covariance * units
        self.covariance = covariance + trust * (prior - covariance)
        self.departures = Process(kernel, places, _draws(covariance[:logged, :logged]))

        level = means[:logged].mean()
        kernel, apart = (
            _size(0.3) * DotProduct(1.0, "fixed") + _size(0.3) * smooth,
            means[:logged, None] - level,
        )
        self.levels = Process(_fitted(kernel, places[fitted], apart[fitted]), places, apart)

        # A column with no position has no R, like any logged site.
        self.site = np.concatenate(
            [np.arange(logged), np.zeros(width - logged, int), np.arange(logged, len(places))]
        )
        self.mean = np.append(
            means, level + self.levels.weights[logged:] @ (means[:logged] - level)
        )
        new = np.pad(self.departures.weights[logged:], [(0, 0), (0, width - logged)])
        self.mixing = np.vstack([np.eye(width), new])
        self.mixed = self.mixing @ self.covariance
        self.left_variances = (self.departures.left_variances() + self.levels.left_variances())[
            self.site
        ]
        self.variances = (self.mixed * self.mixing).sum(axis=1) + self.left_variances

    def left(self, rows: Array, columns: Array) -> Array:
        sites = self.site[rows], self.site[columns]
        return self.departures.left(*sites) + self.levels.left(*sites)

    def block(self, rows: Array, columns: Array) -> Array:
        return self.mixed[rows] @ self.mixing[columns].T + self.left(rows, columns)

    @property
    def errors(self) -> Array:
        """Each logged site's mean squared error, when all the others predict it."""
        return self.departures.errors + self.levels.errors

    @property
    def correction(self) -> float:
        """How many times larger those are than the processes said."""
        return float(self.errors.sum() / (self.departures.promised + self.levels.promised))


def _best_logged(values: Array) -> Array:
    """Some of the sites that have fewest holes."""
    seen = np.isfinite(values).mean(axis=0)
    good = np.flatnonzero(seen >= min(0.9, np.sort(seen)[-max(5, len(seen) // 2)]))
    return good[np.unique(np.linspace(0, len(good) - 1, FITTED_SITES).astype(int))]


def _by_differences(values: Array) -> Array:
    """The covariance, from each pair's differences: so holes blur nothing that is shared."""
    seen, centred = np.isfinite(values) * 1.0, Scaling.of_columns(values)
    own, counts = np.nan_to_num(values - centred.centre), np.maximum(seen.T @ seen, 1)
    sums, squares = own.T @ seen, (own**2).T @ seen
    apart = (squares + squares.T - 2 * own.T @ own) / counts - ((sums - sums.T) / counts) ** 2
    # Each site's variance is taken from the rows' mean, which every row has.
    centring = np.eye(len(apart)) - 1 / len(apart)
    middle = own.sum(axis=1) / np.maximum(seen.sum(axis=1), 1)
    link = centring @ (((own - middle[:, None]) * seen).T @ middle / counts.diagonal())
    return middle.var() + link[:, None] + link - centring @ apart @ centring / 2
