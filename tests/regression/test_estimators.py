import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import RidgeCV
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, KernelCenterer
from torch import distributions

from budgetfx.core.errors import DataError
from budgetfx.regression.estimators.bags import BagClassifier, BagFeatures, BagRegressor
from budgetfx.regression.estimators.distributions import DistributionRegressor

RNG = np.random.default_rng(0)
SPREADS = RNG.uniform(0.3, 3, 60)
BAGS = [RNG.normal(0, spread, (RNG.integers(20, 40), 2)) for spread in SPREADS]


def test_fixed_settings_give_kernel_ridge_on_the_set_kernel():
    model = BagRegressor(width=1.5, outer="linear", penalty=1e-3).fit(BAGS[:40], SPREADS[:40])
    scaled = [bag * model.regressor_.features.embedding.factors for bag in BAGS]
    gram = np.array(
        [[rbf_kernel(a, b, 0.5 / 1.5**2).mean() for b in scaled[:40]] for a in scaled[:45]]
    )
    centred, mean = KernelCenterer().fit(gram[:40]).transform(gram), SPREADS[:40].mean()
    peer = KernelRidge(alpha=40e-3, kernel="precomputed").fit(centred[:40], SPREADS[:40] - mean)
    np.testing.assert_allclose(
        model.predict(BAGS[40:45]), mean + peer.predict(centred[40:]), atol=1e-4
    )


def test_grid_search_over_a_pipeline():
    pipeline = make_pipeline(
        FunctionTransformer(lambda bags: [abs(b) for b in bags]), BagRegressor()
    )
    search = GridSearchCV(pipeline, {"bagregressor__penalty": [1e4, 1e-4]}, cv=3).fit(BAGS, SPREADS)
    assert search.best_params_ == {"bagregressor__penalty": 1e-4}
    assert search.best_score_ > 0.9


def test_the_choices_reproduce_the_fit():
    tuned = BagRegressor().fit(BAGS, SPREADS)
    fixed = clone(tuned).set_params(**tuned.choices_).fit(BAGS, SPREADS)
    np.testing.assert_allclose(fixed.predict(BAGS), tuned.predict(BAGS), atol=1e-3)


def test_features_feed_any_regressor():
    pipeline = make_pipeline(BagFeatures(features=64), RidgeCV([1e-3, 1e-2, 0.1]))
    assert cross_val_score(pipeline, BAGS, SPREADS, cv=3).mean() > 0.85


def test_three_classes_by_name():
    labels = np.array(["tight", "middling", "wide"])[np.digitize(SPREADS, [1, 2])]
    assert cross_val_score(BagClassifier(), BAGS, labels, cv=3).mean() > 0.8
    model = BagClassifier().fit(BAGS, labels)
    chances = model.predict_proba([RNG.normal(0, 0.4, (30, 2))])[0]
    assert chances.sum() == pytest.approx(1)
    assert chances[list(model.classes_).index("tight")] > 0.8


def test_several_targets_keep_their_own_units():
    labels = np.column_stack([SPREADS, 1e-60 * SPREADS])
    mean, std = BagRegressor().fit(BAGS, labels).predict(BAGS[:4], return_std=True)
    np.testing.assert_allclose(mean[:, 1], 1e-60 * mean[:, 0])
    np.testing.assert_allclose(std[:, 1], 1e-60 * std[:, 0])


def test_bags_of_words():
    counts = np.arange(24) % 6
    texts = [["good"] * n + ["bad"] * (5 - n) + ["the"] for n in counts]
    model = BagRegressor(kernel=lambda a, b: a == b).fit(texts, counts)
    assert model.predict([["the", "good", "bad", "good", "bad", "bad"]]) == pytest.approx(
        2, abs=0.01
    )


def test_columns_are_matched_by_name():
    frames = [pd.DataFrame(bag * [1, 9], columns=["a", "b"]) for bag in BAGS]
    model = BagRegressor().fit(frames, SPREADS)
    np.testing.assert_allclose(model.predict([frames[0][["b", "a"]]]), model.predict(frames[:1]))
    with pytest.raises(DataError, match="'a', 'c'"):
        model.predict([frames[0].rename(columns={"b": "c"})])
    with pytest.raises(DataError, match="3 features"):
        model.predict([np.ones((4, 3))])


@pytest.mark.parametrize(
    ("last", "message"),
    [
        (np.empty((0, 2)), "at least one item"),
        (np.full((2, 2), np.nan), "NaN"),
        (np.ones((2, 3)), "same number"),
        ([["a", "b"]], "numeric"),
    ],
)
def test_bad_bags_are_refused(last, message):
    with pytest.raises(DataError, match=message):
        BagRegressor().fit([*BAGS[:-1], last], SPREADS)


def test_predicting_needs_a_fit():
    with pytest.raises(NotFittedError):
        BagClassifier().predict(BAGS)


def test_gaussians_as_a_table_a_batch_or_a_list():
    mean, variance = RNG.uniform(-2, 2, 80), RNG.uniform(0.1, 2, 80)
    labels = np.sin(mean) * np.exp(-variance / 2)
    table = pd.DataFrame({"x_var": variance, "x_mean": mean})
    model = clone(DistributionRegressor(features=64)).fit(table[:60], labels[:60])
    batch = distributions.Normal(torch.tensor(mean[60:]), torch.tensor(variance[60:] ** 0.5))
    rows = list(map(distributions.Normal, batch.loc, batch.scale))
    for given in (table[60:], batch, rows):
        np.testing.assert_allclose(model.predict(given), labels[60:], atol=0.01)


def test_sampling_sees_the_shape_that_moments_miss():
    freedom = RNG.uniform(0.3, 3, 60)
    rows = [
        distributions.AffineTransform(-(k**0.5), k**-0.5) for k in freedom
    ]  # standardises a Gamma, leaving only its skew
    rows = [
        distributions.TransformedDistribution(distributions.Gamma(k, 1.0), to_standard)
        for k, to_standard in zip(freedom, rows, strict=True)
    ]
    model = DistributionRegressor(samples=500, features=64)
    assert cross_val_score(model, rows, np.log(freedom), cv=2).mean() > 0.8


def test_bag_features_name_their_columns():
    bags = [pd.DataFrame(RNG.normal(size=(5, 2)), columns=["a", "b"]) for _ in range(4)]
    plain = BagFeatures(features=8).fit(bags)
    frame = BagFeatures(features=8).set_output(transform="pandas").fit_transform(bags)
    assert (
        list(frame) == list(plain.get_feature_names_out()) == [f"bagfeatures{k}" for k in range(8)]
    )
    np.testing.assert_array_equal(frame, plain.transform(bags))


@pytest.mark.parametrize("model", ["set_kernel", "fourier"])
def test_intervals_hold_where_labels_are_exact_and_items_are_skewed_counts(model):
    rng = np.random.default_rng(0)
    bags = [rng.exponential(15, (size, 1)).round().clip(0, 100) for size in rng.integers(1, 9, 700)]
    means = np.array([bag.mean() for bag in bags])
    fitted = BagRegressor(model=model).fit(bags[:500], means[:500])
    predicted, std = fitted.predict(bags[500:], return_std=True)
    errors = np.abs(predicted - means[500:])
    assert (errors < 1.645 * std).mean() > 0.85
    assert np.median(errors) < 0.01


def test_intervals_cover_one_item_out_of_many_though_small_bags_are_exact():
    rng = np.random.default_rng(0)
    bags = [rng.lognormal(rng.normal(), 1, size) for size in [1, 1, 20] * 100]
    model = BagRegressor().fit(bags, [bag.mean() for bag in bags])
    new = rng.lognormal(rng.normal(size=(1000, 1)), 1, (1000, 20))
    mean, std = model.predict(new[:, :1], return_std=True)
    assert 0.85 <= np.mean(np.abs(mean - new.mean(axis=1)) <= 1.645 * std) <= 0.96
