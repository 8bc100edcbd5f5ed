"""Whole-unit plans where prices differ by orders of magnitude. All problems are simulated."""

from itertools import product

import numpy as np
import pytest

import budgetfx as bfx
from budgetfx import Budget, BudgetfxError, Linear, train
from budgetfx.experiments.study import Study
from budgetfx.learners.setup import Setup
from tests.simulated.priced import PricedWorld
from tests.simulated.worlds import LinearWorld, sensors, table


def study_in(world):
    count = len(world.cost)
    dataset = table(*world.rows(max(1000, 20 * count), 0), sensors(count, **world.fields))
    return Study(dataset, Linear(), Budget(total=world.total), Setup())


def loss_of(world, method):
    return min(world.loss(plan.units) for plan in study_in(world).allocate(method)[0].plans)


@pytest.mark.parametrize(("count", "seed"), [*product((10, 30), range(4)), (100, 0)])
def test_plan_is_the_optimum_of_dynamic_programming(count, seed):
    world = PricedWorld.random(count, seed, correlated=False)
    assert loss_of(world, "gradient") == pytest.approx(world.optimum_if_independent(), rel=1e-3)


@pytest.mark.parametrize("seed", range(4))
def test_plan_is_no_worse_than_simple_plans_or_a_shorter_price_list(seed):
    world = PricedWorld.random(16, seed, correlated=True)
    rivals = [loss_of(world, method) for method in ("uniform", "l2")]
    rivals += [world.loss(world.greedy()), loss_of(world.without([0, 1, 2]), "gradient")]
    assert loss_of(world, "gradient") <= min(rivals) * (1 + 1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_greedy_is_the_plain_loop(seed):
    world = PricedWorld.random(12, seed, correlated=True)
    assert loss_of(world, "greedy") == pytest.approx(world.loss(world.greedy()), rel=1e-4)


def references_and_cheap_units(total, cost, fixed_cost):
    """The sum of twelve normals, each on sale as a reference and as a cheap unit."""
    truth = np.random.default_rng(0).normal(size=(6000, 12))
    terms = {
        "cost": [cost, 300],
        "fixed_cost": [fixed_cost, 0],
        "variance": [0.001, 0.1],
        "max": [1, np.inf],
    }
    contexts = sensors(24, **{name: np.repeat(pair, 12) for name, pair in terms.items()})
    dataset = table(np.hstack([truth, truth]), truth.sum(axis=1), contexts)
    return train(dataset, model=Linear(), budget=Budget(total=total))


def test_money_for_one_reference_still_goes_to_cheap_units():
    result = references_and_cheap_units(20_000, 20_000, 0)
    assert sorted(result.plan["units"]) == [0] * 12 + [5] * 6 + [6] * 6
    assert result.summary["loss"] == pytest.approx(6 / 51 + 6 / 61, rel=0.03)


def test_two_ways_of_typing_a_price_agree():
    one, other = (references_and_cheap_units(50_000, *p) for p in ((20_000, 0), (1, 19_999)))
    assert one.plan.equals(other.plan)
    for key in ("uniform_loss", "greedy_loss"):
        assert one.summary[key] == other.summary[key]


def test_greedy_needs_a_closed_form():
    model, budget = bfx.SetNetwork(encoder_steps=1), Budget(method="greedy")
    with pytest.raises(BudgetfxError, match="needs a table"):
        train(bfx.RotationalDigits(), model=model, budget=budget)


def test_prices_that_floats_cannot_hold_still_give_whole_units():
    dataset = LinearWorld.random(2, 0).dataset(200, 0, cost=[0.1, 0.1])
    result = train(dataset, model=Linear(), budget=Budget(method="greedy", total=0.3))
    assert result.plan["units"].sum() == 3
