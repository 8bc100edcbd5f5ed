from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from budgetfx.datasets.bags import BagTable
from budgetfx.datasets.table import Table
from budgetfx.experiments.contexts import contexts
from budgetfx.results.store import save


@pytest.fixture
def table():
    values = np.random.default_rng(0).normal(size=(100, 4))
    return Table(pd.DataFrame(values, columns=["=a", "-5 m", "007", "y"]), target="y")


def test_the_written_file_reads_back_to_the_same_problem(table, tmp_path):
    save(contexts(table), tmp_path / "run")
    problem = replace(table, contexts=tmp_path / "run" / "contexts.csv").load(0)
    assert problem.contexts == table.load(0).contexts
    assert (
        pd.read_csv(tmp_path / "run" / "contexts.csv")[["variance", "cost"]].isna().all(axis=None)
    )


def test_a_variance_equal_to_assumed_variance_is_not_stated(table):
    sheet = pd.DataFrame({"column": ["=a", "007"], "variance": [0.125, 3], "assumed_variance": 3})
    assert replace(table, contexts=sheet).load(0).measurement.unstated == ("007",)


def test_it_shows_the_training_rows(table):
    shown = contexts(table, seed=3).tables["columns"]
    np.testing.assert_allclose(shown.highest, table.load(3).train.inputs.max(axis=0))


def test_bags_get_a_row_a_context():
    rows = np.arange(120)
    frame = pd.DataFrame(
        {"bag": rows // 6, "kind": rows % 6 < 2, "x": np.sin(rows), "y": rows // 6}
    )
    dataset = BagTable(frame, bag="bag", context="kind", target="y")
    tables = contexts(dataset).tables
    assert tables["columns"].median_items.tolist() == [4, 2]
    assert (
        replace(dataset, contexts=tables["contexts"]).load(0).contexts == dataset.load(0).contexts
    )
