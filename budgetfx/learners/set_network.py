"""The set network, trained on real draws.

The encoder is the cost, so one serves every plan of every method: it is trained once, with a head,
on counts that change from bag to bag. Each plan then fits its own head, starting from that one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import count
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from budgetfx.core.arrays import Array
from budgetfx.core.checks import require_positive
from budgetfx.core.machine import pick_device
from budgetfx.core.problem import BagProblem, Bags, Problem
from budgetfx.core.saved import Prediction, SavedModel
from budgetfx.core.scaling import Scaling
from budgetfx.learners.bags import predict_bags
from budgetfx.learners.learner import Fit
from budgetfx.learners.parts import perceptron, set_layers
from budgetfx.learners.parts.bag_surrogate import (
    BagSurrogate,
    plain_head,
    pooled_batches,
    published_head,
)
from budgetfx.learners.parts.own_module import require_module
from budgetfx.learners.parts.perceptron import Parameters
from budgetfx.learners.parts.set_layers import Encoder
from budgetfx.learners.parts.trainer import TrainingLoss, stacked, train
from budgetfx.learners.rivalled import RivalledLearner
from budgetfx.learners.setup import Setup, Stream
from budgetfx.measurement.sampled import Pool

DEPTH = 10  # the most items of one context that the shared fit sees in a bag
BATCH_BAGS, BATCH_ITEMS = 64, 16  # a thousand items a step keep the encoder's products efficient
SUBSETS = 4  # plans tried on each encoded bag
ENCODER_PACE, HEAD_PACE = 0.6, 0.3  # times the learning rate
HEAD_STEPS = 1_200  # a plan's head starts from the shared one, and has little left to learn


@dataclass(frozen=True, kw_only=True)
class SetNetwork:
    """An item encoder, a mean per context, and a head that knows the counts."""

    name: ClassVar[str] = "set_network"
    width: int = 192
    statistics: int = 8
    head_width: int = 48
    encoder_steps: int = 3500
    encoder: Any = None  # your own torch module, from a batch of items to a vector for each

    def __post_init__(self) -> None:
        require_positive("model", **{k: v for k, v in vars(self).items() if k != "encoder"})

    def learner(self, problem: Problem[Any], setup: Setup) -> "SetLearner":
        return SetLearner(problem, setup, self)


def head(parameters: Parameters, sums: Tensor, counts: Tensor) -> Tensor:
    return perceptron.forward(parameters, "head", set_layers.head_inputs(sums, counts))


def encoded(parameters: Parameters, encoder: Encoder, items: Array, contexts: Array) -> Array:
    chunks = (slice(start, start + 2_048) for start in range(0, len(items), 2_048))
    parts = [encoder(parameters, items[i], contexts[i])[0] for i in chunks]
    return torch.cat(parts).cpu().numpy()


def head_outputs(parameters: Parameters, sums: Array, counts: Array) -> Array:
    device = parameters["head_bias0"].device
    parts = (torch.as_tensor(part, device=device)[None].split(2_048, 1) for part in (sums, counts))
    outputs = [head(parameters, *chunk)[0] for chunk in zip(*parts, strict=True)]
    return torch.cat(outputs).cpu().numpy()


class SetLearner(RivalledLearner):
    kind = "set_network"
    learns_units = True

    def __init__(self, problem: BagProblem, setup: Setup, model: SetNetwork) -> None:
        super().__init__(problem, setup)
        self.model, self.device = model, torch.device(pick_device(setup.device))
        self.encoder = Encoder(
            self.items,
            len(problem.contexts),
            model.encoder,
            self.drawing.item_shape,
            str(self.device),
        )
        self._loss = TrainingLoss(problem.loss, [self.output_scaling], self.device)
        self.shared = self._fit_shared()
        self.statistic = partial(encoded, self.shared, self.encoder)

    def _tensor(self, values: Array) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=self.device)

    def _fit_shared(self) -> Parameters:
        generator = torch.Generator().manual_seed(self.setup.seed_of(Stream.WEIGHTS))
        model, width = self.model, self.model.statistics + 1
        start = self.encoder.initial(model.width, model.statistics, generator)
        inputs = width + len(self.problem.contexts) * (width + 1)
        sizes = [inputs, model.head_width, model.head_width, len(self.problem.outputs)]
        start |= perceptron.layers("head", sizes, generator, silent=True)
        batches = pooled_batches(self, Stream.SHARED, bags=BATCH_BAGS, depth=DEPTH, steps=24)
        rng, seed = self.setup.rng(Stream.SHARED, 0), self.setup.seed_of(Stream.SHARED, 0, 1)
        pool = Pool(
            self.drawing.draw(self.problem.validation, 2_048, seed, every_bag=False), DEPTH // 2
        )

        def validation_loss(parameters: Parameters, _: Parameters) -> Tensor:
            same = np.random.default_rng(seed)
            parts = np.array_split(np.arange(len(pool.targets)), 16)
            losses = [self._mixed_loss(parameters, pool, rows, same) for rows in parts]
            return torch.stack(losses).mean(dim=0)

        return train(
            {name: value.to(self.device) for name, value in start.items()},
            {},
            lambda parameters, _: self._mixed_loss(parameters, *next(batches), rng),
            validation_loss,
            self.setup,
            steps=self.model.encoder_steps,
            # Generated bags do not repeat, and rare large errors would stop the fit by chance.
            stop_early=isinstance(self.problem.train, Bags),
            pace=ENCODER_PACE,
            label="learning the statistic",
        ).parameters

    def _mixed_loss(
        self, parameters: Parameters, pool: Pool, rows: Array, rng: np.random.Generator
    ) -> Tensor:
        """The loss under random plans, from even to concentrated and from one item to many."""
        bags, (contexts, depth) = len(rows), pool.held.shape[1:]
        taste = rng.gamma(np.exp(rng.uniform(-2, 1, (bags, 1, 1))), size=(bags, contexts, 1))
        # Each item arrives at a random time, at its context's rate; the first few are taken.
        arrival = rng.exponential(size=(bags, contexts, depth)) / (taste + 1e-9)
        arrival = np.where(pool.held[rows], arrival, np.inf).reshape(bags, -1)
        slots = np.argsort(arrival, axis=1)[:, :BATCH_ITEMS]
        owner, place = np.divmod(slots, depth)
        items = pool.items[rows[:, None], owner, place].reshape(slots.size, -1)
        statistic = self.encoder(parameters, items, owner.ravel())

        chance = np.exp(rng.uniform(-2.3, 0.3, (bags, SUBSETS, 1)))
        taken = rng.random((bags, SUBSETS, slots.shape[1])) < chance
        taken &= pool.held[rows[:, None], owner, place][:, None]
        member = taken[:, :, None] & (owner[:, None, None] == np.arange(contexts)[:, None])
        members = self._tensor(member.reshape(bags, SUBSETS * contexts, -1))
        sums = members @ statistic.view(bags, slots.shape[1], -1)
        counts = members.sum(dim=-1).view(1, -1, contexts)
        outputs = head(parameters, sums.view(1, bags * SUBSETS, contexts, -1), counts)
        targets = self._tensor(np.repeat(self.goal(pool.targets[rows]), SUBSETS, axis=0))
        # Loss falls with the count, so without weights the smallest plans would be all that counts.
        weights = 1 + counts.sum(dim=-1)
        return (self._loss(outputs, targets) * weights).sum(1) / weights.sum()

    def outputs(self, arrays: dict[str, Array], sums: Array, counts: Array) -> Array:
        return head_outputs(stacked([arrays], self.device), sums, counts)

    @cached_property
    def shared_arrays(self) -> dict[str, Array]:
        return {name: value[0].cpu().numpy() for name, value in self.shared.items()}

    def quick_fits(self, plans: Array) -> list[Fit]:
        """The shared head, with no refit."""
        return [Fit(units, self.shared_arrays) for units in plans]

    def _head_data(self, units: Array, stream: Stream, rows: int | None) -> tuple[Tensor, Tensor]:
        split = self.problem.train if stream == Stream.TRAIN else self.problem.validation
        observed = (self.observe(plan, split, stream) for plan in units)
        inputs = [
            set_layers.head_inputs(self._tensor(sums[:rows]), self._tensor(counts[:rows]))
            for sums, counts in observed
        ]
        targets = self.sampler(split, stream).draws.targets[:rows]
        return torch.stack(inputs), self._tensor(self.goal(targets))

    def fit_stack(self, owners: Sequence[Self], units: Array) -> list[Fit]:
        inputs, targets = self._head_data(units, Stream.TRAIN, None)
        held_inputs, held_targets = self._head_data(units, Stream.VALIDATION, 8_192)
        generator = torch.Generator(self.device).manual_seed(self.setup.seed_of(Stream.TRAIN, 1))
        shape = (self.setup.optimizer.batch_size,)
        batches = (
            torch.randint(len(targets), shape, generator=generator, device=self.device)
            for _ in count()
        )

        def loss(parameters: Parameters, inputs: Tensor, targets: Tensor) -> Tensor:
            outputs = perceptron.forward(parameters, "head", inputs)
            return self._loss(outputs, targets).mean(dim=1)

        def batch_loss(parameters: Parameters, fixed: Parameters) -> Tensor:
            rows = next(batches)
            return loss(parameters, fixed["train"].index_select(1, rows), targets[rows])

        start = {name: value for name, value in self.shared.items() if name.startswith("head")}
        trained = train(
            perceptron.repeated(start, len(units)),
            {"train": inputs, "held": held_inputs},
            batch_loss,
            lambda parameters, fixed: loss(parameters, fixed["held"], held_targets),
            self.setup,
            steps=min(HEAD_STEPS, self.setup.optimizer.max_steps),
            pace=HEAD_PACE,
        )
        return trained.fits(
            units, {}, np.full(len(units), self.targets.scale[0] ** (self.problem.loss.power or 0))
        )

    def weight_norms(self, fit: Fit) -> Array:
        observed = self.observe(fit.units, self.problem.train, Stream.TRAIN)
        return set_layers.context_weight_norms(fit.arrays["head_weight0"].T, *observed)

    def surrogate(self, owners: Sequence[Self], *, published: bool) -> BagSurrogate:
        if not published:
            return BagSurrogate(self, len(owners), published, self.shared, self.encoder, head)
        start = {name: value for name, value in self.shared.items() if not name.startswith("head")}
        start |= published_head(self, self.model.statistics + 1, [self.model.head_width] * 2)
        return BagSurrogate(self, len(owners), published, start, self.encoder, plain_head)

    def export(self, fit: Fit) -> dict[str, Array]:
        own = {"item_shape": np.array(self.drawing.item_shape)} if self.encoder.front else {}
        return self.shared_arrays | super().export(fit) | own


def predict(saved: SavedModel, collected: Bags, module: Any) -> Prediction:
    arrays, model = saved.arrays, stacked([saved.arrays], torch.device("cpu"))
    shape = arrays.get("item_shape", np.arange(0)).tolist()
    module = require_module(module) if shape else None
    module = module.encoder if isinstance(module, SetNetwork) else module
    encoder = Encoder(Scaling.restore(arrays, "item"), len(arrays["wanted"]), module, shape, "cpu")
    if encoder.front:
        encoder.front.require_fit_for(arrays)
    statistic = partial(encoded, model, encoder)
    return predict_bags(saved, collected, statistic, partial(head_outputs, model))
