"""What is believed of a bag's context means, and of its label, before any item is drawn.

Means are laid out context by context, each with an entry for every feature.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import nnls

from budgetfx.core.arrays import Array
from budgetfx.core.limits import require_memory
from budgetfx.kernels.inputs import inverse_or_zero
from budgetfx.learners.parts.completion import gaussian_moments
from budgetfx.regression.ridge import RidgeSums


class Prior(NamedTuple):
    """The first axis is the bags; a length of 1 serves them all."""

    mean: Array  # bags x means
    covariance: Array  # bags x means x means
    cross: Array  # bags x means x outputs
    label: Array  # bags x outputs
    variance: Array  # bags x outputs
    scatter: Array  # bags x 1; how much more than usual the items of each vary


class Summary(NamedTuple):
    """Bags as a linear model sees them."""

    means: Array  # bags x contexts x features; 0 where there is no item
    sizes: Array  # bags x contexts
    known: Array  # bags x covariates


def _clipped(matrix: Array) -> Array:
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * np.maximum(values, 0)) @ vectors.T


@dataclass(frozen=True)
class SamplePrior:
    """For bags that are samples. Their sizes say nothing, so every bag has one covariance."""

    regression: Array  # (1 + covariates) x (means + outputs)
    joint: Array  # of what that leaves

    @classmethod
    def fit(
        cls, bags: Summary, targets: Array, within: Array, scatter: Array, importance: Array | None
    ) -> "SamplePrior":
        count, held = len(targets), bags.sizes > 0
        means = np.where(held[..., None], bags.means, np.nan).reshape(count, -1)
        mean, joint = gaussian_moments(np.hstack([means, targets, bags.known]), importance)
        x, own = slice(means.shape[1]), slice(means.shape[1] + targets.shape[1])
        y, z = slice(x.stop, own.stop), slice(own.stop, None)
        slopes = np.linalg.lstsq(joint[z, z], joint[z, own], rcond=1e-9)[0]
        joint = joint[own, own] - joint[own, z] @ slopes
        # Of the part of the means that the label does not explain, some is the pilot's own noise.
        explained = joint[x, y] @ np.linalg.lstsq(joint[y, y], joint[y, x], rcond=1e-9)[0]
        left, parts = joint[x, x] - explained, (held / np.maximum(bags.sizes, 1)).sum(axis=0)
        noise = block_diag(*within * (parts / np.maximum(held.sum(axis=0), 1))[:, None, None])
        ridge = (
            x.stop / count * np.diag(left.diagonal())
        )  # few bags overstate how means move together
        joint[x, x] = explained + _clipped(left - noise) + ridge
        return cls(np.vstack([mean[own] - mean[z] @ slopes, slopes]), joint)

    def of(self, bags: Summary) -> Prior:
        expected, x = _with_one(bags.known) @ self.regression, bags.means[0].size
        joint = self.joint[None]
        variance = self.joint.diagonal()[None, x:]
        return Prior(
            expected[:, :x],
            joint[:, :x, :x],
            joint[:, :x, x:],
            expected[:, x:],
            variance,
            np.ones((1, 1)),
        )


@dataclass(frozen=True)
class PopulationPrior:
    """For bags whose sizes are known.

    The bag's own mean t follows its covariates and its make-up W. Its contexts lie about t by
    a - W'a, where each a has its context's usual value, and varies by more where members are few.
    The label is linear in all of these.
    """

    overall: Array  # (1 + covariates + contexts) x features
    overall_spread: Array  # features x features
    smallness: Array  # that spread is multiplied by [0] + [1] / members
    usual: Array  # contexts x features
    context_spread: Array  # features x features
    within: Array  # contexts x features x features; a varies by this over its members
    growth: Array  # larger bags are more mixed: that is multiplied by [0] x members ^ [1]
    label: Array  # (1 + covariates + contexts + features + means) x outputs
    residual: Array  # outputs

    @classmethod
    def fit(
        cls, bags: Summary, targets: Array, within: Array, scatter: Array, importance: Array | None
    ) -> "PopulationPrior":
        (shares, mixing), held = _make_up(bags.sizes), bags.sizes > 0
        overall, given = (
            np.einsum("bc,bcf->bf", shares, bags.means),
            np.hstack([bags.known, shares]),
        )
        apart = (bags.means - overall[:, None]) * held[..., None]
        usual = np.linalg.lstsq(mixing[held], apart[held], rcond=1e-9)[0]
        # A bag with more of a context that is usually high is expected to be higher by as much.
        weights, missed = _ridge(given, overall - shares @ usual)
        weights[-len(usual) :] += usual
        squares = np.square(missed / (missed.std(axis=0) + 1e-12)).mean(axis=1)
        smallness = nnls(_with_one(1 / bags.sizes.sum(axis=1, keepdims=True)), squares)[0]
        left, pull = (apart - mixing @ usual)[held], mixing[held] ** 2
        growth = _growth(bags.sizes, scatter)
        few = pull * (_scatter(growth, bags.sizes) / np.maximum(bags.sizes, 1))[np.nonzero(held)[0]]
        # Strata that divide the same people, as kinds of school do, differ by less than chance.
        typical = within.mean(axis=0).diagonal()
        terms = np.column_stack(
            [pull.sum(axis=1), few @ (within.diagonal(0, 1, 2) / typical).mean(axis=1)]
        )
        weight = 1 / (terms.sum(axis=1) + 1e-9)
        chance = min(
            nnls(terms * weight[:, None], (left**2 / typical).mean(axis=1) * weight)[0][1], 1
        )
        spread = left.T @ left - chance * np.tensordot(few.sum(axis=0), within, 1)
        spread, within = _clipped(spread) / max(pull.sum(), 1e-9), chance * within

        pooled, flat = np.hstack([given, overall]), apart.reshape(len(apart), -1)
        fits = [_ridge(np.hstack([pooled, used * flat]), targets) for used in (0, 1)]
        label, errors = min(fits, key=lambda fit: np.square(fit[1]).mean())
        overall_spread, residual = missed.T @ missed / len(missed), np.square(errors).mean(axis=0)
        return cls(
            weights, overall_spread, smallness, usual, spread, within, growth, label, residual
        )

    def of(self, bags: Summary) -> Prior:
        (shares, mixing), (count, contexts, features) = _make_up(bags.sizes), bags.means.shape
        size = contexts * features
        require_memory(
            48 * count * size**2, "The population model", "Use fewer features or contexts."
        )
        given = _with_one(np.hstack([bags.known, shares]))
        mean = ((given @ self.overall)[:, None] + mixing @ self.usual).reshape(count, size)
        scale = _with_one(1 / bags.sizes.sum(axis=1, keepdims=True)) @ self.smallness
        scatter = _scatter(self.growth, bags.sizes)
        own = (
            self.context_spread
            + self.within * (scatter / np.maximum(bags.sizes, 1))[..., None, None]
        )
        covariance = np.einsum("bck,bdk,bkfg->bcfdg", mixing, mixing, own, optimize=True)
        covariance += scale[:, None, None, None, None] * self.overall_spread[:, None]
        covariance = covariance.reshape(count, size, size)
        direct, pooled, apart = np.split(self.label, [given.shape[1], given.shape[1] + features])
        apart = apart.reshape(contexts, features, -1)
        slopes = shares[..., None, None] * pooled
        slopes += np.einsum("bck,cfo->bkfo", mixing * (bags.sizes > 0)[..., None], apart)
        slopes = slopes.reshape(count, size, -1)
        cross, label = covariance @ slopes, given @ direct + np.einsum("bm,bmo->bo", mean, slopes)
        return Prior(
            mean, covariance, cross, label, (slopes * cross).sum(axis=1) + self.residual, scatter
        )


def _growth(sizes: Array, scatter: Array) -> Array:
    """Fit each bag's variance, over the usual one, as a power of its members."""
    members, seen = sizes.sum(axis=1), scatter > 0
    if seen.sum() < 3 or not np.ptp(members[seen]):
        return np.array([1.0, 0.0])
    power = np.clip(np.polyfit(np.log(members[seen]), np.log(scatter[seen]), 1)[0], 0, 1)
    return np.array([np.mean(scatter[seen] / members[seen] ** power), power])


def _scatter(growth: Array, sizes: Array) -> Array:
    return growth[0] * sizes.sum(axis=1, keepdims=True) ** growth[1]


def _make_up(sizes: Array) -> tuple[Array, Array]:
    """Each context's part W of its bag, and I - 1W'."""
    shares = sizes / sizes.sum(axis=1, keepdims=True)
    return shares, np.eye(sizes.shape[1]) - shares[:, None]


def _with_one(values: Array) -> Array:
    return np.column_stack([np.ones(len(values)), values])


def _ridge(inputs: Array, targets: Array) -> tuple[Array, Array]:
    """An intercept and weights, with the penalty that leave-one-out chooses, and its errors."""
    scale = inverse_or_zero(np.where(np.ptp(inputs, axis=0) > 1e-12, inputs.std(axis=0), 0))
    sums = RidgeSums(targets)
    sums.add(inputs * scale, slice(None))
    ridge = (fit := sums.path().fit()).ridge
    weights = ridge.basis @ (ridge.projected * ridge.inverse)
    return np.vstack(
        [ridge.intercept - ridge.centre @ weights, scale[:, None] * weights]
    ), fit.residuals
