from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

import budgetfx as bfx
from budgetfx.core.errors import DataError, SettingError
from budgetfx.datasets.aerosol import Aerosol
from budgetfx.datasets.bags import BagTable
from budgetfx.datasets.entropy import Entropy
from budgetfx.datasets.gaussians import Gaussians
from budgetfx.datasets.sensor_field import SensorField
from budgetfx.display import regress_plots
from budgetfx.experiments.predict import predict
from budgetfx.experiments.regress import regress
from budgetfx.kernels.inputs import Samples
from budgetfx.learners.fourier import Fourier
from budgetfx.learners.mlp import MLP
from budgetfx.regression import folds as regress_folds
from budgetfx.regression.folds import Task, deal, kernel_method
from budgetfx.regression.settings import Regress, SetKernel
from budgetfx.results.store import save

QUICK = Regress(repeats=1, sizes=False)


def spread_table(bags=60, size=40, seed=0):
    rng = np.random.default_rng(seed)
    spread, bag = rng.uniform(0.3, 3, bags).repeat(size), np.arange(bags).repeat(size)
    return pd.DataFrame({"bag": bag, "x": rng.normal(0, spread), "y": spread})


def belief_table(rows=80, seed=0):
    rng = np.random.default_rng(seed)
    mean, variance = rng.uniform(-2, 2, rows), rng.uniform(0.1, 2, rows)
    return pd.DataFrame(
        {"x_mean": mean, "x_var": variance, "y": np.cos(mean) * np.exp(-variance / 2)}
    )


@pytest.mark.parametrize("model", [SetKernel(), Fourier(features=64)])
def test_a_saved_run_predicts_new_bags(model, tmp_path):
    result = regress(BagTable(spread_table(), bag="bag", target="y"), model=model, regress=QUICK)
    losses = result.tables["compare"].set_index("method")["loss"]
    assert losses.iloc[0] == result.summary["loss"] < 0.25 * losses.iloc[1:].min()
    held_out = result.tables["predictions"]
    assert np.mean((held_out["prediction"] - held_out["label"]) ** 2) == pytest.approx(
        losses.iloc[0]
    )
    save(result, tmp_path / "run")
    new = spread_table(20, seed=1)
    found = predict(tmp_path / "run", new.drop(columns="y")).tables["predictions"]
    assert list(found) == ["bag", "prediction", "std", "low", "high"]
    assert np.corrcoef(found["prediction"], new.groupby("bag")["y"].first())[0, 1] > 0.9


def test_labels_that_are_noise_are_not_learned():
    table = spread_table(100, 5)
    table["y"] = np.random.default_rng(1).normal(size=100).repeat(5)
    result = regress(BagTable(table, bag="bag", target="y"), regress=QUICK)
    losses = result.tables["compare"].set_index("method")["loss"]
    assert losses.to_numpy() == pytest.approx(losses["mean label"], rel=0.15)


@pytest.mark.parametrize("work", [0, np.inf])
@pytest.mark.parametrize("streamed", [False, True])
def test_a_held_out_bag_chooses_nothing(work, streamed, monkeypatch):
    monkeypatch.setattr(regress_folds, "FRESH_WORK", work)
    monkeypatch.setattr(regress_folds, "AUTO_EXACT_BAGS", 10 if streamed else 1000)
    table, model = spread_table(48, 5), SetKernel(outer="linear")
    items, labels = table[["x"]].to_numpy(), table[["y"]].to_numpy()[::5]
    task = Task(Samples.of(items, [5] * 48), labels, False, 0, "cpu")
    folds = deal(task, model, folds=3, repeats=2)
    assert sorted(np.concatenate([fold.test for fold in folds[3:]])) == list(range(48))
    for fold in folds[3:]:
        spoiled = np.isin(np.arange(48), fold.test[1:])[:, None]
        bags = Samples.of(items * (1 + 9 * spoiled.repeat(5, axis=0)), [5] * 48)
        other = replace(task, inputs=bags, targets=labels + 100 * spoiled)
        first, second = (kernel_method(each, model)(fold).mean[0] for each in (task, other))
        assert first == pytest.approx(second, abs=1e-3)


def test_enough_items_follows_the_sampling_noise():
    # The best loss with n items is about 1 + 3 / n, which comes within 15% of 1.03 at n = 20.
    rng = np.random.default_rng(0)
    mean, bag = rng.normal(0, 6, 150), np.arange(150).repeat(100)
    table = pd.DataFrame({"bag": bag, "x": rng.normal(mean[bag], 3**0.5)})
    table["y"] = (mean + rng.normal(size=150))[bag]
    settings, model = (
        Regress(repeats=1, tolerance=0.2),
        Fourier(features=16, outer="linear", width=4),
    )
    result = regress(BagTable(table, bag="bag", target="y"), model=model, regress=settings)
    curve = result.tables["bag_sizes"]
    assert list(curve["items"]) == [1, 2, 5, 10, 20, 50, 100]
    np.testing.assert_allclose(curve["validation_loss"], 1 + 3 / curve["items"], rtol=0.25)
    assert (result.summary["enough_items"], result.summary["limited_by_data"]) == (20, False)
    drawn = regress_plots.figures(result)["bag_sizes"].axes[0].lines[0].get_ydata()
    np.testing.assert_array_equal(drawn, curve["validation_loss"])


def test_classes_and_contexts():
    table = spread_table().assign(side=lambda rows: np.where(rows["x"].abs() > 1, "far", "near"))
    table["y"] = np.where(table["y"] > 1.6, "wide", "tight")
    table["x"] = np.random.default_rng(1).normal(size=len(table))  # only the contexts tell
    result = regress(BagTable(table, bag="bag", context="side", target="y"), regress=QUICK)
    assert result.summary["accuracy"] > 0.75
    found = predict(result, table).tables["predictions"]
    assert list(found) == ["bag", "prediction", "probability_tight", "probability_wide"]
    bars = regress_plots.figures(result)["classes"].axes[0].patches
    assert sum(bar.get_width() for bar in bars[:2]) / 60 == pytest.approx(
        result.summary["accuracy"]
    )


@pytest.mark.parametrize(
    ("target", "key", "low", "high"),
    [("PRACAD", "rmse", 0, 0.165), ("Sector", "accuracy", 0.83, 1)],
)
def test_schools(public_data, target, key, low, high):
    pupils, labels = public_data("bags/MathAchieve.csv"), public_data("bags/MathAchSchool.csv")
    dataset = BagTable(pupils, bag="School", labels=labels, target=target)
    assert low <= regress(dataset, regress=Regress(repeats=2, sizes=False)).summary[key] <= high


def test_musk(public_data):
    path = public_data("bags/clean1.data")
    dataset = BagTable(path, header=False, bag="1", target="169", task="classification")
    assert regress(dataset, regress=Regress(sizes=False)).summary["accuracy"] >= 0.86


def test_the_aerosol_protocol_on_a_simulated_file(tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "MISR1.mat"
    depth, bag = rng.uniform(0.05, 0.6, 40), np.arange(40).repeat(5)
    pixels = depth[bag, None] + rng.normal(0, 0.1, (200, 12))
    savemat(
        path, {"MISR1": np.column_stack([bag + 1, pixels, rng.random((40, 4))[bag], depth[bag]])}
    )
    result = regress(Aerosol(path), model=SetKernel(outer="linear"), regress=Regress(sizes=False))
    scores = 100 * result.tables["folds"].query("method == 'set_kernel'")["loss"] ** 0.5
    assert len(scores) == 50
    assert result.summary["protocol_mean"] == pytest.approx(scores.mean())
    assert 1 < scores.mean() < 5  # the mean label gives 16, and the mean pixel 1.3
    assert len(result.model.meta["reader"]["features"]) == 16
    np.testing.assert_allclose(
        predict(result, path).tables["predictions"]["prediction"], depth, atol=0.06
    )


def test_the_protocol_rotates_three_one_and_one():
    task = Task(Samples.of(np.ones((20, 1)), [1] * 20), np.ones((20, 1)), False, 0, "cpu")
    folds = deal(task, SetKernel(), 5, 1, validate=True)
    for fold, after in zip(folds, [*folds[1:], folds[0]], strict=True):
        assert list(fold.validation) == list(after.test)
        assert sorted([*fold.train, *fold.validation, *fold.test]) == list(range(20))


@pytest.mark.parametrize("content", [b"", b"bag,x\n1,2\n" * 40, None])
def test_other_files_are_not_taken_for_aerosol(content, tmp_path):
    savemat(path := tmp_path / "MISR1.mat", {"MISR1": np.ones((9, 17))})
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(DataError, match=r"MISR1\.mat"):
        Aerosol(path).read()


def test_entropy_labels_are_those_of_the_first_coordinate():
    bags = Entropy(bags=6, items=20_000).read().bags
    variances = bags.items[:, 0].reshape(6, -1).var(axis=1)
    np.testing.assert_allclose(
        bags.targets[:, 0], np.log(2 * np.pi * np.e * variances) / 2, atol=0.02
    )


def test_gaussians_from_a_file(tmp_path):
    table = belief_table().assign(new_mean=lambda rows: 2 * rows["y"], new_var=1.0, who="a")
    table.loc[3, "x_var"] = np.nan
    table.to_csv(path := tmp_path / "beliefs.csv", sep=";", decimal=",", index=False)
    result = regress(
        Gaussians(path, target=["y", "new_mean"]), model=Fourier(features=64), regress=QUICK
    )
    assert result.summary["rmse"] < 0.01
    assert result.model.meta["reader"]["columns"] == ["x_mean", "x_var"]
    assert 4 not in set(result.tables["predictions"]["row"])
    assert len(regress_plots.figures(result)) == 3
    save(result, tmp_path / "run")
    new = belief_table(10, seed=1)
    new.loc[2] = [0.0, np.nan, np.nan]
    found = predict(tmp_path / "run", new[["x_var", "x_mean"]]).tables["predictions"]
    assert list(found)[:5] == ["row", "y", "new_mean", "y_std", "new_mean_std"]
    np.testing.assert_allclose(found["y"], new["y"], atol=0.01)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.rename(columns={"x_var": "x_sd"}), "no 'x_var'"),
        (lambda rows: rows.assign(x_var=-rows["x_var"]), "negative in data row 1"),
        (lambda rows: rows[["y"]], "NAME_mean"),
        (lambda rows: rows[:4], "too few"),
    ],
)
def test_bad_gaussians_are_refused(change, message):
    with pytest.raises(DataError, match=message):
        regress(Gaussians(change(belief_table()), target="y"))


def test_datasets_and_models_of_other_verbs_are_refused():
    with pytest.raises(SettingError, match="dataset=bags"):
        regress(SensorField())
    with pytest.raises(SettingError, match="model=set_kernel"):
        regress(Entropy(items=2), model=MLP())
    with pytest.raises(SettingError, match="budgetfx regress"):
        bfx.train(Entropy())
