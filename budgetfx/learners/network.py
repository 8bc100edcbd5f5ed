"""Networks on a table, trained on freshly noised rows.

A network starts as the plan's least-squares model and learns what that leaves, so it is never
far behind it. It sees each noisy column at unit variance, whatever the plan spends on it.
"""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from budgetfx.core.arrays import Array
from budgetfx.core.losses import Squared
from budgetfx.core.problem import Rows, TableProblem
from budgetfx.core.saved import Prediction, SavedModel
from budgetfx.core.scaling import Scaling
from budgetfx.core.score import Score, Tally
from budgetfx.learners.learner import Fit, Learner
from budgetfx.learners.least_squares import LeastSquares
from budgetfx.learners.parts import perceptron
from budgetfx.learners.parts.noisy_rows import (
    Batch,
    Folds,
    NoisyRows,
    TableSurrogate,
    features,
    measured,
)
from budgetfx.learners.parts.perceptron import Body, Parameters, joined
from budgetfx.learners.parts.trainer import stacked, train
from budgetfx.learners.setup import Setup, Stream
from budgetfx.measurement.gaussian import bounded_mix

STOPPING_ROWS = 2_048  # enough to tell a gain of LEAST_GAIN, as every check uses the same draws
SCORED_ROWS = 16_384  # a small split is measured repeatedly, up to this many rows
STACK_FEATURES = 8_192  # a wider stack no longer fits the cache


def outputs(body: Body, model: Parameters, inputs: Tensor) -> Tensor:
    """Standardised predictions or logits, (stack, rows, features) -> (stack, rows, outputs)."""
    learned = body(model, inputs).mT
    return torch.baddbmm(learned * model["reach"], model["base"], inputs.mT).mT


class NetworkLearner(Learner[Rows]):
    """A perceptron; with no hidden layers, a linear model under any loss."""

    kind = "network"
    learns_units = True

    def __init__(self, problem: TableProblem, setup: Setup, hidden: tuple[int, ...]) -> None:
        super().__init__(problem, setup)
        self._linear, self.hidden = LeastSquares(problem, setup), hidden
        self.body: Body = perceptron.with_skip
        flagged = np.flatnonzero((self.linear.observed < 1) & bool(hidden))
        self.rows = NoisyRows(self.linear, flagged)
        self.stack_size = int(np.clip(STACK_FEATURES // self.rows.width, 1, 128))
        rng, count = setup.rng(Stream.SHARED), len(problem.validation.inputs)
        size = STOPPING_ROWS // 2 if count < 512 else STOPPING_ROWS
        self.stopping = self.rows.twice(
            problem.validation, np.resize(rng.permutation(count), size), rng
        )
        self.stack_key = (setup, hidden, size, tuple(flagged))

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
        precision, flagged = self.linear.noise.precision(units), self.rows.flagged
        (signal, deviation), funded = bounded_mix(precision), precision > 0
        (weights, reach), flags = self.base(units), (0, len(flagged))
        fixed = {
            "signal": np.hstack([signal, funded[flagged]])[None],
            "noise": np.pad(funded * deviation, flags)[None],
            "base": np.pad(weights.T / np.where(funded, signal, 1), [(0, 0), flags]),
            "reach": np.full((1, 1), reach),
        }
        return {name: np.ascontiguousarray(value, np.float32) for name, value in fixed.items()}

    def fit_stack(self, owners: Sequence[Self], units: Array) -> list[Fit]:
        fixed = stacked(list(map(NetworkLearner._fixed, owners, units)), self.rows.device)
        folds, power = Folds([owner.rows for owner in owners]), self.problem.loss.power or 0
        batches = folds.batches(Stream.TRAIN)
        stopping = folds.side_by_side(owner.stopping for owner in dict.fromkeys(owners))
        pieces = list(zip(*(part.split(256, dim=1) for part in stopping), strict=True))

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
        return trained.fits(units, fixed, (fixed["reach"].view(-1).cpu().numpy() * scales) ** power)

    def evaluate(self, fits: Sequence[Fit], split: Rows, stream: Stream) -> list[Score]:
        model = stacked([fit.arrays for fit in fits], self.rows.device)
        rng, count = self.setup.rng(stream), len(split.inputs)
        wanted = SCORED_ROWS // (2 if stream == Stream.TEST else 4)
        order = np.tile(np.arange(count), max(1, wanted // count))
        tally = Tally(len(fits), split.blocks, self.problem.loss)
        for start in range(0, len(order), 512):
            rows = order[start : start + 512]
            values, noise, _ = (part.T.contiguous().T for part in self.rows.twice(split, rows, rng))
            predicted = outputs(self.body, model, measured(model, values, noise)).cpu().numpy()
            rows = np.tile(rows, 2)
            tally.add(rows, self.rows.outputs.undo(predicted), split.targets[rows])
        return tally.scores()

    def weight_norms(self, fit: Fit) -> Array:
        arrays = fit.arrays
        # Both first layers count, the hidden one by how strongly its units reach the output.
        chain = [arrays[f"net_weight{i}"].T for i in range(len(self.hidden) + 1)]
        reach = np.ones(chain[-1].shape[1])
        for weight in chain[:0:-1]:
            reach = np.sqrt(weight**2 @ reach**2)
        direct = (arrays["base"] + arrays["reach"] * arrays.get("skip", 0)).T
        first = np.hstack([direct, arrays["reach"] * chain[0] * reach]) * arrays["signal"].T
        norms = np.linalg.norm(first, axis=1)[: len(self.linear.observed)]
        return self.linear.noise.mean_per_context(norms)

    def surrogate(self, owners: Sequence[Self], *, published: bool) -> TableSurrogate:
        start = self._starts(owners, skip=True)
        return TableSurrogate([one.rows for one in owners], self.body, start, published=published)

    def export(self, fit: Fit) -> dict[str, Array]:
        return fit.arrays | {
            "columns": np.flatnonzero(self.linear.noise.precision(fit.units)),
            "flagged": self.rows.flagged,
            **self.linear.inputs.arrays("input"),
            **self.rows.outputs.arrays("target"),
        }


def predict(
    saved: SavedModel, collected: Array, module: Any, body: Body = perceptron.with_skip
) -> Prediction:
    arrays, model = saved.arrays, stacked([saved.arrays], torch.device("cpu"))
    values = features(Scaling.restore(arrays, "input"), arrays["flagged"], collected)
    chunks = torch.as_tensor(values).split(65_536)
    predicted = torch.cat([outputs(body, model, rows * model["signal"])[0] for rows in chunks])
    return Prediction.linked(
        Scaling.restore(arrays, "target").undo(predicted.numpy()), saved.meta["link"]
    )
