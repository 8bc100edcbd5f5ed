import numpy as np
import pytest
from scipy.optimize import brentq

from budgetfx import Budget, Fourier, Linear, Match, SensorField, match, train
from tests.simulated.worlds import Given, LinearWorld, bag_problem, spread_bags

CONTINUOUS = {"model": Linear(), "budget": Budget(units="continuous")}


def test_extra_cost_matches_the_closed_form():
    world = LinearWorld.random(8, 1)
    result = match(world.dataset(50_000, 0), match=Match(methods=["l2"]), **CONTINUOUS)
    truth = world.extra_cost(result.tables["plan"]["units"].to_numpy())
    rows = result.tables["match"].set_index("method")
    assert rows["extra_cost"]["gradient"] == pytest.approx(truth, rel=0.05)
    assert rows["extra_cost_low"]["gradient"] < truth < rows["extra_cost_high"]["gradient"]
    assert (
        rows.loc["uniform", ["extra_cost", "extra_cost_low", "extra_cost_high"]].tolist() == [0] * 3
    )
    assert result.tables["frontier"]["budget"].agg(["min", "max"]).tolist() == pytest.approx(
        [2.5, 100]
    )


@pytest.mark.parametrize("total", [0.4, 37, 900])
def test_least_budget_matches_the_closed_form(total):
    world = LinearWorld.random(5, 2)
    settings = Match(methods=[], curves=False, loss=world.optimum(total))
    summary = match(world.dataset(100_000, 0), match=settings, **CONTINUOUS).summary
    bounds = [
        brentq(lambda b, f=f: world.optimum(b) - f * settings.loss, 1e-3, 1e5) for f in (1.03, 0.97)
    ]
    assert bounds[0] < summary["least_budget"] < bounds[1]
    assert summary["least_budget_loss"] == pytest.approx(settings.loss, rel=0.04)


def test_a_loss_below_the_floor_is_reported_as_out_of_reach():
    world = LinearWorld.random(5, 2)
    settings = Match(methods=[], curves=False, loss=world.residual / 2)
    result = match(world.dataset(5000, 0), match=settings, model=Linear())
    assert result.summary["least_budget"] is None
    assert result.summary["best_loss"] == pytest.approx(world.residual, rel=0.15)
    assert "least_plan" not in result.tables


def test_sensitivity_repeats_the_job_at_lower_noise():
    settings = Match(methods=[], curves=False)
    table = match(SensorField(), match=settings, **CONTINUOUS).tables["sensitivity"]
    quiet = match(SensorField(noise=0.01), match=settings, **CONTINUOUS).summary
    assert table["noise"].unique().tolist() == pytest.approx([1, 0.1, 0.01])
    assert table["extra_cost"].iloc[-1] == pytest.approx(quiet["extra_cost"])


def test_a_curve_stops_where_the_bags_run_out():
    dataset = bag_problem(spread_bags(200, 0, size=5))
    result = match(
        dataset, match=Match(methods=[], curves=False), model=Fourier(), budget=Budget(total=4)
    )
    assert result.summary["limited_by_data"]
    assert 12 <= result.tables["frontier"]["budget"].max() <= 21
    assert any("limited by the data" in note for note in result.notes)


def test_one_unlucky_validation_split_does_not_set_the_least_budget():
    world = LinearWorld.random(5, 2)
    problem, wanted = world.dataset(50_000, 0).problem, world.optimum(10)
    held = problem.validation
    noise = np.random.default_rng(0).normal(0, wanted**0.5, held.targets.shape)
    held.all_targets[held.positions] += noise
    dataset = Given(problem)
    summary = match(
        dataset, match=Match(methods=[], curves=False, loss=wanted), **CONTINUOUS
    ).summary
    # The rough rows alone would say that no budget is enough; they are a quarter of the evidence.
    assert world.optimum(summary["least_budget"]) == pytest.approx(0.75 * wanted, rel=0.05)


def test_uneven_whole_prices_match_a_scan_of_uniform_budgets():
    dataset = LinearWorld.random(5, 4).dataset(5000, 0, cost=[1, 2, 3, 5, 8])
    found = match(
        dataset, match=Match(methods=[], curves=False), model=Linear(), budget=Budget(total=15)
    )

    def uniform_loss(total):
        return train(dataset, model=Linear(), budget=Budget(method="uniform", total=total)).summary[
            "loss"
        ]

    first = next(total for total in range(15, 151) if uniform_loss(total) <= found.summary["loss"])
    assert found.summary["uniform_budget"] == pytest.approx(first, rel=0.1)
