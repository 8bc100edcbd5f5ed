"""Plans for sites that were never logged, on a simulated field whose truth is known."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import budgetfx as bfx
from budgetfx.core.errors import BudgetfxError
from budgetfx.measurement.holes import likeliest_mean

pytestmark = pytest.mark.usefixtures("no_plots")


def field(sites=60, logged=25, rows=1500, seed=0):
    """Return every site's values, the positions, and the log of the first few."""
    rng = np.random.default_rng(seed)
    places = rng.uniform([50, 177], [54, 183], (sites, 2))  # across the date line
    apart = np.linalg.norm((places[:, None] - places) * [1, 0.62], axis=2) / 2
    covariance = 9 * (1 + apart) * np.exp(-apart) + 0.3 * np.eye(sites)
    names = [f"s{i}" for i in range(sites)]
    truth = pd.DataFrame(
        rng.multivariate_normal(100 - places[:, 0], covariance, rows), columns=names
    )
    longitude = (places[:, 1] + 180) % 360 - 180
    positions = pd.DataFrame({"site": names, "latitude": places[:, 0], "longitude": longitude})
    return truth, positions, truth.iloc[:, :logged], covariance


def planned(log, positions, total=3, **settings):
    table = bfx.Table(log, positions=positions, **{"reconstruct": True, "noise": 0} | settings)
    return bfx.train(table, budget=bfx.Budget(total=total), folds=2)


def test_the_plan_is_near_the_true_best_and_keeps_its_promise(tmp_path):
    truth, positions, log, covariance = field()
    bfx.save(result := planned(log, positions), tmp_path)

    def loss(chosen):
        link = covariance[list(chosen)]
        return (np.trace(covariance) - np.vdot(link, np.linalg.solve(link[:, chosen], link))) / 60

    funded = result.plan.query("units > 0")["context"]
    assert loss(truth.columns.get_indexer(funded)) < 1.03 * min(
        map(loss, combinations(range(60), 3))
    )
    found = bfx.predict(tmp_path, truth[funded]).tables["predictions"]
    real = np.square(found[truth.columns] - truth).mean(axis=None)
    assert real == pytest.approx(result.summary["loss"], rel=0.08)
    assert result.summary["loss_low"] < real < result.summary["loss_high"]
    low, high = (found[truth.columns + end].to_numpy() for end in ("_low", "_high"))
    new = truth.columns.difference(funded)
    assert ((low < truth) & (truth < high))[new].mean(axis=None) == pytest.approx(0.9, abs=0.03)
    assert "35 candidate sites" in " ".join(result.notes)
    assert all("model-based" in line for line in repr(result).splitlines() if "loss  " in line)


def test_prices_outages_and_installed_units_apply_at_new_sites():
    truth, positions, log, _ = field(30, 15)
    catalogue = pd.DataFrame(
        {
            "instrument": ["good", "cheap"],
            "cost": [10, 1],
            "error": [0.2, 3],
            "common": [0, 0.3],
            "availability": [1, 0.7],
        }
    )
    sheet = pd.DataFrame({"site": ["s29"], "instrument": ["good"], "installed": [1]})
    result = planned(log, positions, 6, instruments=catalogue, contexts=sheet, noise=None)
    rng, units = (
        np.random.default_rng(1),
        result.plan.set_index("context").query("units > 0")["units"],
    )
    assert units["s29/good"] == 1
    felt, readings = 3 * 0.3**0.5 * rng.normal(size=len(truth)), {}
    for name, count in units.items():
        site, cheap = name.split("/")[0], name.endswith("cheap")
        own = rng.normal(0, 3 * 0.7**0.5 if cheap else 0.2, (len(truth), count))
        own = pd.DataFrame(own).mask(rng.random(own.shape) < 0.3 * cheap)
        readings[name] = truth[site] + cheap * felt + own.mean(axis=1)
    found = bfx.predict(result, pd.DataFrame(readings)).tables["predictions"][truth.columns]
    assert np.square(found - truth).mean(axis=None) == pytest.approx(
        result.summary["loss"], rel=0.1
    )
    failures = result.tables["failures"].set_index("context")["loss"]
    assert failures.idxmax() == "s29/good"


def test_a_covariate_explains_the_sites_means():
    _, positions, log, _ = field()
    height = np.random.default_rng(2).uniform(0, 2000, 60)
    log = log - 0.0065 * height[:25]
    without, given = (
        planned(log, own).summary["loss"] for own in (positions, positions.assign(elevation=height))
    )
    assert given < 0.5 * without


def test_a_target_with_no_position_draws_the_sensor_to_its_cause():
    truth, positions, log, covariance = field()
    result = planned(log.assign(y=truth["s40"]), positions, 1, reconstruct=False, target="y")
    chosen = truth.columns.get_loc(result.plan.query("units > 0")["context"].item())
    assert covariance[chosen, 40] > 0.97 * np.delete(covariance[40], 40).max()


def test_many_targets_are_planned_for_by_a_few_directions(monkeypatch):
    _, positions, log, _ = field(150, rows=300)
    exact = (planned(log, positions).tables["sites"]["rmse"] ** 2).mean()
    monkeypatch.setattr("budgetfx.learners.parts.field_moments.LANDMARKS", 50)
    monkeypatch.setattr("budgetfx.learners.parts.field_moments.DIRECTIONS", 12)
    assert (planned(log, positions).tables["sites"]["rmse"] ** 2).mean() < 1.03 * exact


def test_a_site_logged_only_in_the_cold_is_not_taken_for_cold():
    covariance = 0.99 + 0.01 * np.eye(3)
    values = np.random.default_rng(0).multivariate_normal([0, 0, 0.5], covariance, 2000)
    values[values[:, 0] > -1.5, 2] = np.nan
    assert likeliest_mean(np.linalg.inv(covariance), values) == pytest.approx([0, 0, 0.5], abs=0.15)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda sites: sites.drop(columns="latitude"), "needs the columns"),
        (lambda sites: sites.assign(latitude=sites.latitude.shift()), "'s0' has no 'latitude'"),
        (lambda sites: sites.assign(latitude=sites.latitude * 100), "in degrees"),
        (lambda sites: sites.assign(site=sites.site + "x"), "lists 0 of the log's columns"),
        (lambda sites: pd.concat([sites, sites[:1]]), "more than once"),
    ],
)
def test_bad_positions_are_refused(spoil, cause):
    _, positions, log, _ = field(rows=50)
    with pytest.raises(BudgetfxError, match=cause):
        planned(log, spoil(positions))


def test_assumed_noise_is_sized_by_the_rows_weights():
    _, positions, log, _ = field(12, 8, rows=4_000)
    calm = np.arange(len(log)) % 2 == 0
    log = (log - log.mean()).mul(np.where(calm, 1, 10), axis=0)
    weights = np.where(calm, 99, 1)
    table = bfx.Table(
        log.assign(w=weights), positions=positions, reconstruct=True, noise=0.5, weight="w"
    )
    (variance,) = table.load(0).contexts[0].variance
    assert variance == pytest.approx(0.5 * np.average(log["s0"] ** 2, weights=weights), rel=0.1)
