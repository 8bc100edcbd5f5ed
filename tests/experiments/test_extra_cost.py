import numpy as np
import pytest
from scipy.optimize import isotonic_regression

from budgetfx.core.score import Score
from budgetfx.experiments.extra_cost import extra_cost, monotone

BUDGETS = np.array([2.5, 5, 10, 30, 100])
BLOCKS = np.array([0.8, 1.0, 1.2])


def cost_of(loss, curve=10 / BUDGETS):
    plan, *uniform = (Score(value * BLOCKS, np.ones(3)) for value in (loss, *curve))
    return extra_cost(BUDGETS, uniform, 2, plan, np.random.default_rng(0))


@pytest.mark.parametrize(("loss", "extra"), [(0.25, 3), (1, 0), (2.5, -0.6)])
def test_a_power_law_is_read_exactly_and_paired_blocks_cancel(loss, extra):
    cost = cost_of(loss)
    assert (cost.value, cost.low, cost.high) == pytest.approx((extra,) * 3)
    assert not cost.cut_off


@pytest.mark.parametrize(
    ("loss", "bound", "word"), [(0.01, 9, "more than"), (9, -0.75, "less than")]
)
def test_nothing_is_extrapolated(loss, bound, word):
    cost = cost_of(loss)
    assert (cost.value, cost.cut_off) == (pytest.approx(bound), word)


def test_uniform_against_itself_is_zero_on_a_bumpy_curve():
    assert cost_of(1.0, [3, 0.9, 1.0, 1.1, 0.5]).value == 0
    assert monotone(np.array([3, 0.9, 1.0, 0.6, 0.8]), 2) == pytest.approx([3, 1, 1, 0.7, 0.7])


def test_the_monotone_fit_is_isotonic_regression():
    curves = np.random.default_rng(0).random((20, 8))
    curves[:, 0] = 1
    peer = [isotonic_regression(curve, increasing=False).x for curve in curves]
    assert monotone(curves, 0) == pytest.approx(np.array(peer))


def test_standard_error_counts_blocks():
    means = np.array([1.0, 2, 4, 5])
    assert Score(means * 1000, np.full(4, 1000)).se == pytest.approx(means.std(ddof=1) / 2)
