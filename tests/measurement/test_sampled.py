import numpy as np
import pytest

from budgetfx.core.problem import Bags
from budgetfx.measurement import sampled
from budgetfx.measurement.sampled import SampledItems, Sampler, observe_collected, short_fraction

SIZES = np.array([[6, 0], [2, 3]])
BAGS = Bags(np.arange(11.0)[:, None], SIZES, np.zeros((2, 1)), np.array(["a", "b"]))


def which_item(items, contexts):
    return np.eye(11, dtype=np.float32)[items[:, 0].astype(int)]


@pytest.mark.parametrize("shuffled", [10**6, 30], ids=["own shuffles", "shared shuffles"])
def test_items_are_drawn_evenly_from_their_own_cell_without_replacement(shuffled, monkeypatch):
    monkeypatch.setattr(sampled, "SHUFFLED_ITEMS", shuffled)
    draws = SampledItems(()).draw(BAGS, 8000, 0)
    taken, counts = Sampler(draws, which_item).observe(np.array([4.0, 2]))
    assert taken.max() == 1
    assert (counts == np.array([[4, 0], [2, 2]])[draws.blocks]).all()
    chances = 2 * taken.mean(axis=0)
    assert chances[0] == pytest.approx([4 / 6] * 6 + [1] * 2 + [0] * 3, abs=0.03)
    assert chances[1] == pytest.approx([0] * 8 + [2 / 3] * 3, abs=0.03)


def test_a_mean_has_the_finite_population_variance():
    draws = SampledItems(()).draw(BAGS, 40_000, 0)
    sums, _ = Sampler(draws, lambda items, _: items).observe(np.array([2.0, 0]))
    expected = np.arange(6).var(ddof=1) * (1 / 2 - 1 / 6)
    assert (sums[draws.blocks == 0, 0] / 2).var() == pytest.approx(expected, rel=0.03)


def test_short_bags_are_counted():
    assert [short_fraction(BAGS, np.array(n)) for n in ([2, 0], [3, 0], [3, 1])] == [0, 0.5, 1]


def test_extra_items_sharpen_a_mean_without_adding_weight():
    sums, counts = observe_collected(BAGS, lambda items, _: items, np.array([3.0, 0]))
    assert counts.tolist() == [[3, 0], [2, 0]]
    assert sums[:, :, 0].tolist() == [[3 * 2.5, 0], [13, 0]]
