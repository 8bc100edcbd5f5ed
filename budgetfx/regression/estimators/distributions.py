"""A scikit-learn regressor whose X holds a distribution for each row."""

from typing import Any

import numpy as np
import pandas as pd

from budgetfx.core.arrays import Array
from budgetfx.core.checks import require_positive
from budgetfx.core.errors import DataError, SettingError
from budgetfx.core.names import Names
from budgetfx.kernels.belief_table import belief_columns, paired
from budgetfx.kernels.distributions import moment_matched, sampled
from budgetfx.kernels.inputs import Inputs
from budgetfx.regression.estimators.base import KernelRegressorBase


class DistributionRegressor(KernelRegressorBase):
    """Ridge regression on the Fourier features of distributions, tuned by leave-one-out.

    X is a DataFrame with columns NAME_mean and NAME_var, one batched `torch.distributions` object,
    or a sequence with a distribution, or a tuple of independent ones, for each row. Each is
    replaced by the Gaussian with its moments, whose features are exact. With `samples`, each is
    replaced by that many draws instead, which keeps skew and modes. The rest is as in `Fourier`.
    """

    def __init__(
        self,
        *,
        samples: int | None = None,
        kernel: str = "gaussian",
        width: float | None = None,
        outer: str = "auto",
        outer_width: float | None = None,
        penalty: float | None = None,
        features: int | None = None,
        seed: int = 0,
        device: str = "cpu",
    ) -> None:
        super().__init__(
            model="fourier",
            kernel=kernel,
            width=width,
            outer=outer,
            outer_width=outer_width,
            penalty=penalty,
            features=features,
            seed=seed,
            device=device,
        )
        self.samples = samples

    def _convert(self, X: Any, names: Array | None) -> tuple[Inputs, Array | None]:
        require_positive("", samples=self.samples)
        if not isinstance(X, pd.DataFrame):
            inputs = sampled(X, self.samples, self.seed) if self.samples else moment_matched(X)
            return inputs, None
        if self.samples:
            raise SettingError("Gaussians in a table have exact features; leave `samples` out.")
        X = X.rename(columns=str)
        columns = belief_columns(X) if names is None else Names(X).find_all(list(names), "X")
        beliefs, complete = paired(X, columns)
        if not complete.all():
            raise DataError("X holds NaN or infinity. Drop or fill those rows.")
        return beliefs, np.array(columns, dtype=object)
