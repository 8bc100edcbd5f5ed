from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from budgetfx import MLP, Budget, Linear, train
from budgetfx.core.errors import InfeasibleError
from tests.simulated.worlds import LinearWorld, sensors, table


def run(dataset, model=Linear(), **budget):
    return train(dataset, model=model, budget=Budget(**budget))


def test_uniform_means_equal_spend():
    dataset = LinearWorld.random(3, 0).dataset(500, 0, cost=[1, 2, 4], installed=[0, 5, 0])
    plan = run(dataset, method="uniform", total=12).tables["plan"]
    assert plan["units"].tolist() == [4, 7, 1]


def test_uniform_loss_is_the_mean_over_placements_of_the_remainder():
    dataset = LinearWorld.random(4, 0).dataset(500, 0, cost=[1] * 4)
    names, losses = [f"x{i}" for i in range(4)], []
    for lucky in combinations(range(4), 2):
        plan = pd.DataFrame({"context": names, "units": 1 + np.isin(range(4), lucky)})
        losses.append(run(dataset, method="fixed", plan=plan, total=6).summary["loss"])
    assert np.ptp(losses) > 0.1 * np.mean(losses)
    assert run(dataset, total=6).summary["uniform_loss"] == pytest.approx(np.mean(losses), rel=2e-3)


@pytest.mark.parametrize("model", [Linear(), MLP()])
def test_l2_follows_the_weights(model):
    inputs = np.random.default_rng(0).normal(size=(5000, 3))
    dataset = table(inputs, inputs @ [3, -1, 0], sensors(3))
    plan = run(dataset, model, method="l2", total=40, units="continuous").tables["plan"]
    assert plan["share"].tolist() == pytest.approx([0.75, 0.25, 0], abs=0.03)


def test_fixed_plan_over_budget_is_refused():
    plan = pd.DataFrame({"context": ["x0"], "units": [30]})
    with pytest.raises(InfeasibleError, match=r"Raise budget\.total"):
        run(LinearWorld.random(3, 0).dataset(500, 0), method="fixed", plan=plan)


def test_bayesopt_keeps_every_trial_and_nears_the_optimum():
    world = LinearWorld.random(3, 2)
    result = run(world.dataset(4000, 0), method="bayesopt", trials=14, units="continuous")
    trials = result.tables["trials"]
    assert len(trials) == 14
    assert result.summary["loss"] == pytest.approx(trials["loss"][trials.validation_loss.idxmin()])
    assert world.loss(result.tables["plan"]["units"].to_numpy()) < 1.03 * world.optimum(10)
