"""Seeded random markets: what must hold of any plan."""

from dataclasses import replace

import numpy as np
import pytest

from budgetfx import MLP, Budget, Fourier, Linear, Optimizer, SetNetwork
from budgetfx.core.problem import Context
from budgetfx.experiments.study import Study
from budgetfx.learners.setup import Setup
from budgetfx.measurement.sampled import SampledItems
from tests.simulated.worlds import Given, LinearWorld, bag_problem, spread_bags, table


def random_case(seed):
    rng = np.random.default_rng(seed)
    count = int(rng.integers(1, 10))
    world = LinearWorld.random(count, seed)
    installed, low = rng.choice([0, 0, 0, 2], count), rng.choice([0, 0, 0, 1], count)
    high = np.maximum(rng.choice([0, 1, 4, np.inf, np.inf], count), np.maximum(low, installed))
    high[0] = max(high[0], 3)
    fixed = rng.choice([0, 0, 1.5], count) * (seed % 3 == 0)
    fields = {"min": low, "max": high, "installed": installed, "fixed_cost": fixed}
    dataset = world.dataset(500, seed, shared=rng.choice([0, 0.5, 1], count), **fields)
    total = float(low @ (world.cost + fixed) + rng.choice([3.6, 7, 31.7, 1e4]))
    return dataset, total, fields | {"cost": world.cost}


def study_of(dataset, total, units, model=None):
    budget = Budget(total=total, units=units, steps=30, trials=3)
    return Study(dataset, model or Linear(), budget, Setup(optimizer=Optimizer(max_steps=10)))


def check(study, method, total, fields):
    for plan in study.allocate(method)[0].plans:
        units, installed = plan.units, fields["installed"]
        opening = fields["fixed_cost"] * (installed == 0)
        left = total - (units - installed) @ fields["cost"] - opening @ (units > 0)
        assert left >= -1e-9 * total
        assert (units >= np.maximum(fields["min"], installed)).all()
        assert (units <= fields["max"]).all()
        if study.market.whole:
            assert (units % 1 == 0).all()
            price = fields["cost"] + opening * (units == 0)
            assert not ((price <= left - 1e-9) & (units < fields["max"])).any()
        else:
            assert left < 1e-6 * total or (units == fields["max"])[units > 0].all()


@pytest.mark.parametrize("units", ["whole", "continuous"])
@pytest.mark.parametrize("seed", range(24))
def test_plans_are_feasible_and_leave_no_useful_money(seed, units):
    dataset, total, fields = random_case(seed)
    study = study_of(dataset, total, units)
    for method in ("gradient", "uniform", "l2", "paper", "bayesopt"):
        check(study, method, total, fields)


@pytest.mark.parametrize("units", ["whole", "continuous"])
@pytest.mark.parametrize("seed", range(9))
def test_network_plans_are_feasible_and_leave_no_useful_money(seed, units):
    dataset, total, fields = random_case(seed)
    check(study_of(dataset, total, units, MLP(width=4)), "gradient", total, fields)


@pytest.mark.parametrize("units", ["whole", "continuous"])
@pytest.mark.parametrize("seed", range(12))
def test_column_order_and_units_change_nothing(seed, units):
    dataset, total, _ = random_case(seed)
    problem, rng = dataset.problem, np.random.default_rng(seed)
    order = rng.permutation(len(problem.contexts))
    scale = 10.0 ** rng.integers(-4, 5, len(order))
    splits = problem.train, problem.validation, problem.test
    inputs = (np.vstack([split.inputs for split in splits]) + 100) * scale
    contexts = [
        replace(context, variance=(context.variance[0] * factor**2,))
        for context, factor in zip(problem.contexts, scale, strict=True)
    ]
    targets = np.vstack([split.targets for split in splits])
    changed = table(inputs[:, order], targets, [contexts[i] for i in order])

    methods = ["gradient", "uniform", "l2"]
    before, after = (study_of(data, total, units).run(methods) for data in (dataset, changed))
    for method in methods:
        assert after[method].plan.units == pytest.approx(before[method].plan.units[order], rel=1e-3)
        assert after[method].score.loss == pytest.approx(before[method].score.loss, rel=1e-5)


@pytest.mark.parametrize(
    ("model", "seed"),
    [(Fourier(features=4), 0), (Fourier(features=4), 1), (SetNetwork(encoder_steps=5), 2)],
)
def test_plans_for_bags_are_feasible_and_leave_no_useful_money(model, seed):
    rng = np.random.default_rng(seed)
    fields = {
        "cost": [1, 2.5, 0.5, 1],
        "fixed_cost": [0, 3, 0, 2],
        "min": [2, 0, 0, 0],
        "max": [4, np.inf, 3, np.inf],
        "installed": [0, 0, 1, 2],
    }
    order = rng.permutation(4)
    fields = {name: np.array(values, dtype=float)[order] for name, values in fields.items()}
    contexts = tuple(
        Context(name=f"c{i}", **{name: values[i] for name, values in fields.items()})
        for i in range(4)
    )
    problem = replace(
        bag_problem(spread_bags(40, seed)).problem, measurement=SampledItems(contexts)
    )
    study = study_of(Given(problem), 13.2, "whole", model)
    for method in ("gradient", "uniform", "l2", "paper", "bayesopt"):
        check(study, method, 13.2, fields)


def test_a_free_context_of_bags_gives_all_its_items_and_gets_no_money():
    problem = bag_problem(spread_bags(400, 0)).problem
    contexts = [replace(one, free=True) if one.name == "c2" else one for one in problem.contexts]
    study = study_of(
        Given(replace(problem, measurement=SampledItems(tuple(contexts)))), 3, "whole", Fourier()
    )
    outcome = study.run(["gradient"])["gradient"]
    assert outcome.plan.units[2] == 0
    assert (
        outcome.score.loss < 0.04
    )  # thirty items leave a variance of about 1 / 60 in a log spread
