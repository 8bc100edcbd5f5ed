import numpy as np
import pytest

from budgetfx.kernels.catalog import RADIAL
from budgetfx.kernels.fourier import bag_features, belief_features, point_features
from budgetfx.kernels.frequencies import draw_frequencies
from budgetfx.kernels.inputs import Beliefs, Samples
from budgetfx.kernels.set_kernel import set_kernel


def small_bags(dimension):
    items = np.random.default_rng(0).normal(size=(60, dimension)) / dimension**0.5
    return Samples.of(items, [1, 2, 3] * 10)


def error(bags, kernel, count, seed, width=1.0):
    frequencies = draw_frequencies(kernel, bags.items.shape[1], count, np.random.default_rng(seed))
    features = bag_features(bags, frequencies, widths=[width])[0]
    return np.sqrt(np.mean((features @ features.T - set_kernel(bags, kernel=kernel)[0]) ** 2))


@pytest.mark.parametrize("dimension", [2, 20])
@pytest.mark.parametrize("kernel", RADIAL)
def test_features_estimate_the_set_kernel_and_no_other_width(kernel, dimension):
    bags = small_bags(dimension)
    assert error(bags, kernel, 4096, 0) < 0.01
    assert min(error(bags, kernel, 4096, 0, width) for width in (0.8, 1.25)) > 0.03


def test_error_falls_as_the_root_of_the_number_of_features():
    bags, counts = small_bags(20), [40, 160, 640, 2560]
    errors = [np.mean([error(bags, "gaussian", m, seed) for seed in range(6)]) for m in counts]
    assert np.polyfit(np.log(counts), np.log(errors), 1)[0] == pytest.approx(-0.5, abs=0.06)


def test_streamed_features_are_the_mean_of_sines_and_cosines():
    rng, sizes, widths = np.random.default_rng(0), [1, 5, 5, 700], [8, 4, 2, 1, 0.5]
    items, frequencies = rng.normal(size=(sum(sizes), 3)), rng.normal(size=(3, 512))
    found = bag_features(Samples.of(items + 1e6, sizes), frequencies, centre=1e6, widths=widths)
    bags = np.split(items, np.cumsum(sizes)[:-1])
    expected = [[point_features(bag, frequencies / w).mean(0) for bag in bags] for w in widths]
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("full", [False, True])
def test_closed_form_features_agree_with_monte_carlo(full):
    rng = np.random.default_rng(0)
    mean, frequencies = np.array([1.0, -2.0]), rng.normal(size=(2, 16))
    covariance = np.array([[1.0, 0.7 * full], [0.7 * full, 0.6]])
    beliefs = Beliefs(mean[None], (covariance if full else np.diagonal(covariance))[None])
    draws = Samples.of(rng.multivariate_normal(mean, covariance, 200_000), [200_000])
    found = belief_features(beliefs, frequencies)
    np.testing.assert_allclose(found, bag_features(draws, frequencies)[0], atol=0.002)
