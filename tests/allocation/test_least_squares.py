from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pytest
from scipy.optimize import minimize

from budgetfx import Budget, Linear, train
from budgetfx.allocation.solvers import optimum
from budgetfx.core.problem import Context
from tests.simulated.worlds import LinearWorld, sensors, table


def units_for(dataset, total, units="whole", method="gradient"):
    result = train(dataset, model=Linear(), budget=Budget(method=method, total=total, units=units))
    return result.tables["plan"]["units"].to_numpy()


@pytest.mark.parametrize("total", [0.3, 10, 1e3, 1e9])
@pytest.mark.parametrize("count", [8, 60, 90])
def test_continuous_plan_is_the_convex_optimum(count, total):
    world = LinearWorld.random(count, seed=count)
    dataset = world.dataset(3000, 0)
    seen, units = world.seen_in(dataset.problem.train), units_for(dataset, total, "continuous")
    # At the largest budget the general solver is the less exact of the two.
    assert 1 - 1e-4 < seen.loss(units) / seen.optimum(total) < 1 + 1e-6
    assert units @ world.cost == pytest.approx(total, rel=1e-8)
    assert total > 10 or (units == 0).any()


def test_paper_comes_close_to_the_optimum():
    world = LinearWorld.random(6, seed=1)
    dataset = world.dataset(3000, 0)
    seen = world.seen_in(dataset.problem.train)
    assert seen.loss(units_for(dataset, 10, "continuous", "paper")) < 1.02 * seen.optimum(10)
    assert seen.loss(10 / 6 / world.cost) > 1.2 * seen.optimum(10)


@pytest.mark.parametrize("listed", [True, False], ids=["listed", "searched"])
@pytest.mark.parametrize("seed", range(8))
def test_whole_plan_matches_brute_force(seed, listed, monkeypatch):
    if not listed:
        monkeypatch.setattr(optimum, "LISTED_PLANS", 0)
    rng, world = np.random.default_rng(seed), LinearWorld.random(5, seed)
    installed = rng.choice([0, 0, 1], 5)
    low, high = rng.choice([0, 0, 0, 1], 5), rng.choice([2, 3, 5], 5)
    fixed, shared = rng.choice([0, 0, 1.0], 5), rng.choice([0, 0.4], 5)
    dataset = world.dataset(
        1000, seed, min=low, max=high, installed=installed, fixed_cost=fixed, shared=shared
    )
    seen = world.seen_in(dataset.problem.train)
    plans = np.array(list(product(*map(range, np.maximum(low, installed), high + 1))))
    price = (plans - installed) @ world.cost + ((plans > 0) & (installed == 0)) @ fixed
    best = min(seen.loss(plan, shared) for plan in plans[price <= 9 + 1e-9])
    assert seen.loss(units_for(dataset, 9), shared) <= best * (1 + (1e-9 if listed else 0.01))


@pytest.mark.parametrize("seed", range(4))
def test_bounds_and_shared_noise_match_a_general_solver(seed):
    rng, world = np.random.default_rng(seed), LinearWorld.random(6, seed)
    low, high, shared = rng.choice([0, 0.5], 6), rng.choice([1.5, 30], 6), rng.choice([0, 0.3], 6)
    dataset = world.dataset(1000, seed, min=low, max=high, shared=shared)
    seen = world.seen_in(dataset.problem.train)
    peer = minimize(
        lambda units: seen.loss(units, shared),
        np.ones(6),
        bounds=list(zip(low + 1e-9, high, strict=True)),
        constraints={"type": "ineq", "fun": lambda units: 12 - units @ world.cost},
        options={"ftol": 1e-12, "maxiter": 500},
    )
    found = seen.loss(units_for(dataset, 12, "continuous"), shared)
    assert found == pytest.approx(peer.fun, rel=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_fixed_costs_open_the_best_sites(seed):
    world = LinearWorld.random(6, seed)
    dataset = world.dataset(1000, seed, fixed_cost=[2.5] * 6)
    seen = world.seen_in(dataset.problem.train)

    def optimum_within(sites):
        variance = np.where(np.isin(range(6), sites), seen.variance, 1e7)
        return replace(seen, variance=variance).optimum(12 - 2.5 * len(sites))

    best = min(optimum_within(sites) for n in range(1, 5) for sites in combinations(range(6), n))
    assert seen.loss(units_for(dataset, 12, "continuous")) == pytest.approx(best, rel=1e-4)


def strata(**fields):
    """Stratum means that vary far more than their noise hold the weights at the shares."""
    shares, deviations = np.array([0.5, 0.3, 0.15, 0.05]), np.array([1.0, 4.0, 2.0, 9.0])
    means = 1e3 * np.random.default_rng(0).normal(size=(500, 4))
    contexts = sensors(4, variance=deviations**2, **fields)
    return table(means, means @ shares, contexts), shares * deviations


def test_strata_get_neymans_allocation():
    cost = np.array([1.0, 4.0, 2.0, 0.5])
    dataset, products = strata(cost=cost)
    neyman = 100 * products / np.sqrt(cost) / (products @ np.sqrt(cost))
    assert units_for(dataset, 100, "continuous") == pytest.approx(neyman, rel=1e-3)


@pytest.mark.parametrize("total", [9, 23, 400])
def test_strata_get_wrights_allocation_in_whole_units(total):
    dataset, products = strata()
    wright = np.ones(4)
    for _ in range(total - 4):
        wright[np.argmax(products / np.sqrt(wright * (wright + 1)))] += 1
    assert units_for(dataset, total).tolist() == wright.tolist()


def test_columns_bought_together_with_two_targets_follow_the_share_rule():
    rng = np.random.default_rng(0)
    inputs, weights = 1e3 * rng.normal(size=(600, 3)), np.array([[3.0, 0], [0, 2], [1, 1]])
    contexts = [
        Context(name="pair", columns=("a", "b"), variance=(1, 4), cost=2),
        Context(name="single", columns=("c",), variance=(2,)),
    ]
    units = units_for(table(inputs, inputs @ weights, contexts), 10, "continuous")
    roots = np.sqrt([2 * (9 + 4 * 4), 2 * 2])
    assert units * [2, 1] / 10 == pytest.approx(roots / roots.sum(), rel=1e-3)


@pytest.mark.parametrize("units", ["whole", "continuous"])
def test_free_column_is_used_and_never_bought(units):
    inputs = np.random.default_rng(0).normal(size=(1000, 2))
    dataset = table(inputs, inputs @ [5, 1], sensors(2, variance=[0, 1]))
    result = train(dataset, model=Linear(), budget=Budget(total=3, units=units))
    assert result.tables["plan"]["units"].tolist() == pytest.approx([0, 3])
    assert result.summary["loss"] == pytest.approx(1 / (1 + 3), rel=0.15)


def test_more_columns_than_rows_gives_a_sparse_plan_and_an_honest_loss():
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(250, 2500))
    targets = inputs[:, :3] @ [2, -2, 2] + rng.normal(size=250)
    budget = Budget(total=3000, units="continuous")
    result = train(table(inputs, targets, sensors(2500)), budget=budget)
    assert result.tables["plan"]["share"][:3].sum() > 0.7
    assert 0.6 < result.summary["loss"] < 2
    assert result.summary["uniform_loss"] > 7
