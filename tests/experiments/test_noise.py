"""`noise` on simulated co-locations with planted values."""

import numpy as np
import pandas as pd
import pytest

import budgetfx as bfx
from tests.simulated.units import unit_readings

PLANTED = {
    "error": 4,
    "relative_error": 0.15,
    "shared": 0.3,
    "common": 0.2,
    "persistence": 0.6,
    "availability": 0.85,
}
COLUMNS = {"time": "time", "unit": "unit", "value": "pm"}


def colocation(sites=1, fields=PLANTED, seed=0):
    truth = np.random.default_rng(0).gamma(3, 10, (6000, sites))
    parts = [
        pd.DataFrame(2 + 0.5 * readings)
        .melt(var_name="unit", value_name="pm", ignore_index=False)
        .assign(site=site, true=np.tile(truth[:, site], 6))
        for site, readings in enumerate(unit_readings(truth, [6] * sites, fields, seed))
    ]
    return pd.concat(parts).dropna().reset_index(names="time")


def measured(frame, **settings):
    return bfx.noise(bfx.Colocation(frame, **COLUMNS, **settings))


def test_planted_values_are_recovered_within_their_intervals():
    table = (
        measured(colocation(3), reference="true", site="site")
        .tables["estimates"]
        .set_index("field")
    )
    planted = pd.Series(PLANTED | {"gain": 0.5, "offset": 2})[table.index]
    assert table["value"].to_dict() == pytest.approx(planted.to_dict(), rel=0.08)
    assert planted.between(table["low"], table["high"]).mean() > 0.85


def test_one_site_cannot_tell_shared_from_common():
    result = measured(colocation(), reference="true")
    (row,) = result.tables["instruments"].to_dict("records")
    assert row["shared"] == pytest.approx(0.5, abs=0.04)
    assert np.isnan([row["common"], row["cost"]]).all()
    assert "cannot tell shared from common" in repr(result)


def test_without_a_reference_only_the_units_own_error_shows():
    result = measured(colocation(fields={"error": 4, "shared": 0.75}))
    (row,) = result.tables["instruments"].to_dict("records")
    assert row["error"] == pytest.approx(0.5 * 4 * 0.25**0.5, rel=0.04)
    assert np.isnan(row["shared"])
    assert "Without a reference" in repr(result)


def test_the_reference_may_be_one_of_the_units():
    frame = colocation()
    own = frame.drop_duplicates("time").assign(unit="BAM", pm=lambda rows: rows.true)
    stacked = measured(pd.concat([frame, own]).drop(columns="true"), reference="bam")
    pd.testing.assert_frame_equal(
        *(one.tables["instruments"] for one in (stacked, measured(frame, reference="true")))
    )


def test_a_plan_from_the_file_holds_for_raw_readings_of_instruments_that_err_together(tmp_path):
    rng, truth = np.random.default_rng(1), np.random.default_rng(0).gamma(3, 10, 6000)
    humidity = rng.normal(size=(6000, 1))
    raw = {
        kind: 3 + gain * (truth[:, None] + felt * humidity + 3 * rng.normal(size=(6000, 3)))
        for kind, gain, felt in (("p", 0.5, 6), ("q", 2, 4), ("r", 1, -2))
    }
    wide = pd.concat(
        {kind: pd.DataFrame(values) for kind, values in raw.items()}, axis=1, names=["kind", "unit"]
    )
    long = wide.stack([0, 1]).rename("pm").rename_axis(["time", "kind", "unit"]).reset_index()
    bfx.save(
        measured(long.assign(true=truth[long.time]), instrument="kind", reference="true"), tmp_path
    )
    catalogue = pd.read_csv(tmp_path / "instruments.csv").assign(cost=1, max=1)
    dataset = bfx.Table(pd.DataFrame({"pm": truth}), reconstruct=True, instruments=catalogue)
    result = bfx.train(dataset, model=bfx.Linear(), budget=bfx.Budget(total=3))
    new = pd.DataFrame({f"pm/{kind}": values[:, 0] for kind, values in raw.items()})
    real = np.square(bfx.predict(result, new).tables["predictions"]["prediction"] - truth).mean()
    assert real == pytest.approx(result.summary["loss"], rel=0.07)
