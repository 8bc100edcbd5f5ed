"""The kernel model of `regress`, fitted to the items that a plan collects.

As there, an item's context is one more feature, and the kernels are chosen by leave-one-out. Each
plan then has its own ridge, on many draws of every bag.
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.special import softmax

from budgetfx.core.arrays import Array
from budgetfx.core.nesting import dotted
from budgetfx.core.problem import BagProblem, Bags, Problem
from budgetfx.core.saved import Prediction, SavedModel
from budgetfx.core.score import Score, Simulated
from budgetfx.kernels.inputs import Samples, with_contexts
from budgetfx.learners.bags import predict_bags
from budgetfx.learners.learner import Fit, Surrogate, require_closed_form
from budgetfx.learners.rivalled import RivalledLearner
from budgetfx.learners.setup import Setup, Stream
from budgetfx.measurement.sampled import some_bags
from budgetfx.regression.calibration import sharpness
from budgetfx.regression.embedding import Embedding, Ladder
from budgetfx.regression.regressor import FeatureMap
from budgetfx.regression.ridge import RidgePath
from budgetfx.regression.search import search
from budgetfx.regression.settings import FourierFeatures
from budgetfx.regression.storage import as_plain, feature_map

# Fewer than in `regress`: every plan is a fit, and a few items leave more noise than these do.
FEATURES, OUTER_FEATURES = 128, 256
TUNING_BAGS, TUNING_ITEMS = 300, 24  # somewhat more items than a plan collects, for a clear signal
FOLDS = 4  # of whole bags, since the draws of one bag are too alike to leave out singly
PENALTIES = np.geomspace(1e-7, 1, 15)  # features have norm 1, so the last leaves only the mean


@dataclass(frozen=True, kw_only=True)
class Fourier(FourierFeatures):
    """Ridge regression on random Fourier features, whose work is linear in the number of items."""

    def learner(self, problem: Problem[Any], setup: Setup) -> "FourierLearner":
        return FourierLearner(problem, setup, self)


def embed(features: FeatureMap, count: int, items: Array, contexts: Array) -> Array:
    return features.embedding.of_items(with_contexts(items, contexts, count), features.width)


def mean_embedding(sums: Array, counts: Array) -> Array:
    return sums.sum(axis=1) / np.maximum(counts.sum(axis=1, keepdims=True), 1)


class FourierLearner(RivalledLearner):
    kind = "fourier"
    placements = 12

    def __init__(self, problem: BagProblem, setup: Setup, model: Fourier) -> None:
        super().__init__(problem, setup)
        require_closed_form("fourier", problem.loss)
        self.model = replace(
            model,
            features=model.features or FEATURES,
            outer_features=model.outer_features or OUTER_FEATURES,
        )
        self.map, self._held_out = self._tuned(), dict[bytes, Score]()
        self.statistic = partial(embed, self.map, len(problem.contexts))

    def _tuned(self) -> FeatureMap:
        seed = self.setup.seed_of(Stream.WEIGHTS)
        bags = some_bags(self.problem.train, TUNING_BAGS, TUNING_ITEMS, seed)
        rng = np.random.default_rng(seed)
        inputs = Samples.pooled(bags).thin(TUNING_ITEMS, rng)
        embedding = Embedding.fit(inputs, self.model, seed)
        widths = embedding.widths(self.model)
        best = search(Ladder(embedding, inputs, widths), bags.targets, self.model)[0]
        return FeatureMap.of_fourier(embedding, widths[best.index], best.outer, self.model, rng)

    def outputs(self, arrays: dict[str, Array], sums: Array, counts: Array) -> Array:
        return _outputs(self.map, arrays, sums, counts)

    def fit_stack(self, owners: Sequence[Self], units: Array) -> list[Fit]:
        return list(map(self._fit, units))

    def validate(self, plans: Iterable[Array]) -> list[Score]:
        """Validation bags are fitted too, so each bag is judged by the folds that lack it."""
        return [self._held_out[fit.units.tobytes()] for fit in self.fit(plans)]

    evidence = validate

    def _fit(self, units: Array) -> Fit:
        splits = (self.problem.train, Stream.TRAIN), (self.problem.validation, Stream.VALIDATION)
        means = np.vstack([mean_embedding(*self.observe(units, *split)) for split in splits])
        train, held = (self.sampler(*split).draws for split in splits)
        bags = np.concatenate([train.blocks, held.blocks + train.blocks.max() + 1])
        bags = np.unique(bags, return_inverse=True)[1]
        targets = np.vstack([train.targets, held.targets])
        design, goal = self.map.second_stage(means), self.targets.apply(targets)
        penalties = PENALTIES if self.model.penalty is None else np.array([self.model.penalty])
        path, scores = _cross_validated(design, goal, bags % FOLDS, penalties)

        losses = np.square(scores - goal).mean(axis=(1, 2))
        # A few bags cannot tell neighbouring penalties apart, and picking one would add their luck.
        belief = softmax(-0.5 * (bags.max() + 1) * np.log(losses + 1e-300))
        weights, scores = (
            np.tensordot(belief, part, 1) for part in (path.weights(penalties), scores)
        )
        intercept = path.intercept - path.centre @ weights
        if self.problem.loss.classes:
            prior = np.log(np.maximum(targets.mean(axis=0), 1e-4))
            factor = sharpness(scores, targets, prior)
            weights, intercept, scores = (
                factor * weights,
                factor * intercept + prior,
                factor * scores + prior,
            )
        each = np.concatenate(
            [np.full(len(d.blocks), len(set(d.blocks)) / len(d.blocks)) for d in (train, held)]
        )
        drawn = Simulated(bags, self.output_scaling.undo(scores), scores, targets, bags, each)
        self._held_out[units.tobytes()] = Score.over_blocks(drawn.score(self.problem.loss))
        return Fit(units, {"weights": weights, "intercept": intercept})

    def weight_norms(self, fit: Fit) -> Array:
        """The weights serve every context, so each is judged by how far it moves the outputs."""
        sums, counts = self.observe(fit.units, self.problem.train, Stream.TRAIN)
        whole, norms = self.outputs(fit.arrays, sums, counts), []
        for context in range(counts.shape[1]):
            others = sums.copy()
            others[:, context] = sums[:, context].mean(axis=0)
            norms.append(np.linalg.norm(self.outputs(fit.arrays, others, counts) - whole))
        return np.array(norms)

    def surrogate(self, owners: Sequence[Self], *, published: bool) -> Surrogate:
        from budgetfx.learners.parts.bag_surrogate import fixed_statistic

        width = self.model.features or FEATURES
        return fixed_statistic(self, len(owners), width, width**0.5)

    def export(self, fit: Fit) -> dict[str, Array]:
        plain, arrays = as_plain(self.map)
        return super().export(fit) | {"map": np.array(json.dumps(plain))} | dotted({"map": arrays})


def _cross_validated(
    design: Array, targets: Array, folds: Array, penalties: Array
) -> tuple[RidgePath, Array]:
    """Return the path of all rows, and penalties x rows x outputs from the folds that lack each."""
    centre = design.mean(axis=0)
    rows = np.hstack([np.ones((len(design), 1)), design - centre, targets])
    parts = [rows[folds == fold] for fold in range(folds.max() + 1)]
    sums, x = [part.T @ part for part in parts], slice(1, 1 + len(centre))

    def path(products: Array) -> RidgePath:
        count, mean = products[0, 0], products[0] / products[0, 0]
        scatter, y = products - count * np.outer(mean, mean), slice(x.stop, None)
        return RidgePath.primal(scatter[x, x], scatter[x, y], mean[x], mean[y], count)

    scores, whole = np.empty((len(penalties), *targets.shape)), np.sum(sums, axis=0)
    for fold, (part, own) in enumerate(zip(parts, sums, strict=True)):
        rest = path(whole - own)
        predicted = np.tensordot(rest.weights(penalties), part[:, x] - rest.centre, (1, 1))
        scores[:, folds == fold] = predicted.mT + rest.intercept
    return replace(path(whole), centre=centre), scores


def _outputs(features: FeatureMap, arrays: dict[str, Array], sums: Array, counts: Array) -> Array:
    design = features.second_stage(mean_embedding(sums, counts))
    return design @ arrays["weights"] + arrays["intercept"]


def predict(saved: SavedModel, collected: Bags, module: Any) -> Prediction:
    arrays = {key[4:]: value for key, value in saved.arrays.items() if key.startswith("map.")}
    features = feature_map(json.loads(str(saved.arrays["map"])) | arrays)
    statistic = partial(embed, features, collected.sizes.shape[1])
    return predict_bags(saved, collected, statistic, partial(_outputs, features, saved.arrays))
