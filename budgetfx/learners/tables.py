"""What learners on a table share: simulated readings, and predicting from those that arrived."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from budgetfx.core.arrays import Array
from budgetfx.core.problem import Readings, Rows
from budgetfx.core.saved import Prediction, SavedModel
from budgetfx.core.scaling import Scaling
from budgetfx.core.score import Score, Simulated
from budgetfx.core.weights import part_of
from budgetfx.learners.learner import Fit, Learner
from budgetfx.learners.setup import Stream
from budgetfx.measurement.gaussian import with_memory
from budgetfx.measurement.holes import Pattern, filled
from budgetfx.measurement.unit_errors import WHO_REPORTS
from budgetfx.measurement.watch import input_notes, longest_runs

SCORED_ROWS = 8_192  # over all folds; a small split is measured repeatedly, up to this many rows
STRESSED_ROWS = 25_000  # of a split, on which a failure or another noise level is tried
MOST_CHANNELS = 2_000  # a plan that funds more keeps no covariance, and a hole takes the mean
COMPLETIONS = 8  # pairs of opposite draws of a row's holes, over which a network is averaged
CHUNK_ROWS = 4_096

Apply = Callable[[Array], Array]  # standardised funded channels -> standardised outputs


class TableLearner(Learner[Rows]):
    @abstractmethod
    def applier(self, fit: Fit) -> Apply | Array:
        """The model of whole rows: a function, or its weights if it is linear."""

    @cached_property
    def _draws(self) -> dict[tuple[int, Stream, int], "RowDraws"]:
        return {}

    def scored_rows(self, stream: Stream) -> int:
        """Several folds, or several targets, average away some of the luck themselves."""
        share = (1 if self.problem.known is None else 2) * (1 if stream == Stream.TEST else 2)
        return SCORED_ROWS // share // min(len(self.problem.outputs), 8)

    def _drawn(self, split: Rows, stream: Stream, stride: int = 1) -> "RowDraws":
        if (key := (id(split), stream, stride)) not in self._draws:
            rows, seed = self.scored_rows(stream), self.setup.seed_of(stream)
            # At random, since every so many rows could always be the same hour of the day.
            some = np.random.default_rng(seed).permutation(len(split))[::stride]
            self._draws[key] = RowDraws(split, self.linear.truth(split), rows, seed, np.sort(some))
        return self._draws[key]

    def simulate(self, fit: Fit, split: Rows, stream: Stream, actual: Any = None) -> Simulated:
        return self.simulate_rows(fit, self._drawn(split, stream), actual)

    def score_under(self, fit: Fit, split: Rows, stream: Stream, actual: Any) -> Score:
        draws = self._drawn(split, stream, -(-len(split) // STRESSED_ROWS))
        return self.simulate_rows(fit, draws, actual).score(self.problem.loss)

    def simulate_rows(self, fit: Fit, draws: "RowDraws", actual: Any = None) -> Simulated:
        linear = self.linear
        errors = linear.errors if actual is None else actual.errors(linear.inputs)
        channels = np.flatnonzero(linear.noise.precision(fit.units))
        readings = errors.read(draws.values(channels), fit.units, channels, draws.normal)
        covariance = linear.covariance(fit.units) if np.isnan(readings).any() else None
        outputs, doubt = through_holes(self.applier(fit), readings, covariance)
        scaling = linear.targets.of_outputs(self.problem.loss)
        return Simulated(draws.rows, scaling.undo(outputs), doubt * scaling.scale**2, *draws.labels)

    def table_arrays(self, fit: Fit) -> dict[str, Array]:
        """What `predict_rows` needs of any model."""
        linear, channels = self.linear, np.flatnonzero(self.linear.noise.precision(fit.units))
        covariance, lags = linear.covariance(fit.units), linear.errors.lags
        now = channels[::lags]
        truth = linear.truth(linear.rows)[:, now]
        own, errors = 1 / linear.errors.precision(fit.units)[now], linear.errors
        leeway = 4 * np.sqrt(own + (errors.common * errors.variance)[now])  # the log has no noise
        return {
            "columns": channels,
            "memory": np.array(lags - 1),
            "gain": errors.gain[now],
            "offset": errors.offset[now],
            "lowest": np.fmin.reduce(truth, axis=0) - leeway,
            "highest": np.fmax.reduce(truth, axis=0) + leeway,
            "longest_run": longest_runs(truth),
            **({} if covariance is None else {"covariance": covariance}),
            **linear.inputs.arrays("input"),
            **linear.targets.of_outputs(self.problem.loss).arrays("target"),
        }


class RowDraws:
    """A split's rows under fixed luck, the same for every plan.

    Each row comes twice, under opposite errors, which cancels most of the luck of the draw.
    """

    def __init__(
        self, split: Rows, truth: Array, wanted: int, seed: int, only: Array | None = None
    ) -> None:
        rows = np.arange(len(split)) if only is None else only
        # Folds that shared their draws would share their luck, and no standard error would show it.
        self.split, self.truth, self.seed = split, truth, [seed, int(split.positions.sum())]
        self.repeats = 2 * max(1, wanted // len(split))
        self.once, self.rows = rows, np.tile(rows, self.repeats)
        self.labels = (
            split.targets[self.rows],
            split.blocks[self.rows],
            part_of(split.weights, self.rows),
        )
        self._normals: dict[tuple[int, int], Array] = {}

    def values(self, channels: Array) -> Array:
        return np.tile(self.truth[np.ix_(self.once, channels)], (self.repeats, 1))

    def normal(self, kind: int, ids: Array) -> Array:
        draws = np.empty((len(ids), len(self.rows)), np.float32)
        for place, key in enumerate((kind, one) for one in ids.tolist()):
            if key not in self._normals:
                rng = np.random.default_rng([*self.seed, *key])
                half = rng.standard_normal(len(self.rows) // 2, np.float32)
                self._normals[key] = np.append(half, half if kind == WHO_REPORTS else -half)
            draws[place] = self._normals[key]
        return draws.T


def through_holes(
    model: Apply | Array, readings: Array, covariance: Array | None
) -> tuple[Array, Array]:
    """Return the expected outputs given the readings that arrived, and the variance holes add."""
    apply = model if callable(model) else (lambda values: values @ model)
    if covariance is None or not np.isnan(readings).any():
        outputs = apply(np.nan_to_num(readings))
        return outputs, np.zeros_like(outputs)
    precision = np.linalg.inv(covariance)
    draws = np.random.default_rng(0).standard_normal((COMPLETIONS, len(precision)))
    directions = np.linalg.cholesky((precision + precision.T) / 2) @ _evened(draws).T
    found = []

    def visit(pattern: Pattern, values: Array) -> None:
        for start in range(0, len(values), CHUNK_ROWS):
            rows, places, spread = (part[start : start + CHUNK_ROWS] for part in pattern)
            if not callable(model):
                found.append((rows, None, ((spread @ model[places]) * model[places]).sum(axis=1)))
                continue
            shifts = np.zeros((len(rows), len(precision), COMPLETIONS))
            shifts[np.arange(len(rows))[:, None], places] = spread @ directions[places]
            each = (
                values[start : start + CHUNK_ROWS, None] + np.concatenate([shifts, -shifts], 2).mT
            )
            outputs = model(each.reshape(-1, len(precision))).reshape(*each.shape[:2], -1)
            found.append((rows, outputs.mean(axis=1), outputs.var(axis=1)))

    outputs = apply(filled(precision, readings, visit))
    doubt = np.zeros_like(outputs)
    for rows, mean, variance in found:
        outputs[rows], doubt[rows] = outputs[rows] if mean is None else mean, variance
    return outputs, doubt


def _evened(draws: Array) -> Array:
    """Make a few draws as near to unit covariance as so few can be."""
    left, _, right = np.linalg.svd(draws, full_matrices=False)
    even = left @ right
    return even / np.sqrt(np.square(even).mean(axis=0))


def predict_rows(saved: SavedModel, collected: Readings, model: Apply | Array) -> Prediction:
    arrays, channels = saved.arrays, saved.arrays["columns"]
    lags = int(arrays.get("memory", 0)) + 1
    inputs = Scaling(arrays["input_centre"][channels], arrays["input_scale"][channels])
    calibrated = (collected.values - arrays.get("offset", 0)) / arrays.get("gain", 1)
    readings = inputs.with_holes(with_memory(calibrated, collected.steps, lags - 1))
    names = [name for name, funded in saved.meta["observed"].items() if funded]
    notes = input_notes(arrays, names, readings[:, ::lags])
    if "covariance" not in arrays and np.isnan(readings).any():
        notes.append(
            "This run holds no moments to predict around a hole with, so each was taken as its "
            "column's mean, and those rows err more than was reported. Train again to mend that."
        )
    outputs, doubt = through_holes(model, readings, arrays.get("covariance"))
    targets = Scaling.restore(arrays, "target")
    prediction = Prediction.linked(targets.undo(outputs), saved.meta["link"], notes)
    return replace(prediction, doubt=doubt * targets.scale**2)
