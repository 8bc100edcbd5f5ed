"""Least squares on a table: fitted in closed form, and scored by the exact mean over the noise."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from budgetfx.core.arrays import Array
from budgetfx.core.errors import SettingError
from budgetfx.core.problem import Rows, TableProblem
from budgetfx.core.saved import Prediction, SavedModel
from budgetfx.core.scaling import Scaling
from budgetfx.core.score import Score
from budgetfx.learners.learner import Fit, Learner, Surrogate
from budgetfx.learners.parts.linear_objective import LinearObjective
from budgetfx.learners.parts.moments import SecondMoments
from budgetfx.learners.setup import Setup, Stream
from budgetfx.measurement.gaussian import GaussianSensors

ROWS_PER_COLUMN = 10  # with fewer, a fit is regularised
RIDGES = (0.0, 0.01, 0.1, 1.0, 10.0, 100.0)  # from none to one that leaves only the mean
CHUNK_VALUES = 4_000_000  # of the weights that are scored at a time


@dataclass(frozen=True)
class Block:
    """A block of standardised rows, reduced by QR to a few with the same sums of squares."""

    inputs: Array
    targets: Array
    observed: Array  # rows without a hole, for each column
    rows: int


class LeastSquares(Learner[Rows]):
    kind = "least_squares"
    stack_size = 512
    placements = 240
    gain_contexts = 500

    def __init__(self, problem: TableProblem, setup: Setup) -> None:
        super().__init__(problem, setup)
        if not isinstance(problem.measurement, GaussianSensors):
            raise SettingError("Bags are planned with model=set_network or model=fourier.")
        self.sensors, train = problem.measurement, problem.train
        truth = self.sensors.truth(train.inputs)
        self.inputs = Scaling.of_columns(truth)
        self.targets = Scaling.of_targets(train.targets, problem.loss)
        self.moments = SecondMoments.of(self.inputs.apply(truth), self.targets.apply(train.targets))
        self.noise = self.sensors.noise(self.inputs.scale)
        self.observed = 1 - np.isnan(truth).mean(axis=0)
        # A hole is filled with the mean, so it carries no noise.
        self.mean_noise = self.noise.times(np.maximum(self.observed, 1e-6))
        self.objective: LinearObjective = LinearObjective(self.moments, self.mean_noise)
        self._splits: dict[int, tuple[Rows, list[Block]]] = {}
        self.stack_size = max(1, min(self.stack_size, CHUNK_VALUES // self.moments.cross.size))

    @property
    def linear(self) -> Self:
        return self

    def crowded(self, columns: int) -> bool:
        return columns * ROWS_PER_COLUMN > len(self.problem.train.inputs)

    def fit_stack(self, owners: Sequence[Self], units: Array) -> list[Fit]:
        return [self._fit_one(plan) for plan in units]

    def _fit_one(self, units: Array) -> Fit:
        precision = self.mean_noise.precision(units)
        columns = np.flatnonzero(precision)
        noise = 1 / precision[columns]
        fits = [
            Fit(
                units, {"columns": columns, "weights": self.moments.weights(columns, noise + ridge)}
            )
            for ridge in (RIDGES if self.crowded(len(columns)) else RIDGES[:1])
        ]
        if len(fits) == 1:
            return fits[0]
        scores = self.evaluate(fits, self.problem.validation, Stream.VALIDATION)
        return fits[int(np.argmin([score.loss for score in scores]))]

    def weights(self, fit: Fit) -> Array:
        """Standardised weights for all columns, 0 where a column is not observed."""
        weights = np.zeros_like(self.moments.cross)
        weights[fit.arrays["columns"]] = fit.arrays["weights"]
        return weights

    def evaluate(self, fits: Sequence[Fit], split: Rows, stream: Stream) -> list[Score]:
        used = np.unique(np.concatenate([fit.arrays["columns"] for fit in fits]))
        weights = np.stack([self.weights(fit)[used] for fit in fits])
        precision = self.noise.precision(np.stack([fit.units for fit in fits]))[:, used]
        added = np.square(weights).mean(axis=2) / np.where(precision > 0, precision, 1)
        stack, _, outputs = weights.shape
        side_by_side = weights.transpose(1, 0, 2).reshape(len(used), stack * outputs)
        blocks, sums = self._blocks(split), []
        for block in blocks:
            errors = (block.inputs[:, used] @ side_by_side).reshape(-1, stack, outputs)
            errors -= block.targets[:, None]
            sums.append(np.square(errors).sum(axis=0).mean(axis=1) + added @ block.observed[used])
        rows = np.array([block.rows for block in blocks], dtype=float)
        return [Score(own, rows) for own in np.transpose(sums) * self.targets.scale**2]

    def _blocks(self, split: Rows) -> list[Block]:
        if id(split) not in self._splits:
            blocks = []
            for rows in (split.blocks == block for block in np.unique(split.blocks)):
                inputs = self.sensors.truth(split.inputs[rows])
                both = np.hstack(
                    [self.inputs.apply(inputs), self.targets.apply(split.targets[rows])]
                )
                if len(both) > both.shape[1]:
                    both = np.asarray(np.linalg.qr(both, mode="r"))
                parts = both[:, : inputs.shape[1]], both[:, inputs.shape[1] :]
                blocks.append(Block(*parts, (~np.isnan(inputs)).sum(axis=0), len(inputs)))
            self._splits[id(split)] = split, blocks
        return self._splits[id(split)][1]

    def weight_norms(self, fit: Fit) -> Array:
        return self.noise.mean_per_context(np.linalg.norm(self.weights(fit), axis=1))

    def surrogate(self, owners: Sequence[Self], *, published: bool) -> Surrogate:
        import torch

        from budgetfx.learners.parts import noisy_rows, perceptron

        rows = noisy_rows.NoisyRows(self, flagged=np.arange(0))
        sizes = [rows.width, len(self.problem.outputs)]
        start = perceptron.layers("net", sizes, torch.Generator(), silent=True)
        start = perceptron.joined([start] * len(owners), rows.device)
        return noisy_rows.TableSurrogate(
            [rows] * len(owners), perceptron.with_skip, start, published=published
        )

    def export(self, fit: Fit) -> dict[str, Array]:
        return {
            "columns": fit.arrays["columns"],
            "weights": self.weights(fit),
            **self.inputs.arrays("input"),
            **self.targets.arrays("target"),
        }


def predict(saved: SavedModel, collected: Array, module: Any) -> Prediction:
    scaled = Scaling.restore(saved.arrays, "input").apply(collected) @ saved.arrays["weights"]
    return Prediction(Scaling.restore(saved.arrays, "target").undo(scaled))
