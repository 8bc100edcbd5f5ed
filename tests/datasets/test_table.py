from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from budgetfx.core.errors import DataError, SettingError
from budgetfx.core.losses import LogLoss
from budgetfx.datasets.table import Table
from budgetfx.prepare.splits import Dealer


def columns_of(problem):
    return [column for context in problem.contexts for column in context.columns]


def said(problem):
    return " ".join(problem.notes)


def test_holes_stay_and_rows_without_a_target_go(log, by_block):
    log.loc[[3, 50], "y"] = np.nan
    log.loc[7, "flow"] = np.inf
    problem = Table(log, target="y").load(0)
    inputs, targets = by_block(problem)
    expected = log.dropna().replace(np.inf, np.nan)
    np.testing.assert_array_equal(np.hstack([inputs, targets]), expected)
    assert (
        problem.facts.items()
        >= {"rows": 98, "rows_without_target": 2, "columns": 3, "holes": 1}.items()
    )


def test_assumed_noise_comes_from_training_rows_alone(log):
    training = Dealer(len(log), "blocks", 4).once().train
    expected = 0.5 * log.flow[training].var(ddof=0)
    log.loc[log.index.difference(training), "flow"] *= 3
    problem = replace(Table(log, target="y"), noise=0.5).load(4)
    assert problem.contexts[1].variance == pytest.approx((expected,))
    assert problem.measurement.assumed_noise == 0.5
    assert "assumed" in said(problem)


def test_a_column_that_is_constant_in_training_is_not_free(log):
    log.loc[Dealer(len(log), "blocks", 0).once().train, "flow"] = 3000
    assert not any(context.free for context in Table(log, target="y").load(0).contexts)


NOT_SENSORS = {
    "stamp": pd.date_range("2024-01-01", periods=100),
    "when": pd.date_range("2024-01-01", periods=100).strftime("%d/%m/%Y"),
    "t": np.arange(100) * 0.25,
    "unix": 1_700_000_000 + np.cumsum(np.arange(100) % 7),
    "Month": np.arange(100) % 12 + 1,
    "sample": np.random.default_rng(0).permutation(100) + 500,
    "StationID": np.arange(100) % 3 + 4000,
    "status": ["ok", "check"] * 50,
    "height": np.full(100, 2.5),
    "spare": np.full(100, np.nan),
    "dead": [-999.0, 5.0] * 50,
}


@pytest.mark.parametrize("name", NOT_SENSORS)
def test_what_is_no_sensor_is_left_out_and_named(name, log):
    problem = Table(log.assign(**{name: NOT_SENSORS[name]}), target="y").load(0)
    assert columns_of(problem) == list(log)[:3]
    assert any("left out" in note and repr(name) in note for note in problem.notes)


def test_sensors_with_misleading_names_or_order_stay(log):
    log = log.sort_values("flow").assign(Mo=log.y**2, DD=(log.flow % 360).round(), n=range(100))
    problem = Table(log, target="y", keep="n").load(0)
    assert columns_of(problem) == [name for name in log if name != "y"]


def test_shuffled_rows_are_put_in_the_order_of_their_dates(log, by_block):
    stamps = pd.date_range("2024-01-10", periods=100, freq="7h")
    clocked = log.assign(clock=stamps.strftime("%H:%M"))
    shuffled = clocked.assign(day=stamps.strftime("%d/%m/%Y")).sample(frac=1, random_state=0)
    for frame in (clocked, shuffled[[*log, "day", "clock"]]):
        np.testing.assert_array_equal(by_block(Table(frame, target="y").load(0))[0].flow, log.flow)


def test_true_and_false_are_a_sensor_despite_holes(log, saved, by_block):
    door = (log.y > 2).astype(object).mask(log.index < 5)
    path = saved(log.assign(door=door).to_csv(index=False))
    np.testing.assert_array_equal(
        by_block(Table(path, target="y").load(0))[0].door, door.astype(float)
    )
    assert Table(path, target="door").load(0).outputs == ("False", "True")


def test_mm_is_the_minute_only_after_the_hour(log):
    hh, mm = np.arange(100) // 6, np.arange(100) % 6 * 10
    assert "mm" in columns_of(Table(log.assign(mm=mm, hh=hh), target="y").load(0))
    assert "mm" not in columns_of(Table(log.assign(hh=hh, mm=mm), target="y").load(0))


def test_a_stray_word_is_refused_until_listed(log, saved):
    log = log.astype(object)
    log.loc[0, "flow"] = "ERR"
    path = saved(log.to_csv(index=False))
    with pytest.raises(DataError, match=r"'flow' has 'ERR' in data row 1.*dataset\.missing"):
        Table(path, target="y").load(0)
    assert Table(path, target="y", missing=["ERR"]).load(0).facts["holes"] == 1


def test_a_stray_word_is_placed_in_the_file_though_rows_were_sorted(log):
    log = log.astype({"flow": object}).assign(day=pd.date_range("2024-01-01", periods=100)[::-1])
    log.loc[2, "flow"] = "ERR"
    with pytest.raises(DataError, match="data row 3,"):
        Table(log, target="y").load(0)


def test_names_forgive_case_and_spaces_and_suggest(log):
    assert Table(log, target=" co (gt)").load(0).outputs == ("CO(GT)",)
    with pytest.raises(DataError, match="Did you mean 'flow'"):
        Table(log, target="y", ignore=["flwo"]).load(0)
    with pytest.raises(SettingError, match=r"Give dataset\.target"):
        Table(log).load(0)


def test_text_labels_are_classes(log, by_block):
    labels = np.where(log.y > 2, "high", "low").astype(object)
    expected = np.column_stack([labels == "high", labels == "low"])[1:]
    labels[0], labels[1] = None, f" {labels[1].upper()}"
    problem = Table(log.assign(y=labels), target="y").load(0)
    assert (problem.loss, problem.outputs) == (LogLoss(), ("high", "low"))
    np.testing.assert_array_equal(by_block(problem)[1], expected)


def test_numeric_codes_are_classes_on_request(log):
    log["y"] = [2.0, 10.0, 99.0, 1.0] * 25
    assert Table(log, target="y", task="classification").load(0).outputs == ("1", "2", "10", "99")


def test_several_targets_and_reconstruction(log):
    assert columns_of(Table(log, target=["y", "flow"]).load(0)) == ["Zürich (°C)", "CO(GT)"]
    problem = Table(log.assign(id=range(100)), reconstruct=True).load(0)
    assert list(problem.outputs) == list(log)
    np.testing.assert_array_equal(problem.test.targets, problem.test.inputs)


@pytest.mark.parametrize("width", [5, 3000])
def test_near_copies_are_pointed_out(width):
    generator = np.random.default_rng(0)
    frame = pd.DataFrame(generator.normal(size=(60, width))).add_prefix("s")
    frame["s1"] = 7 - 3 * frame[f"s{width - 1}"] + 0.1 * frame.s1
    frame = pd.concat([frame, (1.8 * frame.s2 + 32).rename("y")], axis=1)
    notes = said(Table(frame, target="y").load(0))
    assert "target: 's2' and 'y' (correlation 1.000)." in notes
    assert f"each other: 's1' and 's{width - 1}'." in notes


def test_the_wind_file_works_as_it_is(public_data, by_block):
    path = public_data("tables/wind.data")
    expected = pd.read_csv(path, sep=r"\s+").iloc[:, 3:].dropna(subset="BIR")
    inputs, targets = by_block(Table(path, target="BIR").load(0))
    np.testing.assert_array_equal(inputs, expected.drop(columns="BIR"))
    np.testing.assert_array_equal(targets[:, 0], expected.BIR)


def test_the_air_quality_file_works_as_it_is(public_data, by_block):
    path = public_data("tables/AirQualityUCI.csv")
    expected = pd.read_csv(path, sep=";", decimal=",").iloc[:, 2:15].replace(-200, np.nan)
    expected = expected.dropna(subset="CO(GT)")
    inputs, targets = by_block(Table(path, target="CO(GT)").load(0))
    np.testing.assert_array_equal(np.hstack([targets, inputs]), expected)
