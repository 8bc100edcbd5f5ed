import math

import pandas as pd
import pytest

from budgetfx.core.errors import DataError
from budgetfx.core.problem import Context
from budgetfx.datasets.table import Table
from budgetfx.prepare.plans import read_plan


@pytest.fixture
def load(log, saved):
    return lambda sheet: Table(log, target="y", contexts=saved(sheet, "contexts.csv")).load(0)


def test_every_field_reaches_its_context(load):
    problem = load(
        "column,context,variance,shared,cost,fixed_cost,min,max,installed,latitude,longitude\n"
        "CO(GT),mast,0.5,0.25,3,20,1,6,2,53.1,-7.9\n"
        "flow,,9,,,,,,,,\n"
        "Zürich (°C),Mast,2,,3,,,,,,\n"
    )
    assert problem.contexts == (
        Context(
            name="mast",
            columns=("CO(GT)", "Zürich (°C)"),
            variance=(0.5, 2),
            shared=(0.25, 0),
            cost=3,
            fixed_cost=20,
            min=1,
            max=6,
            installed=2,
            position=(53.1, -7.9),
        ),
        Context(name="flow", columns=("flow",), variance=(9,), max=math.inf),
    )
    assert problem.measurement.assumed_noise is None
    assert problem.train.inputs[:, 2].mean() > 1000


def test_variance_0_makes_a_free_context_of_its_own(load):
    contexts = load("column,context,variance,cost\nflow,flow,0,0\nCO(GT),flow,1,5\n").contexts
    assert [(c.name, c.free, c.cost) for c in contexts] == [
        ("flow (free)", True, 1),
        ("flow", False, 5),
    ]


@pytest.mark.parametrize(
    "sheet",
    [
        "Price list\n\n Column ;Fixed Cost;notes\n;EUR;\nzürich (°c);1.200,5;x\nTotal;1.200,5;\n",
        "column\tfixed_cost\r\nZürich (°C)\t€1,200.50\r\ny\t3\r\n".encode("cp1252"),
    ],
    ids=["by hand", "from Windows"],
)
def test_a_saved_sheet_gives_the_clean_one(sheet, load):
    assert [(c.name, c.fixed_cost) for c in load(sheet).contexts] == [("Zürich (°C)", 1200.5)]


def test_a_bare_list_of_names_with_spaces(load):
    assert [c.name for c in load("column\nZürich (°C)\n").contexts] == ["Zürich (°C)"]


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        ("column,context,cost\nflow,a,1\nCO(GT),a,2\n", "cost is 1 for 'flow' and 2 for"),
        ("column,cost\nflow,1\nFLOW,1\n", "more than once"),
        ("column,cost\nflwo,1\n", "Did you mean 'flow'"),
        ("column,varience\nflow,1\n", "Did you mean 'variance'"),
        ("column,cost\nflow,cheap\nCO(GT),2\n", "'cheap' in data row 1"),
        ("column,cost\nflow,#REF!\n", "error #REF!"),
        ("column;cost\nflow;1,500\n", "decimal mark is unclear"),
        ("column,cost\nflow,0\n", "set variance to 0"),
        ("column,cost\nflow,1\n,2\n", "row 2 has no column"),
        ("column,min,max\nflow,3,2\n", "below min"),
        ("column,latitude\nflow,3\n", "both latitude and longitude"),
        ("column,variance\nflow,0\n", "nothing to buy"),
    ],
)
def test_a_faulty_sheet_is_refused(sheet, message, load):
    with pytest.raises(DataError, match=message):
        load(sheet)


CONTEXTS = [Context(name=name) for name in ("=a", "007", "7", "NA", "total", "-5 m")]


def test_a_plan_is_read_by_name(saved):
    plan = "Context;Units;share\n'-5 m;2,5;0\n007;1;0\nNA;3;0\n'=a;4;0\ntotal;6;0\n"
    assert read_plan(saved(plan), CONTEXTS).tolist() == [4, 1, 0, 3, 6, 2.5]


def test_a_plan_may_be_a_frame_indexed_by_context():
    plan = pd.DataFrame({"units": [2]}, index=pd.Index([7], name="context"))
    assert read_plan(plan, CONTEXTS).tolist() == [0, 0, 2, 0, 0, 0]


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        ("context,units\n7,-1\n", "0 or more"),
        ("context,units\nelse,1\n", "no context 'else'"),
        ("context,share\n7,1\n", "no column 'units'"),
    ],
)
def test_a_faulty_plan_is_refused(plan, message, saved):
    with pytest.raises(DataError, match=message):
        read_plan(saved(plan), CONTEXTS)
