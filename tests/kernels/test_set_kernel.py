import numpy as np
import pytest
from scipy.spatial.distance import cdist

from budgetfx.kernels import set_kernel as module
from budgetfx.kernels.catalog import ITEM_KERNELS
from budgetfx.kernels.inputs import Samples
from budgetfx.kernels.set_kernel import self_products, set_kernel

FORMULAS = {
    "gaussian": lambda r: np.exp(-(r**2) / 2),
    "exponential": lambda r: np.exp(-r),
    "cauchy": lambda r: 1 / (1 + r**2),
    "student": lambda r: 1 / (1 + r),
    "matern32": lambda r: (1 + 3**0.5 * r) * np.exp(-(3**0.5) * r),
    "matern52": lambda r: (1 + 5**0.5 * r + 5 * r**2 / 3) * np.exp(-(5**0.5) * r),
    "rational_quadratic": lambda r: (1 + r**2 / 4) ** -2,
    "inverse_multiquadric": lambda r: (1 + r**2) ** -0.5,
}
SIZES = [1, 1, 2, 7, 7, 7, 40, 256, 257, 600]


def ragged(sizes=SIZES, seed=0, offset=0.0):
    rng = np.random.default_rng(seed)
    return [offset + rng.normal(rng.normal(size=3), 1, (size, 3)) for size in sizes]


def samples(bags):
    return Samples.of(np.concatenate(bags), [len(bag) for bag in bags])


def double_loop(left, right, kernel, width):
    def pairs(a, b):
        if kernel.startswith("polynomial"):
            return (1 + a @ b.T / width**2) ** int(kernel[-1])
        return FORMULAS[kernel](cdist(a, b) / width)

    return np.array([[pairs(a, b).mean() for b in right] for a in left])


@pytest.mark.parametrize("kernel", ITEM_KERNELS)
def test_equals_a_double_loop(kernel):
    bags = ragged()
    found = set_kernel(samples(bags), kernel=kernel, widths=[1.5])[0]
    np.testing.assert_allclose(found, double_loop(bags, bags, kernel, 1.5), rtol=0, atol=1e-5)


@pytest.mark.parametrize("kernel", FORMULAS)
def test_an_offset_of_a_million_changes_nothing(kernel):
    left, right = ragged(offset=1e6), ragged([3, 1, 300], seed=1, offset=1e6)
    found = set_kernel(samples(left), samples(right), kernel=kernel, widths=[0.8])[0]
    np.testing.assert_allclose(found, double_loop(left, right, kernel, 0.8), rtol=0, atol=1e-5)


@pytest.mark.parametrize("widths", [[16, 8, 4, 2, 1, 0.5], [0.04, 0.02, 0.01], [1, 3, 0.7]])
def test_many_widths_from_one_tile(widths):
    bags = ragged()
    expected = [double_loop(bags, bags, "gaussian", width) for width in widths]
    np.testing.assert_allclose(set_kernel(samples(bags), widths=widths), expected, atol=1e-5)


def test_clusters_far_apart_keep_their_precision():
    bags = ragged([5, 9]) + ragged([4, 6], seed=1, offset=1e4)
    expected = double_loop(bags, bags, "gaussian", 1)
    np.testing.assert_allclose(set_kernel(samples(bags))[0], expected, atol=1e-5)


def test_a_wild_item_spoils_no_other_pair():
    bags = ragged()
    bags[-1][0] = [1e12, -3e11, 7e11]
    expected = double_loop(bags, bags, "gaussian", 0.7)
    np.testing.assert_allclose(set_kernel(samples(bags), widths=[0.7])[0], expected, atol=1e-5)


def test_bags_that_span_tiles_and_panels(monkeypatch):
    monkeypatch.setattr(module, "PANEL", 300)
    monkeypatch.setitem(module.TILE, "cpu", 256 * 64)
    bags = ragged()
    expected = double_loop(bags, bags, "gaussian", 1)
    np.testing.assert_allclose(set_kernel(samples(bags))[0], expected, atol=1e-5)


def test_self_products_of_chosen_bags():
    bags, chosen = ragged(), np.array([9, 0, 4, 7, 2])
    expected = np.diagonal(double_loop(bags, bags, "gaussian", 1))[chosen]
    np.testing.assert_allclose(self_products(samples(bags).take(chosen))[0], expected, atol=1e-5)


def test_a_function_compares_any_items():
    words = Samples.of(np.array(["a", "b", "a", "c", "a"], dtype=object), [3, 2])
    found = set_kernel(words, kernel=lambda a, b: a == b)[0]
    np.testing.assert_allclose(found, [[5 / 9, 2 / 6], [2 / 6, 2 / 4]])
