"""Centring and scaling, fitted on training data and saved with the model."""

from dataclasses import dataclass

import numpy as np

from budgetfx.core.arrays import Array
from budgetfx.core.losses import Loss
from budgetfx.core.weights import relative


@dataclass(frozen=True)
class Scaling:
    centre: Array
    scale: Array

    @classmethod
    def of_columns(cls, values: Array, weights: Array | None = None) -> "Scaling":
        """Unit variance for each column, over the rows where it was observed."""
        holes, weights = np.isnan(values), relative(weights, len(values))
        deviations = np.where(holes, np.float64(0), values)
        count = np.maximum(np.einsum("r,rc->c", weights, ~holes), 1e-300)
        centre = weights @ deviations / count
        deviations -= centre
        deviations[holes] = 0
        return cls(
            centre, _nonzero(weights @ np.square(deviations, out=deviations) / count, centre)
        )

    @classmethod
    def of_items(cls, items: Array) -> "Scaling":
        """As for columns, but a feature that is almost always at rest stays within a few units."""
        plain = cls.of_columns(items)
        return cls(plain.centre, np.maximum(plain.scale, np.ptp(items, axis=0) / 8))

    @classmethod
    def of_targets(cls, targets: Array, loss: Loss, weights: Array | None = None) -> "Scaling":
        """One scale for all targets, which keeps the loss proportional to the user's."""
        own = cls.of_columns(targets, weights)
        variance = np.ones(1) if loss.classes else np.nanmean(np.square(targets - own.centre))[None]
        return cls(own.centre, _nonzero(variance, own.centre[:1]))

    def select(self, columns: Array) -> "Scaling":
        return Scaling(self.centre[columns], self.scale[columns])

    def of_outputs(self, loss: Loss) -> "Scaling":
        """What takes a network's outputs to the user's: this scaling, or nothing for logits."""
        return Scaling(np.zeros_like(self.centre), self.scale) if loss.classes else self

    def with_holes(self, values: Array) -> Array:
        scaled = values - self.centre
        scaled /= self.scale
        return scaled

    def apply(self, values: Array) -> Array:
        """Standardise; a hole becomes the mean."""
        scaled = self.with_holes(values)
        scaled[np.isnan(scaled)] = 0
        return scaled

    def undo(self, scaled: Array) -> Array:
        return scaled * self.scale + self.centre

    def arrays(self, name: str) -> dict[str, Array]:
        return {f"{name}_centre": self.centre, f"{name}_scale": self.scale}

    @classmethod
    def restore(cls, arrays: dict[str, Array], name: str) -> "Scaling":
        return cls(arrays[f"{name}_centre"], arrays[f"{name}_scale"])


def _nonzero(variance: Array, centre: Array) -> Array:
    deviation = np.sqrt(variance)
    return np.where(deviation > 1e-14 * np.abs(centre), deviation, 1.0)
