"""A table's rows as tensors, with fresh noise, and the relaxation that learns units on them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from budgetfx.core.arrays import Array
from budgetfx.core.limits import require_memory
from budgetfx.core.machine import pick_device
from budgetfx.core.problem import Rows
from budgetfx.core.scaling import Scaling
from budgetfx.learners.parts.perceptron import Body, Parameters
from budgetfx.learners.parts.trainer import TrainingLoss
from budgetfx.learners.setup import Stream
from budgetfx.measurement.gaussian import GaussianNoise, bounded_mix, published_mix

Batch = Sequence[Tensor]  # features, their standard noise, targets; each folds x rows x width

BATCH_VALUES = 1_000_000  # drawn at a time, since one draw costs as much as a training step
OUR_STEPS, PUBLISHED_STEPS = 600, 3_000  # the paper's softmax moves small shares slowly


def features(scaling: Scaling, flagged: Array, inputs: Array) -> Array:
    """Standardised columns, then a flag for each hole in the columns that training saw holes in."""
    return np.hstack([scaling.apply(inputs), np.isnan(inputs[:, flagged])], dtype=np.float32)


class NoisyRows:
    """One fold's rows, standardised as its linear model `linear` has them."""

    def __init__(self, linear: Any, flagged: Array) -> None:
        self.problem, self.setup, self.flagged = linear.problem, linear.setup, flagged
        self.inputs, self.noise = linear.inputs, linear.noise
        self.outputs = linear.targets.of_outputs(self.problem.loss)
        self.device = torch.device(pick_device(self.setup.device))
        self.width = len(self.noise.context) + len(flagged)
        train = self.problem.train
        require_memory(20 * len(train.inputs) * self.width, "Training a network on this table")
        self._train = self._tensors(train, slice(None))

    def tensor(self, values: Array) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=self.device)

    def _tensors(self, split: Rows, rows: Array | slice) -> Batch:
        """Features, where they take noise (observed columns, not flags), and targets."""
        inputs = self.problem.measurement.truth(split.inputs[rows])
        noisy = np.pad(~np.isnan(inputs), [(0, 0), (0, len(self.flagged))])
        return (
            self.tensor(features(self.inputs, self.flagged, inputs)),
            torch.as_tensor(noisy, device=self.device),
            self.tensor(self.outputs.apply(split.targets[rows])),
        )

    def twice(self, split: Rows, rows: Array, rng: np.random.Generator) -> Batch:
        """The rows under opposite noises, which cancels most of the luck of the draw."""
        values, noisy, targets = self._tensors(split, rows)
        noise = self.tensor(rng.standard_normal(values.shape, dtype=np.float32)) * noisy
        return values.repeat(2, 1), torch.cat([noise, -noise]), targets.repeat(2, 1)

    def chunks(self, stream: Stream) -> Iterator[Batch]:
        """Endless runs of training batches, the same for every plan: steps x rows x width."""
        generator = torch.Generator(self.device).manual_seed(self.setup.seed_of(stream))
        size = self.setup.optimizer.batch_size
        shape = (int(np.clip(BATCH_VALUES // (size * self.width), 1, 64)), size)
        values, noisy, targets = self._train
        while True:
            rows = torch.randint(len(values), shape, generator=generator, device=self.device)
            noise = torch.randn(*shape, self.width, generator=generator, device=self.device)
            yield values[rows], noise * noisy[rows], targets[rows]


class Folds:
    """The rows behind a stack, in which each model belongs to one fold."""

    def __init__(self, owners: Sequence[NoisyRows]) -> None:
        self.each, first = list(dict.fromkeys(owners)), owners[0]
        self.of_model = torch.tensor(list(map(self.each.index, owners)), device=first.device)
        scalings = [rows.outputs for rows in self.each]
        self.loss = TrainingLoss(first.problem.loss, scalings, first.device)

    def side_by_side(self, batches: Iterable[Batch]) -> Batch:
        """Folds become the third axis from the end, and rows go last in memory, as nets want."""
        parts = zip(*batches, strict=True)
        return [torch.stack([one.mT for one in part], dim=-3).mT for part in parts]

    def batches(self, stream: Stream) -> Iterator[Batch]:
        for chunks in zip(*(rows.chunks(stream) for rows in self.each), strict=True):
            yield from zip(*self.side_by_side(chunks), strict=True)

    def deal(self, batch: Batch, fold: Tensor) -> Batch:
        """Give each model its own fold's rows; those of a lone fold just broadcast."""
        return [part.mT.index_select(0, fold).mT for part in batch] if self.each[1:] else batch


def measured(mix: Parameters, features: Tensor, noise: Tensor) -> Tensor:
    return torch.addcmul(features * mix["signal"], noise, mix["noise"])


class TableSurrogate:
    """Gaussian noise with gradients through the units."""

    pace = 2.0

    def __init__(
        self, owners: Sequence[NoisyRows], body: Body, start: Parameters, *, published: bool
    ) -> None:
        self.folds, self.body, self.start, self.published = Folds(owners), body, start, published
        self.device, self.flagged = owners[0].device, owners[0].flagged
        self.steps = PUBLISHED_STEPS if published else OUR_STEPS
        self.batches = self.folds.batches(Stream.SURROGATE)
        noise = replace(owners[0].noise, variance=np.stack([one.noise.variance for one in owners]))
        self.noise = GaussianNoise(
            *(torch.as_tensor(value, device=self.device) for value in vars(noise).values())
        )

    def initial(self) -> Parameters:
        return self.start

    def loss(self, parameters: Parameters, units: Tensor) -> Tensor:
        values, noise, targets = self.folds.deal(next(self.batches), self.folds.of_model)
        precision = self.noise.precision(units).float()[:, None] + 1e-6  # keeps a slope at 0
        signal, deviation = (published_mix if self.published else bounded_mix)(precision)
        if flags := len(self.flagged):
            signal = torch.cat([signal, signal[..., self.flagged]], dim=-1)
            deviation = torch.nn.functional.pad(deviation, (0, flags))
        inputs = measured({"signal": signal, "noise": deviation}, values, noise)
        return self.folds.loss(self.body(parameters, inputs), targets, self.folds.of_model).mean(1)
