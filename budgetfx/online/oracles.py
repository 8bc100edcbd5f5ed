"""Oracles for two factors: a match between two players, and a logistic link."""

import math

import numpy as np
from scipy.special import log_ndtr

from budgetfx.core.arrays import Array
from budgetfx.online.messages import Beta, Gaussian


def skill_update(winner: Gaussian, loser: Gaussian, beta: float = 25 / 6) -> Gaussian:
    """Return the winner's new belief under TrueSkill with no draws; `beta` is performance noise."""
    spread = math.sqrt(winner.variance + loser.variance + 2 * beta**2)
    lead = (winner.mean - loser.mean) / spread
    surprise = math.exp(-(lead**2) / 2 - log_ndtr(lead)) / math.sqrt(2 * math.pi)
    shrink = surprise * (surprise + lead) * winner.variance / spread**2
    return Gaussian(
        winner.mean + surprise * winner.variance / spread, winner.variance * (1 - shrink)
    )


def logistic_by_quadrature(z: Gaussian, p: Beta) -> Gaussian:
    """Return the Gaussian closest to N(z) Beta(sigmoid(z)), the belief at delta(p - sigmoid(z)).

    The trapezoid rule's steps resolve both the Gaussian and the bend of the sigmoid.
    """
    deviation = math.sqrt(z.variance)
    # The Beta's pull on the mean is at most (a - 1) or (b - 1) times the variance, and a
    # Beta with a peak pulls no further than that peak.
    pull = max(abs(p.a - 1), abs(p.b - 1)) * z.variance
    reach = 9 * deviation + (pull if min(p.a, p.b) < 1 else min(pull, abs(z.mean) + 9))
    step = min(deviation, 1 / math.sqrt(p.a + p.b)) / 2
    offsets = np.linspace(-reach, reach, min(math.ceil(2 * reach / step) + 1, 200_001))
    log_weights = _log_beta(z.mean + offsets, p) - offsets**2 / (2 * z.variance)
    return _weighted(z.mean, offsets, log_weights)


def logistic_by_sampling(
    z: Gaussian, p: Beta, rng: np.random.Generator, particles: int = 500_000
) -> Gaussian:
    """Return the same belief by importance sampling, with the incoming Gaussian as the proposal."""
    offsets = math.sqrt(z.variance) * rng.standard_normal(particles)
    return _weighted(z.mean, offsets, _log_beta(z.mean + offsets, p))


def _log_beta(z: Array, p: Beta) -> Array:
    """Return (a - 1) log sigmoid(z) + (b - 1) log sigmoid(-z)."""
    log_sigmoid = np.minimum(z, 0) - np.log(1 + np.exp(-np.abs(z)))
    return (p.a + p.b - 2) * log_sigmoid - (p.b - 1) * z


def _weighted(origin: float, offsets: Array, log_weights: Array) -> Gaussian:
    weights = np.exp(log_weights - log_weights.max())
    total = weights.sum()
    shift = weights @ offsets / total
    return Gaussian(origin + float(shift), float(weights @ (offsets - shift) ** 2 / total))
