"""The best linear prediction of a field from sensors at any of its sites, logged or not.

The part of a loss that logged sites explain is measured on held-out rows. The rest is the model's.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self, cast

import numpy as np
import pandas as pd

from budgetfx.core.arrays import Array
from budgetfx.core.errors import SettingError, UnsupportedError
from budgetfx.core.limits import require_memory
from budgetfx.core.losses import Squared
from budgetfx.core.problem import Readings, Rows, TableProblem
from budgetfx.core.saved import NORMAL_90, Prediction, SavedModel
from budgetfx.core.scaling import Scaling
from budgetfx.core.score import Score, Simulated
from budgetfx.learners.closed_form import ClosedForm
from budgetfx.learners.learner import Fit
from budgetfx.learners.parts.expected_loss import ExpectedLoss
from budgetfx.learners.parts.field_moments import LazyMoments, condensed
from budgetfx.learners.parts.linear_objective import LinearObjective
from budgetfx.learners.setup import Setup, Stream
from budgetfx.learners.tables import predict_rows
from budgetfx.measurement.holes import with_holes_drawn
from budgetfx.measurement.spatial import SpatialSensors
from budgetfx.measurement.unit_errors import UnitErrors
from budgetfx.measurement.watch import longest_runs


class Solved(NamedTuple):
    channels: Array
    weights: Array  # channels x targets, from standardised readings to the targets' units
    explained: Array  # of each target's variance


class FieldLearner(ClosedForm):
    kind = "field"
    placements, predicts_cases, wide = 60, False, False

    def __init__(self, problem: TableProblem, setup: Setup) -> None:
        from budgetfx.learners.parts.kriging import Field

        super().__init__(problem, setup)
        if problem.loss != Squared():
            raise SettingError("dataset.positions plans for squared error; drop loss.")
        sensors = self.sensors = cast(SpatialSensors, problem.measurement)
        self.rows, sites = problem.known or problem.train, sensors.sites
        self.field = Field(sites.features(), sites.logged, self.rows)

        places = {name: place for place, name in enumerate(sites.variables)}
        self.source = np.array([places[name] for name in sensors.columns])[sensors.source]
        self.wanted = np.array([places[name] for name in problem.outputs])
        self.inputs = Scaling(self.field.mean, np.sqrt(self.field.variances) + 1e-150).select(
            self.source
        )
        self.errors = sensors.errors(self.inputs)
        self.noise, self.baseline = self.errors.noise, self.field.variances[self.wanted].mean()
        cross = condensed(self.field.block, self.source, self.wanted, setup.rng(Stream.SHARED))
        moments = LazyMoments(
            cross / self.inputs.scale[:, None] / (self.baseline * len(self.wanted)) ** 0.5,
            1.0,
            between=self._gram,
            variances=1 + self.errors.common * self.errors.variance,
        )
        self.objective = LinearObjective(moments, self.noise)
        no_holes = np.zeros((1, len(self.source)), bool)
        self.expected = (
            ExpectedLoss(moments, self.errors, self.objective, no_holes)
            if self.errors.fails
            else None
        )
        self._splits: dict[int, tuple[Rows, Array, Array]] = {}

    def _gram(self, rows: Array, columns: Array) -> Array:
        if len(rows) * len(columns) > 10**7:
            require_memory(40 * len(rows) * len(columns), "A plan of so many sites", "List fewer.")
        block = self.field.block(self.source[rows], self.source[columns])
        block /= np.outer(self.inputs.scale[rows], self.inputs.scale[columns])
        return block + self.errors.common_between(rows, columns)

    def fit_stack(self, owners: Sequence[Self], units: Array) -> list[Fit]:
        """Weights for every target are too many to keep for every plan, and are quick to find."""
        return [Fit(plan, {}) for plan in units]

    def _covariance(self, units: Array, channels: Array) -> Array:
        noise = self.errors.covariance(units, channels) + 1e-9 * np.eye(len(channels))
        return self._gram(channels, channels) + noise

    def _solved(self, units: Array, alive: Array | bool = True) -> Solved:
        channels = np.flatnonzero((self.noise.precision(units) > 0) & alive)
        cross = (
            self.field.block(self.source[channels], self.wanted) / self.inputs.scale[channels, None]
        )
        weights = np.linalg.solve(self._covariance(units, channels), cross)
        return Solved(channels, weights, (weights * cross).sum(axis=0))

    def simulate(self, fit: Fit, split: Rows, stream: Stream, actual: Any = None) -> Simulated:
        raise UnsupportedError("New sites have no values to compare predictions with.")

    def evaluate(self, fits: Sequence[Fit], split: Rows, stream: Stream) -> list[Score]:
        return [self.score_under(fit, split, stream, None) for fit in fits]

    def score_under(self, fit: Fit, split: Rows, stream: Stream, actual: Any) -> Score:
        errors: UnitErrors = self.errors if actual is None else actual.errors(self.inputs)
        channels, weights, _ = self._solved(fit.units, errors.availability > 0)
        field, count, funded = self.field, len(self.wanted), self.source[channels]
        raw = weights / self.inputs.scale[channels, None]
        missed = field.mixing[funded].T @ raw - field.mixing[self.wanted].T
        scatters, rows = self._scatters(split, stream)
        strength, own = raw @ raw.T / count, field.left(funded, funded)
        unknown = field.left_variances[self.wanted].mean() + np.vdot(strength, own)
        unknown -= 2 * np.vdot(raw, field.left(funded, self.wanted)) / count
        noise = errors.covariance(fit.units, channels) + errors.common_between(channels, channels)
        modelled = (
            unknown
            + np.vdot(weights @ weights.T, noise) / count
            + self._outages(fit.units, channels)
        )
        sums = np.tensordot(scatters, missed @ missed.T, 2) / count + rows * modelled
        return Score(sums, rows, doubt=self._doubt(unknown, strength.diagonal() * own.diagonal()))

    def _outages(self, units: Array, channels: Array) -> float:
        if self.expected is None or not len(channels):
            return 0.0
        alive = units * np.isin(np.arange(len(units)), self.errors.context[channels])
        return self.baseline * self.expected.rise(alive)

    def _doubt(self, unknown: float, by_sensor: Array) -> float:
        """Sites differ in how well they are predicted. The correction saw only the logged ones,
        the loss is of the new ones, and a funded one weighs on all the rest. It also saw only the
        log's rows, whose luck the blocks show for the measured part alone.
        """
        errors, new = (
            self.field.errors,
            int(np.count_nonzero(self.field.left_variances[self.wanted])) or 1,
        )
        spread = errors.std(ddof=1) / (errors.mean() or 1)
        by_site = unknown**2 * (1 / len(errors) + 1 / new) + by_sensor @ by_sensor
        return float(np.sqrt(spread**2 * by_site + 2 * unknown**2 / len(self.rows)))

    def _scatters(self, split: Rows, stream: Stream) -> tuple[Array, Array]:
        """Each block's sums of products about the model's means, with holes drawn, and its rows."""
        if id(split) not in self._splits:
            centred = split.inputs - self.field.mean[: len(self.field.covariance)]
            values = with_holes_drawn(self.field.covariance, centred, self.setup.rng(stream))
            weights = np.ones(len(split)) if split.weights is None else split.weights
            values *= np.sqrt(weights)[:, None]
            blocks = np.unique(split.blocks, return_inverse=True)[1]
            parts = (values[blocks == block] for block in range(blocks.max() + 1))
            self._splits[id(split)] = (
                split,
                np.stack([p.T @ p for p in parts]),
                np.bincount(blocks, weights),
            )
        return self._splits[id(split)][1:]

    def weight_norms(self, fit: Fit) -> Array:
        channels = np.flatnonzero(self.noise.precision(fit.units))
        norms, cross = np.zeros(len(self.source)), self.objective.moments.cross[channels]
        norms[channels] = np.linalg.norm(
            np.linalg.solve(self._covariance(fit.units, channels), cross), axis=1
        )
        return self.noise.mean_per_context(norms)

    def _left(self, solved: Solved) -> Array:
        return np.sqrt(np.maximum(self.field.variances[self.wanted] - solved.explained, 0))

    def tables(self, units: Array) -> dict[str, pd.DataFrame]:
        sites, solved = self.sensors.sites, self._solved(units)
        table = pd.DataFrame(
            sites.degrees, pd.Index(sites.names, name="site"), ["latitude", "longitude"]
        )
        funded = [sites.variables[i] for i in self.source[solved.channels]]
        table = table.assign(
            logged=np.arange(len(table)) < sites.logged, funded=table.index.isin(funded)
        )
        figures = {"rmse": self._left(solved), "sd": np.sqrt(self.field.variances[self.wanted])}
        table = table.join(pd.DataFrame(figures, self.problem.outputs))
        table["left_out_rmse"] = pd.Series(np.sqrt(self.field.errors), sites.names[: sites.logged])
        return {"sites": table.reset_index()}

    def figures(self) -> tuple[dict[str, Any], list[str]]:
        factor = self.field.correction
        note = (
            "The loss is model-based: a Gaussian process says what new sites would read. With "
            f"each logged site left out in turn, its squared error was {factor:.2f} times what the "
            "process said, and that is allowed for."
        )
        return {"left_out_ratio": factor}, [note]

    def export(self, fit: Fit) -> dict[str, Array]:
        solved, errors = self._solved(fit.units), self.errors
        channels, seen = solved.channels, self.rows.inputs
        truth = Scaling.of_columns(seen).with_holes(seen)
        leeway = 4 * np.sqrt(self._covariance(fit.units, channels).diagonal() - 0.9)
        return {
            "columns": channels,
            "weights": solved.weights,
            "covariance": self._covariance(fit.units, channels),
            "gain": errors.gain[channels],
            "offset": errors.offset[channels],
            "lowest": np.nanmin(truth) - leeway,
            "highest": np.nanmax(truth) + leeway,
            "longest_run": np.full(len(channels), longest_runs(seen).max()),
            "interval_middle": np.zeros(len(self.wanted)),
            "interval_half": NORMAL_90 * self._left(solved),
            **self.inputs.arrays("input"),
            **Scaling(self.field.mean[self.wanted], np.ones(1)).arrays("target"),
        }


def predict(saved: SavedModel, collected: Readings, module: Any) -> Prediction:
    return predict_rows(saved, collected, saved.arrays["weights"])
