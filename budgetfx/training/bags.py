"""What learners on bags share: fixed draws of each split, and scoring on them."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from budgetfx.measurement.sampled import (
    Pool,
    Sampler,
    Statistic,
    draw,
    short_fraction,
    wanted_items,
)
from budgetfx.models.scaling import Scaling
from budgetfx.problem import Array, BagGenerator, BagProblem, Bags
from budgetfx.training.learner import Fit, Learner, Setup, Stream
from budgetfx.training.score import Score, Tally

Split = Bags | BagGenerator

# Rows drawn from each split. Generated bags are all new, so more of them keep sharpening a loss;
# stored bags only repeat.
GENERATED_ROWS = {Stream.TRAIN: 8_192, Stream.VALIDATION: 16_384, Stream.TEST: 32_768}
STORED_ROWS = {Stream.TRAIN: 4_096, Stream.VALIDATION: 2_048, Stream.TEST: 8_192}


class BagLearner(Learner[Split]):
    placements = 5
    stack_size = 16
    # Not a method: the samplers would then hold the learner in a cycle, and keep its draws in
    # memory long after a job has ended.
    statistic: Statistic

    def __init__(self, problem: BagProblem, setup: Setup) -> None:
        super().__init__(problem, setup)
        sample = Pool(draw(problem.train, 2_048, setup.seed_of(Stream.SHARED), every_bag=False), 1)
        train = problem.train
        items = sample.items[sample.held]
        self.items = Scaling.of_items(train.items if isinstance(train, Bags) else items)
        self.targets = Scaling.of_targets(sample.targets, problem.loss)
        self.features = items.shape[1]
        self._samplers: dict[tuple[int, Stream], tuple[Split, Sampler]] = {}

    @abstractmethod
    def outputs(self, arrays: dict[str, Array], sums: Array, counts: Array) -> Array:
        """Standardised predictions, or logits."""

    @cached_property
    def output_scaling(self) -> Scaling:
        return self.targets.of_outputs(self.problem.loss)

    def goal(self, targets: Array) -> Array:
        """Targets as the outputs are trained against them."""
        return self.output_scaling.apply(targets)

    def sampler(self, split: Split, stream: Stream) -> Sampler:
        key = id(split), stream
        if key not in self._samplers:
            rows = (STORED_ROWS if isinstance(split, Bags) else GENERATED_ROWS)[stream]
            draws = draw(split, rows, self.setup.seed_of(stream))
            self._samplers[key] = split, Sampler(draws, self.statistic)
        return self._samplers[key][1]

    def observe(self, units: Array, split: Split, stream: Stream) -> tuple[Array, Array]:
        return self.sampler(split, stream).observe(wanted_items(self.problem.contexts, units))

    def quick_fits(self, plans: Array) -> list[Fit]:
        """Models that are good enough to compare plans by."""
        return self.fit(plans)

    def evidence(self, fits: Sequence[Fit]) -> list[Score]:
        """Losses on every bag that may choose a plan.

        Stored bags are few, and luck in which ones validate would outweigh the slight flattery of
        training bags, which all plans share.
        """
        train, validation = self.problem.train, self.problem.validation
        held_out = self._score(fits, validation, Stream.VALIDATION)
        if not isinstance(train, Bags):
            return held_out
        return list(map(Score.over_blocks, self._score(fits, train, Stream.TRAIN), held_out))

    def _score(self, fits: Sequence[Fit], split: Split, stream: Stream) -> list[Score]:
        draws = self.sampler(split, stream).draws
        outputs = [
            self.outputs(fit.arrays, *self.observe(fit.units, split, stream)) for fit in fits
        ]
        tally = Tally(len(fits), draws.blocks, self.problem.loss)
        tally.add(slice(None), self.output_scaling.undo(np.stack(outputs)), draws.targets)
        if not isinstance(split, Bags):
            return tally.scores()
        return [
            replace(
                score, short=short_fraction(draws, wanted_items(self.problem.contexts, fit.units))
            )
            for score, fit in zip(tally.scores(), fits, strict=True)
        ]

    def export(self, fit: Fit) -> dict[str, Array]:
        return fit.arrays | {
            "wanted": wanted_items(self.problem.contexts, fit.units),
            **self.items.arrays("item"),
            **self.output_scaling.arrays("target"),
        }
