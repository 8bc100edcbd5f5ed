"""Linear models of bags, one population and repeated judgments, against closed forms."""

import numpy as np
import pandas as pd
import pytest

import budgetfx as bfx
from budgetfx.allocation.allocator import Case
from budgetfx.allocation.gradient.measured import checked
from budgetfx.experiments.study import Study
from budgetfx.learners.auto import default_model
from budgetfx.learners.setup import Setup
from tests.simulated.worlds import bag_problem, spread_bags


def areas(count=600, size=6, seed=0):
    """Means a and b are independent standard normals; items vary by 4; the label is a + b / 2."""
    rng = np.random.default_rng(seed)
    means = rng.normal(size=(count, 2))
    area, stratum = np.divmod(np.arange(2 * count).repeat(size), 2)
    answer = means[area, stratum] + 2 * rng.normal(size=len(area))
    frame = pd.DataFrame({"area": area, "stratum": np.array(["a", "b"])[stratum], "answer": answer})
    return frame.assign(y=(means @ [1, 0.5])[area])


@pytest.mark.parametrize("total", [4, 40])
def test_samples_are_planned_in_closed_form_even_beyond_the_pilot(total):
    survey = bfx.BagTable(areas(4000), bag="area", context="stratum", target="y")
    result = bfx.train(survey, model=bfx.Linear(), budget=bfx.Budget(total=total))
    first = np.arange(total + 1)
    losses = 1 / (1 + first / 4) + 0.25 / (1 + (total - first) / 4)
    assert losses[result.plan["units"][0]] <= 1.005 * losses.min()
    assert result.summary["loss"] == pytest.approx(losses.min(), abs=3 * result.summary["loss_se"])
    assert result.summary["greedy_loss"] == pytest.approx(result.summary["loss"], rel=0.02)


def test_auto_leaves_the_means_only_where_they_miss_something():
    plain = bfx.BagTable(areas(150), bag="area", context="stratum", target="y").load(0)
    chosen = [
        default_model(p, Setup()).name for p in (plain, bag_problem(spread_bags(150, 0)).problem)
    ]
    assert chosen == ["linear", "fourier"]


def population(count, seed):
    frame = areas(count, 12, seed).drop(columns="y")
    kept = (
        np.random.default_rng(seed).random(len(frame))
        < (frame.area % 7 + 2 * (frame.stratum == "a") + 1) / 9
    )
    frame = frame[kept]
    error = np.random.default_rng([seed, 1]).normal(0, 0.5, count)
    return frame.assign(last=frame.groupby("area")["answer"].transform("mean") + error[frame.area])


OWN_MEAN = {
    "bag": "area",
    "context": "stratum",
    "target": "answer",
    "features": "answer",
    "aggregate": "mean",
}


@pytest.mark.parametrize("keep", [None, "last"])
def test_a_populations_own_mean_holds_on_new_areas(keep):
    survey = bfx.BagTable(population(3000, 0), population=True, keep=keep, **OWN_MEAN)
    result, new = (
        bfx.train(survey, model=bfx.Linear(), budget=bfx.Budget(total=6)),
        population(4000, 1),
    )
    quota = new["stratum"].map(result.plan.set_index("context")["units"])
    drawn = new[new.groupby(["area", "stratum"]).cumcount() < quota]
    sizes = (
        new.groupby(["area", "stratum"])
        .size()
        .rename_axis(["bag", "context"])
        .reset_index(name="size")
    )
    table = bfx.predict(result, drawn, sizes=sizes).tables["predictions"]
    truth = new.groupby("area")["answer"].mean()[table["bag"].astype(int)].to_numpy()
    assert np.square(table["prediction"] - truth).mean() == pytest.approx(
        result.summary["loss"], rel=0.1
    )
    assert ((table["low"] < truth) & (truth < table["high"])).mean() == pytest.approx(0.9, abs=0.04)
    census = bfx.predict(result, new, sizes=sizes).tables["predictions"]["prediction"]
    np.testing.assert_allclose(census, new.groupby("area")["answer"].mean(), atol=1e-3)
    spread = truth.var()
    assert result.summary["nothing_loss"] == pytest.approx(
        1 / (4 + 1 / spread) if keep else spread, rel=0.1
    )
    for given, cause in (
        (None, "sizes=FILE"),
        (sizes.assign(size=1), "were collected"),
        (sizes.assign(size=12.5), "whole size"),
        (sizes.assign(bag=sizes["bag"].mask(sizes.index == 1)), "row 2 needs a bag"),
    ):
        with pytest.raises(bfx.BudgetfxError, match=cause):
            bfx.predict(result, drawn, sizes=given)


def test_a_samples_mean_is_not_scored_against_itself():
    with pytest.raises(bfx.BudgetfxError, match=r"dataset\.population=true"):
        bfx.train(bfx.BagTable(population(50, 0), **OWN_MEAN))


def state(seed=0):
    rng, stratum = np.random.default_rng(seed), np.repeat([0, 1, 2], [300, 60, 12])
    values = (
        rng.normal(size=(372, 2)) * np.array([[1, 3], [4, 1], [30, 2]])[stratum]
        + 5 * stratum[:, None]
    )
    return pd.DataFrame(
        {"stratum": stratum, "u": values[:, 0], "v": values[:, 1], "north": rng.random(372) < 0.3}
    )


@pytest.mark.parametrize("total", [12, 47, 150])
def test_one_population_gets_the_plan_of_brute_force(total):
    frame, cost = state(), np.array([1, 2, 3])
    sheet = pd.DataFrame({"column": [0, 1, 2], "cost": cost})
    survey = bfx.BagTable(frame, context="stratum", target="u", population=True, contexts=sheet)
    result, cells = bfx.train(survey, budget=bfx.Budget(total=total)), frame.groupby("stratum")["u"]
    plans = np.array([(total - 2 * m - 3 * h, m, h) for m in range(1, 61) for h in range(1, 13)])
    plans, sizes = plans[plans[:, 0] > 0], cells.size().to_numpy()
    variances = (1 / plans - 1 / sizes) @ (cells.var() * (sizes / 372) ** 2)
    assert result.plan["units"].tolist() == plans[variances.argmin()].tolist()
    assert result.summary["loss"] == pytest.approx(variances.min())


def test_each_domain_gets_its_precision_when_samples_are_really_drawn():
    frame = state()
    survey = bfx.BagTable(
        frame, context="stratum", target=["u", "v"], domain="north", population=True
    )
    settings = bfx.Match(methods=[], curves=False, loss=0.25)
    total = bfx.match(survey, budget=bfx.Budget(total=50), match=settings).summary["least_budget"]
    result, less = (bfx.train(survey, budget=bfx.Budget(total=own)) for own in (total, total - 1))
    assert result.summary["loss"] <= 0.25 < less.summary["loss"]
    quota, means = frame["stratum"].map(result.plan["units"]), []
    for seed in range(200):
        drawn = frame[
            frame.sample(frac=1, random_state=seed).groupby("stratum").cumcount().sort_index()
            < quota
        ]
        means.append(bfx.predict(result, drawn).tables["predictions"][["u", "v"]].to_numpy())
    promised = result.tables["precision"]["standard_error"]
    assert np.std(means, axis=0).ravel() == pytest.approx(promised, rel=0.2)
    np.testing.assert_allclose(
        np.mean(means, axis=0), frame.groupby("north")[["u", "v"]].mean(), atol=0.15
    )


def test_repeats_are_found_by_name_or_by_the_sheet_and_predicted_from(saved):
    rng = np.random.default_rng(0)
    gold = rng.normal(size=3000)
    errors = {"quick_1": 2, "quick_2": 2, "slow1": 0.5, "slow2": 0.5}
    wide = pd.DataFrame(
        {name: gold + sd * rng.normal(size=3000) for name, sd in errors.items()}
    ).assign(gold=gold)
    prices = pd.DataFrame({"column": ["quick", "slow"], "cost": [1, 4]})
    result = bfx.train(bfx.Replicates(wide, target="gold", contexts=prices), model=bfx.Linear())
    assert result.plan.set_index("context")["units"].to_dict() == {"quick": 2, "slow": 2}
    assert result.summary["loss"] == pytest.approx(1 / (1 + 2 / 4 + 8), rel=0.06)
    sheet = pd.DataFrame(
        {"column": list("pqrs"), "context": ["quick"] * 2 + ["slow"] * 2, "cost": [1, 1, 4, None]}
    )
    renamed = bfx.Replicates(
        wide.set_axis([*"pqrs", "gold"], axis=1), target="gold", contexts=sheet
    )
    assert bfx.train(renamed, model=bfx.Linear()).summary["loss"] == pytest.approx(
        result.summary["loss"]
    )
    table = bfx.predict(result, saved("slow1,slow2,slow3\n1,1,1\n2,,\n")).tables["predictions"]
    assert table["prediction"].tolist() == pytest.approx([12 / 13, 2 * 4 / 5], abs=0.05)


def test_a_judges_repeats_settle_what_is_a_code():
    rng = np.random.default_rng(0)
    gold = rng.uniform(1, 5, 400)
    wide = pd.DataFrame({f"judge{k}": (gold + rng.uniform(0, 1, 400)).round(1) for k in (1, 2)})
    wide.loc[:3, "judge1"], wide.loc[:3, "judge2"] = -1, [-0.7, -0.3, 0.1, 0.5]
    wide.loc[10:14, "judge2"] = -999
    notes = bfx.Replicates(wide.assign(gold=gold), target="gold").load(0).notes
    assert [note.split(" was")[0] for note in notes if "as missing" in note] == ["-999"]


@pytest.mark.parametrize("seed", range(6))
def test_far_beyond_a_small_pilot_the_loss_is_at_least_the_sampling_error(seed):
    rng = np.random.default_rng(seed)
    gold = rng.normal(size=80)
    wide = pd.DataFrame({f"assay{k}": gold + 0.3 * rng.normal(size=80) for k in (1, 2)})
    pilot = bfx.Replicates(wide.assign(gold=gold), target="gold")
    summary = bfx.train(pilot, model=bfx.Linear(), budget=bfx.Budget(total=50)).summary
    assert 0.7 * 0.09 / 50 < summary["loss"] < 0.09 / 2


def test_a_stratum_that_most_areas_lack_is_worth_less():
    frame = areas(3000)
    frame = frame[(frame.stratum == "b") | (frame.area % 10 == 0)]
    survey = bfx.BagTable(frame, bag="area", context="stratum", target="y")
    plan = bfx.train(survey, model=bfx.Linear(), budget=bfx.Budget(total=8)).plan
    first = np.arange(9)
    losses = 0.1 / (1 + first / 4) + 0.25 / (1 + (8 - first) / 4)
    assert plan["units"][0] == pytest.approx(losses.argmin(), abs=1)


def test_a_population_overrules_a_plan_that_is_plainly_worse():
    survey = bfx.BagTable(population(300, 0), population=True, **OWN_MEAN)
    study = Study(survey, bfx.Linear(), bfx.Budget(total=6), Setup(folds=1))
    plans = np.array([(first, 6.0 - first) for first in range(7)])
    losses = np.array([score.loss for score in study.learner.evidence(plans)])
    found = checked(Case(study.learner, study.market), plans[0])
    assert losses[int(found[0])] <= 1.02 * losses.min() < losses[0]


def test_folds_may_choose_different_models(monkeypatch):
    choices = iter([bfx.Linear(), bfx.Fourier(), bfx.Linear()])
    monkeypatch.setattr("budgetfx.experiments.study.default_model", lambda *_: next(choices))
    result = bfx.train(bfx.BagTable(areas(200), bag="area", context="stratum", target="y"), folds=2)
    assert result.summary["loss"] == pytest.approx(0.5, rel=0.3)
