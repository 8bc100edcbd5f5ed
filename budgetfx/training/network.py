"""Networks on a table, trained on freshly noised rows.

A network starts as the plan's least-squares model and learns what that leaves, so it is never
far behind it. It sees each noisy column at unit variance, whatever the plan spends on it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from budgetfx.limits import require_memory
from budgetfx.measurement.gaussian import GaussianNoise
from budgetfx.models import mlp
from budgetfx.models.mlp import Parameters
from budgetfx.models.scaling import Scaling
from budgetfx.problem import Array, Rows
from budgetfx.training.learner import Fit, Learner, Stream
from budgetfx.training.linear import LinearLearner
from budgetfx.training.score import Score, Tally
from budgetfx.training.trainer import pick_device, row_losses, stacked, train

Batch = tuple[Tensor, Tensor, Tensor]  # features, their standard noise, targets

STOPPING_ROWS = 2_048
SCORED_ROWS = 16_384  # a small split is measured repeatedly, up to this many rows
CHUNK_VALUES = 1_000_000


def outputs(parameters: Parameters, fixed: Parameters, inputs: Tensor) -> Tensor:
    """Standardised predictions or logits, (stack, rows, features) -> (stack, rows, outputs)."""
    learned = mlp.forward(parameters, "net", inputs).mT
    if "skip" in parameters:
        learned = torch.baddbmm(learned, parameters["skip"], inputs.mT)
    if fixed:
        learned = torch.baddbmm(learned * fixed["reach"], fixed["base"], inputs.mT)
    return learned.mT


def measured(fixed: Parameters, features: Tensor, noise: Tensor) -> Tensor:
    return torch.addcmul(features * fixed["signal"], noise, fixed["noise"])


def features(scaling: Scaling, flagged: Array, inputs: Array) -> Array:
    """Standardised columns, then a flag for each hole in the columns that training saw holes in."""
    return np.hstack([scaling.apply(inputs), np.isnan(inputs[:, flagged])], dtype=np.float32)


class NetworkLearner(Learner[Rows]):
    """A perceptron; with no hidden layers and log loss, logistic regression."""

    kind = "network"

    def __init__(self, linear: LinearLearner, hidden: list[int]) -> None:
        super().__init__(linear.problem, linear.setup)
        self.linear, self.hidden, self.device = linear, hidden, pick_device(self.setup.device)
        self.objective = linear.objective
        self.flagged = np.flatnonzero((linear.observed < 1) & bool(hidden))
        self.width = len(linear.observed) + len(self.flagged)
        self.stack_size = int(np.clip(8_192 // self.width, 1, 128))
        train_rows = self.problem.train
        require_memory(20 * len(train_rows.inputs) * self.width, "Training a network on this table")
        self._train = self._tensors(train_rows.inputs, train_rows.targets)
        rng = self.setup.rng(Stream.SHARED)
        count = len(self.problem.validation.inputs)
        rows = np.resize(
            rng.permutation(count), STOPPING_ROWS // 2 if count < 512 else STOPPING_ROWS
        )
        self._stopping = self._noisy(self.problem.validation, rows, rng)

    def _tensor(self, values: Array) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=self.device)

    def _tensors(self, inputs: Array, targets: Array) -> Batch:
        """Features, where they take noise (observed columns, not flags), and targets."""
        values = features(self.linear.inputs, self.flagged, inputs)
        noisy = np.pad(~np.isnan(inputs), [(0, 0), (0, len(self.flagged))])
        targets = self.output_scaling.apply(targets)
        return (
            self._tensor(values),
            torch.as_tensor(noisy, device=self.device),
            self._tensor(targets),
        )

    def _noisy(self, split: Rows, rows: Array, rng: np.random.Generator) -> Batch:
        """The rows twice, under opposite noise, which cancels most of the luck of the draw."""
        values, noisy, targets = self._tensors(split.inputs[rows], split.targets[rows])
        noise = self._tensor(rng.standard_normal(values.shape, dtype=np.float32)) * noisy
        values, noise = values.T.repeat(1, 2).T, torch.cat([noise.T, -noise.T], dim=1).T
        return values, noise, targets.repeat(2, 1)

    def batches(self, stream: Stream) -> Iterator[Batch]:
        """Endless training batches, the same for every plan. They are drawn many at a time."""
        generator = torch.Generator(self.device).manual_seed(self.setup.seed_of(stream))
        size = self.setup.optimizer.batch_size
        shape = (int(np.clip(CHUNK_VALUES // (size * self.width), 1, 64)), size)
        values, noisy, targets = self._train
        while True:
            rows = torch.randint(len(values), shape, generator=generator, device=self.device)
            noise = torch.randn(*shape, self.width, generator=generator, device=self.device)
            # Rows last in memory, as the network wants them.
            parts = (part.mT.contiguous().mT for part in (values[rows], noise * noisy[rows]))
            yield from zip(*parts, targets[rows], strict=True)

    def initial(self, stack: int, *, skip: bool) -> Parameters:
        generator = torch.Generator().manual_seed(self.setup.seed_of(Stream.WEIGHTS))
        count = len(self.problem.outputs)
        parameters = mlp.layers("net", [self.width, *self.hidden, count], generator, silent=True)
        if skip and self.hidden:
            parameters["skip"] = torch.zeros(1, count, self.width)
        if self.problem.loss == "log":
            prior = np.log(np.maximum(self.linear.targets.centre, 1e-4))[:, None]
            parameters[f"net_bias{len(self.hidden)}"] += torch.as_tensor(prior - prior.mean())
        return mlp.repeated({k: v.to(self.device) for k, v in parameters.items()}, stack)

    def _fixed(self, units: Array) -> Parameters:
        """How each plan scales signal and noise, its linear model, and the size of what is left."""
        precision = self.linear.noise.precision(units)
        funded = precision > 0
        signal = np.sqrt(precision / (1 + precision))
        weights = np.stack([self.linear.weights(fit) for fit in self.linear.fit(units)])
        moments = self.linear.moments
        left = moments.baseline - (weights * moments.cross).sum(axis=(1, 2))
        left = np.maximum(left / moments.baseline if moments.baseline else left, 1e-12)
        if self.problem.loss == "log":
            # Least squares on one-hot classes points along the linear discriminant.
            weights = weights * (2 / np.maximum(left, 0.25))[:, None, None]
            left = np.ones_like(left)
        flags = [(0, 0), (0, len(self.flagged))]
        fixed = {
            "signal": np.hstack([signal, funded[:, self.flagged]])[:, None],
            "noise": np.pad(funded / np.sqrt(1 + precision), flags)[:, None],
            "base": np.pad(
                weights / np.where(funded, signal, 1)[..., None], [*flags, (0, 0)]
            ).mT.copy(),
            "reach": np.sqrt(left)[:, None, None],
        }
        return {name: self._tensor(value) for name, value in fixed.items()}

    def _loss(self, parameters: Parameters, fixed: Parameters, batch: Batch) -> Tensor:
        predicted = outputs(parameters, fixed, measured(fixed, *batch[:2]))
        losses = row_losses(predicted, batch[2], self.problem.loss).mean(dim=1)
        return losses / fixed["reach"].view(-1).square()

    def _fit(self, units: Array) -> list[Fit]:
        fixed, batches = self._fixed(units), self.batches(Stream.TRAIN)
        pieces = list(zip(*(part.split(256) for part in self._stopping), strict=True))

        def batch_loss(parameters: Parameters, fixed: Parameters) -> Tensor:
            return self._loss(parameters, fixed, next(batches))

        def validation_loss(parameters: Parameters, fixed: Parameters) -> Tensor:
            return torch.stack([self._loss(parameters, fixed, part) for part in pieces]).mean(dim=0)

        start = self.initial(len(units), skip=self.problem.loss == "log")
        trained = train(start, fixed, batch_loss, validation_loss, self.setup)
        scale = fixed["reach"].view(-1).cpu().numpy() * self.linear.targets.scale
        return trained.fits(units, fixed, scale**2)

    def _score(self, fits: Sequence[Fit], split: Rows, stream: Stream) -> list[Score]:
        model = stacked([fit.arrays for fit in fits], self.device)
        rng, count = self.setup.rng(stream), len(split.inputs)
        wanted = SCORED_ROWS // (2 if stream == Stream.TEST else 4)
        order = np.tile(np.arange(count), max(1, wanted // count))
        tally = Tally(len(fits), split.blocks, self.problem.loss)
        for start in range(0, len(order), 512):
            rows = order[start : start + 512]
            values, noise, _ = self._noisy(split, rows, rng)
            predicted = outputs(model, model, measured(model, values, noise)).cpu().numpy()
            rows = np.tile(rows, 2)
            tally.add(rows, self.output_scaling.undo(predicted), split.targets[rows])
        return tally.scores()

    @property
    def output_scaling(self) -> Scaling:
        return self.linear.targets.of_outputs(self.problem.loss)

    def weight_norms(self, fit: Fit) -> Array:
        arrays = fit.arrays
        # Both first layers count, the hidden one by how strongly its units reach the output.
        chain = [arrays[f"net_weight{i}"].T for i in range(len(self.hidden) + 1)]
        reach = np.ones(chain[-1].shape[1])
        for weight in chain[:0:-1]:
            reach = np.sqrt(weight**2 @ reach**2)
        direct = (arrays["base"] + arrays["reach"] * arrays.get("skip", 0)).T
        first = np.hstack([direct, arrays["reach"] * chain[0] * reach]) * arrays["signal"].T
        return self.linear.mean_per_context(
            np.linalg.norm(first, axis=1)[: len(self.linear.observed)]
        )

    def surrogate(self, *, published: bool) -> "TableSurrogate":
        return TableSurrogate(self, published=published)

    def export(self, fit: Fit) -> dict[str, Array]:
        return fit.arrays | {
            "columns": np.flatnonzero(self.linear.noise.precision(fit.units)),
            "flagged": self.flagged,
            **self.linear.inputs.arrays("input"),
            **self.output_scaling.arrays("target"),
        }

    @staticmethod
    def predict(arrays: dict[str, Array], collected: Array) -> Array:
        model = stacked([arrays], torch.device("cpu"))
        values = features(Scaling.restore(arrays, "input"), arrays["flagged"], collected)
        chunks = torch.as_tensor(values).split(65_536)
        predicted = torch.cat([outputs(model, model, rows * model["signal"])[0] for rows in chunks])
        return Scaling.restore(arrays, "target").undo(predicted.numpy())


class TableSurrogate:
    """Gaussian noise with gradients through the units.

    As published the input is x + sigma eps. Ours is that over sqrt(1 + sigma^2), which stays
    bounded as a context's money runs out, so that a share can reach zero and come back.
    """

    def __init__(self, learner: NetworkLearner, *, published: bool) -> None:
        self.learner, self.published, self.device = learner, published, learner.device
        self.steps, self.pace = 3_000 if published else 600, 2.0
        self.batches = learner.batches(Stream.SURROGATE)
        noise = learner.linear.noise
        self.noise: GaussianNoise = replace(
            noise,
            **{
                name: torch.as_tensor(value, device=self.device)
                for name, value in vars(noise).items()
            },
        )

    def initial(self, stack: int) -> Parameters:
        return self.learner.initial(stack, skip=True)

    def loss(self, parameters: Parameters, units: Tensor) -> Tensor:
        values, noise, targets = next(self.batches)
        precision = self.noise.precision(units).float()[:, None] + 1e-6
        deviation = precision.rsqrt() if self.published else (1 + precision).rsqrt()
        signal = torch.ones_like(deviation) if self.published else precision.sqrt() * deviation
        if flags := len(self.learner.flagged):
            signal = torch.cat([signal, signal[..., self.learner.flagged]], dim=-1)
            deviation = torch.nn.functional.pad(deviation, (0, flags))
        inputs = measured({"signal": signal, "noise": deviation}, values, noise)
        predicted = outputs(parameters, {}, inputs)
        return row_losses(predicted, targets, self.learner.problem.loss).mean(dim=1)
