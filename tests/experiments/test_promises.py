"""A reported loss must be one that holds in the field. All data are simulated."""

import numpy as np
import pandas as pd
import pytest

import budgetfx as bfx
from budgetfx.core.problem import SHARED_ERROR
from budgetfx.experiments.study import Study
from budgetfx.learners.setup import Setup
from tests.simulated.logs import pilot, pilot_and_field
from tests.simulated.worlds import hidden_effects

MODELS = pytest.mark.parametrize("model", [bfx.Linear(), bfx.MLP()], ids=lambda model: model.name)


def near_copies(rows=3000, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.normal(size=rows)
    return pd.DataFrame(
        {"a": y + 0.1 * rng.normal(size=rows), "b": y + 0.1 * rng.normal(size=rows), "y": y}
    )


def train(frame, total=2, model=bfx.Linear(), folds=5, **settings):
    dataset = bfx.Table(frame, **{"target": "y", "noise": 0} | settings)
    return bfx.train(dataset, model=model, budget=bfx.Budget(total=total, steps=60), folds=folds)


def predictions(result, frame):
    return bfx.predict(result, frame).tables["predictions"]


@MODELS
def test_spoiling_a_folds_test_rows_changes_nothing_that_it_chose(model):
    def study(frame):
        dataset = bfx.Table(frame, target="y", noise=0.5)
        return Study(dataset, model, bfx.Budget(total=3, steps=60), Setup(folds=5))

    frame = near_copies(500).mask(np.random.default_rng(1).random((500, 3)) < [0.1, 0, 0])
    first = study(frame)
    frame.iloc[first.tests[first.learners[2]].positions] *= [2, 1.5, -1]
    chosen = []
    for one in (first, study(frame)):
        units = one.allocate("gradient")[0].folds[2].plans[0].units
        chosen.append({"units": units, **one.learners[2].fit([units])[0].arrays})
    for name, array in chosen[0].items():
        np.testing.assert_allclose(array, chosen[1][name], rtol=1e-3, atol=1e-5)


def test_the_delivered_model_is_least_squares_on_every_row():
    frame = near_copies(200)
    design = np.column_stack([frame.a, frame.b, np.ones(200)])
    expected = design @ np.linalg.lstsq(design, frame.y)[0]
    for split in ("blocks", "chronological"):
        found = predictions(train(frame, split=split), frame)["prediction"]
        np.testing.assert_allclose(found, expected, atol=1e-6)


@MODELS
def test_a_hole_is_predicted_around_and_widens_the_interval(model):
    result, new = train(near_copies(), model=model), near_copies(20_000, 1)
    for data, loss in ((new, 1 / 201), (new.assign(b=np.nan), 1 / 101)):
        table = predictions(result, data[["a", "b"]])
        assert np.square(table["prediction"] - new.y).mean() == pytest.approx(loss, rel=0.06)
        assert new.y.between(table["low"], table["high"]).mean() == pytest.approx(0.9, abs=0.025)
    assert result.tables["failures"]["loss"].tolist() == pytest.approx([1 / 101] * 2, rel=0.1)


def test_an_interval_widens_at_a_hole_whose_effect_is_not_linear():
    frame, new = (hidden_effects(4000, seed)[["x0"]].assign(y=lambda f: f.x0**2) for seed in (0, 1))
    table = predictions(train(frame, 1, bfx.MLP(), folds=1), new.assign(x0=np.nan))
    assert table["prediction"].mean() == pytest.approx(1, abs=0.15)
    assert new.y.between(table["low"], table["high"]).mean() > 0.8


def test_holes_in_the_log_are_planned_for_and_scored():
    frame = near_copies(20_000).assign(b=lambda f: f.y + 3 * (f.b - f.y))
    frame.loc[np.random.default_rng(1).random(len(frame)) < 0.2, "a"] = np.nan
    lone, both = train(frame, total=1), train(frame, total=2)
    assert lone.plan["units"].tolist() == [0, 1]  # 0.083, where a alone gives 0.2 + 0.008
    expected = 0.8 / (1 + 100 + 1 / 0.09) + 0.2 / (1 + 1 / 0.09)
    assert both.summary["loss"] == pytest.approx(expected, rel=0.05)


def test_a_short_lived_site_costs_no_rows_of_a_reconstruction():
    frame = near_copies(2000)
    frame.loc[400:, "b"] = np.nan
    result = train(frame, total=1, target=None, reconstruct=True)
    assert result.summary["rows"] == 2000
    losses = result.tables["targets"].set_index("target")["loss"]
    assert sorted(losses) == pytest.approx([0, 0.01, 0.015], abs=0.006)


def test_noise_must_be_stated_and_zero_buys_each_once():
    with pytest.raises(bfx.BudgetfxError, match=r"not stated for 'a', 'b'.*dataset\.noise=0 "):
        train(near_copies(100), noise=None)
    result = train(near_copies(100), total=10)
    assert (result.plan["units"].tolist(), result.summary["assumed_noise"]) == ([1, 1], None)


@pytest.mark.parametrize("units", ["whole", "continuous"])
@pytest.mark.parametrize(
    ("cost", "total", "loss"), [(20_000, 100, 0.02), (20_000, 20_000, 0.01), (None, 1e-3, 0.01)]
)
def test_an_exact_instrument_is_bought_if_it_has_a_price(cost, total, loss, units):
    sheet = pd.DataFrame(
        {"column": ["a", "b"], "variance": [0, 1], "cost": [cost, 1], "max": [None, 100]}
    )
    dataset = bfx.Table(near_copies(), target="y", contexts=sheet)
    result = bfx.train(dataset, model=bfx.Linear(), budget=bfx.Budget(total=total, units=units))
    assert result.summary["loss"] == pytest.approx(loss, rel=0.1)


def test_risks_match_their_closed_forms():
    frame = near_copies(20_000).assign(a=lambda f: f.y)
    sheet = pd.DataFrame({"column": ["a"], "variance": [1.0]})
    result = train(frame, total=9, contexts=sheet)
    # The model stays 0.9 a, so the loss is 0.01 + 0.81 times the noise of the mean.
    noises = {"half the noise": 0.5 / 9, "twice the noise": 2 / 9, SHARED_ERROR: 0.8 + 0.2 / 9}
    found = result.tables["doubts"].set_index("if")["loss"].to_dict()
    assert found == pytest.approx({name: 0.01 + 0.81 * v for name, v in noises.items()}, rel=0.05)
    assert result.summary["nothing_loss"] == pytest.approx(1, rel=0.05)
    assert result.tables["gains"]["one_fewer"][0] == pytest.approx(1 / 9 - 1 / 10, rel=0.1)
    assert "Buy 9 of a" in repr(result)
    assert "shared_loss" not in train(frame, total=9, contexts=sheet.assign(shared=0)).summary


@MODELS
def test_no_budget_scores_what_is_installed(model):
    sheet = pd.DataFrame({"column": ["a", "b"], "variance": 1.0, "installed": [4, 0]})
    result = train(near_copies(), total=0, model=model, contexts=sheet)
    assert result.plan["units"].tolist() == [4, 0]
    assert result.summary["loss"] == pytest.approx(0.26 / 1.26, rel=0.08)


def test_the_worst_month_is_named():
    frame = near_copies(730).assign(date=pd.date_range("2021-01-01", periods=730).astype(str))
    frame.loc[frame.date.str.startswith("2022-03"), "y"] += 0.5
    assert train(frame).summary["worst_period"] == "2022-03"


def test_groups_are_not_learned_by_heart():
    rng = np.random.default_rng(0)
    patient = rng.integers(30, size=900)
    frame = (
        pd.DataFrame(rng.normal(size=(30, 41))[patient])
        .add_prefix("x")
        .rename(columns={"x40": "y"})
    )
    frame = frame.assign(patient=patient)
    assert train(frame, 40, ignore="patient").summary["loss"] < 0.05
    assert train(frame, 40, group="patient").summary["loss"] > 0.5


def test_predict_keys_every_row_and_notes_odd_inputs(saved):
    result = train(near_copies(500))
    table = predictions(result, saved("site,a,b\nNorth gate,1,1\nSouth gate,2,2\nEast gate,,\n"))
    assert table["site"].tolist() == ["North gate", "South gate", "East gate"]
    lone = train(near_copies(500).drop(columns="b"), 1)
    assert predictions(lone, saved("a\n1\n\n2\n3\n\n"))["row"].tolist() == [1, 2, 3, 4]
    odd = bfx.predict(result, pd.DataFrame({"a": [99.0] * 8, "b": [0.5] + [np.nan] * 7}))
    assert odd.tables["predictions"]["prediction"][7] == pytest.approx(98, rel=0.03)
    assert [note.split()[0] for note in odd.notes] == ["Dead,", "Stuck", "Outside"]


def test_a_pilots_counts_do_not_leak():
    summary, field = pilot_and_field(bfx.Fourier(features=32, outer="linear"), 0, seed=0)
    assert (summary["loss"], field) == pytest.approx((1 / 12, 1 / 12), rel=0.15)


def test_a_populations_counts_are_used():
    survey = bfx.BagTable(
        pilot(300, 0, 0), bag="area", context="stratum", target="y", population=True
    )
    model, budget = bfx.Fourier(features=32, outer="linear"), bfx.Budget(total=40, method="uniform")
    assert bfx.train(survey, model=model, budget=budget, folds=1).summary["loss"] < 0.015


def test_a_failure_costs_the_same_on_a_sample_of_a_long_log(monkeypatch):
    dataset = bfx.SensorField(rows=40_000)
    whole = bfx.train(dataset, model=bfx.Linear()).tables["failures"]["loss"]
    monkeypatch.setattr("budgetfx.learners.tables.STRESSED_ROWS", 2_000)
    sampled = bfx.train(dataset, model=bfx.Linear()).tables["failures"]["loss"]
    np.testing.assert_allclose(sampled, whole, rtol=0.03)
    assert (sampled != whole).any()
