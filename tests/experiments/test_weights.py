"""Survey weights, against weighted least squares and against rows written out in full."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, Ridge

import budgetfx as bfx
from budgetfx.core.errors import DataError
from budgetfx.core.problem import Bags
from budgetfx.kernels.fourier import bag_features
from budgetfx.kernels.inputs import Samples
from budgetfx.kernels.set_kernel import set_kernel
from budgetfx.measurement.sampled import StoredDraws
from budgetfx.regression.ridge import Design, RidgePath, RidgeSums


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def two_kinds(rng, rows=1500):
    """Most rows follow a. The few that follow b stand for nine tenths of the population."""
    frame = pd.DataFrame(rng.normal(size=(rows, 2)), columns=["a", "b"])
    rare = rng.random(rows) < 0.2
    return frame.assign(y=np.where(rare, frame.b + 1, frame.a), w=np.where(rare, 36, 1))


@pytest.mark.parametrize("model", [bfx.Linear(), bfx.MLP()], ids=["linear", "mlp"])
@pytest.mark.parametrize("holes", [0, 0.02])
def test_rows_are_planned_fitted_and_scored_by_weight(model, holes, rng):
    frame = two_kinds(rng)
    logged = frame.assign(a=frame.a.mask(rng.random(len(frame)) < holes))
    table = bfx.Table(logged, target="y", weight="w", noise=0, split="random")
    result = bfx.train(table, model=model, budget=bfx.Budget(total=1))
    peer = LinearRegression().fit(frame[["b"]], frame.y, frame.w).predict(frame[["b"]])
    assert result.plan["units"].tolist() == [0, 1]
    wanted = np.average((peer - frame.y) ** 2, weights=frame.w)
    assert result.summary["loss"] == pytest.approx(wanted, rel=0.05)
    assert result.tables["targets"]["loss"][0] == pytest.approx(wanted, rel=0.1)
    ours = bfx.predict(result, frame).tables["predictions"]["prediction"]
    assert np.abs(ours - peer).mean() < (1e-6 if model == bfx.Linear() else 0.08)


@pytest.mark.parametrize(("weight", "message"), [(np.nan, "no weight"), (-1, "the weight -1")])
def test_a_bad_weight_is_refused(weight, message, rng):
    frame = two_kinds(rng, 50).astype(float)
    frame.loc[6, "w"] = weight
    with pytest.raises(DataError, match=f"row 7 has {message}"):
        bfx.Table(frame, target="y", weight="w").load(0)


@pytest.mark.parametrize("form", ["dual", "primal"])
def test_weighted_ridge_and_its_left_out_errors_are_scikit_learns(form, rng):
    inputs, targets, weights = (
        rng.normal(size=(30, 4)),
        rng.normal(size=(30, 1)),
        rng.gamma(2, size=30),
    )
    design = (
        Design(inputs @ inputs.T, (inputs**2).sum(axis=1)) if form == "dual" else Design(inputs)
    )
    sums = RidgeSums(targets, weights)
    sums.add(inputs, slice(None))
    fit = (RidgePath.dual(design.values, targets, weights) if form == "dual" else sums.path()).fit(
        0.1
    )
    shares, rows = weights / weights.mean(), np.arange(30)

    def peer(kept):
        return Ridge(3).fit(inputs[kept], targets[kept, 0], shares[kept]).predict(inputs)

    np.testing.assert_allclose(fit.ridge.predict(design)[0][:, 0], peer(rows))
    np.testing.assert_allclose(fit.left_out()[0][:, 0], [peer(rows != i)[i] for i in rows])
    np.testing.assert_allclose(fit.predict_without(rows, design), fit.left_out())


def test_estimators_follow_the_heavy_bags(rng):
    bags = [rng.normal(size=(5, 1)) for _ in range(120)]
    labels = np.arange(120) % 2
    weights = 1 + 8 * labels
    assert bfx.BagRegressor().fit(bags, labels, weights).predict(bags).mean() == pytest.approx(
        0.9, abs=0.03
    )
    assert bfx.BagClassifier().fit(bags, labels, weights).predict(bags).mean() > 0.95
    kept = bfx.BagRegressor(device="auto").fit(bags, np.arange(120) % 7, labels).predict(bags)
    np.testing.assert_allclose(
        kept, bfx.BagRegressor().fit(bags[1::2], np.arange(1, 120, 2) % 7).predict(bags), atol=1e-6
    )


def test_a_weighted_item_is_embedded_as_its_copies_are(rng):
    items, counts, sizes = (
        rng.normal(size=(700, 2)),
        rng.integers(1, 4, 700),
        np.array([300, 399, 1]),
    )
    weighted = Samples.of(items, sizes, counts)
    copied = Samples.of(items.repeat(counts, axis=0), np.add.reduceat(counts, weighted.starts))
    frequencies = rng.normal(size=(2, 8))
    for embed in (
        Samples.means,
        lambda bags: set_kernel(bags, widths=[2, 1]),
        lambda bags: bag_features(bags, frequencies, widths=[2, 1]),
    ):
        np.testing.assert_allclose(embed(weighted), embed(copied), atol=1e-5)


def test_every_draw_takes_items_by_their_weights(rng):
    weights = np.array([5.0, 1, 2, 3, 4, 10])
    bags = Bags(
        np.arange(6.0)[:, None],
        np.array([[1, 5]]),
        np.zeros((1, 1)),
        np.array(["a"]),
        weights=weights,
    )
    drawn = StoredDraws(bags, 20_000, rng).items(1, 0, 3)[..., 0].astype(int)
    for place in drawn.T:
        np.testing.assert_allclose(np.bincount(place)[1:] / 20_000, weights[1:] / 20, atol=0.012)


def test_a_skewed_pilot_promises_the_loss_of_a_plain_sample(rng):
    """The pilot took answers above the area's mean three times as often."""
    means = rng.normal(size=1500)
    area = np.arange(1500).repeat(30)
    high = rng.random(len(area)) < 0.75
    answer = means[area] + 2 * np.abs(rng.normal(size=len(area))) * np.where(high, 1, -1)
    pilot = pd.DataFrame({"area": area, "answer": answer, "y": means[area], "w": 3 - 2 * high})
    field = pd.DataFrame({"area": area, "answer": means[area] + 2 * rng.normal(size=len(area))})
    for model in (bfx.Linear(), bfx.Fourier()):
        survey = bfx.BagTable(pilot, bag="area", target="y", weight="w")
        result = bfx.train(survey, model=model, budget=bfx.Budget(total=4), folds=2)
        found = bfx.predict(result, field.groupby("area").head(4)).tables["predictions"]
        assert result.summary["loss"] == pytest.approx(0.5, rel=0.1)
        assert np.square(found["prediction"] - means).mean() == pytest.approx(0.5, rel=0.1)


@pytest.mark.parametrize("model", [bfx.Linear(), bfx.Fourier()], ids=["linear", "fourier"])
def test_cases_are_weighted(model, rng):
    frame = two_kinds(rng, 600).rename(columns={"a": "a1", "b": "b1"})
    frame = frame.assign(
        a2=frame.a1 + rng.normal(0, 0.01, 600), b2=frame.b1 + rng.normal(0, 0.01, 600)
    )
    cases = bfx.Replicates(frame, target="y", weight="w")
    result = bfx.train(cases, model=model, budget=bfx.Budget(total=1), folds=3)
    peer = LinearRegression().fit(frame[["b1"]], frame.y, frame.w).predict(frame[["b1"]])
    assert result.plan["units"].tolist() == [0, 1]
    assert result.summary["loss"] == pytest.approx(
        np.average((peer - frame.y) ** 2, weights=frame.w), rel=0.15
    )


@pytest.mark.parametrize("bag", [None, "area"])
def test_in_a_population_a_weight_counts_members(bag, rng):
    frame = pd.DataFrame(
        {"area": np.arange(240) // 8, "kind": np.arange(240) % 2, "y": rng.gamma(2, size=240)}
    )
    frame["w"] = rng.integers(0, 6, 240)
    keys = {"bag": bag, "context": "kind", "target": "y", "population": True}
    keys |= {"aggregate": "mean", "features": "y"} if bag else {}
    weighted, copied = (
        bfx.train(survey, model=bfx.Linear())
        for survey in (
            bfx.BagTable(frame, weight="w", **keys),
            bfx.BagTable(frame.loc[frame.index.repeat(frame.w)], **keys),
        )
    )
    assert weighted.plan.equals(copied.plan)
    assert weighted.summary["loss"] == pytest.approx(copied.summary["loss"])


def test_design_weights_give_the_strata_their_sizes(rng):
    frame = pd.DataFrame(
        {"kind": ["a", "b"] * 50, "y": rng.normal(size=100), "w": [90.5, 10.5] * 50}
    )
    result = bfx.train(bfx.BagTable(frame, context="kind", target="y", weight="w"))
    terms = frame.groupby("kind").y.var().to_numpy() * (np.array([90.5, 10.5]) / 101) ** 2
    assert result.summary["loss"] == pytest.approx(
        min(terms @ [1 / n, 1 / (10 - n)] for n in range(1, 10))
    )
    assert result.tables["precision"]["mean"][0] == pytest.approx(
        np.average(frame.y, weights=frame.w)
    )


def test_regress_weights_items_labels_and_rows(rng):
    items = pd.DataFrame(
        {"bag": np.arange(600) // 10, "x": rng.normal(size=600), "w": rng.gamma(1, size=600)}
    )
    survey = bfx.BagTable(
        items.assign(y=items.x), bag="bag", target="y", aggregate="mean", weight="w"
    )
    quick = bfx.Regress(repeats=1, sizes=False)
    result = bfx.regress(survey, regress=quick)
    means = (items.x * items.w).groupby(items.bag).sum() / items.w.groupby(items.bag).sum()
    np.testing.assert_allclose(result.tables["predictions"]["label"], means)
    found = bfx.predict(result, items).tables["predictions"]["prediction"]
    np.testing.assert_allclose(found, means, atol=0.02)

    beliefs = two_kinds(rng, 150).rename(columns={"b": "b_mean"}).assign(b_var=0.1)
    result = bfx.regress(bfx.Gaussians(beliefs, target="y", weight="w"), regress=quick)
    errors = np.square(result.tables["predictions"]["prediction"] - beliefs.y)
    assert result.summary["loss"] == pytest.approx(np.average(errors, weights=beliefs.w))
    assert errors[beliefs.w > 1].median() < 0.1  # about 0.6 without the weights
