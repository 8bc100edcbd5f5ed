import json

import numpy as np
import pandas as pd
import pytest

from budgetfx.core.errors import DataError
from budgetfx.datasets.table import Table
from budgetfx.prepare.table_reader import TableReader


def read_rows(reader, source, columns):
    return reader.read(source, dict.fromkeys(columns, True)).values


@pytest.fixture
def reading(log):
    log.loc[:9, "flow"] = -200
    reader = Table(log, target="y", missing=["ERR", 77]).load(0).reader
    return TableReader.restored(json.loads(json.dumps(reader.saved())))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("co(gt);note;FLOW\n0,5;x;2500,5\n", [[2500.5, 0.5]]),
        ("flow,CO(GT)\n-200,0.5\n", [[np.nan, 0.5]]),
        ("flow,CO(GT)\n2500,-200\n", [[2500, np.nan]]),
        ("flow,CO(GT)\n2500,9999\n", [[2500, 9999]]),
        ("flow,CO(GT)\nERR,77\n", [[np.nan, np.nan]]),
        ("flow,CO(GT)\n999,-25.5\n", [[999, -25.5]]),
        ("flow,CO(GT)\nNaN,NaN\n,\n1,2\n", [[np.nan, np.nan]] * 2 + [[1, 2]]),
    ],
    ids=["saved", "code", "code elsewhere", "no new code", "stated", "only noisy", "unobserved"],
)
def test_a_single_row_is_read_by_the_stored_recipe(content, expected, reading, saved):
    np.testing.assert_array_equal(
        read_rows(reading, saved(content), ["flow", "CO(GT)"])[0], expected
    )


def test_one_column_with_decimal_commas_and_a_hole(reading, saved):
    rows, _ = read_rows(reading, saved('flow\n2500,5\n""\n2400,25\n'), ["flow"])
    np.testing.assert_array_equal(rows, [[2500.5], [np.nan], [2400.25]])


def test_a_funded_column_must_be_there(reading):
    with pytest.raises(DataError, match="no column 'flow'"):
        read_rows(reading, pd.DataFrame({"CO(GT)": [1.0]}), ["flow"])


def test_one_column_never_stands_in_for_two():
    with pytest.raises(DataError, match="only 't'"):
        read_rows(TableReader(), pd.DataFrame({"t": [1.0]}), ["T", "t"])


def test_the_training_files_decimal_mark_settles_a_new_one(log, saved):
    reader = Table(saved(log.to_csv(sep=";", decimal=",", index=False)), target="y").load(0).reader
    for content, value in (("flow;x\n1.200;3\n", 1200), ("flow,x\n1.25,3\n", 1.25)):
        assert read_rows(reader, saved(content, "new.csv"), ["flow"])[0].tolist() == [[value]]
