from dataclasses import replace

import numpy as np
import pytest

from budgetfx import MLP, Fourier, Linear, Optimizer, SetNetwork, train
from budgetfx.core.errors import DivergedError
from budgetfx.core.losses import LogLoss
from budgetfx.core.problem import Bags
from budgetfx.learners.setup import Setup, Stream
from tests.simulated.worlds import Given, LinearWorld, bag_problem, sensors, spread_bags, table


def curved(rows=3000):
    inputs = np.random.default_rng(0).normal(size=(rows, 4))
    return table(inputs, inputs[:, 0] ** 2 + inputs[:, 1], sensors(4))


def losses(dataset, model, plans, **setup):
    learner = model.learner(dataset.problem, Setup(**setup))
    scores = learner.score(np.array(plans, dtype=float), dataset.problem.test, Stream.TEST)
    return [score.loss for score in scores]


@pytest.mark.parametrize(
    "model", [Linear(), MLP(), SetNetwork(encoder_steps=80), Fourier()], ids=repr
)
def test_a_fit_depends_on_its_seed_and_not_on_its_stack_mates(model):
    dataset = curved() if isinstance(model, Linear | MLP) else bag_problem(spread_bags(100, 0))
    plan, others = [3, 2, 4, 0], [[0, 0, 1, 0], [9, 9, 9, 9]]
    (alone,) = losses(dataset, model, [plan])
    assert losses(dataset, model, [plan]) == [alone]
    assert losses(dataset, model, [others[0], plan, others[1]])[1] == pytest.approx(alone, rel=1e-4)
    assert model == Linear() or losses(dataset, model, [plan], seed=1) != [alone]


@pytest.mark.parametrize("optimizer", ["adam", "adamw", "sgd"])
def test_network_nears_the_best_possible_loss(optimizer):
    # Given x + noise, x is normal with variance s = 1 / (1 + n); x^2 has 2 s^2 + 4 s (1 - s).
    best = 2 * 0.1**2 + 4 * 0.1 * 0.9 + 0.25
    (loss,) = losses(curved(20_000), MLP(), [[9, 3, 0, 0]], optimizer=Optimizer(name=optimizer))
    assert loss == pytest.approx(best, rel=0.06)


@pytest.mark.parametrize("model", [Linear(), MLP()], ids=repr)
def test_loss_matches_the_closed_form_with_shared_noise(model):
    world, shared = LinearWorld.random(4, 0), np.array([0.5, 0, 0.2, 0.5])
    plan = np.array([6, 1, 0, 2.5])
    (loss,) = losses(world.dataset(60_000, 0, shared=shared), model, [plan])
    assert loss == pytest.approx(world.loss(plan, shared), rel=0.03)


@pytest.mark.parametrize("model", [Linear(), MLP()], ids=repr)
def test_a_hole_is_an_unobserved_context(model):
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(30_000, 2))
    targets = inputs[:, 0].copy()
    inputs[rng.random(len(inputs)) < 0.4, 0] = np.nan
    (loss,) = losses(table(inputs, targets, sensors(2)), model, [[3, 0]])
    assert loss == pytest.approx(0.4 + 0.6 / 4, rel=0.05)


@pytest.mark.parametrize("model", [Linear(), MLP()], ids=repr)
def test_log_loss_nears_that_of_the_true_posterior(model):
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=20_000)
    inputs = rng.normal(size=(20_000, 2)) + np.outer(2 * labels - 1, [1, 0])
    result = train(table(inputs, np.eye(2)[labels], sensors(2), loss=LogLoss()), model=model)
    signed = 1 + 1.1**0.5 * rng.normal(size=400_000)
    assert result.tables["plan"]["units"].tolist() == [10, 0]
    assert result.summary["loss"] == pytest.approx(
        np.log1p(np.exp(-2 * signed / 1.1)).mean(), rel=0.05
    )
    assert result.summary["accuracy"] == pytest.approx((signed > 0).mean(), abs=0.015)


@pytest.mark.parametrize("model", [SetNetwork(encoder_steps=400), Fourier()], ids=repr)
def test_bag_models_near_the_normal_posterior(model):
    rng = np.random.default_rng(0)
    means = rng.normal(size=(3000, 1))
    items = (means + 2 * rng.normal(size=(3000, 24))).reshape(-1, 1)
    dataset = bag_problem(Bags(items, np.full((3000, 2), 12), means, np.arange(3000).astype(str)))
    # A plan past the 12 items held gets only those.
    found = losses(dataset, model, [[1, 1], [8, 0], [100, 0]])
    assert found == pytest.approx([1 / (1 + n / 4) for n in (2, 8, 12)], rel=0.12)


@pytest.mark.parametrize("model", [SetNetwork(encoder_steps=300), Fourier()], ids=repr)
def test_bags_with_classes(model):
    bags = spread_bags(500, 0)
    labelled = replace(bags, targets=np.eye(2)[1 * (bags.targets[:, 0] > 0)])
    problem = replace(bag_problem(labelled).problem, outputs=("narrow", "wide"), loss=LogLoss())
    summary = train(Given(problem), model=model).summary
    assert summary["accuracy"] > 0.8
    assert summary["loss"] < 0.45


@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
def test_a_diverged_fit_is_an_error(optimizer):
    with pytest.raises(DivergedError, match=r"optimizer\.lr"):
        train(curved(500), optimizer=Optimizer(name=optimizer, lr=1e3))
