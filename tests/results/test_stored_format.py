"""Runs that users have saved must stay readable.

format_1.h5 is a `train` of model=mlp on 2,000 simulated rows of y = 2 a + 1, with a and b standard
normal, unit variances of 0.1 and a budget of 10.
"""

from pathlib import Path

import pandas as pd
import pytest

import budgetfx

STORED = Path(__file__).with_name("format_1.h5")


def test_stored_run_opens():
    run = budgetfx.load(STORED)
    assert (run.verb, run.version, run.config["budget"]["total"]) == ("train", "0.1.0", 10)
    assert run.plan[["context", "units"]].to_numpy().tolist() == [["a", 10], ["b", 0]]
    assert run.summary["loss"] == pytest.approx(4 * 0.1 / 10, rel=0.2)


def test_stored_model_predicts():
    predicted = budgetfx.predict(STORED, pd.DataFrame({"a": [-1.0, 0.0, 1.0]}))
    assert list(predicted.tables["predictions"]["prediction"]) == pytest.approx([-1, 1, 3], abs=0.1)
