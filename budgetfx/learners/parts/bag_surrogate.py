"""Batches of bags, and the Gaussian stand-in for drawing from them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np
import torch
from torch import Tensor

from budgetfx.core.arrays import Array
from budgetfx.core.machine import pick_device
from budgetfx.learners.bags import BagLearner
from budgetfx.learners.learner import Surrogate
from budgetfx.learners.parts import perceptron
from budgetfx.learners.parts.perceptron import Parameters
from budgetfx.learners.parts.trainer import TrainingLoss
from budgetfx.learners.setup import Stream
from budgetfx.measurement.sampled import Pool

OUR_STEPS, PUBLISHED_STEPS = 120, 1_500  # ours starts from a trained head
POOL_BAGS = 256  # drawn at a time, since generating bags costs more than a step
ITEMS_SEEN = 6  # per context and bag, to estimate the statistic's mean and covariance
BATCH_BAGS, NOISE_PAIRS = 24, 2  # noise is cheaper than encoding, so each bag gets several draws


def pooled_batches(
    learner: BagLearner, stream: Stream, *, bags: int, depth: int, steps: int
) -> Iterator[tuple[Pool, Array]]:
    """Yield a pool of training bags and a batch of its rows; the pool is renewed every `steps`."""
    rng = learner.setup.rng(stream)
    for renewal in count(1):
        seed = learner.setup.seed_of(stream, renewal)
        pool = Pool(
            learner.drawing.draw(learner.problem.train, POOL_BAGS, seed, every_bag=False), depth
        )
        for rows in rng.integers(len(pool.targets), size=(steps, bags)):
            yield pool, rows


def sampling_noise(statistic: Tensor, held: Tensor, eps: Tensor) -> tuple[Tensor, Tensor]:
    """Return the mean over items, and noise with the covariance of one item's statistic.

    Over M items the noise is sum_i eps_i (h_i - mean h) / sqrt(M - 1). It follows the statistic,
    so an encoder gains nothing by scaling or copying a feature. Shapes: statistic (..., M, width),
    held (..., M), eps (..., draws, M); the results are (..., 1, width) and (..., draws, width).
    """
    seen = held.sum(dim=-1)[..., None, None]
    mean = held[..., None, :] @ statistic / seen.clamp(min=1)
    noise = (eps * held[..., None, :]) @ (statistic - mean) / (seen - 1).clamp(min=1).sqrt()
    return mean, noise


def published_head(learner: BagLearner, width: int, hidden: list[int]) -> Parameters:
    """The paper's head: a perceptron on the contexts' noisy means, side by side."""
    problem = learner.problem
    sizes = [width * len(problem.contexts), *hidden, len(problem.outputs)]
    generator = torch.Generator().manual_seed(learner.setup.seed_of(Stream.WEIGHTS, 1))
    return perceptron.layers("head", sizes, generator, silent=True)


def plain_head(parameters: Parameters, sums: Tensor, counts: Tensor) -> Tensor:
    return perceptron.forward(parameters, "head", sums.flatten(2))


@dataclass
class BagSurrogate:
    """The statistic's mean per context plus Gaussian noise.

    As published the noise has variance 1 / n and the head is not told n. Ours has the statistic's
    own covariance times 1 / n - 1 / N, for a bag of N items.
    """

    learner: BagLearner
    stack: int
    published: bool
    start: Parameters
    encode: Callable[[Parameters, Array, Array], Tensor]
    head: Callable[[Parameters, Tensor, Tensor], Tensor]  # of sums and counts
    pace: float = 0.3
    share_pace: float = 1.0

    def __post_init__(self) -> None:
        setup = self.learner.setup
        self.device = torch.device(pick_device(setup.device))
        self.steps = PUBLISHED_STEPS if self.published else OUR_STEPS
        self._loss = TrainingLoss(
            self.learner.problem.loss, [self.learner.output_scaling], self.device
        )
        self._generator = torch.Generator(self.device).manual_seed(setup.seed_of(Stream.SURROGATE))
        self._batches = pooled_batches(
            self.learner, Stream.SURROGATE, bags=BATCH_BAGS, depth=ITEMS_SEEN, steps=20
        )
        free = [context.free for context in self.learner.problem.contexts]
        self._free = torch.as_tensor(free, device=self.device)

    def initial(self) -> Parameters:
        return perceptron.joined([self.start] * self.stack, self.device)

    def loss(self, parameters: Parameters, units: Tensor) -> Tensor:
        pool, rows = next(self._batches)
        items, stack = pool.items[rows], len(units)
        contexts = np.broadcast_to(np.arange(items.shape[1])[:, None], items.shape[:3]).ravel()
        statistic = self.encode(parameters, items.reshape(len(contexts), -1), contexts)
        statistic = statistic.unflatten(1, items.shape[:3]).expand(stack, -1, -1, -1, -1)
        held, available, targets = (
            torch.as_tensor(values, dtype=torch.float32, device=self.device)
            for values in (
                pool.held[rows],
                pool.available[rows],
                self.learner.goal(pool.targets[rows]),
            )
        )
        counts = torch.minimum(torch.where(self._free, torch.inf, units + 1e-6)[:, None], available)
        counts = counts[..., None, None]  # stack x bags x contexts x draws x width

        last = statistic.shape[-1] if self.published else ITEMS_SEEN
        shape = (*held.shape[:2], NOISE_PAIRS, last)
        eps = torch.randn(shape, generator=self._generator, device=self.device)
        eps = torch.cat([eps, -eps], dim=2)
        if self.published:
            mean, _ = sampling_noise(statistic, held, held[..., None, :])
            present = (counts > 0).float()
            sums, counts = present * (mean + eps / (counts + 1e-6).sqrt()), present
        else:
            mean, noise = sampling_noise(statistic, held, eps)
            untaken = 1 - counts / available.clamp(min=1)[..., None, None]
            sums = counts * mean + noise * (counts * untaken + 1e-8).sqrt()
        counts = counts[..., 0].expand(sums.shape[:-1])
        sums, counts = (part.transpose(2, 3).flatten(1, 2) for part in (sums, counts))
        targets = targets.repeat_interleave(2 * NOISE_PAIRS, dim=0)
        outputs = self.head(parameters, sums, counts)
        return self._loss(outputs, targets).mean(dim=1)


def fixed_statistic(learner: BagLearner, stack: int, width: int, scale: float) -> Surrogate:
    """`scale` brings a feature's variance near the v = 1 that the paper assumes."""

    def encode(parameters: Parameters, items: Array, contexts: Array) -> Tensor:
        values = learner.statistic(items, contexts)[None] * np.float32(scale)
        return torch.as_tensor(values, device=parameters["head_bias0"].device)

    start = published_head(learner, width, hidden=[])
    return BagSurrogate(learner, stack, True, start, encode, plain_head)
