"""What learners on bags share: fixed draws of each split, and scoring on them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from budgetfx.core.arrays import Array
from budgetfx.core.errors import SettingError
from budgetfx.core.problem import BagProblem, Bags, BagSplit
from budgetfx.core.saved import NORMAL_90, Prediction, SavedModel
from budgetfx.core.scaling import Scaling
from budgetfx.core.score import Score, Simulated
from budgetfx.learners.learner import Fit, Learner
from budgetfx.learners.setup import Setup, Stream
from budgetfx.measurement.sampled import (
    Pool,
    SampledItems,
    Sampler,
    Statistic,
    observe_collected,
    short_fraction,
)
from budgetfx.measurement.stratified import StratifiedSample

# Rows drawn from each split. Generated bags are all new, so more of them keep sharpening a loss;
# stored bags only repeat.
GENERATED_ROWS = {Stream.TRAIN: 8_192, Stream.VALIDATION: 16_384, Stream.TEST: 32_768}
STORED_ROWS = {Stream.TRAIN: 4_096, Stream.VALIDATION: 2_048, Stream.TEST: 8_192}


class BagLearner(Learner[BagSplit]):
    placements = 5
    stack_size = 16
    # Not a method: the samplers would then hold the learner in a cycle, and keep its draws in
    # memory long after a job has ended.
    statistic: Statistic

    def __init__(self, problem: BagProblem, setup: Setup) -> None:
        super().__init__(problem, setup)
        if type(problem.measurement) is StratifiedSample or not isinstance(
            problem.measurement, SampledItems
        ):
            raise SettingError(
                "This data set is planned with model=linear, or a table with model=mlp."
            )
        self.drawing = problem.measurement
        sample = Pool(
            self.drawing.draw(problem.train, 2_048, setup.seed_of(Stream.SHARED), every_bag=False),
            1,
        )
        train = problem.train
        items = sample.items[sample.held]
        self.items = Scaling.of_items(train.items if isinstance(train, Bags) else items)
        self.targets = Scaling.of_targets(sample.targets, problem.loss)
        self.features = items.shape[1]
        self._samplers: dict[tuple[int, Stream], tuple[BagSplit, Sampler]] = {}

    def outputs(self, arrays: dict[str, Array], sums: Array, counts: Array) -> Array:
        """Standardised predictions or logits, for a learner that leaves `simulate` as it is."""
        raise NotImplementedError

    @cached_property
    def output_scaling(self) -> Scaling:
        return self.targets.of_outputs(self.problem.loss)

    def goal(self, targets: Array) -> Array:
        """Targets as the outputs are trained against them."""
        return self.output_scaling.apply(targets)

    def sampler(self, split: BagSplit, stream: Stream) -> Sampler:
        key = id(split), stream
        if key not in self._samplers:
            rows = (STORED_ROWS if isinstance(split, Bags) else GENERATED_ROWS)[stream]
            draws = self.drawing.draw(split, rows, self.setup.seed_of(stream))
            self._samplers[key] = split, Sampler(draws, self.statistic)
        return self._samplers[key][1]

    def observe(self, units: Array, split: BagSplit, stream: Stream) -> tuple[Array, Array]:
        return self.sampler(split, stream).observe(self.drawing.wanted(units))

    def quick_fits(self, plans: Array) -> list[Fit]:
        """Models that are good enough to compare plans by."""
        return self.fit(plans)

    def evidence(self, plans: Array) -> list[Score]:
        """Losses on every bag that may choose a plan.

        Stored bags are few, and luck in which ones validate would outweigh the slight flattery of
        training bags, which all plans share.
        """
        fits, train, validation = (
            self.quick_fits(plans),
            self.problem.train,
            self.problem.validation,
        )
        held_out = self.evaluate(fits, validation, Stream.VALIDATION)
        if not isinstance(train, Bags):
            return held_out
        return list(map(Score.over_blocks, self.evaluate(fits, train, Stream.TRAIN), held_out))

    def simulate(self, fit: Fit, split: BagSplit, stream: Stream, actual: Any = None) -> Simulated:
        sampler = self.sampler(split, stream)
        sums, counts = sampler.observe((actual or self.drawing).wanted(fit.units))
        if actual and self.drawing.depths:
            sums, counts = _filled(sums, counts, self.drawing.wanted(fit.units), self._usual())
        outputs, draws = (
            self.output_scaling.undo(self.outputs(fit.arrays, sums, counts)),
            sampler.draws,
        )
        rows = getattr(draws, "rows", np.arange(len(outputs)))
        return Simulated(rows, outputs, 0 * outputs, draws.targets, draws.blocks)

    def evaluate(self, fits: Sequence[Fit], split: BagSplit, stream: Stream) -> list[Score]:
        scores = super().evaluate(fits, split, stream)
        if not isinstance(split, Bags):
            return scores
        shorts = (short_fraction(split, self.drawing.quota(fit.units)) for fit in fits)
        return [replace(score, short=short) for score, short in zip(scores, shorts, strict=True)]

    def _usual(self) -> Array:
        """The mean statistic of an item of each context."""
        ones = np.ones(len(self.problem.contexts))
        return self.sampler(self.problem.train, Stream.TRAIN).observe(ones)[0].mean(axis=0)

    def export(self, fit: Fit) -> dict[str, Array]:
        counts = self.observe(fit.units, self.problem.train, Stream.TRAIN)[1]
        return fit.arrays | {
            "quota": self.drawing.quota(fit.units),
            "wanted": self.drawing.wanted(fit.units),
            "usual_count": counts.sum(axis=1).mean(keepdims=True),
            **({"usual_item": self._usual()} if self.drawing.depths else {}),
            **self.items.arrays("item"),
            **self.output_scaling.arrays("target"),
        }


def _filled(sums: Array, counts: Array, wanted: Array, usual: Array) -> tuple[Array, Array]:
    """A model of samples knows only filled quotas, so a missing item is its expectation."""
    expected = (sums + usual) / (counts[..., None] + 1)
    full = np.broadcast_to(wanted, counts.shape).astype(np.float32)
    return (sums + (full - counts)[..., None] * expected).astype(np.float32), full


def count_notes(saved: SavedModel, bags: Bags) -> list[str]:
    """Say where what was collected left the plan."""
    wanted, differences = saved.arrays["quota" if "quota" in saved.arrays else "wanted"], []
    for name, count, sizes in zip(saved.meta["contexts"], wanted, bags.sizes.T, strict=True):
        sides = {"fewer": (sizes < count).sum(), "more": (sizes > count).sum()}
        found = [f"{n} of {len(sizes)} bags have {side}" for side, n in sides.items() if n]
        if found and np.isfinite(count):
            differences.append(f"{name!r} (planned {count:g}): {', '.join(found)}")
    note = f"Counts differ from the plan. {'; '.join(differences)}."
    return [f"{note} Fewer items mean more error than was reported."] if differences else []


def predict_bags(
    saved: SavedModel, bags: Bags, statistic: Statistic, outputs: Callable[[Array, Array], Array]
) -> Prediction:
    """Apply a model of sums and counts to what was collected."""
    arrays = saved.arrays
    sums, counts = observed = observe_collected(bags, statistic, arrays["wanted"])
    if "usual_item" in arrays:
        observed = _filled(sums, counts, arrays["wanted"], arrays["usual_item"])
    predicted = Scaling.restore(arrays, "target").undo(outputs(*observed))
    prediction = Prediction.linked(predicted, saved.meta["link"], count_notes(saved, bags))
    if "interval_half" not in arrays:
        return prediction
    # Precision is taken to grow evenly with the items, from that of the labels alone.
    part = np.minimum(
        counts.sum(axis=1, keepdims=True) / np.maximum(arrays["usual_count"], 1e-9), 1
    )
    error = np.minimum((arrays["interval_half"] / NORMAL_90) ** 2, arrays["variance"]) + 1e-300
    return replace(
        prediction, doubt=1 / (part / error + (1 - part) / (arrays["variance"] + 1e-300)) - error
    )
