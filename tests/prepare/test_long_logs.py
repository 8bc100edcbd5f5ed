import numpy as np
import pandas as pd
import pytest

from budgetfx.core.errors import DataError
from budgetfx.datasets.table import Table
from budgetfx.prepare.times import read_times


@pytest.fixture
def long(log):
    wide = log.assign(time=pd.date_range("2024-01-01", periods=len(log)))
    return wide.melt("time", var_name="site").sample(frac=1, random_state=0)


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y %H:%M", "%d %b %Y", "%d.%m.%y"])
def test_a_shuffled_long_log_gives_the_wide_table(form, log, long, saved, by_block):
    path = saved(long.to_csv(index=False, date_format=form))
    inputs, targets = by_block(Table(path, site="site", target="y").load(0))
    pd.testing.assert_frame_equal(inputs.assign(y=targets)[list(log)], log)


def test_one_file_a_site_gives_the_wide_table(log, long, tmp_path, by_block):
    for separator, (site, rows) in zip(",;\t|", long.groupby("site"), strict=True):
        rows[["time", "value"]].to_csv(tmp_path / f"{site}.csv", sep=separator, index=False)
    dataset = Table(tmp_path, target="y")
    inputs, targets = by_block(dataset.load(0))
    pd.testing.assert_frame_equal(inputs.assign(y=targets)[list(log)], log)
    before = dataset.fingerprint()
    (tmp_path / "flow.csv").rename(tmp_path / "weir.csv")
    assert dataset.fingerprint() != before


def test_repeats_are_averaged_after_codes_are_cleared(log, long, by_block):
    first = long[(long.time == "2024-01-01") & (long.site == "flow")]
    long = pd.concat(
        [long, first.assign(value=first.value + 10), *[first.assign(value=-99999)] * 2]
    )
    inputs, _ = by_block(Table(long, site="site", target="y").load(0))
    assert inputs.flow[0] == pytest.approx(log.flow[0] + 5)


def test_a_sites_variables_are_one_context_with_its_position(long):
    long = long.assign(depth=long.value**2, lat=50.0, lon=long.site.str.len())
    problem = Table(long, site="site", target="y_value", ignore=["y", "CO(GT)"]).load(0)
    assert problem.contexts[1].columns == ("flow_value", "flow_depth")
    assert [context.position for context in problem.contexts] == [(50, 11), (50, 4)]


def test_sites_that_log_at_different_moments_need_an_interval(log, long, by_block):
    long["time"] += pd.to_timedelta(long.site.str.len(), unit="min")
    with pytest.raises(DataError, match=r"dataset\.interval"):
        Table(long, site="site", target="y").load(0)
    inputs, _ = by_block(Table(long, site="site", target="y", interval="1h").load(0))
    np.testing.assert_array_equal(inputs.flow, log.flow)


def test_a_long_log_read_as_wide_names_the_remedy(long):
    with pytest.raises(DataError, match=r"dataset\.site=site"):
        Table(long, target="y").load(0)


def test_new_data_may_be_long_or_wide(log, long):
    reader = Table(long, site="site", target="y").load(0).reader
    np.testing.assert_array_equal(reader.read(log, {"flow": True}).values[0][:, 0], log.flow)
    values, keys, notes, _ = reader.read(long[long.site == "flow"], {"flow": True, "CO(GT)": True})
    frame = pd.DataFrame(values[0], columns=["flow", "CO(GT)"])
    np.testing.assert_array_equal(frame.flow, log.flow)
    assert keys["time"][0].startswith("2024-01-01")
    assert frame["CO(GT)"].isna().all()
    assert "Never logged" in notes[0]


def test_dates_that_could_be_either_way_round_are_refused():
    frame = pd.DataFrame({"date": ["03/04/2024", "01/02/2024", "02/01/2024", "05/06/2024"]})
    with pytest.raises(DataError, match="day or the month"):
        read_times(frame, ["date"])


def test_offsets_are_compared_as_instants():
    frame = pd.DataFrame({"time": ["2024-06-01T12:00+02:00", "2024-06-01T10:00Z"]})
    assert read_times(frame, ["time"]).nunique() == 1


def test_the_small_buoy_file_has_more_sites_than_days(public_data):
    path = public_data("tao/Elnino.csv")
    problem = Table(path, site="buoy", time="day", value="s_s_temp", target="3").load(0)
    assert problem.facts["rows"] == 14
    assert (
        len(problem.contexts)
        == pd.read_csv(path, na_values=".").dropna(subset="s_s_temp").buoy.nunique() - 1
    )
