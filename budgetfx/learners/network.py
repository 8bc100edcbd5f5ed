"""Networks on a table, trained on freshly noised rows.

A network starts as the plan's least-squares model and learns what that leaves, so it is never
far behind it. It sees each noisy column at unit variance, whatever the plan spends on it.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from budgetfx.core.arrays import Array
from budgetfx.core.losses import Squared
from budgetfx.core.problem import Readings, TableProblem
from budgetfx.core.saved import Prediction, SavedModel
from budgetfx.core.score import Score
from budgetfx.core.weights import evened
from budgetfx.learners.learner import Fit
from budgetfx.learners.least_squares import LeastSquares
from budgetfx.learners.parts import perceptron
from budgetfx.learners.parts.noisy_rows import Batch, Folds, NoisyRows, TableSurrogate, measured
from budgetfx.learners.parts.perceptron import Body, Parameters, joined
from budgetfx.learners.parts.trainer import stacked, train
from budgetfx.learners.setup import Setup, Stream
from budgetfx.learners.tables import Apply, TableLearner, predict_rows
from budgetfx.measurement.noise import bounded_mix

STOPPING_ROWS = 2_048  # enough to tell a gain of LEAST_GAIN, as every check uses the same draws
SURE = 1.0  # standard errors; on the TAO buoys, less lets some fits fall 10% behind the linear one
APPLIED_ROWS = 8_192  # at a time, which stay in the cache
CHECKED_ROWS = 16_384  # at a time, over a whole stack
STACK_FEATURES = 8_192  # a wider stack no longer fits the cache


def outputs(body: Body, model: Parameters, inputs: Tensor) -> Tensor:
    """Standardised predictions or logits, (stack, rows, features) -> (stack, rows, outputs)."""
    learned = body(model, inputs).mT
    return torch.baddbmm(learned * model["reach"], model["base"], inputs.mT).mT


class NetworkLearner(TableLearner):
    """A perceptron; with no hidden layers, a linear model under any loss."""

    kind = "network"
    learns_units = True

    def __init__(self, problem: TableProblem, setup: Setup, hidden: tuple[int, ...]) -> None:
        super().__init__(problem, setup)
        self._linear, self.hidden = LeastSquares(problem, setup), hidden
        self.body: Body = perceptron.with_skip
        self.rows = NoisyRows(self.linear, problem.train)
        self.stack_size = int(np.clip(STACK_FEATURES // self.rows.width, 1, 128))
        rng, count = setup.rng(Stream.SHARED), len(problem.validation)
        size = STOPPING_ROWS // 2 if count < 512 else STOPPING_ROWS
        rows = np.resize(rng.permutation(evened(problem.validation.weights, count)), size)
        self.stopping = self.rows.twice(problem.validation, rows, rng)
        self.stopping_blocks = np.unique(problem.validation.blocks[rows], return_inverse=True)[1]
        self.stack_key = (setup, hidden, size, self.rows.width)

    @property
    def linear(self) -> LeastSquares:
        return self._linear

    def initial(self, *, skip: bool) -> Parameters:
        """A stack of one. With `skip` it also learns weights straight to the outputs."""
        generator = torch.Generator().manual_seed(self.setup.seed_of(Stream.WEIGHTS))
        sizes = [self.rows.width, *self.hidden, len(self.problem.outputs)]
        parameters = perceptron.layers("net", sizes, generator, silent=True)
        if skip and self.hidden:
            parameters["skip"] = torch.zeros(1, sizes[-1], sizes[0])
        if self.problem.loss.classes:
            prior = np.log(np.maximum(self.linear.targets.centre, 1e-4))[:, None]
            parameters[f"net_bias{len(self.hidden)}"] += torch.as_tensor(prior - prior.mean())
        return parameters

    def _starts(self, owners: Sequence[Self], *, skip: bool) -> Parameters:
        own = {owner: owner.initial(skip=skip) for owner in dict.fromkeys(owners)}
        return joined([own[owner] for owner in owners], self.rows.device)

    def base(self, units: Array) -> tuple[Array, float]:
        """The linear weights that the network adds to, and the size of what they leave."""
        (fit,), moments = self.linear.fit([units]), self.linear.moments
        weights = self.linear.weights(fit)
        left = max(1 - (weights * moments.cross).sum() / (moments.baseline or 1), 1e-12)
        if self.problem.loss.classes:
            # Least squares on one-hot classes points along the linear discriminant.
            return weights * 2 / max(left, 0.25), 1.0
        return weights, left**0.5

    def _fixed(self, units: Array) -> dict[str, Array]:
        precision, (weights, reach) = self.linear.errors.precision(units), self.base(units)
        (signal, deviation), funded = bounded_mix(precision), precision > 0
        fixed = {
            "signal": signal[None],
            "noise": (funded * deviation)[None],
            "base": weights.T / np.where(funded, signal, 1),
            "reach": np.full((1, 1), reach),
        }
        return {name: np.ascontiguousarray(value, np.float32) for name, value in fixed.items()}

    def fit_stack(self, owners: Sequence[Self], units: Array) -> list[Fit]:
        fixed = stacked(list(map(NetworkLearner._fixed, owners, units)), self.rows.device)
        folds, power = Folds([owner.rows for owner in owners]), self.problem.loss.power or 0
        batches = folds.batches(Stream.TRAIN)
        stopping = folds.side_by_side(owner.stopping for owner in dict.fromkeys(owners))
        rows = max(256, 2 ** int(np.log2(CHECKED_ROWS / len(owners))))  # divides them evenly
        pieces = list(zip(*(part.split(rows, dim=1) for part in stopping), strict=True))

        def loss(parameters: Parameters, fixed: Parameters, batch: Batch) -> Tensor:
            values, noise, targets = folds.deal(batch, fixed["fold"])
            predicted = outputs(self.body, parameters | fixed, measured(fixed, values, noise))
            losses = folds.loss(predicted, targets, fixed["fold"]).mean(dim=1)
            return losses / fixed["reach"].view(-1) ** power

        trained = train(
            self._starts(owners, skip=self.problem.loss != Squared()),
            fixed | {"fold": folds.of_model},
            lambda own, fixed: loss(own, fixed, next(batches)),
            lambda own, fixed: torch.stack([loss(own, fixed, part) for part in pieces]).mean(dim=0),
            self.setup,
        )
        scales = np.concatenate([owner.rows.outputs.scale for owner in owners])
        fits = trained.fits(units, fixed, (fixed["reach"].view(-1).cpu().numpy() * scales) ** power)
        if self.hidden and self.problem.loss == Squared():
            return list(map(NetworkLearner._shrunk, owners, fits))
        return fits

    def _shrunk(self, fit: Fit) -> Fit:
        """Keep only as much of the network as its gain over the linear model is sure.

        Rows of a log are alike, so a few validation blocks can reward a network that fits luck.
        """
        model, (values, noise, targets) = stacked([fit.arrays], self.rows.device), self.stopping
        inputs = measured(model, values, noise)
        linear, full = inputs @ model["base"].mT, outputs(self.body, model, inputs)
        gains = ((linear - targets) ** 2 - (full - targets) ** 2).mean(dim=-1)[0].cpu().numpy()
        blocks = np.tile(self.stopping_blocks, 2)
        gain = Score(np.bincount(blocks, gains), np.bincount(blocks))
        kept = max(0, 1 - (SURE * gain.se / gain.loss) ** 2) if gain.loss > 0 else 0
        return replace(fit, arrays=fit.arrays | {"reach": fit.arrays["reach"] * np.float32(kept)})

    def applier(self, fit: Fit) -> Apply:
        channels = np.flatnonzero(self.linear.noise.precision(fit.units))
        return applier(self.body, fit.arrays, channels, self.rows.device)

    def weight_norms(self, fit: Fit) -> Array:
        arrays = fit.arrays
        # Both first layers count, the hidden one by how strongly its units reach the output.
        chain = [arrays[f"net_weight{i}"].T for i in range(len(self.hidden) + 1)]
        reach = np.ones(chain[-1].shape[1])
        for weight in chain[:0:-1]:
            reach = np.sqrt(weight**2 @ reach**2)
        direct = (arrays["base"] + arrays["reach"] * arrays.get("skip", 0)).T
        first = np.hstack([direct, arrays["reach"] * chain[0] * reach]) * arrays["signal"].T
        norms = np.linalg.norm(first, axis=1)
        return self.linear.noise.mean_per_context(norms)

    def surrogate(self, owners: Sequence[Self], *, published: bool) -> TableSurrogate:
        start = self._starts(owners, skip=True)
        return TableSurrogate([one.rows for one in owners], self.body, start, published=published)

    def export(self, fit: Fit) -> dict[str, Array]:
        return fit.arrays | self.table_arrays(fit)


def applier(body: Body, arrays: dict[str, Array], channels: Array, device: torch.device) -> Apply:
    model = stacked([arrays], device)

    def apply(readings: Array) -> Array:
        parts = []
        for rows in np.array_split(readings, -(-len(readings) // APPLIED_ROWS)):
            values = np.zeros((model["signal"].shape[-1], len(rows)), np.float32)
            values[channels] = rows.T
            inputs = torch.as_tensor(values, device=device).T * model["signal"]
            parts.append(outputs(body, model, inputs)[0].cpu().numpy())
        return np.vstack(parts).astype(float)

    return apply


def predict(
    saved: SavedModel, collected: Readings, module: Any, body: Body = perceptron.with_skip
) -> Prediction:
    arrays, channels, cpu = saved.arrays, saved.arrays["columns"], torch.device("cpu")
    if not len(flagged := arrays.get("flagged", channels[:0])):
        return predict_rows(saved, collected, applier(body, arrays, channels, cpu))
    # Format 1 also told a network where the holes were, in columns that had any in training.
    flags = np.flatnonzero(np.isin(flagged, channels))
    holes = np.isnan(collected.values[:, np.searchsorted(channels, flagged[flags])])
    apply = applier(body, arrays, np.append(channels, len(arrays["input_scale"]) + flags), cpu)
    return predict_rows(saved, collected, lambda values: apply(np.hstack([values, holes])))
