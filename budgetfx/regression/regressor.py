"""Ridge regression on mean embeddings, from tuning to a saved model."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from budgetfx.core.arrays import Array
from budgetfx.core.errors import DataError
from budgetfx.core.saved import Prediction
from budgetfx.kernels.fourier import point_features
from budgetfx.kernels.inputs import Inputs, Samples
from budgetfx.regression.calibration import Calibration
from budgetfx.regression.embedding import FEATURES, Embedding, Ladder
from budgetfx.regression.ridge import Design, Ridge, RidgeFit, RidgeSums
from budgetfx.regression.search import Outer, search
from budgetfx.regression.settings import FourierFeatures, SetKernel

SEARCH_ROWS = 1000  # beyond this, kernels are chosen on a random subset
PENALTY_ROWS = 4000  # rows whose leave-one-out errors choose the penalty of a streamed fit
BATCH_ROWS = 2048  # whose features are held at once
THINNED_BAGS = 200  # of each size, enough to place a 90% quantile
THINNED_SIZES = (1, 4, 16, 64, 256, 1024)
MIN_ROWS = 3


@dataclass(frozen=True)
class FeatureMap:
    """From inputs to the design of the ridge regression."""

    embedding: Embedding
    width: float
    outer: Outer
    reference: Samples | Array | None = None  # the training rows, in the dual
    reference_norms: Array | None = None
    outer_frequencies: Array | None = None  # the second stage of Fourier features, in the primal

    @classmethod
    def of_fourier(
        cls,
        embedding: Embedding,
        width: float,
        outer: Outer,
        model: FourierFeatures,
        rng: np.random.Generator,
    ) -> "FeatureMap":
        sizes = model.features or FEATURES, (model.outer_features or FEATURES) // 2
        return cls(embedding, width, outer, outer_frequencies=outer.frequencies(*sizes, rng))

    def design(self, inputs: Inputs) -> Design:
        if self.reference is None or self.reference_norms is None:
            return Design(self.second_stage(self.embedding.vectors(inputs, [self.width])[0]))
        products, norms = self.embedding.against(inputs, self.reference, self.width)
        return self.outer.design(products, norms, self.reference_norms)

    def second_stage(self, vectors: Array) -> Array:
        if self.outer_frequencies is None:
            return vectors
        return point_features(vectors, self.outer_frequencies.astype(vectors.dtype))


class Tuned(NamedTuple):
    features: FeatureMap
    fit: RidgeFit
    scored: Array  # the rows for which `fit` has left-out errors


@dataclass(frozen=True)
class KernelRegressor:
    """A fitted model."""

    features: FeatureMap
    ridge: Ridge
    calibration: Calibration

    def predict(self, inputs: Inputs) -> Prediction:
        parts = [self.ridge.predict(self.features.design(inputs.take(b))) for b in batches(inputs)]
        mean, variance = (np.concatenate(part) for part in zip(*parts, strict=True))
        return self.calibration.apply(mean, variance, inputs.sizes)

    def choices(self) -> dict[str, Any]:
        """Return what was chosen, under the names of the settings that would fix it."""
        outer, penalties = self.features.outer, (self.ridge.ridges / self.ridge.count).tolist()
        return {
            "width": self.features.width,
            "outer": outer.kernel,
            "outer_width": None if outer.kernel == "linear" else outer.width,
            "penalty": penalties[0] if len(penalties) == 1 else penalties,
        }


def calibrate(fit: RidgeFit, sizes: Array, classes: bool) -> Calibration:
    """Return a calibration for new bags of the sizes that the scored ones have."""
    return Calibration.fit(*fit.left_out(), sizes, fit.targets, classes)


def batches(inputs: Inputs) -> Iterator[slice]:
    return (slice(at, at + BATCH_ROWS) for at in range(0, len(inputs), BATCH_ROWS))


def fit_regressor(
    inputs: Inputs,
    targets: Array,
    model: SetKernel | FourierFeatures,
    *,
    classes: bool = False,
    seed: int = 0,
    device: str = "cpu",
) -> KernelRegressor:
    """Tune, fit and calibrate; `targets` is rows x outputs, one-hot for classes."""
    tuned = tune(inputs, targets, model, seed=seed, device=device)
    return with_error_bars(tuned, inputs, classes, seed)


def with_error_bars(tuned: Tuned, inputs: Inputs, classes: bool, seed: int) -> KernelRegressor:
    features, fit, scored = tuned
    seen = inputs.take(scored)
    cases = [(*fit.left_out(), seen.sizes, fit.targets)]
    if isinstance(seen, Samples):
        # Small bags are imitated by drawing from large ones. A draw can lose the one item that
        # decides a class, so for classes only sizes that the data lack are imitated.
        rng = np.random.default_rng(seed)
        for size in THINNED_SIZES:
            larger = np.flatnonzero(seen.sizes >= 2 * size)
            if len(larger) and not (classes and size >= seen.sizes.min()):
                larger = larger[seen.sizes[larger] >= np.median(seen.sizes[larger])]
                rows = rng.permutation(larger)[:THINNED_BAGS]
                thinned = seen.take(rows).thin(size, rng)
                left_out = fit.predict_without(rows, features.design(thinned))
                cases.append((*left_out, thinned.sizes, fit.targets[rows]))
    mean, variance, sizes, truth = (np.concatenate(part) for part in zip(*cases, strict=True))
    calibration = Calibration.fit(mean, variance, sizes, truth, classes)
    # A bag that has only one item may be easier or harder than one item out of many.
    for mean, variance, sizes, truth in cases:
        calibration = calibration.holding_for(
            *(part[sizes == 1] for part in (mean, variance, truth))
        )
    return KernelRegressor(features, fit.ridge, calibration)


def tune(
    inputs: Inputs,
    targets: Array,
    model: SetKernel | FourierFeatures,
    *,
    seed: int,
    device: str,
    predicts: bool = True,
) -> Tuned:
    """Choose the kernels and the penalty, and fit every row.

    Unless it `predicts`, only the left-out errors are wanted.
    """
    if len(inputs) < MIN_ROWS:
        raise DataError(f"Fitting needs at least {MIN_ROWS} bags, and there are {len(inputs)}.")
    rng = np.random.default_rng([seed, 1])
    embedding = Embedding.fit(inputs, model, seed, device)
    widths, order = embedding.widths(model), rng.permutation(len(inputs))
    searched = np.sort(order[:SEARCH_ROWS])
    grams = Ladder(embedding, inputs.take(searched), widths)
    # The ladder's later features round unlike those of new bags, and a close fit learns rounding.
    refits = len(inputs) > SEARCH_ROWS or (predicts and isinstance(model, FourierFeatures))
    candidates = search(grams, targets[searched], model, choice_only=refits)
    best, width = candidates[0], widths[candidates[0].index]
    if len(inputs) > SEARCH_ROWS and isinstance(model, FourierFeatures):
        # A second stage is only approximate, so a close linear runner-up may yet beat it.
        outers = [best.outer] + [
            each.outer
            for each in candidates[1:]
            if each.outer.kernel == "linear" and each.fit.error < best.fit.error + 0.25
        ]
        maps = [FeatureMap.of_fourier(embedding, width, one, model, rng) for one in outers]
        return _stream(maps, inputs, targets, np.sort(order[:PENALTY_ROWS]), model.penalty)
    if refits:
        grams = Ladder(embedding, inputs, [width])
        fixed = replace(model, outer=best.outer.kernel, outer_width=best.outer.width)
        best = search(grams, targets, fixed)[0]
    norms = np.diagonal(grams[best.index]).copy()
    reference = embedding.reference(inputs, width) if predicts else None
    features = FeatureMap(embedding, width, best.outer, reference, norms)
    return Tuned(features, best.fit, np.arange(len(inputs)))


def _stream(
    maps: list[FeatureMap], inputs: Inputs, targets: Array, scored: Array, penalty: float | None
) -> Tuned:
    """Fit second stages that share a first, in one pass over the items, and keep the best."""
    kept, sums = (
        np.isin(np.arange(len(inputs)), scored),
        [RidgeSums(targets, inputs.importance) for _ in maps],
    )
    for batch in batches(inputs):
        vectors = maps[0].embedding.vectors(inputs.take(batch), [maps[0].width])[0]
        for features, moments in zip(maps, sums, strict=True):
            moments.add(features.second_stage(vectors), kept[batch])
    fits = (moments.path().fit(penalty) for moments in sums)
    features, fit = min(zip(maps, fits, strict=True), key=lambda pair: pair[1].error)
    return Tuned(features, fit, scored)
