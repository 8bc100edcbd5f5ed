from dataclasses import astuple

import numpy as np
import pytest
from scipy.special import expit, log_expit

from budgetfx.online.kjit import KJIT
from budgetfx.online.logistic_ep import logistic_ep
from budgetfx.online.messages import Beta, Gaussian
from budgetfx.online.oracles import logistic_by_quadrature, logistic_by_sampling, skill_update


def problem(rows, dimension, seed):
    rng = np.random.default_rng(seed)
    inputs = rng.normal(size=(rows, dimension))
    return inputs, rng.random(rows) < expit(inputs @ rng.normal(size=dimension))


def test_the_skill_update_has_the_moments_of_simulated_winners():
    rng = np.random.default_rng(0)
    first, second = rng.normal(20, 6, 400_000), rng.normal(28, 3, 400_000)
    winners = first[rng.normal(first, 25 / 6) > rng.normal(second, 25 / 6)]
    belief = skill_update(Gaussian(20, 36), Gaussian(28, 9))
    assert astuple(belief) == pytest.approx((winners.mean(), winners.var()), rel=0.015)


@pytest.mark.parametrize("p", [Beta(2, 1), Beta(1, 2), Beta(5, 3), Beta(0.8, 1.5)])
@pytest.mark.parametrize("z", [Gaussian(-2, 0.01), Gaussian(1, 4)])
def test_quadrature_agrees_with_sampling(z, p):
    sampled = logistic_by_sampling(z, p, np.random.default_rng(0), particles=100_000)
    assert logistic_by_quadrature(z, p).kl(sampled) < 1e-4


def test_quadrature_follows_a_belief_far_into_the_tail():
    # There the sigmoid is exp(z), which moves a Gaussian by its variance.
    belief = logistic_by_quadrature(Gaussian(-500, 200), Beta(2, 1))
    assert astuple(belief) == pytest.approx((-300, 200))


def test_ep_finds_the_posterior():
    inputs, labels = problem(40, 2, 0)
    grid = np.stack(np.meshgrid(*[np.linspace(-5, 5, 150)] * 2), -1).reshape(-1, 2)
    logs = log_expit(grid @ inputs.T * (2 * labels - 1)).sum(axis=1) - (grid**2).sum(axis=1) / 2
    mean, covariance = logistic_ep(inputs, labels, logistic_by_quadrature)
    np.testing.assert_allclose(mean, np.average(grid, 0, np.exp(logs)), atol=0.005)
    np.testing.assert_allclose(covariance, np.cov(grid.T, aweights=np.exp(logs)), atol=0.005)


def test_ep_with_kjit_matches_ep_with_its_oracle():
    learner = KJIT(logistic_by_quadrature, to=0)
    for seed in range(2):
        inputs, labels = problem(200, 10, seed)
        exact = logistic_ep(inputs, labels, logistic_by_quadrature, iterations=5)[0]
        np.testing.assert_allclose(logistic_ep(inputs, labels, learner, 5)[0], exact, atol=0.04)
    assert learner.queries - 300 < 0.1 * (learner.calls - 300)
