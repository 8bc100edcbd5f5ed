"""What the estimators share: their settings, and the check of new inputs against the old."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags, check_array, check_consistent_length
from sklearn.utils.validation import check_is_fitted

from budgetfx.core.arrays import Array
from budgetfx.core.checks import require_choice
from budgetfx.core.errors import DataError
from budgetfx.core.machine import pick_device
from budgetfx.core.saved import Prediction
from budgetfx.kernels.catalog import RADIAL
from budgetfx.kernels.inputs import Inputs, Samples
from budgetfx.regression.embedding import resolve_model
from budgetfx.regression.regressor import fit_regressor
from budgetfx.regression.settings import FourierFeatures, SetKernel


class KernelEstimator(BaseEstimator):
    """An estimator whose X holds a bag or a distribution for each row."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        return tags

    def _convert(self, X: Any, names: Array | None) -> tuple[Inputs, Array | None]:
        """Return X as inputs, with its columns in the order of `names`, and the names it has."""
        raise NotImplementedError

    def _training_inputs(self, X: Any) -> Inputs:
        inputs, names = self._convert(X, None)
        self.n_features_in_ = _dimension(inputs)
        self.__dict__.pop("feature_names_in_", None)
        if names is not None:
            self.feature_names_in_ = names
        return inputs

    def _new_inputs(self, X: Any) -> Inputs:
        check_is_fitted(self)
        inputs = self._convert(X, getattr(self, "feature_names_in_", None))[0]
        if (found := _dimension(inputs)) != self.n_features_in_:
            raise DataError(f"X has {found} features, but the fit had {self.n_features_in_}.")
        return inputs


class KernelPredictor(KernelEstimator):
    def __init__(
        self,
        *,
        model: str = "auto",
        kernel: Any = "gaussian",
        width: float | None = None,
        outer: str = "auto",
        outer_width: float | None = None,
        penalty: float | None = None,
        features: int | None = None,
        seed: int = 0,
        device: str = "cpu",
    ) -> None:
        self.model, self.kernel, self.width = model, kernel, width
        self.outer, self.outer_width, self.penalty = outer, outer_width, penalty
        self.features, self.seed, self.device = features, seed, device

    def _fit(self, X: Any, targets: Array, weights: Any, *, classes: bool) -> None:
        inputs = self._training_inputs(X)
        check_consistent_length(inputs.sizes, targets)
        if weights is not None:
            weights = np.asarray(weights, float) * np.ones(np.shape(weights) or len(targets))
            if (
                weights.shape != targets.shape[:1]
                or not ((weights >= 0) & (weights < np.inf)).all()
            ):
                raise DataError("sample_weight needs a finite weight of 0 or more for each row.")
            rows = np.flatnonzero(weights)
            inputs, targets = replace(inputs, importance=weights).take(rows), targets[rows]
        model = resolve_model(self._settings(inputs), inputs)
        self.regressor_ = fit_regressor(
            inputs, targets, model, classes=classes, seed=self.seed, device=pick_device(self.device)
        )
        self.choices_ = self.regressor_.choices()

    def _settings(self, inputs: Inputs) -> SetKernel | FourierFeatures:
        require_choice("model", self.model, ("auto", "set_kernel", "fourier"))
        shared = {
            key: getattr(self, key)
            for key in ("kernel", "width", "outer", "outer_width", "penalty")
        }
        exact = self.model == "set_kernel"
        if self.model == "auto" and self.features is None:
            exact = self.kernel not in RADIAL or isinstance(resolve_model(None, inputs), SetKernel)
        return SetKernel(**shared) if exact else FourierFeatures(**shared, features=self.features)

    def _predict(self, X: Any) -> Prediction:
        inputs = self._new_inputs(X)
        return self.regressor_.predict(inputs)


class KernelRegressorBase(RegressorMixin, KernelPredictor):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "KernelRegressorBase":
        """Fit to labels of shape (rows,) or (rows, targets)."""
        y = check_array(y, ensure_2d=False, dtype=float, input_name="y")
        self._fit(X, y.reshape(len(y), -1), sample_weight, classes=False)
        self.label_shape_ = y.shape[1:]
        return self

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Return predictions; with `return_std`, also their standard deviations."""
        prediction = self._predict(X)
        mean = prediction.mean.reshape(-1, *self.label_shape_)
        return (mean, np.asarray(prediction.std).reshape(mean.shape)) if return_std else mean


def _dimension(inputs: Inputs) -> int:
    return int(np.prod((inputs.items if isinstance(inputs, Samples) else inputs.mean).shape[1:]))
