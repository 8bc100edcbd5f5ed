import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import budgetfx as bfx
from budgetfx.cli.main import main
from budgetfx.core.errors import BudgetfxError
from budgetfx.kernels import two_sample


def weather(rows, seed):
    """Four sensors that move together, with a correlation of 0.9 from row to row."""
    rng = np.random.default_rng(seed)
    shocks = rng.normal(size=(rows, 1)) + 0.4 * rng.normal(size=(rows, 4))
    frame = pd.DataFrame(10 + lfilter([1], [1, -0.9], shocks, axis=0), columns=list("abcd"))
    return frame.assign(y=frame.sum(axis=1) + rng.normal(size=rows))


LOG = weather(4000, 0)
SHEET = pd.DataFrame({"column": list("abcd"), "error": 0.5, "max": 1})


def collected(rows, seed):
    frame = weather(rows, seed)
    frame[list("abcd")] += np.random.default_rng(seed + 999).normal(0, 0.5, (rows, 4))
    return frame


@pytest.fixture(scope="module")
def run():
    return bfx.train(bfx.Table(LOG, target="y", contexts=SHEET), model=bfx.Linear())


def test_the_statistic_and_its_gradient_follow_the_formula():
    values = np.random.default_rng(0).random((1, 3, 40))
    score, _, slope = two_sample._score(values)
    z = (values[0, :, :20] - values[0, :, 20:]).T
    assert score[0] == pytest.approx(
        z.mean(0) @ np.linalg.solve(np.cov(z.T) + 1e-5 * np.eye(3), z.mean(0))
    )
    values[0, 1, 7] += 1e-6
    assert (two_sample._score(values)[0] - score)[0] / 1e-6 == pytest.approx(
        slope[0, 1, 7], rel=0.1
    )


def test_like_samples_give_even_p_values():
    pairs = np.random.default_rng(0).normal(size=(100, 2, 400, 5))
    p_values = np.array([bfx.mean_embedding_test(*pair).p_value for pair in pairs])
    assert np.mean(p_values < 0.05) <= 0.1
    assert p_values.mean() == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize(
    ("columns", "change"), [(100, lambda v: v + 1), (50, lambda v: v * 2**0.5)]
)
def test_the_one_column_that_differs_is_found(columns, change):
    x, y = (
        pd.DataFrame(one).add_prefix("x")
        for one in np.random.default_rng(0).normal(size=(2, 4000, columns))
    )
    found = bfx.mean_embedding_test(x, y.assign(x17=change(y.x17)).iloc[:, ::-1])
    assert found.p_value < 1e-4
    assert found.column == "x17"
    assert np.abs(found.locations).sum(axis=0).argmax() == 17


def test_a_change_that_no_column_shows_is_found():
    x, y = np.random.default_rng(0).normal(size=(2, 2000, 2))
    assert bfx.mean_embedding_test(x, y @ [[1, 0.5], [0, 0.75**0.5]]).p_value < 1e-4


def test_false_alarms_stay_rare_where_rows_are_alike(run):
    results = [bfx.drift(run, collected(150, seed), reference=LOG).summary for seed in range(1, 41)]
    assert np.mean([one["differs"] for one in results]) <= 0.1
    real = np.mean([one["real_loss"] for one in results])
    assert real == pytest.approx(results[0]["promised_loss"], rel=0.05)


@pytest.mark.parametrize(
    ("fault", "how"),
    [
        (lambda v: v * np.nan, "is dead"),
        (lambda v: 0 * v + 10, "is stuck"),
        (lambda v: v * 2 / 3, "reads low"),
    ],
)
@pytest.mark.parametrize("rows", [200, 3000])
def test_a_faulty_sensor_alone_is_named(run, fault, how, rows):
    new = collected(rows, 2)
    result = bfx.drift(run, new.assign(c=fault(new.c)), reference=LOG)
    assert result.summary["p_value"] < 0.01
    assert result.summary["sensors"] == ["c"]
    assert f"c {how}" in repr(result)


def test_a_fault_in_the_last_rows_shows_in_any_order_of_the_file(run):
    new = collected(400, 1).assign(time=pd.date_range("2024-01-01", periods=400))
    new.loc[250:, "b"] = 10.0
    result = bfx.drift(run, new.sample(frac=1, random_state=0), reference=LOG)
    assert result.tables["sensors"].iloc[0, :2].tolist() == ["b", "is stuck"]


def test_the_shell_finds_the_log_by_its_hash(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    LOG.to_csv("log.csv", index=False)
    collected(200, 1).assign(a=lambda new: new.a + 4).to_csv("new.csv", index=False)
    bfx.save(bfx.train(bfx.Table("log.csv", target="y", noise=0.05), model=bfx.Linear()), "run")
    assert main(["drift", "run=run", "data=new.csv", "out=first"]) == 0
    assert "a reads high" in (tmp_path / "first/report.html").read_text()
    assert bfx.load("first").summary["real_loss"] > 3 * bfx.load("run").summary["loss"]
    LOG[5:].to_csv("log.csv", index=False)
    assert main(["drift", "run=run", "data=new.csv"]) == 1
    assert "reference=FILE" in capsys.readouterr().err
    assert main(["drift", "run=run", "data=new.csv", "reference=log.csv"]) == 0


def test_classes_get_their_real_loss():
    log, new = (
        one.assign(y=np.where(one.y > 40, "high", "low")) for one in (LOG, collected(2000, 1))
    )
    run = bfx.train(bfx.Table(log, target="y", contexts=SHEET), model=bfx.Linear(), folds=2)
    assert bfx.drift(run, new, reference=log).summary["real_loss"] == pytest.approx(
        run.summary["loss"], rel=0.25
    )


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({}, "reference=FILE"),
        ({"reference": LOG[:100]}, "160 of the log"),
        ({"reference": LOG[["a"]]}, "needs a log of"),
    ],
)
def test_a_log_that_cannot_serve_is_refused(run, settings, cause):
    with pytest.raises(BudgetfxError, match=cause):
        bfx.drift(run, collected(100, 1), **settings)
