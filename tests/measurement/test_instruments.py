"""Catalogues, outages and memory, against plain simulations and brute force."""

from collections import defaultdict
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

import budgetfx as bfx
from budgetfx.experiments.study import Study
from budgetfx.learners.setup import Setup
from tests.simulated.units import collected, smooth_field

CHEAP = {"instrument": "cheap", "cost": 1, "error": 8}
REFERENCE = {"instrument": "reference", "cost": 16, "error": 0.5, "max": 1}
FIELDS = {
    "relative_error": ({"error": 2, "relative_error": 0.3}, 0),
    "shared": ({"shared": 0.4}, 0),
    "common": ({"common": 0.5}, 0),
    "availability": ({"availability": 0.6}, 0),
    "persistence": ({"persistence": 0.6}, 3),
    "all": (
        {
            "relative_error": 0.2,
            "shared": 0.2,
            "common": 0.2,
            "persistence": 0.4,
            "availability": 0.7,
        },
        2,
    ),
}


def train(catalogue, total, log=None, model=bfx.Linear(), folds=1, **settings):
    log = smooth_field(4000, 0) if log is None else log
    dataset = bfx.Table(log, target="y", instruments=pd.DataFrame(catalogue), **settings)
    return bfx.train(dataset, model=model, budget=bfx.Budget(total=total, steps=60), folds=folds)


def real_loss(result, catalogue, new):
    data = collected(new, result.plan, pd.DataFrame(catalogue), seed=1)
    return np.square(bfx.predict(result, data).tables["predictions"]["prediction"] - new.y).mean()


@pytest.mark.parametrize(
    ("name", "model"), [*((name, bfx.Linear()) for name in FIELDS), ("all", bfx.MLP())], ids=str
)
def test_promise_matches_a_simulation_of_the_units(name, model):
    fields, memory = FIELDS[name]
    catalogue, folds = [CHEAP | fields], 5 if model == bfx.Linear() else 1
    result = train(catalogue, 6, smooth_field(40_000, 0), model, folds, memory=memory)
    real = real_loss(result, catalogue, smooth_field(60_000, 1))
    assert real == pytest.approx(result.summary["loss"], rel=0.05)


def brute_force_loss(log, units, fields):
    """Least squares for each set of sites that report, by its chance."""
    get, covariance = defaultdict(float, fields), log.cov(ddof=0).to_numpy()
    size = np.hypot(get["error"], get["relative_error"] * log.iloc[:, :3].to_numpy())
    chance, loss = fields.get("availability", 1), 0
    noise = get["common"] * size.T @ size / len(size)
    for site in np.flatnonzero(units):
        counts = np.arange(1, units[site] + 1)
        part = np.average(1 / counts, weights=binom.pmf(counts, units[site], chance))
        own = get["shared"] + (1 - get["shared"] - get["common"]) * part
        noise[site, site] += own * np.mean(size[:, site] ** 2)
    silent = (1 - chance) ** np.array(units)
    for seen in map(np.array, product([False, True], repeat=3)):
        system, cross = (covariance[:3, :3] + noise)[np.ix_(seen, seen)], covariance[:3, 3][seen]
        left = covariance[3, 3] - cross @ np.linalg.solve(system, cross)
        loss += np.where(seen, 1 - silent, silent).prod() * left
    return loss


@pytest.mark.parametrize("name", FIELDS)
@pytest.mark.parametrize("total", [2, 7])
def test_small_plans_equal_brute_force(name, total):
    log, fields = smooth_field(3000, 2), CHEAP | FIELDS[name][0]
    plans = [units for units in product(range(total + 1), repeat=3) if sum(units) == total]
    best = min(plans, key=lambda units: brute_force_loss(log, units, fields))
    assert tuple(train([fields], total, log, folds=2).plan["units"]) == best


def test_a_common_error_makes_a_reference_worth_its_price():
    bought = [
        train([CHEAP | {"common": part}, REFERENCE], 18).plan.query("units > 0")["context"]
        for part in (0, 0.8)
    ]
    assert [names.str.endswith("/reference").any() for names in bought] == [False, True]


def test_outages_spread_a_plan_and_ignoring_them_costs():
    good = {"instrument": "good", "cost": 3, "error": 1}
    sure = [good, CHEAP | {"error": 4}]
    failing = [fields | {"availability": 0.5} for fields in sure]
    planned, careless, new = train(failing, 9), train(sure, 9), smooth_field(30_000, 1)
    assert planned.plan["units"].sum() > careless.plan["units"].sum()
    assert real_loss(planned, failing, new) < 0.8 * real_loss(careless, failing, new)


def test_the_sheet_overrides_one_site_and_predict_takes_bare_columns():
    sheet = pd.DataFrame(
        {
            "column": ["a", "b"],
            "instrument": ["Reference", "cheap"],
            "installed": [1, None],
            "max": [None, 0],
        }
    )
    result = train([CHEAP, REFERENCE], 2, contexts=sheet)
    units = result.plan.set_index("context")["units"]
    assert units[units > 0].to_dict() == {"a/reference": 1, "c/cheap": 2}
    named, bare = (
        pd.DataFrame({"a/reference": [25.0], "c/cheap": 31}),
        pd.DataFrame({"a": [25.0], "c": 31}),
    )
    pd.testing.assert_frame_equal(
        *(bfx.predict(result, one).tables["predictions"] for one in (named, bare))
    )


def test_the_written_sheet_holds_the_catalogue():
    catalogue = pd.DataFrame([CHEAP | FIELDS["all"][0], REFERENCE])
    offered = bfx.Table(smooth_field(100, 0), target="y", instruments=catalogue)
    listed = replace(offered, instruments=None, contexts=bfx.contexts(offered).tables["contexts"])
    assert listed.load(0).contexts == offered.load(0).contexts


@pytest.mark.parametrize(
    ("fields", "settings", "cause"),
    [
        ({"cost": None}, {}, "no cost for 'cheap'"),
        ({"shared": 0.6, "common": 0.6}, {}, "common must be"),
        ({"relative_error": 10}, {}, "10% as 0.1"),
        ({"variance": 4}, {}, "one of error and variance"),
        ({"availability": 80}, {}, "from 0 to 1"),
        ({}, {"memory": 2}, "needs the persistence"),
        ({}, {"contexts": pd.DataFrame({"column": ["a"], "instrument": "chaep"})}, "mean 'cheap'"),
    ],
)
def test_a_wrong_catalogue_is_refused(fields, settings, cause):
    with pytest.raises(bfx.BudgetfxError, match=cause):
        train([CHEAP | fields], 3, smooth_field(100, 0), **settings)


def test_memory_stops_at_gaps_groups_and_the_edges_of_a_split():
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.delete(np.arange(301), 100), "D")
    log = smooth_field(300, 0).assign(day=days, run=np.arange(300) // 30)
    log.loc[7, "y"] = np.nan
    dataset = bfx.Table(log, target="y", noise=1, persistence=0, memory=1, group="run")
    problem, rows = dataset.load(0), log.dropna().index
    for split in (problem.train, problem.test):
        own, before = rows[split.positions], problem.measurement.lagged(split)[:, 1]
        np.testing.assert_array_equal(
            before, log.a.shift()[own].mask((own % 30 == 0) | (own == 100))
        )
    blocks = replace(dataset, group=None).load(0)
    starts = np.diff(blocks.test.positions, prepend=-9) > 1
    assert np.isnan(blocks.measurement.lagged(blocks.test)[starts, 1]).all()


def test_predict_remembers_by_the_times_of_new_data():
    log = smooth_field(2000, 0).assign(day=pd.date_range("2020-01-01", periods=2000).astype(str))
    result = train([CHEAP | {"persistence": 0}], 3, log, memory=2)

    def last(rows):
        return (
            bfx.predict(result, log.iloc[rows])
            .tables["predictions"]
            .set_index("day")["prediction"][log.day[9]]
        )

    assert last([9, 7, 8]) == pytest.approx(last(range(10)))
    assert last([1, 2, 9]) == pytest.approx(last([9]))
    assert last([9]) != pytest.approx(last(range(10)), rel=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_one_more_instrument_never_raises_the_objective(seed):
    rng, losses = np.random.default_rng(seed), []
    catalogue = pd.DataFrame({"instrument": list("pqr"), "cost": [1, 4, 15], "error": [9, 3, 0.5]})
    catalogue[["common", "availability"]] = rng.uniform([0, 0.5], [0.7, 1], (3, 2))
    for count in (1, 2, 3):
        dataset = bfx.Table(smooth_field(1000, seed, 5), target="y", instruments=catalogue[:count])
        study = Study(dataset, bfx.Linear(), bfx.Budget(total=30), Setup())
        units = study.allocate("gradient")[0].plans[0].units
        losses += [*study.learner.expected.losses(units[None])]
    assert (np.diff(np.log(losses)) <= 0.003).all()  # with many contexts, outages are drawn
