"""What users saved with the first release must open, show and predict as it did."""

import json
from pathlib import Path

import pandas as pd
import pytest

import budgetfx
from budgetfx.online.oracles import logistic_by_quadrature

STORED = Path(__file__).with_name("format_1")
RUNS = json.loads((STORED / "runs.json").read_text())


@pytest.mark.parametrize("name", RUNS)
def test_run_opens_whole_and_is_shown(name, tmp_path):
    run, expected = budgetfx.load(STORED / f"{name}.h5"), RUNS[name]
    assert (run.verb, run.version) == (expected["verb"], "0.1.0")
    assert run.summary.get("loss") == expected["loss"]
    assert {key: list(table.shape) for key, table in run.tables.items()} == expected["tables"]
    budgetfx.save(run, tmp_path)
    for text in (repr(run), (tmp_path / "report.html").read_text("utf-8")):
        assert (f"{expected['loss']:.4g}" if expected["loss"] else run.verb) in text


@pytest.mark.parametrize("name", [name for name in RUNS if "data" in RUNS[name]])
def test_model_predicts_as_before(name):
    result = budgetfx.predict(STORED / f"{name}.h5", STORED / RUNS[name]["data"])
    expected = pd.DataFrame(RUNS[name]["predictions"])
    predicted = result.tables["predictions"][expected.columns]
    pd.testing.assert_frame_equal(predicted, expected, check_dtype=False, rtol=1e-4, atol=1e-5)


def test_model_predicts_its_closed_form():
    """An MLP on 2,000 simulated rows of y = 2 a + 1, with all ten units on a."""
    predicted = budgetfx.predict(STORED / "two_sensors.h5", pd.DataFrame({"a": [-1.0, 0.0, 1.0]}))
    assert list(predicted.tables["predictions"]["prediction"]) == pytest.approx([-1, 1, 3], abs=0.1)


def test_kjit_goes_on_as_before():
    expected = json.loads((STORED / "kjit.json").read_text())
    link = budgetfx.KJIT.load(STORED / "kjit.npz", logistic_by_quadrature)
    for mean, answer in zip((0.1, -0.4, 6.0), expected["answers"], strict=True):
        belief = link(budgetfx.Gaussian(mean, 1.0), budgetfx.Beta(2, 1))
        assert [belief.mean, belief.variance] == pytest.approx(answer)
    assert link.queries == expected["queries"]
