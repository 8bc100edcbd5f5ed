from dataclasses import replace

import numpy as np
import pytest

from budgetfx import MLP, Budget, Compare, Fourier, Linear, SensorField, Tao, compare, train
from budgetfx.core.errors import InfeasibleError, SettingError
from tests.simulated.worlds import Given, LinearWorld, bag_problem, spread_bags


@pytest.mark.parametrize("model", [Linear(), MLP(), Fourier()], ids=repr)
def test_test_data_choose_nothing(model):
    bags = isinstance(model, Fourier)
    dataset = bag_problem(spread_bags(80, 0)) if bags else LinearWorld.random(4, 0).dataset(600, 0)
    test = dataset.problem.test
    wrong = {"targets": 50 - test.targets} if bags else {"all_targets": 50 - test.all_targets}
    spoilt = Given(replace(dataset.problem, test=replace(test, **wrong)))
    first, second = (train(data, model=model) for data in (dataset, spoilt))
    assert second.summary["loss"] > 100 * first.summary["loss"]
    assert first.tables["plan"].equals(second.tables["plan"])
    for name in first.model.arrays.keys() - {"interval_middle", "interval_half", "variance"}:
        np.testing.assert_array_equal(first.model.arrays[name], second.model.arrays[name])


def test_gains_match_the_closed_form():
    world = LinearWorld.random(4, 3)
    result = train(world.dataset(100_000, 0), model=Linear())
    units = result.tables["plan"]["units"].to_numpy()
    expected = [world.loss(units) - world.loss(units + extra) for extra in np.eye(4)]
    assert result.tables["gains"]["gain"].tolist() == pytest.approx(expected, rel=0.15, abs=2e-3)


def test_stability_summarises_the_plans_of_other_seeds():
    settings = {"model": Linear(), "budget": Budget(units="continuous"), "folds": 1}
    shares = [train(SensorField(), seed=i, **settings).tables["plan"]["share"] for i in range(3)]
    stability = train(SensorField(), repeats=3, **settings).tables["stability"]
    assert stability["share_sd"].tolist() == pytest.approx(np.std(shares, axis=0, ddof=1))
    assert stability["share_sd"].max() > 0


def test_compare_pairs_its_methods_and_agrees_with_train(public_data):
    public_data("tao")
    result = compare(Tao(), model=Linear(), compare=Compare(methods=["l2"]))
    rows, alone = result.tables["compare"].set_index("method"), train(Tao(), model=Linear()).summary
    assert rows["loss"][["gradient", "uniform"]].tolist() == pytest.approx(
        [alone["loss"], alone["uniform_loss"]]
    )
    assert rows["difference"]["uniform"] > 2 * rows["difference_se"]["uniform"] > 0
    assert rows["difference_se"]["uniform"] < rows["loss_se"]["uniform"]


def test_a_budget_that_buys_nothing_is_refused():
    with pytest.raises(InfeasibleError, match="buys nothing"):
        train(SensorField(), budget=Budget(total=0.5))


def test_a_model_for_the_other_kind_of_data_is_refused():
    with pytest.raises(SettingError, match="model=set_network or model=fourier"):
        train(bag_problem(spread_bags(20, 0)), model=MLP())
