"""Least squares on a table: fitted in closed form, and scored by the exact mean over the noise."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, cast

import numpy as np

from budgetfx.core.arrays import Array
from budgetfx.core.errors import SettingError
from budgetfx.core.limits import require_memory
from budgetfx.core.problem import Readings, Rows, TableProblem
from budgetfx.core.saved import Prediction, SavedModel
from budgetfx.core.score import Score
from budgetfx.core.weights import relative
from budgetfx.learners.closed_form import ClosedForm
from budgetfx.learners.learner import Fit, Surrogate
from budgetfx.learners.parts.completion import Completion
from budgetfx.learners.parts.expected_loss import ExpectedLoss
from budgetfx.learners.parts.linear_objective import LinearObjective
from budgetfx.learners.parts.moments import SecondMoments
from budgetfx.learners.setup import Setup, Stream
from budgetfx.learners.tables import (
    MOST_CHANNELS,
    RowDraws,
    TableLearner,
    predict_rows,
)
from budgetfx.measurement.gaussian import GaussianSensors
from budgetfx.measurement.spatial import SpatialSensors

ROWS_PER_COLUMN = 10  # with fewer, a fit is regularised
RIDGES = (0.0, 0.01, 0.1, 1.0, 10.0, 100.0)  # from none to one that leaves only the mean
CHUNK_VALUES = 4_000_000  # of the weights that are scored at a time
SIZED_ROWS = 4_096  # over which the size of a relative error is averaged


@dataclass(frozen=True)
class Block:
    """A block's whole rows, standardised, and cut by QR to a few with the same sums of squares."""

    inputs: Array
    targets: Array
    rows: float  # or the sum of their weights


class LeastSquares(ClosedForm, TableLearner):
    kind = "least_squares"
    stack_size = 512
    placements = 240
    gain_contexts = 500
    _common: Array | None = None

    def __init__(self, problem: TableProblem, setup: Setup) -> None:
        super().__init__(problem, setup)
        if not isinstance(problem.measurement, GaussianSensors):
            raise SettingError(
                "Bags are planned with model=linear, model=set_network or model=fourier."
            )
        if isinstance(problem.measurement, SpatialSensors):
            raise SettingError("New sites have no rows to train on; use model=linear.")
        sensors = self.sensors = problem.measurement
        self.rows = problem.train if problem.known is None else problem.known
        places = {name: i * (sensors.memory + 1) for i, name in enumerate(sensors.columns)}
        twins = np.array([places.get(name, -1) for name in problem.outputs])
        twinned = (twins >= 0).all() and not problem.loss.classes
        lagged, source = sensors.lagged(self.rows), sensors.source
        self.table = Completion(lagged, self.rows, problem.loss, twins if twinned else None)
        self.effective_rows = (
            len(lagged) / np.square(relative(self.rows.weights, len(lagged))).mean()
        )
        self.inputs, self.targets = self.table.columns.select(source), self.table.targets
        self.errors = sensors.errors(self.inputs)
        self.noise, self.moments = self.errors.noise, self._moments(lagged)
        self.objective = LinearObjective(self._whitened(), self.noise)
        self.expected = None
        if (holes := np.isnan(lagged)).any() or self.errors.fails:
            self.expected = ExpectedLoss(
                self.moments, self.errors, self.objective, holes[:, source]
            )
        self.presence = np.maximum(
            (1 - holes.mean(axis=0)[source]) * self.errors.availability, 1e-6
        )
        self._splits: dict[int, tuple[Rows, list[Block], RowDraws | None]] = {}
        self.stack_key = (LeastSquares, setup, len(source))
        self.stack_size = max(1, min(self.stack_size, CHUNK_VALUES // self.moments.cross.size))

    def _moments(self, lagged: Array) -> SecondMoments:
        """Those of the channels. No number of units lowers a common error, so it is in them."""
        moments, source = self.table.moments, self.sensors.source
        if len(source) == lagged.shape[1] and self.errors.plain:
            return moments
        require_memory(32 * len(source) ** 2, f"The covariance of {len(source):,} readings")
        moments = moments.select(source)
        if not self.errors.common.any():
            return moments
        values = self.inputs.apply(lagged[:: -(-len(lagged) // SIZED_ROWS), source])
        self._common = self.errors.common_covariance(values)
        return replace(moments, gram=moments.gram + self._common)

    def _whitened(self) -> SecondMoments:
        """The objective needs each channel's noise to be its own."""
        moments, whitened = self.moments, self.errors.whitened
        if self.errors.plain or moments.gram is None:
            return moments
        gram = np.ascontiguousarray(whitened(whitened(moments.gram).T))
        return replace(moments, cross=whitened(moments.cross), gram=gram)

    @property
    def wide(self) -> bool:
        return self.crowded(len(self.table.columns.centre))

    def crowded(self, columns: int) -> bool:
        return columns * ROWS_PER_COLUMN > self.effective_rows

    def truth(self, split: Rows) -> Array:
        """What each channel would read without error, standardised."""
        values, source = (
            self.table.columns.with_holes(self.sensors.lagged(split)),
            self.sensors.source,
        )
        return values if len(source) == values.shape[1] else values[:, source]

    def fit_stack(self, owners: Sequence[Self], units: Array) -> list[Fit]:
        return list(map(LeastSquares._fit, owners, units))

    def _fit(self, units: Array) -> Fit:
        if not (
            self.sensors.memory or self.crowded(int(np.count_nonzero(self.noise.precision(units))))
        ):
            return self._solved(units, 0.0)
        if self.tuner is not self:
            return self._solved(units, float(self.tuner.fit([units])[0].arrays["ridge"]))
        fits = [self._solved(units, ridge) for ridge in RIDGES]
        columns, (inputs, targets) = fits[0].arrays["columns"], self._held_out
        noise, common = 1 / self.errors.precision(units)[columns], self._common

        def loss(fit: Fit) -> float:
            weights = fit.arrays["weights"]
            felt = (
                0
                if common is None
                else np.vdot(weights, common[np.ix_(columns, columns)] @ weights)
            )
            missed = np.square(inputs[:, columns] @ weights - targets).sum() / len(inputs)
            return missed + noise @ np.square(weights).sum(axis=1) + felt

        return min(fits, key=loss)

    @cached_property
    def _held_out(self) -> tuple[Array, Array]:
        """The validation rows, made whole: a ridge is chosen for every plan, and must be cheap."""
        split, rng = self.problem.validation, self.setup.rng(Stream.VALIDATION)
        inputs, targets = self.table.drawn(self.sensors.lagged(split), split.targets, rng)
        roots = np.sqrt(relative(split.weights, len(split)))[:, None]
        return roots * inputs[:, self.sensors.source], roots * self.targets.apply(targets)

    def _solved(self, units: Array, ridge: float) -> Fit:
        precision = self.errors.precision(units)
        columns = np.flatnonzero(precision)
        if self.errors.plain:
            weights = self.moments.weights(
                columns, 1 / precision[columns] + self._ridges(columns, ridge)
            )
        else:
            weights = np.linalg.solve(self._covariance(units, ridge), self.moments.cross[columns])
        return Fit(units, {"columns": columns, "weights": weights, "ridge": np.array(ridge)})

    def _ridges(self, columns: Array, ridge: float) -> Array:
        """The older a remembered reading is, the less it is likely to add."""
        lag = self.errors.lag[columns]
        return ridge * (lag**2 + self.crowded(int((lag == 0).sum())))

    def _covariance(self, units: Array, ridge: float) -> Array:
        columns = np.flatnonzero(self.noise.precision(units))
        noise = self.errors.covariance(units, columns) + np.diag(
            self._ridges(columns, ridge) + 1e-9
        )
        return self.moments.block(columns, columns) + noise

    def covariance(self, units: Array) -> Array | None:
        """That of a plan's readings, by which one stands in for another."""
        if np.count_nonzero(self.noise.precision(units)) > MOST_CHANNELS:
            return None
        return self._covariance(units, float(self.fit([units])[0].arrays["ridge"]))

    def weights(self, fit: Fit) -> Array:
        """Standardised weights for all channels, 0 where one is not funded."""
        weights = np.zeros_like(self.moments.cross)
        weights[fit.arrays["columns"]] = fit.arrays["weights"]
        return weights

    def applier(self, fit: Fit) -> Array:
        return fit.arrays["weights"]

    def evaluate(self, fits: Sequence[Fit], split: Rows, stream: Stream) -> list[Score]:
        """Exact on whole rows under noise of one size; the other rows are simulated."""
        if self.errors.fails or self.errors.relative.any():
            return super().evaluate(fits, split, stream)
        used = np.unique(np.concatenate([fit.arrays["columns"] for fit in fits]))
        weights = np.stack([self.weights(fit)[used] for fit in fits])
        added = np.array(list(map(self._added_by_noise, fits)))
        stack, _, outputs = weights.shape
        side_by_side = weights.transpose(1, 0, 2).reshape(len(used), stack * outputs)
        (blocks, others), sums = self._blocks(split, stream), []
        for block in blocks:
            errors = (block.inputs[:, used] @ side_by_side).reshape(-1, stack, outputs)
            errors -= block.targets[:, None]
            sums.append(np.square(errors).sum(axis=0).mean(axis=1) + added * block.rows)
        names, places = np.unique(split.blocks, return_inverse=True)
        rows = np.bincount(places, split.weights)
        totals = np.transpose(sums) * self.targets.scale**2
        for total, fit in zip(totals, fits, strict=True) if others else ():
            drawn = self.simulate_rows(fit, cast(RowDraws, others))
            losses = drawn.losses(self.problem.loss) / cast(RowDraws, others).repeats
            losses *= 1 if drawn.weights is None else drawn.weights
            total += np.bincount(np.searchsorted(names, drawn.blocks), losses, len(names))
        return [Score(total, rows.astype(float)) for total in totals]

    def _added_by_noise(self, fit: Fit) -> float:
        """The variance that the units' errors add to an output, on average over the outputs."""
        columns, weights = fit.arrays["columns"], fit.arrays["weights"]
        if self.errors.plain:
            felt = weights / self.noise.precision(fit.units)[columns, None]
        else:
            common = 0 if self._common is None else self._common[np.ix_(columns, columns)]
            felt = (self.errors.covariance(fit.units, columns) + common) @ weights
        return float(np.vdot(weights, felt) / weights.shape[1])

    def _blocks(self, split: Rows, stream: Stream) -> tuple[list[Block], RowDraws | None]:
        if id(split) not in self._splits:
            truth, targets, names = (
                self.truth(split),
                self.targets.with_holes(split.targets),
                split.blocks,
            )
            whole, blocks = ~(np.isnan(truth).any(axis=1) | np.isnan(targets).any(axis=1)), []
            width, weights = (
                truth.shape[1],
                np.ones(len(split)) if split.weights is None else split.weights,
            )
            for rows in ((names == name) & whole for name in np.unique(names)):
                both = np.hstack([truth[rows], targets[rows]]) * np.sqrt(weights[rows, None])
                if len(both) > both.shape[1]:
                    both = np.asarray(np.linalg.qr(both, mode="r"))
                blocks.append(Block(both[:, :width], both[:, width:], weights[rows].sum()))
            others, seed = None, self.setup.seed_of(stream)
            if not whole.all():
                others = RowDraws(
                    split, truth, self.scored_rows(stream), seed, np.flatnonzero(~whole)
                )
            self._splits[id(split)] = split, blocks, others
        return self._splits[id(split)][1:]

    def weight_norms(self, fit: Fit) -> Array:
        return self.noise.mean_per_context(np.linalg.norm(self.weights(fit), axis=1))

    def surrogate(self, owners: Sequence[Self], *, published: bool) -> Surrogate:
        import torch

        from budgetfx.learners.parts import noisy_rows, perceptron

        rows = {owner: noisy_rows.NoisyRows(owner, owner.rows) for owner in dict.fromkeys(owners)}
        start = perceptron.layers(
            "net", [*self.moments.cross.shape], torch.Generator(), silent=True
        )
        start = perceptron.joined([start] * len(owners), rows[self].device)
        return noisy_rows.TableSurrogate(
            [rows[owner] for owner in owners], perceptron.with_skip, start, published=published
        )

    def export(self, fit: Fit) -> dict[str, Array]:
        return {"weights": self.weights(fit), **self.table_arrays(fit)}


def predict(saved: SavedModel, collected: Readings, module: Any) -> Prediction:
    return predict_rows(saved, collected, saved.arrays["weights"][saved.arrays["columns"]])
