import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from budgetfx.core.errors import DataError, SettingError
from budgetfx.core.losses import LogLoss
from budgetfx.datasets.bags import BagTable
from budgetfx.prepare.bag_reader import BagReader


@pytest.fixture
def survey():
    generator = np.random.default_rng(0)
    district = generator.integers(20, size=300)
    frame = pd.DataFrame(
        {
            "district": district,
            "stratum": generator.choice(["rural", "urban"], 300),
            "income": generator.normal(1e6, 5, 300),
            "tenure": generator.choice(["owner", "renter", "other"], 300),
            "turnout": district / 20,
        }
    )
    return frame[(frame.district != 3) | (frame.stratum == "urban")].reset_index(drop=True)


def bags_of(frame, **settings):
    return BagTable(
        frame, **{"bag": "district", "context": "stratum", "target": "turnout"} | settings
    )


def test_items_are_sorted_by_bag_and_context_in_their_own_units(survey):
    data = bags_of(survey).read()
    ordered = survey.sort_values(["district", "stratum"], kind="stable")
    expected = pd.get_dummies(ordered[["income", "tenure"]], prefix_sep="=")
    assert data.features == tuple(expected)
    np.testing.assert_array_equal(data.bags.items, expected.astype(float))
    np.testing.assert_array_equal(data.bags.sizes, pd.crosstab(survey.district, survey.stratum))
    np.testing.assert_array_equal(data.bags.targets[:, 0], np.arange(20) / 20)
    assert data.bags.sizes[3, 0] == 0


def test_splits_hold_whole_bags(survey):
    whole, problem = bags_of(survey).read().bags, bags_of(survey).load(2)
    parts = (problem.train, problem.validation, problem.test)
    assert sorted(int(name) for part in parts for name in part.ids) == list(range(20))
    for part in parts:
        expected = whole.take(part.ids.astype(int))
        np.testing.assert_array_equal(part.items, expected.items)
        np.testing.assert_array_equal(part.targets, expected.targets)


def test_test_bags_shape_neither_fills_nor_levels(survey):
    survey.loc[::7, "income"] = np.nan
    before = bags_of(survey).load(0)
    in_test = survey.district.isin(before.test.ids.astype(int))
    survey.loc[in_test, "income"] += 20
    survey.loc[in_test, "tenure"] = "lodger"
    after = bags_of(survey).load(0)
    np.testing.assert_array_equal(after.train.items, before.train.items)
    mean = survey.income[survey.district.isin(before.train.ids.astype(int))].mean()
    assert np.isclose(after.test.items[:, 0], mean, rtol=0, atol=1e-6).any()
    assert not after.test.items[:, 1:].any()


def test_unsplit_bags_fill_holes_from_themselves(survey):
    survey.loc[::7, "income"] = np.nan
    bags = bags_of(survey).read().bags
    means = pd.Series(bags.items[:, 0]).groupby(np.repeat(range(20), bags.sizes.sum(1))).mean()
    np.testing.assert_allclose(means, survey.groupby("district").income.mean(), rtol=1e-12)


def test_ids_and_bag_constants_are_named_and_left_out(survey):
    rows = np.arange(len(survey))
    survey = survey.assign(
        area=survey.district**0.5, respondent=rows, name=[f"p{row}" for row in rows]
    )
    data = bags_of(survey.assign(place=survey.groupby("district").cumcount())).read()
    assert len(data.features) == 4
    assert all(repr(name) in " ".join(data.notes) for name in ("area", "respondent", "name"))
    assert bags_of(survey, keep="area").read().features[-1] == "area"
    with pytest.raises(SettingError, match="never features"):
        bags_of(survey, keep="turnout").read()


def test_a_varying_label_needs_aggregate(survey):
    survey["turnout"] = survey.income > 1e6
    with pytest.raises(DataError, match="varies within bag"):
        bags_of(survey).read()
    targets = bags_of(survey, aggregate="mean").read().bags.targets
    np.testing.assert_allclose(targets[:, 0], survey.groupby("district").turnout.mean())


def test_labels_from_a_second_file_match_by_id(survey, saved):
    lines = [f"{bag}.0;{'high' if bag > 9 else 'low'}\n" for bag in range(25, 0, -1)]
    labels = saved("District;Turnout\n" + "".join(lines))
    data = bags_of(survey, labels=labels, target=None).read()
    assert (data.loss, data.outputs) == (LogLoss(), ("high", "low"))
    assert data.bags.targets[:, 0].tolist() == [0] * 9 + [1] * 10
    assert "lack of a label: 1 bag ('0')" in " ".join(data.notes)
    assert "turnout" not in data.features


def test_a_sheet_orders_prices_and_selects_contexts(survey):
    sheet = pd.DataFrame({"column": ["urban", "rural"], "cost": [None, 5], "variance": [0, None]})
    data = bags_of(survey, contexts=sheet).read()
    assert [(c.name, c.cost, c.free) for c in data.contexts] == [
        ("urban", 1, True),
        ("rural", 5, False),
    ]
    assert data.bags.sizes[3, 1] == 0
    rural = bags_of(survey, contexts=sheet[1:]).read().bags
    assert (len(rural.ids), len(rural.items)) == (19, (survey.stratum == "rural").sum())
    with pytest.raises(DataError, match="shared does not apply"):
        bags_of(survey, contexts=sheet.assign(shared=0.5)).read()


def test_numeric_categories_and_survey_codes(survey):
    answers = np.resize([1, 2, 3, 4, 5, 99], len(survey))
    survey = survey.assign(region=answers % 3, answer=answers)
    data = bags_of(survey, features=["answer", "region"], categorical="region", missing=99).read()
    assert data.features == ("answer", "region=0", "region=1", "region=2")
    assert data.bags.items.max() == 5


def test_float32_is_kept(survey, tmp_path):
    survey.astype({"income": np.float32}).to_parquet(tmp_path / "survey.parquet")
    assert bags_of(tmp_path / "survey.parquet").load(0).train.items.dtype == np.float32


def test_a_large_table_is_halved_unless_an_offset_needs_the_digits(survey, monkeypatch):
    monkeypatch.setattr("budgetfx.prepare.items.LARGE_CELLS", 100)
    assert bags_of(survey).read().bags.items.dtype == np.float64
    assert bags_of(survey.assign(income=survey.income - 1e6)).read().bags.items.dtype == np.float32


def test_new_bags_are_encoded_as_in_training(survey, saved):
    survey.loc[::7, "income"] = np.nan
    problem = bags_of(survey).load(0)
    reader = BagReader.restored(json.loads(json.dumps(problem.reader.saved())))
    new = survey[survey.district.isin(problem.test.ids.astype(int))].drop(columns="turnout")
    bags = reader.read(new[new.columns[::-1]], {}).values
    np.testing.assert_array_equal(bags.items, problem.test.items)

    header = "district,stratum,income,tenure\n"
    one = reader.read(saved(header + "new,Urban,7.5,renter\n"), {}).values
    assert (one.items.tolist(), one.sizes.tolist()) == ([[7.5, 0, 0, 1]], [[0, 1]])
    with pytest.raises(DataError, match="Did you mean 'urban'"):
        reader.read(saved(header + "new,urbn,7.5,renter\n"), {})


def test_schools_with_crossed_strata(public_data):
    pupils, schools = (public_data(f"bags/MathAch{name}.csv") for name in ("ieve", "School"))
    dataset = BagTable(pupils, bag="School", labels=schools, target="PRACAD")
    data = replace(dataset, context=["Sex", "Minority"]).read()
    frame = pd.read_csv(pupils)
    sizes = pd.crosstab(frame.School, [frame.Sex, frame.Minority])
    assert [context.name for context in data.contexts] == ["/".join(pair) for pair in sizes]
    assert data.features == ("SES", "MathAch")
    np.testing.assert_array_equal(data.bags.sizes, sizes)
    np.testing.assert_array_equal(data.bags.targets[:, 0], pd.read_csv(schools).PRACAD)


def test_musk_has_no_header_and_its_names_are_no_features(public_data):
    path = public_data("bags/clean1.data")
    data = BagTable(path, header=False, bag="1", target="169", task="classification").read()
    assert data.bags.items.shape == (476, 166)
    assert data.bags.items.sum() == pd.read_csv(path, header=None).iloc[:, 2:168].sum().sum()
    assert data.bags.targets.sum(axis=0).tolist() == [45, 47]
