import tracemalloc

import numpy as np
import pytest

from budgetfx.core.errors import LimitError, SettingError
from budgetfx.kernels.inputs import Beliefs, Samples
from budgetfx.learners.fourier import Fourier
from budgetfx.regression import regressor as kernel_regressor
from budgetfx.regression import storage as kernel_storage
from budgetfx.regression.embedding import resolve_model
from budgetfx.regression.regressor import fit_regressor
from budgetfx.regression.settings import FourierFeatures, Regress, SetKernel

MODELS = [SetKernel(), Fourier(features=128, outer_features=256)]


def simulate(sizes, seed, noise=0.1):
    """The label needs a bag's spread, which its mean does not show."""
    rng, sizes = np.random.default_rng(seed), np.asarray(sizes)
    mean, spread = rng.uniform(-1, 1, len(sizes)), rng.uniform(0.5, 1.5, len(sizes))
    items = rng.normal(mean.repeat(sizes), spread.repeat(sizes), (2, sizes.sum())).T
    labels = mean + 2 * spread + rng.normal(0, noise, len(sizes))
    return Samples.of(items, sizes), labels[:, None]


def rmse(model, bags, labels):
    return np.sqrt(np.mean((model.predict(bags).mean - labels) ** 2))


@pytest.mark.parametrize("model", MODELS)
def test_shifts_and_units_carry_through(model):
    (bags, labels), (new, _) = simulate([20] * 40, 0), simulate([20] * 10, 1)
    expected = fit_regressor(bags, labels, model).predict(new)
    moved, new = (Samples.of(each.items * [1e-3, 50] + 1e6, each.sizes) for each in (bags, new))
    found = fit_regressor(moved, labels + 1000, model).predict(new)
    np.testing.assert_allclose(found.mean, expected.mean + 1000, rtol=0, atol=1e-3)
    np.testing.assert_allclose(found.std, expected.std, rtol=1e-2)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("searched", [1000, 50])
def test_fits_survive_saving_and_reach_the_sampling_noise(model, searched, monkeypatch):
    monkeypatch.setattr(kernel_regressor, "SEARCH_ROWS", searched)
    monkeypatch.setattr(kernel_regressor, "BATCH_ROWS", 64)
    fitted, test = fit_regressor(*simulate([40] * 120, 0), model), simulate([40] * 150, 1)
    assert fitted.ridge.count == 120
    assert rmse(fitted, *test) < 0.25  # sample moments give 0.22, and bag means 0.58
    plain, arrays = kernel_storage.as_plain(fitted)
    loaded = kernel_storage.regressor(plain | arrays)
    np.testing.assert_array_equal(loaded.predict(test[0]).std, fitted.predict(test[0]).std)


@pytest.mark.parametrize("searched", [1000, 60])
def test_an_outer_kernel_is_chosen_where_the_label_needs_one(searched, monkeypatch):
    monkeypatch.setattr(kernel_regressor, "SEARCH_ROWS", searched)
    shares = np.random.default_rng(0).integers(0, 21, 150) / 20
    bags = Samples.of((np.arange(20) < 20 * shares[:, None]).reshape(-1, 1) * 1.0, [20] * 150)
    labels = (4 * shares * (1 - shares))[:, None]  # no mean over items gives this
    assert rmse(fit_regressor(bags, labels, MODELS[1]), bags, labels) < 0.01
    assert (
        rmse(fit_regressor(bags, labels, Fourier(outer="linear", features=8)), bags, labels) > 0.2
    )


def test_the_search_goes_on_to_narrow_widths():
    points = np.linspace(-1, 1, 200)[:, None]
    fitted = fit_regressor(
        Samples.of(points, [1] * 200), np.sin(70 * points), SetKernel(outer="linear")
    )
    assert (
        rmse(fitted, Samples.of(points[:-1] + 0.005, [1] * 199), np.sin(70 * points[:-1] + 0.35))
        < 0.01
    )


def test_intervals_cover_at_every_size():
    sizes = (5, 20, 100, 1000)
    fitted, widths = fit_regressor(*simulate(sizes * 100, 0), Fourier(features=64)), []
    for size in sizes:
        bags, labels = simulate([size] * 600, size)
        found = fitted.predict(bags)
        assert 0.85 <= np.mean(np.abs(found.mean - labels) < 1.645 * found.std) <= 0.95
        widths.append(found.std.mean())
    assert widths == sorted(widths, reverse=True)


def test_intervals_hold_for_sizes_that_training_lacked():
    fitted = fit_regressor(*simulate([100] * 200, 0), Fourier(features=64))
    for size in (3, 1000):
        bags, labels = simulate([size] * 400, size)
        found = fitted.predict(bags)
        assert np.mean(np.abs(found.mean - labels) < 1.645 * found.std) > 0.85


@pytest.mark.parametrize("model", MODELS)
def test_bags_that_are_all_alike_give_the_mean_label(model):
    bags, labels = Samples.of(np.ones((30, 2)), [3] * 10), np.arange(10.0)[:, None]
    found = fit_regressor(bags, np.hstack([labels, np.ones((10, 1))]), model).predict(bags)
    np.testing.assert_allclose(found.mean, [[4.5, 1]] * 10, atol=1e-3)
    assert (found.std[:, 0] > 2).all() and (found.std[:, 1] < 1e-6).all()


def test_fourier_features_stream_their_items():
    fit_regressor(*simulate([5] * 10, 0), Fourier(features=64))
    bags, labels = simulate([20_000] * 20, 0)
    tracemalloc.start()
    fit_regressor(bags, labels, Fourier(features=256, width=1.0))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < bags.total * 256 * 4 / 10


@pytest.mark.parametrize("sizes", [[1000] * 300, [1] * 4001])
def test_too_much_exact_work_is_refused_and_auto_avoids_it(sizes):
    bags = Samples.of(np.zeros((sum(sizes), 16)), sizes)
    with pytest.raises(LimitError, match="model=fourier"):
        resolve_model(SetKernel(), bags)
    assert resolve_model(None, bags) == FourierFeatures()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Fourier(kernel="polynomial2"), "model=set_kernel"),
        (lambda: Fourier(features=7), "even"),
        (lambda: SetKernel(kernel="gausian"), "Did you mean 'gaussian'"),
        (lambda: SetKernel(width=0), "above 0"),
        (lambda: Regress(folds=1), "2 or more"),
        (lambda: resolve_model(SetKernel(), Beliefs(np.ones((5, 1)), np.ones((5, 1)))), "fourier"),
    ],
)
def test_bad_settings_name_their_remedy(make, message):
    with pytest.raises(SettingError, match=message):
        make()


@pytest.mark.parametrize("noise", [1.0, 0.0], ids=["sketch suffices", "sketch is outgrown"])
def test_a_sketch_chooses_kernels_as_well_as_an_exact_search(monkeypatch, noise):
    points = np.random.default_rng(0).normal(size=(800, 3))
    labels = (np.sin(2 * points[:, :1]) * points[:, 1:2]) + noise * points[::-1, 2:]
    bags, model = Samples.of(points, np.ones(800)), SetKernel()
    train, test = np.arange(300), np.arange(300, 800)
    errors = []
    for landmarks in (100, 1_000):
        monkeypatch.setattr("budgetfx.regression.search.LANDMARKS", landmarks)
        fitted = fit_regressor(bags.take(train), labels[train], model)
        errors.append(rmse(fitted, bags.take(test), labels[test]))
    assert errors[0] < min(1.05 * errors[1], 0.97 * labels.std())
