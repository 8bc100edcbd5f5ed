import numpy as np
import pandas as pd
import pytest

from budgetfx import MLP, BagTable, Fourier, Linear, SetNetwork, Table, predict, save, train
from tests.simulated.worlds import hidden_effects, long_table, spread_bags


def log(rows, seed):
    frame = hidden_effects(rows, seed)[["x0", "x1", "x2", "x3", "y"]]
    return frame.assign(y=100 + frame.y + 2 * frame.x1, x1=50 + 7 * frame.x1)


def collected(frame, result, seed=0):
    """Each funded column as the mean of its units, under the assumed noise."""
    rng, plan = np.random.default_rng(seed), result.plan.query("units > 0")
    noise = rng.normal(size=(len(frame), len(plan))) / np.sqrt(plan["units"].to_numpy())
    return frame[plan["context"]] + noise * frame[plan["context"]].std().to_numpy()


@pytest.mark.parametrize("model", [Linear(), MLP()], ids=repr)
def test_the_reported_loss_holds_on_fresh_rows(model, tmp_path):
    result, fresh = train(Table(log(20_000, 0), target="y", noise=1), model=model), log(30_000, 1)
    save(result, tmp_path / "run")
    predicted = predict(tmp_path / "run", collected(fresh, result)).tables["predictions"]
    loss = np.square(predicted["prediction"] - fresh["y"]).mean()
    assert loss == pytest.approx(result.summary["loss"], rel=0.1)


def test_classes_come_back_as_labels_with_probabilities():
    frame, fresh = (log(4000, seed).drop(columns="y") for seed in (0, 1))
    result = train(Table(frame.assign(y=np.where(frame.x2 > 0, "wet", "dry")), target="y", noise=1))
    table = predict(result, collected(fresh, result)).tables["predictions"]
    accuracy = (table["prediction"] == np.where(fresh.x2 > 0, "wet", "dry")).mean()
    assert accuracy == pytest.approx(result.summary["accuracy"], abs=0.03)
    assert (table["probability_wet"] > 0.5).equals(table["prediction"] == "wet")


def test_several_targets_get_a_column_each():
    result = train(Table(log(3000, 0), target=["y", "x1"], noise=1), model=Linear())
    table = predict(result, collected(log(3000, 1), result)).tables["predictions"]
    assert table[["y", "x1"]].mean().to_dict() == pytest.approx({"y": 101, "x1": 50}, abs=0.5)


@pytest.mark.parametrize("model", [SetNetwork(encoder_steps=300), Fourier()], ids=repr)
def test_the_reported_loss_holds_on_fresh_bags(model, tmp_path):
    frame, fresh = (
        long_table(spread_bags(3000, 0, size=12)),
        long_table(spread_bags(3000, 1, size=12)),
    )
    result = train(BagTable(frame, bag="bag", context="stratum", target="y"), model=model, folds=1)
    save(result, tmp_path / "run")
    wanted = fresh["stratum"].map(result.plan.set_index("context")["units"])
    taken = fresh[fresh.groupby(["bag", "stratum"]).cumcount() < wanted].drop(columns="y")

    outcome = predict(tmp_path / "run", taken)
    predicted = outcome.tables["predictions"].set_index("bag")["prediction"]
    loss = np.square(predicted - fresh.groupby("bag")["y"].first()).mean()
    assert loss == pytest.approx(result.summary["loss"], rel=0.1)
    assert not any("differ" in note for note in outcome.notes)
    assert any("1 of 3000 bags have fewer" in note for note in predict(result, taken[1:]).notes)


def test_predictions_from_a_long_log_carry_their_times():
    wide = log(300, 0).assign(time=pd.date_range("2020-01-01", periods=300))
    long = wide.melt("time", var_name="site")
    result = train(Table(long, site="site", time="time", target="y", noise=1), model=Linear())
    table = predict(result, long.sample(frac=1, random_state=0)).tables["predictions"]
    assert pd.to_datetime(table["time"]).tolist() == wide["time"].tolist()
    assert table["prediction"].tolist() == pytest.approx(
        predict(result, wide).tables["predictions"]["prediction"].tolist()
    )
