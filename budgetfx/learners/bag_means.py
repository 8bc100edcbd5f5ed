"""Least squares on the contexts' sample means, each trusted as far as its count allows."""

from collections.abc import Sequence
from dataclasses import fields, replace
from functools import partial
from typing import Any, Self

import numpy as np

from budgetfx.core.arrays import Array
from budgetfx.core.errors import LimitError, SettingError
from budgetfx.core.problem import BagProblem, Bags, BagSplit
from budgetfx.core.saved import Prediction, SavedModel
from budgetfx.core.scaling import Scaling
from budgetfx.core.score import Score, Simulated
from budgetfx.learners.bags import BagLearner, count_notes
from budgetfx.learners.learner import Fit, Surrogate, require_closed_form
from budgetfx.learners.parts.bag_objective import BagObjective
from budgetfx.learners.parts.bag_priors import PopulationPrior, SamplePrior, Summary
from budgetfx.learners.parts.means_model import MeansModel, summarised, within_bags
from budgetfx.learners.setup import Setup, Stream
from budgetfx.measurement.sampled import some_bags
from budgetfx.regression.calibration import sharpness

MOST_MEANS = 200  # contexts x features
PLANNED_BAGS = 256  # over which a plan's loss is averaged
GENERATED_BAGS, GENERATED_ITEMS = 2_048, 8


def too_wide(problem: BagProblem, features: int) -> bool:
    return features * len(problem.contexts) > MOST_MEANS


class MeansLearner(BagLearner):
    kind = "bag_means"
    stack_size, placements, gain_contexts = 512, 60, 200
    expected, wide = None, False

    def __init__(self, problem: BagProblem, setup: Setup) -> None:
        super().__init__(problem, setup)
        require_closed_form("linear", problem.loss)
        if too_wide(problem, self.features):
            raise LimitError(
                f"model=linear takes {MOST_MEANS} contexts x features; use model=set_network."
            )
        self.drawing, self.statistic = (
            replace(self.drawing, depths=()),
            partial(_scaled, self.items),
        )
        bags = problem.known or problem.train
        if not isinstance(bags, Bags):
            bags = some_bags(bags, GENERATED_BAGS, GENERATED_ITEMS, setup.seed_of(Stream.TRAIN))
        totals = bags.sizes.sum(axis=1)
        varies = (bags.items != bags.items[np.cumsum(totals) - totals].repeat(totals, axis=0)).any(
            axis=0
        )
        varies |= not varies.any()
        self.bags, apart = summarised(bags, self.items, varies)
        within = within_bags(bags, apart)
        spread = np.square(apart / np.sqrt(within.mean(axis=0).diagonal())).mean(axis=1)
        freedom = np.maximum(np.maximum(bags.sizes - 1, 0).sum(axis=1), 1)
        scatter = np.bincount(np.arange(len(totals)).repeat(totals), spread) / freedom
        kind = PopulationPrior if self.drawing.population else SamplePrior
        prior = kind.fit(
            self.bags, self.targets.apply(bags.targets), within, scatter, bags.importance
        )
        self.checks_plans = self.drawing.population
        self.model = MeansModel(varies, np.linalg.inv(np.linalg.cholesky(within)), prior)
        self.objective = self._objective()
        self._summaries: dict[int, tuple[Bags, tuple[Summary, Array]]] = {}

    def _objective(self) -> BagObjective:
        rows = self.setup.rng(Stream.SHARED).permutation(len(self.bags.sizes))
        alike = not self.drawing.population and self.bags.sizes.all()
        some = Summary(*(part[rows[: 1 if alike else PLANNED_BAGS]] for part in self.bags))
        prior, free = self.model.believed(some), np.array([c.free for c in self.problem.contexts])
        usual = (
            self.bags.sizes.max(axis=0)
            if self.drawing.population
            else np.median(self.bags.sizes, axis=0)
        )
        baseline = float(prior.variance.sum(axis=1).mean())
        # A context that a bag lacks gives nothing, here as in the score.
        members = np.where(some.sizes > 0, self.model.members(some), 0)
        covariance, cross = (
            np.broadcast_to(part, (len(members), *part.shape[1:]))
            for part in (prior.covariance, prior.cross)
        )
        return BagObjective(covariance, cross, members, prior.scatter, free * usual, baseline)

    @property
    def linear(self) -> Self:
        return self

    def fit_stack(self, owners: Sequence[Self], units: Array) -> list[Fit]:
        """One model serves every plan; only its confidence in classes is a plan's own."""
        fits = [Fit(plan, {"sharpness": np.ones(1), "offset": np.zeros(1)}) for plan in units]
        if not self.problem.loss.classes:
            return fits
        offset = np.log(np.maximum(self.targets.centre, 1e-4))
        drawn = (self.simulate(fit, self.problem.train, Stream.TRAIN) for fit in fits)
        factors = [np.array([sharpness(one.outputs, one.targets, offset)]) for one in drawn]
        return [
            Fit(plan, {"sharpness": k, "offset": offset})
            for plan, k in zip(units, factors, strict=True)
        ]

    def _summary(self, split: Bags) -> tuple[Summary, Array]:
        if id(split) not in self._summaries:
            # Holding the split keeps its id from passing to another.
            self._summaries[id(split)] = split, summarised(split, self.items, self.model.varies)
        return self._summaries[id(split)][1]

    def simulate(self, fit: Fit, split: BagSplit, stream: Stream, actual: Any = None) -> Simulated:
        sampler = self.sampler(split, stream)
        (sums, counts), draws = (
            sampler.observe((actual or self.drawing).quota(fit.units)),
            sampler.draws,
        )
        rows, means = (
            getattr(draws, "rows", np.arange(len(sums))),
            sums / np.maximum(counts, 1)[..., None],
        )
        if isinstance(split, Bags):
            _, sizes, known = (part[rows] for part in self._summary(split)[0])
        else:
            sizes, known = counts, np.zeros((len(rows), (~self.model.varies).sum()))
        predicted, doubt, _ = self.model.solved(
            Summary(means[..., self.model.varies], sizes, known), counts.astype(float)
        )
        outputs = self.output_scaling.undo(
            predicted * fit.arrays["sharpness"] + fit.arrays["offset"]
        )
        return Simulated(rows, outputs, doubt * self.targets.scale**2, draws.targets, draws.blocks)

    def evaluate(self, fits: Sequence[Fit], split: BagSplit, stream: Stream) -> list[Score]:
        if self.problem.loss.classes or not isinstance(split, Bags):
            return super().evaluate(fits, split, stream)
        return [self._exact(fit.units, split) for fit in fits]

    def _exact(self, units: Array, split: Bags) -> Score:
        """The mean over all draws.

        The mean of n items varies by V (1 / n - 1 / N) more than that of a bag's N, and for a
        sample that still holds where n is the larger.
        """
        (bags, apart), quota, sizes = (
            self._summary(split),
            self.drawing.quota(units),
            split.effective,
        )
        counts = np.minimum(np.where(np.isinf(quota), sizes, quota), self.model.members(bags)) * (
            sizes > 0
        )
        predicted, _, weights = self.model.solved(bags, counts)
        weights = weights.reshape(*bags.means.shape, -1)
        cells = np.arange(sizes.size).repeat(split.sizes.ravel())
        slopes = np.einsum("cfg,bcfo->bcgo", self.model.whiten, weights).reshape(
            sizes.size, *weights.shape[2:]
        )
        squares = np.square(np.einsum("if,ifo->io", apart, slopes[cells])).mean(axis=1)
        own = np.bincount(cells, squares, sizes.size).reshape(sizes.shape) / np.maximum(
            sizes - 1, 1e-9
        )
        spread = np.where(split.sizes > 1, own, np.square(weights).sum(axis=2).mean(axis=2))
        more = (spread * (1 / np.maximum(counts, 1) - 1 / np.maximum(sizes, 1))).sum(axis=1)
        losses = np.square(predicted - self.targets.apply(split.targets)).mean(axis=1) + more
        # Beyond the pilot `more` is negative, and luck could take the loss below what sampling
        # alone must leave, or below 0.
        sampling = spread * (1 / np.maximum(counts, 1) - 1 / self.model.members(bags).clip(1))
        losses += max(sampling.sum(axis=1).mean() - losses.mean(), 0)
        blocks = np.unique(
            range(len(sizes)) if split.groups is None else split.groups, return_inverse=True
        )[1]
        each = np.ones(len(losses)) if split.importance is None else split.importance
        return Score(
            np.bincount(blocks, each * losses) * self.targets.scale**2, np.bincount(blocks, each)
        )

    def weight_norms(self, fit: Fit) -> Array:
        counts = np.minimum(self.drawing.quota(fit.units), self.bags.sizes)
        weights = self.model.solved(self.bags, counts)[2].reshape(*self.bags.means.shape, -1)
        return np.linalg.norm(np.einsum("cfg,bcfo->bcgo", self.model.whiten, weights), axis=3).mean(
            axis=(0, 2)
        )

    def surrogate(self, owners: Sequence[Self], *, published: bool) -> Surrogate:
        from budgetfx.learners.parts.bag_surrogate import fixed_statistic

        return fixed_statistic(self, len(owners), self.features, 1.0)

    def export(self, fit: Fit) -> dict[str, Array]:
        model = {"varies": self.model.varies, "whiten": self.model.whiten, **vars(self.model.prior)}
        scalings = self.items.arrays("item") | self.output_scaling.arrays("target")
        return fit.arrays | model | scalings | {"quota": self.drawing.quota(fit.units)}


def _scaled(scaling: Scaling, items: Array, contexts: Array) -> Array:
    return scaling.apply(items).astype(np.float32)


def predict(saved: SavedModel, collected: Bags, module: Any) -> Prediction:
    arrays = saved.arrays
    kind: Any = PopulationPrior if "smallness" in arrays else SamplePrior
    prior = kind(*(arrays[field.name] for field in fields(kind)))
    model, counts = MeansModel(arrays["varies"], arrays["whiten"], prior), collected.effective
    bags, _ = summarised(collected, Scaling.restore(arrays, "item"), model.varies)
    notes = count_notes(saved, collected) if collected.members is None else []
    if kind is PopulationPrior:
        if collected.members is None:
            raise SettingError(
                "This run is of a population, so its model needs each stratum's size. Give "
                "sizes=FILE, with the columns bag, context and size."
            )
        bags = bags._replace(sizes=collected.members)
    predicted, doubt, _ = model.solved(bags, counts.astype(float))
    targets = Scaling.restore(arrays, "target")
    outputs = targets.undo(predicted * arrays["sharpness"] + arrays["offset"])
    return replace(
        Prediction.linked(outputs, saved.meta["link"], notes), doubt=doubt * targets.scale**2
    )
