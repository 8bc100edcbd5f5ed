"""The classical survey: the stratified mean, whose variance is known for any plan."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self, cast

import numpy as np
import pandas as pd

from budgetfx.core.arrays import Array
from budgetfx.core.errors import DataError, UnsupportedError
from budgetfx.core.names import quoted
from budgetfx.core.problem import Bags, Problem
from budgetfx.core.saved import Prediction, SavedModel
from budgetfx.core.score import Score, Simulated
from budgetfx.learners.learner import Fit, Learner, require_closed_form
from budgetfx.learners.parts.linear_objective import LinearObjective
from budgetfx.learners.parts.moments import SecondMoments
from budgetfx.learners.setup import Setup, Stream
from budgetfx.measurement.noise import GaussianNoise
from budgetfx.measurement.stratified import StratifiedSample, stratified_means, stratum_sizes

VAGUE = 1e6  # a prior variance, in those of one item, that adds nothing to even one


class StratifiedMean(Learner[Bags]):
    kind = "stratified_mean"
    stack_size, placements, gain_contexts = 512, 240, 500
    predicts_cases, knows_variance, expected = False, True, None

    def __init__(self, problem: Problem[Bags], setup: Setup) -> None:
        super().__init__(problem, setup)
        require_closed_form("linear", problem.loss)
        self.sampling, self.sizes = (
            cast(StratifiedSample, problem.measurement),
            stratum_sizes(problem.train),
        )
        self.means, self.terms = stratified_means(
            problem.train, self.sizes, self.sampling.population
        )
        self.members = (
            np.round(self.sizes) if self.sampling.population else np.full(len(self.sizes), np.inf)
        )
        every = self.terms.reshape(-1, len(self.sizes))
        self.variances = every if self.sampling.by_domain else every.mean(axis=0)[None]

    @property
    def linear(self) -> Self:
        return self

    @cached_property
    def objective(self) -> LinearObjective:
        """The mean variance, but for a constant, as greedy buying needs it."""
        terms, each = self.variances.mean(axis=0), np.ones(len(self.sizes))
        moments = SecondMoments(
            VAGUE * terms[:, None] ** 0.5, VAGUE * terms.sum(), gram=VAGUE * np.diag(each)
        )
        return LinearObjective(
            moments, GaussianNoise(np.arange(len(each)), each, 0 * each, each == 0)
        )

    def _parts(self, units: Array) -> Array:
        return 1 / np.clip(units, 1e-9, self.members) - 1 / self.members

    def fit_stack(self, owners: Sequence[Self], units: Array) -> list[Fit]:
        return [Fit(plan, {}) for plan in units]

    def evaluate(self, fits: Sequence[Fit], split: Bags, stream: Stream) -> list[Score]:
        return [
            Score((self.variances @ self._parts(fit.units)).max(keepdims=True), np.ones(1))
            for fit in fits
        ]

    def simulate(self, fit: Fit, split: Bags, stream: Stream, actual: Any = None) -> Simulated:
        raise UnsupportedError("One population has no cases to predict.")

    def tables(self, units: Array) -> dict[str, pd.DataFrame]:
        names = pd.MultiIndex.from_product(
            [self.problem.train.ids, self.problem.outputs], names=["domain", "target"]
        )
        figures = {
            "mean": self.means.ravel(),
            "standard_error": np.sqrt(self.terms @ self._parts(units)).ravel(),
        }
        return {"precision": pd.DataFrame(figures, names).reset_index()}

    def weight_norms(self, fit: Fit) -> Array:
        return self.sizes / self.sizes.sum()

    def export(self, fit: Fit) -> dict[str, Array]:
        return {"sizes": self.sizes, "members": self.members}


def predict(saved: SavedModel, collected: Bags, module: Any) -> Prediction:
    counts = collected.sizes.sum(axis=0)
    if lacking := [name for name, n in zip(saved.meta["contexts"], counts, strict=True) if not n]:
        raise DataError(
            f"A stratified mean needs items of every stratum, and has none of {quoted(lacking)}."
        )
    means, terms = stratified_means(collected, saved.arrays["sizes"])
    parts = np.maximum(1 / counts - 1 / saved.arrays["members"], 0)
    lone = [
        name
        for name, n, part in zip(saved.meta["contexts"], counts, parts, strict=True)
        if n == 1 and part
    ]
    notes = (
        (f"One item shows no spread, so the interval leaves out that of {quoted(lone)}.",)
        if lone
        else ()
    )
    return Prediction(means, np.sqrt(terms @ parts), notes=notes)
