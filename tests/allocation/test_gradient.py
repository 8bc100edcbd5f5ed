import pytest

from budgetfx import Budget, Fourier, RotationalDigits, SetNetwork, Table, train
from budgetfx.experiments.study import Study
from budgetfx.learners.setup import Setup
from tests.simulated.worlds import bag_problem, hidden_effects, spread_bags


@pytest.mark.parametrize("units", ["whole", "continuous"])
def test_money_goes_to_inputs_that_matter_only_nonlinearly(units):
    result = train(Table(hidden_effects(4000, 0), target="y", noise=1), budget=Budget(units=units))
    plan = result.tables["plan"]
    assert plan["share"][:3].sum() >= 0.9
    assert (plan["units"][:3] > 0).all()
    assert (plan["units"] == 0).sum() >= 7


@pytest.mark.parametrize(
    "model", [SetNetwork(encoder_steps=500), Fourier()], ids=["set", "fourier"]
)
def test_money_goes_to_the_context_whose_spread_carries_the_label(model):
    result = train(bag_problem(spread_bags(600, 0)), model=model)
    assert result.tables["plan"]["units"][2] >= 9
    assert result.summary["loss"] < 0.6 * result.summary["uniform_loss"]


def test_digits_that_are_always_blank_get_nothing():
    dataset = RotationalDigits(sparsity=[1, 1, 1, 0.2, 1, 1, 1, 0.2, 1, 1])
    study = Study(dataset, SetNetwork(width=64, encoder_steps=300), Budget(total=4), Setup())
    assert study.allocate("gradient")[0].plans[0].units[[3, 7]].sum() == 4
