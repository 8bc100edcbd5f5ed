import numpy as np
import pytest
import torch
from torch import distributions

from budgetfx.core.errors import DataError
from budgetfx.core.problem import Bags
from budgetfx.kernels.distributions import moment_matched, sampled
from budgetfx.kernels.inputs import Samples


def test_thinning_draws_evenly_without_replacement_from_each_bag():
    bags, rng = Samples.of(np.arange(12)[:, None], [2, 10]), np.random.default_rng(0)
    drawn = np.array([bags.thin(3, rng).items[:, 0] for _ in range(1000)])
    assert (np.sort(drawn[:, :2]) == [0, 1]).all()
    assert all(len(set(row)) == 5 for row in drawn)
    np.testing.assert_allclose(np.bincount(drawn.ravel())[2:] / 1000, 0.3, atol=0.05)


def test_an_items_context_becomes_a_feature():
    bags = Bags(np.arange(4.0)[:, None], np.array([[1, 2], [0, 1]]), np.zeros((2, 1)), np.arange(2))
    np.testing.assert_allclose(Samples.pooled(bags).means(), [[1, 1 / 3, 2 / 3], [3, 0, 1]])


def test_one_wild_value_does_not_set_the_scale():
    items = np.random.default_rng(0).normal(0, 2, (1000, 1))
    items[0] = 1e9
    assert Samples.of(items, [1000]).location()[1][0] == pytest.approx(2, rel=0.1)


def test_a_change_of_category_is_as_far_in_one_column_as_in_several():
    flag, level = np.arange(30) % 2, np.arange(30) % 3
    for columns in (flag[:, None], np.eye(2)[flag], np.eye(3)[level]):
        scale = Samples.of(columns, [30]).location()[1]
        assert np.linalg.norm((columns[0] - columns[1]) / scale) == pytest.approx(2)


def test_moments_of_independent_parts():
    covariance = torch.tensor([[2.0, 1.0], [1.0, 3.0]])
    row = distributions.Gamma(4.0, 2.0), distributions.MultivariateNormal(torch.ones(2), covariance)
    beliefs = moment_matched([row, row])
    np.testing.assert_allclose(beliefs.mean, [[2, 1, 1]] * 2)
    np.testing.assert_allclose(beliefs.covariance[1], [[1, 0, 0], [0, 2, 1], [0, 1, 3]], atol=1e-6)


def test_a_batch_gives_a_bag_a_row_and_leaves_the_global_generator_alone():
    before = torch.get_rng_state()
    bags = sampled(distributions.Exponential(torch.tensor([1.0, 0.1])), 4000, seed=0)
    np.testing.assert_allclose(bags.means(), [[1], [10]], rtol=0.06)
    assert torch.equal(before, torch.get_rng_state())


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([distributions.Cauchy(0.0, 1.0)], "only be sampled"),
        ([1.0, 2.0], "must be a distribution"),
        ([distributions.Normal(0.0, 1.0), distributions.Normal(torch.zeros(2), 1.0)], "dimension"),
    ],
)
def test_unusable_distributions_are_refused(rows, message):
    with pytest.raises(DataError, match=message):
        moment_matched(rows)
