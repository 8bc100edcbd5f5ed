import csv
import io
import json

import numpy as np
import pandas as pd
import pytest

from budgetfx.results.export import to_csv, to_strict_json


def cells(table):
    return list(csv.reader(io.StringIO(to_csv(table).decode("utf-8-sig"), newline="")))


@pytest.mark.parametrize("name", ["=1+1", "+a", "-a", "@SUM(A1)", "\ta", "\ra"])
def test_text_that_a_spreadsheet_would_run_stays_text(name):
    assert cells(pd.DataFrame({name: [name]})) == [[f"'{name}"], [f"'{name}"]]


def test_numbers_and_ordinary_text_are_untouched():
    table = pd.DataFrame({"context": ['a-b, "é"\r=1'], "gain": [-0.1234567890123]})
    assert cells(table) == [["context", "gain"], ['a-b, "é"\r=1', "-0.1234567890123"]]


def test_json_holds_no_infinity_or_nan():
    text = to_strict_json({"high": np.inf, "all": [np.float32("nan"), np.int64(2)]})
    assert json.loads(text, parse_constant=pytest.fail) == {"high": None, "all": [None, 2]}
