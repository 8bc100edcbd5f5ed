"""The peers of the benchmarks: one model at a time, in ordinary PyTorch.

They get our sizes, batch, learning rate, warm start, weight averaging and stopping rule.
"""

from collections.abc import Callable, Iterator
from copy import deepcopy
from itertools import count, islice, pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from budgetfx.core.arrays import Array
from budgetfx.core.problem import Problem
from budgetfx.core.scaling import Scaling
from budgetfx.learners.parts.noisy_rows import TableSurrogate
from budgetfx.learners.parts.set_layers import head_inputs
from budgetfx.learners.set_network import (
    BATCH_BAGS,
    BATCH_ITEMS,
    ENCODER_PACE,
    HEAD_PACE,
    HEAD_STEPS,
    SUBSETS,
    SetNetwork,
)


def perceptron(*sizes: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(sizes):
        layers += [nn.Linear(inputs, outputs), nn.Hardswish()]
    return nn.Sequential(*layers[:-1])


def adam(parameters: Any, pace: float = 1.0) -> torch.optim.Adam:
    return torch.optim.Adam(parameters, lr=0.005 * pace, betas=(0.9, 0.99), fused=True)


def step_on(optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def averaged(model: Any, batch_loss: Callable[[Any], Tensor], pace: float = 1.0) -> Iterator[Any]:
    """Yield the running average of the weights after each step, without end."""
    optimizer, average = adam(model.parameters(), pace), deepcopy(model).requires_grad_(False)
    for step in count(1):
        step_on(optimizer, batch_loss(model))
        if step % 4 == 0:
            for mean, value in zip(average.parameters(), model.parameters(), strict=True):
                mean.lerp_(value.detach(), min(0.25, 40 / step))
        yield average


def stopped_early(start: Any, steps: Iterator[Any], held_loss: Callable[[Any], Tensor]) -> Any:
    best, check, stale = deepcopy(start).requires_grad_(False), 40, 0
    lowest = float(held_loss(best))
    for step, average in enumerate(islice(steps, 6_000), 1):
        if step == check:
            check, loss = step + max(40, step // 8), float(held_loss(average))
            stale = 0 if loss < 0.998 * lowest else stale + 1
            if loss < lowest:
                lowest, best = loss, deepcopy(average)
            if stale == 4:
                break
    return best


class PlainTable:
    """For tables of one column a context, at cost 1 and with one target."""

    def __init__(self, problem: Problem[Any]) -> None:
        train = problem.train
        centre, scale = np.nanmean(train.inputs, axis=0), np.nanstd(train.inputs, axis=0)
        self.spread = train.targets.std()
        self.train, self.validation, self.test = (
            (
                torch.tensor(np.nan_to_num((rows.inputs - centre) / scale)).float(),
                torch.tensor((rows.targets - train.targets.mean()) / self.spread).float(),
            )
            for rows in (train, problem.validation, problem.test)
        )
        self.variance = torch.tensor([c.variance[0] for c in problem.contexts] / scale**2).float()

    def batch(self, split: tuple[Tensor, Tensor], size: int) -> tuple[Tensor, Tensor, Tensor]:
        rows = torch.randint(len(split[0]), (size,))
        return split[0][rows], torch.randn(size, len(self.variance)), split[1][rows]

    def test_loss(self, units: Array) -> float:
        """Fit a plan's model and score it."""
        precision = torch.tensor(units).float() / self.variance
        noise = (1 + precision).rsqrt() * (precision > 0)
        signal = precision.sqrt() * noise
        inputs, targets = self.train[0] * signal, self.train[1]
        gram = inputs.T @ inputs / len(inputs) + torch.diag(noise**2 + 1e-6)
        base = torch.linalg.solve(gram, inputs.T @ targets / len(inputs))
        model = perceptron(len(units), 32, 32, 1)
        nn.init.zeros_(model[-1].weight), nn.init.zeros_(model[-1].bias)

        def loss(net: Any, values: Tensor, eps: Tensor, goal: Tensor) -> Tensor:
            seen = values * signal + eps * noise
            return nn.functional.mse_loss(seen @ base + 0.5 * net(seen), goal)

        held = self.batch(self.validation, 2_048)
        steps = averaged(model, lambda net: loss(net, *self.batch(self.train, 128)))
        best = stopped_early(model, steps, lambda net: loss(net, *held))
        return float(loss(best, *self.batch(self.test, 16_384))) * self.spread**2

    def paper_shares(self, total: float, every: int) -> Iterator[Array]:
        """The paper's loop, which yields its shares after `every` steps, without end."""
        width = len(self.variance)
        model, skip = perceptron(width, 32, 32, 1), nn.Linear(width, 1, bias=False)
        gamma = torch.zeros(width, requires_grad=True)
        optimizer = adam([*model.parameters(), skip.weight, gamma])
        while True:
            for _ in range(every):
                values, eps, goal = self.batch(self.train, 128)
                shares = (TableSurrogate.share_pace * gamma).softmax(0)
                seen = values + eps * (self.variance / (total * shares)).sqrt()
                step_on(optimizer, nn.functional.mse_loss(model(seen) + skip(seen), goal))
            yield shares.detach().double().numpy()


def plain_bag_loss(problem: Problem[Any], scaling: Scaling, units: Array) -> float:
    """Train a set network of its own for one plan on generated bags, and score it.

    As ours does, it learns its encoder on random parts of small bags, and then refits its head.
    """
    rng, contexts = np.random.default_rng(0), len(units)
    encoder = perceptron(len(scaling.centre) + contexts, 192, 96, 9)
    model = nn.ModuleList([encoder, perceptron(9 + 10 * contexts, 48, 48, 1)])

    def drawn(split: Any, rows: int, seed: int, counts: Array) -> tuple[Tensor, Tensor]:
        """Items, each followed by its context in one-hot form, and the bags' labels."""
        draws = split.draw(rows, seed)
        parts = [draws.items(context, 0, int(n)) for context, n in enumerate(counts) if n]
        items = torch.tensor(scaling.apply(np.concatenate(parts, axis=1))).float()
        owners = torch.eye(contexts).repeat_interleave(torch.tensor(counts).long(), dim=0)
        inputs = torch.cat([items, owners.expand(rows, -1, -1)], dim=-1)
        return inputs, torch.tensor(draws.targets).float()

    def pooled(encoder: Any, items: Tensor, taken: Tensor) -> Tensor:
        """`taken` is bags x parts x items."""
        values, members = encoder(items), taken[:, :, None] * items[0, :, -contexts:].T
        weights = nn.functional.softplus(values[..., -1:])
        statistic = torch.cat([weights * values[..., :-1], weights], dim=-1)
        sums = (members.flatten(1, 2) @ statistic).unflatten(1, (-1, contexts))
        return head_inputs(sums, members.sum(dim=-1))

    def batches() -> Iterator[tuple[Tensor, Tensor]]:
        for seed in count(1):
            items, goal = drawn(problem.train, 256, seed, rng.multinomial(BATCH_ITEMS, shares))
            yield from ((items[rows], goal[rows]) for rows in torch.randint(256, (24, BATCH_BAGS)))

    def mixed_loss(net: Any) -> Tensor:
        items, goal = next(stream)
        chance = torch.empty(BATCH_BAGS, SUBSETS, 1).uniform_(-2.3, 0.3)
        taken = (torch.rand(BATCH_BAGS, SUBSETS, BATCH_ITEMS) < chance.exp()).float()
        weights = 1 + taken.sum(dim=-1, keepdim=True)
        errors = net[1](pooled(net[0], items, taken)) - goal[:, None]
        return (weights * errors**2).sum() / weights.sum()

    shares, stream = units / units.sum(), batches()
    steps = averaged(model, mixed_loss, ENCODER_PACE)
    encoder, head = next(islice(steps, SetNetwork().encoder_steps - 1, None))

    def observed(split: Any, thousands: int) -> tuple[Tensor, Tensor]:
        every = torch.ones(1_024, 1, int(units.sum()))
        bags = (drawn(split, 1_024, seed, units) for seed in range(thousands))
        inputs, goals = zip(*((pooled(encoder, x, every)[:, 0], y) for x, y in bags), strict=True)
        return torch.cat(inputs), torch.cat(goals)

    def loss(net: Any, data: tuple[Tensor, Tensor], rows: Any = slice(None)) -> Tensor:
        return nn.functional.mse_loss(net(data[0][rows]), data[1][rows])

    train, held = observed(problem.train, 8), observed(problem.validation, 8)
    steps = averaged(
        head.requires_grad_(), lambda net: loss(net, train, torch.randint(8_192, (128,))), HEAD_PACE
    )
    best = stopped_early(head, islice(steps, HEAD_STEPS), lambda net: loss(net, held))
    return float(loss(best, observed(problem.test, 32)))
