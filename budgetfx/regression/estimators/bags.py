"""scikit-learn estimators whose X is a sequence of bags.

A bag is an array or DataFrame of items x features, or a vector of items with one feature each.
With a function of two items as the kernel, a bag is a sequence of any objects.
"""

from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from budgetfx.core.arrays import Array
from budgetfx.core.errors import DataError
from budgetfx.core.machine import pick_device
from budgetfx.core.names import quoted
from budgetfx.kernels.inputs import Inputs, Samples
from budgetfx.regression.embedding import Embedding
from budgetfx.regression.estimators.base import (
    KernelEstimator,
    KernelPredictor,
    KernelRegressorBase,
)
from budgetfx.regression.regressor import batches
from budgetfx.regression.settings import FourierFeatures


class BagEstimator(KernelEstimator):
    kernel: Any

    def _convert(self, X: Any, names: Array | None) -> tuple[Inputs, Array | None]:
        if isinstance(X, pd.DataFrame):
            raise DataError(
                "X must be a sequence of bags, as in [rows[features] for _, rows in "
                "table.groupby('bag')]; budgetfx.regress takes the long table itself."
            )
        bags = list(X)
        sizes = np.array([len(bag) if hasattr(bag, "__len__") else 0 for bag in bags])
        if not len(bags) or not sizes.all():
            raise DataError("X must hold at least one bag, and every bag at least one item.")
        if callable(self.kernel):
            rows = (bag.to_numpy() if isinstance(bag, pd.DataFrame) else bag for bag in bags)
            return Samples.of(np.fromiter(chain.from_iterable(rows), object), sizes), None
        if names is None and isinstance(bags[0], pd.DataFrame):
            names = bags[0].columns.to_numpy(dtype=object)
        try:
            items = np.concatenate([_numbers(bag, names) for bag in bags])
        except DataError:
            raise
        except (TypeError, ValueError) as error:
            raise DataError(
                "Every bag must hold the same number of numeric features; for other items, give "
                "a function as the kernel."
            ) from error
        if not np.isfinite(items).all():
            raise DataError("X holds NaN or infinity. Drop or fill those items.")
        return Samples.of(items, sizes), names


def _numbers(bag: Any, names: Array | None) -> Array:
    if names is not None and isinstance(bag, pd.DataFrame) and list(bag.columns) != list(names):
        if set(bag.columns) != set(names):
            raise DataError(f"A bag has the columns {quoted(bag)}, not {quoted(names)}.")
        bag = bag[names]
    items = np.asarray(bag)
    return (items if items.dtype.kind == "f" else items.astype(float)).reshape(len(bag), -1)


class BagRegressor(BagEstimator, KernelRegressorBase):
    """Ridge regression on the mean embeddings of bags, tuned by leave-one-out.

    `model` is "set_kernel", "fourier" or "auto"; the other parameters are those of `SetKernel` and
    `Fourier`. After `fit`, `choices_` holds the width, outer kernel and penalty in use.
    """


class BagClassifier(ClassifierMixin, BagEstimator, KernelPredictor):
    """`BagRegressor` on one-hot labels, with probabilities calibrated by leave-one-out."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "BagClassifier":
        check_classification_targets(y)
        self.classes_, codes = np.unique(column_or_1d(y), return_inverse=True)
        if len(self.classes_) < 2:
            raise DataError("Every bag has the same class, so there is nothing to learn.")
        self._fit(X, np.eye(len(self.classes_))[codes], sample_weight, classes=True)
        return self

    def predict_proba(self, X: Any) -> Array:
        return self._predict(X).mean

    def predict(self, X: Any) -> Array:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]


class BagFeatures(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BagEstimator):
    """Each bag's mean Fourier features, for any estimator of vectors to follow.

    Their inner products estimate the set kernel on standardised items. `width` defaults to the
    root of the number of item features.
    """

    def __init__(
        self,
        *,
        kernel: str = "gaussian",
        width: float | None = None,
        features: int | None = None,
        seed: int = 0,
        device: str = "cpu",
    ) -> None:
        self.kernel, self.width, self.features = kernel, width, features
        self.seed, self.device = seed, device

    def fit(self, X: Any, y: Any = None) -> "BagFeatures":
        model = FourierFeatures(kernel=self.kernel, width=self.width, features=self.features)
        inputs = self._training_inputs(X)
        self.embedding_ = Embedding.fit(inputs, model, self.seed, pick_device(self.device))
        self.width_ = self.width or self.n_features_in_**0.5
        first = self.embedding_.vectors(inputs.take(np.arange(1)), [self.width_])
        self._n_features_out = first.shape[-1]
        return self

    def transform(self, X: Any) -> Array:
        inputs = self._new_inputs(X)
        parts = (self.embedding_.vectors(inputs.take(b), [self.width_]) for b in batches(inputs))
        return np.concatenate(list(parts), axis=1)[0]
