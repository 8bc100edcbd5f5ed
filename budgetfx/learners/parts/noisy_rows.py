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
from budgetfx.core.weights import evened
from budgetfx.learners.parts.perceptron import Body, Parameters
from budgetfx.learners.parts.trainer import TrainingLoss
from budgetfx.learners.setup import Stream
from budgetfx.measurement.noise import GaussianNoise, bounded_mix, published_mix

Batch = Sequence[Tensor]  # features, their standard noise, targets; each folds x rows x width

BATCH_VALUES = 1_000_000  # drawn at a time, since one draw costs as much as a training step
PUBLISHED_STEPS = 1_500  # with fewer, the paper's plans on the TAO buoys begin to lose more
# Our steps, and times the learning rate. The quick pair finds as much in a narrow table, but it
# misses effects among 200 columns, and SGD diverges at its rate.
QUICK, CAREFUL, NARROW = (400, 4.0), (600, 2.0), 40


class NoisyRows:
    """One fold's rows, standardised as its linear model `linear` has them.

    Holes are filled by draws, so a network learns whole rows. It is averaged over holes later.
    """

    def __init__(self, linear: Any, train: Rows) -> None:
        self.linear, self.problem, self.setup = linear, linear.problem, linear.setup
        self.noise, self.width = linear.noise, len(linear.noise.context)
        self.outputs = linear.targets.of_outputs(self.problem.loss)
        self.device = torch.device(pick_device(self.setup.device))
        require_memory(28 * len(train) * self.width, "Training a network on this table")
        self._train = self._whole(train, self.setup.rng(Stream.TRAIN, 1))
        self._pool = evened(train.weights, len(train))

    def tensor(self, values: Array) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=self.device)

    def _whole(self, split: Rows, rng: np.random.Generator) -> tuple[Array, Array]:
        sensors = self.linear.sensors
        values, targets = self.linear.table.drawn(sensors.lagged(split), split.targets, rng)
        return values.astype(np.float32)[:, sensors.source], self.outputs.apply(targets).astype(
            np.float32
        )

    def _noisy(self, values: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        def normal(kind: int, ids: Array) -> Array:
            return rng.standard_normal((len(values), len(ids)), np.float32)

        return self.linear.errors.draw(values, np.arange(self.width), normal)

    def twice(self, split: Rows, rows: Array, rng: np.random.Generator) -> Batch:
        """The rows under opposite noises, which cancels most of the luck of the draw."""
        values, targets = (part[rows] for part in self._whole(split, rng))
        values, noise = self._noisy(values, rng)
        pairs = [values, values], [noise, -noise], [targets, targets]
        return [self.tensor(np.vstack(pair)) for pair in pairs]

    def chunks(self, stream: Stream) -> Iterator[Batch]:
        """Endless runs of training batches, the same for every plan: steps x rows x width."""
        rng, size = self.setup.rng(stream), self.setup.optimizer.batch_size
        steps, (values, targets) = (
            int(np.clip(BATCH_VALUES // (size * self.width), 1, 40)),
            self._train,
        )
        while True:
            rows = self._pool[rng.integers(len(self._pool), size=steps * size)]
            parts = *self._noisy(values.take(rows, axis=0), rng), targets[rows]
            yield [self.tensor(part).view(steps, size, -1) for part in parts]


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

    share_pace = 2.0  # at 1, small shares need twice the steps to settle

    def __init__(
        self, owners: Sequence[NoisyRows], body: Body, start: Parameters, *, published: bool
    ) -> None:
        self.folds, self.body, self.start, self.published = Folds(owners), body, start, published
        self.device = owners[0].device
        quick = owners[0].width <= NARROW and owners[0].setup.optimizer.name != "sgd"
        steps, self.pace = QUICK if quick else CAREFUL
        self.steps = PUBLISHED_STEPS if published else steps
        self.batches = self.folds.batches(Stream.SURROGATE)
        variance = np.stack([one.noise.variance / one.linear.presence for one in owners])
        noise = replace(owners[0].noise, variance=variance)
        self.noise = GaussianNoise(
            *(torch.as_tensor(value, device=self.device) for value in vars(noise).values())
        )

    def initial(self) -> Parameters:
        return self.start

    def loss(self, parameters: Parameters, units: Tensor) -> Tensor:
        values, noise, targets = self.folds.deal(next(self.batches), self.folds.of_model)
        precision = self.noise.precision(units).float()[:, None] + 1e-6  # keeps a slope at 0
        signal, deviation = (published_mix if self.published else bounded_mix)(precision)
        inputs = measured({"signal": signal, "noise": deviation}, values, noise)
        return self.folds.loss(self.body(parameters, inputs), targets, self.folds.of_model).mean(1)
