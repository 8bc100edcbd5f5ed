"""Bayesian linear regression that learns one row at a time."""

from dataclasses import dataclass

import numpy as np

from budgetfx.core.arrays import Array


@dataclass
class BayesianLinear:
    """Weights under a N(0, I) prior. Outputs share the noise level, and so the covariance."""

    weights: Array  # features x outputs
    covariance: Array  # features x features
    noise: float  # variance

    @classmethod
    def fit(cls, features: Array, targets: Array, noise: float) -> "BayesianLinear":
        gain = np.linalg.inv(features.T @ features + noise * np.eye(features.shape[1]))
        return cls(gain @ (features.T @ targets), noise * (gain + gain.T) / 2, noise)

    @property
    def used(self) -> float:
        """The share of the weights that the data, and no longer the prior, determine."""
        return 1 - float(np.trace(self.covariance)) / len(self.covariance)

    def predict(self, features: Array) -> tuple[Array, float]:
        """Return one row's outputs and their predictive variance, noise included."""
        unknown = float(features @ self.covariance @ features)
        return features @ self.weights, max(unknown, 0) + self.noise

    def update(self, features: Array, targets: Array) -> None:
        """Condition on one more row, by the Sherman-Morrison formula."""
        direction = self.covariance @ features
        variance = features @ direction + self.noise
        self.weights += np.outer(direction, (targets - features @ self.weights) / variance)
        direction /= np.sqrt(variance)
        self.covariance -= np.outer(direction, direction)
