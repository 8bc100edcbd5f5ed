"""The set network, trained on real draws.

The encoder is the cost, so one serves every plan of every method: it is trained once, with a head,
on counts that change from bag to bag. Each plan then fits its own head, starting from that one.
"""

from functools import cached_property, partial
from itertools import count

import numpy as np
import torch
from torch import Tensor

from budgetfx.measurement.sampled import Pool, draw, observe_collected
from budgetfx.models import mlp, set_network
from budgetfx.models.mlp import Parameters
from budgetfx.models.scaling import Scaling
from budgetfx.problem import Array, BagProblem, Bags
from budgetfx.settings import SetNetwork
from budgetfx.training.bag_surrogate import BagSurrogate, plain_head, pooled_batches, published_head
from budgetfx.training.bags import BagLearner
from budgetfx.training.learner import Fit, Setup, Stream
from budgetfx.training.trainer import pick_device, row_losses, stacked, train

DEPTH = 10  # the most items of one context that the shared fit sees in a bag
BATCH_BAGS = 64
BATCH_ITEMS = 16  # per bag
SUBSETS = 4  # plans tried on each encoded bag
ENCODER_PACE, HEAD_PACE = 0.6, 0.3  # times the learning rate
HEAD_STEPS = 1_200


def head(parameters: Parameters, sums: Tensor, counts: Tensor) -> Tensor:
    return mlp.forward(parameters, "head", set_network.head_inputs(sums, counts))


def encoded(parameters: Parameters, scaling: Scaling, items: Array, contexts: Array) -> Array:
    chunks = (slice(start, start + 2_048) for start in range(0, len(items), 2_048))
    parts = [set_network.encode(parameters, scaling, items[i], contexts[i])[0] for i in chunks]
    return torch.cat(parts).cpu().numpy()


def head_outputs(parameters: Parameters, sums: Array, counts: Array) -> Array:
    device = parameters["head_bias0"].device
    parts = (torch.as_tensor(part, device=device)[None].split(2_048, 1) for part in (sums, counts))
    outputs = [head(parameters, *chunk)[0] for chunk in zip(*parts, strict=True)]
    return torch.cat(outputs).cpu().numpy()


class SetLearner(BagLearner):
    kind = "set_network"

    def __init__(self, problem: BagProblem, setup: Setup, model: SetNetwork) -> None:
        super().__init__(problem, setup)
        self.model, self.device = model, pick_device(setup.device)
        self.shared = self._fit_shared()
        self.statistic = partial(encoded, self.shared, self.items)

    def _tensor(self, values: Array) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=self.device)

    def _fit_shared(self) -> Parameters:
        generator = torch.Generator().manual_seed(self.setup.seed_of(Stream.WEIGHTS))
        sizes = self.features, len(self.problem.contexts), len(self.problem.outputs)
        start = set_network.initial(self.model, *sizes, generator)
        batches = pooled_batches(self, Stream.SHARED, bags=BATCH_BAGS, depth=DEPTH, steps=24)
        rng, seed = self.setup.rng(Stream.SHARED, 0), self.setup.seed_of(Stream.SHARED, 0, 1)
        pool = Pool(draw(self.problem.validation, 2_048, seed, every_bag=False), DEPTH // 2)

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
        statistic = set_network.encode(parameters, self.items, items, owner.ravel())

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
        return (row_losses(outputs, targets, self.problem.loss) * weights).sum(1) / weights.sum()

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
            set_network.head_inputs(self._tensor(sums[:rows]), self._tensor(counts[:rows]))
            for sums, counts in observed
        ]
        targets = self.sampler(split, stream).draws.targets[:rows]
        return torch.stack(inputs), self._tensor(self.goal(targets))

    def _fit(self, units: Array) -> list[Fit]:
        inputs, targets = self._head_data(units, Stream.TRAIN, None)
        held_inputs, held_targets = self._head_data(units, Stream.VALIDATION, 8_192)
        generator = torch.Generator(self.device).manual_seed(self.setup.seed_of(Stream.TRAIN, 1))
        shape = (self.setup.optimizer.batch_size,)
        batches = (
            torch.randint(len(targets), shape, generator=generator, device=self.device)
            for _ in count()
        )

        def loss(parameters: Parameters, inputs: Tensor, targets: Tensor) -> Tensor:
            outputs = mlp.forward(parameters, "head", inputs)
            return row_losses(outputs, targets, self.problem.loss).mean(dim=1)

        def batch_loss(parameters: Parameters, fixed: Parameters) -> Tensor:
            rows = next(batches)
            return loss(parameters, fixed["train"].index_select(1, rows), targets[rows])

        start = {name: value for name, value in self.shared.items() if name.startswith("head")}
        trained = train(
            mlp.repeated(start, len(units)),
            {"train": inputs, "held": held_inputs},
            batch_loss,
            lambda parameters, fixed: loss(parameters, fixed["held"], held_targets),
            self.setup,
            steps=min(HEAD_STEPS, self.setup.optimizer.max_steps),
            pace=HEAD_PACE,
        )
        return trained.fits(units, {}, np.full(len(units), self.targets.scale[0] ** 2))

    def weight_norms(self, fit: Fit) -> Array:
        observed = self.observe(fit.units, self.problem.train, Stream.TRAIN)
        return set_network.context_weight_norms(fit.arrays["head_weight0"].T, *observed)

    def surrogate(self, *, published: bool) -> BagSurrogate:
        def encode(parameters: Parameters, items: Array, contexts: Array) -> Tensor:
            return set_network.encode(parameters, self.items, items, contexts)

        if not published:
            return BagSurrogate(self, published, self.shared, encode, head, 120)
        start = {name: value for name, value in self.shared.items() if name.startswith("encoder")}
        start |= published_head(self, self.model.statistics + 1, [self.model.head_width] * 2)
        return BagSurrogate(self, published, start, encode, plain_head, 1_500)

    def export(self, fit: Fit) -> dict[str, Array]:
        return self.shared_arrays | super().export(fit)

    @staticmethod
    def predict(arrays: dict[str, Array], collected: Bags) -> Array:
        model = stacked([arrays], torch.device("cpu"))
        statistic = partial(encoded, model, Scaling.restore(arrays, "item"))
        observed = observe_collected(collected, statistic, arrays["wanted"])
        return Scaling.restore(arrays, "target").undo(head_outputs(model, *observed))
