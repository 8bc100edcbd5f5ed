"""Repeated cross-validation of a kernel model and its baselines."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from budgetfx.core.arrays import Array
from budgetfx.core.saved import Prediction
from budgetfx.core.score import Score
from budgetfx.core.weights import part_of, relative
from budgetfx.kernels.inputs import Inputs, Samples, inverse_or_zero, trimmed_moments
from budgetfx.regression.embedding import (
    AUTO_EXACT_BAGS,
    Embedding,
    Ladder,
    exact_work,
    resolve_model,
)
from budgetfx.regression.regressor import calibrate, fit_regressor
from budgetfx.regression.ridge import Design, RidgeSums
from budgetfx.regression.search import search
from budgetfx.regression.settings import FourierFeatures, SetKernel

FRESH_WORK = 1e9  # up to this much in all, each fold computes its own kernel
FOURIER_ITEM_WORK = 1500  # one item's features, counted in pairs of items


@dataclass(frozen=True)
class Task:
    """Labelled inputs, and what every fit to them shares."""

    inputs: Inputs
    targets: Array
    classes: bool
    seed: int
    device: str

    def losses(self, predicted: Array, rows: Array) -> Array:
        """Return each row's squared error or log loss."""
        if self.classes:
            return -np.log(np.maximum((predicted * self.targets[rows]).sum(axis=1), 1e-15))
        return ((predicted - self.targets[rows]) ** 2).mean(axis=1)

    def score(self, values: Array, rows: Array | slice = slice(None)) -> Score:
        """The weighted mean of a value for each of the rows, with its standard error."""
        weights = relative(part_of(self.inputs.importance, rows), len(values))
        return Score(weights * values, weights)


@dataclass(frozen=True)
class Fold:
    repeat: int
    number: int
    train: Array
    test: Array
    validation: Array | None  # chooses the kernel and penalty, in place of leave-one-out
    anchors: tuple[int, ...]  # rows outside `test` that scale the features, if `train` does not


FoldMethod = Callable[[Fold], Prediction]


def deal(
    task: Task,
    model: SetKernel | FourierFeatures,
    folds: int,
    repeats: int,
    *,
    validate: bool = False,
) -> list[Fold]:
    """Deal rows into folds, evenly by class; with `validate`, the next fold tunes each fit.

    Held-out rows must not set the features' scale, yet a kernel for every fold's own scale can be
    dear. Then half of folds 0 and 1 stay put across repeats, and whichever half is not held out
    sets the scale, so that two kernels serve every fold.
    """
    rng, count = np.random.default_rng([task.seed, 2]), len(task.targets)
    strata = task.targets.argmax(axis=1) if task.classes else np.zeros(count)
    place = np.argsort(np.lexsort((rng.random(count), strata)))
    home = place % folds
    share = _work(task.inputs, model) * folds * repeats > FRESH_WORK and count >= 16 * folds
    anchored = (home < 2) & (place // folds % 2 == 0) & share
    anchors = [tuple(np.flatnonzero(anchored & (home == number)).tolist()) for number in (0, 1)]
    dealt = []
    for repeat in range(repeats):
        for number in range(folds):
            testing, validating = home == number, (home == (number + 1) % folds) & validate
            train, test = np.flatnonzero(~testing & ~validating), np.flatnonzero(testing)
            validation = np.flatnonzero(validating) if validate else None
            dealt.append(Fold(repeat, number, train, test, validation, anchors[number == 0]))
        for stratum in np.unique(strata):
            free = ~anchored & (strata == stratum)
            home[free] = rng.permutation(home[free])
    return dealt


def _work(inputs: Inputs, model: SetKernel | FourierFeatures) -> float:
    if not isinstance(inputs, Samples) or callable(model.kernel):
        return 0  # features that cost little, or a kernel with no scale
    if isinstance(model, SetKernel):
        return exact_work(inputs, model.kernel)
    return inputs.total * FOURIER_ITEM_WORK


def kernel_method(task: Task, model: SetKernel | FourierFeatures) -> FoldMethod:
    """Return the model, tuned inside each fold."""
    inputs = task.inputs

    @lru_cache(maxsize=2)
    def grams_scaled_by(rows: tuple[int, ...]) -> Ladder:
        scaling = inputs.take(np.array(rows, dtype=int))
        embedding = Embedding.fit(scaling, model, task.seed, task.device)
        return Ladder(embedding, inputs, embedding.widths(model))

    def predict(fold: Fold) -> Prediction:
        if len(inputs) > AUTO_EXACT_BAGS and fold.validation is None:
            return fit_regressor(
                inputs.take(fold.train),
                task.targets[fold.train],
                model,
                classes=task.classes,
                seed=task.seed,
                device=task.device,
            ).predict(inputs.take(fold.test))
        rows = fold.anchors or tuple(fold.train)
        grams = grams_scaled_by(() if callable(model.kernel) else rows)
        best = search(grams, task.targets, model, train=fold.train, validation=fold.validation)[0]
        calibration = calibrate(best.fit, inputs.sizes[fold.train], task.classes)
        raw = best.fit.ridge.predict(best.design(grams, fold.test, fold.train))
        return calibration.apply(*raw, inputs.sizes[fold.test])

    return predict


def baselines(task: Task) -> dict[str, FoldMethod]:
    """Return the methods that see no more of a bag than its mean; each is tuned within the fold."""

    def seen(fold: Fold) -> Array:
        return fold.train if fold.validation is None else np.union1d(fold.train, fold.validation)

    def mean_label(fold: Fold) -> Prediction:
        rows = seen(fold)
        total = relative(part_of(weights, rows), len(rows)) @ task.targets[rows]
        # One more case is shared by the classes, since a small fold may lack some.
        mean = (total + task.classes / len(total)) / (len(rows) + task.classes)
        return Prediction(np.tile(mean, (len(fold.test), 1)))

    means, sizes, weights = task.inputs.means(), task.inputs.sizes, task.inputs.importance

    def ridge_on_means(fold: Fold) -> Prediction:
        rows = seen(fold)
        centre, scale = trimmed_moments(means[rows])
        scaled = (means - centre) * inverse_or_zero(scale)
        moments = RidgeSums(task.targets[rows], part_of(weights, rows))
        moments.add(scaled[rows], slice(None))
        fit = moments.path().fit()
        raw = fit.ridge.predict(Design(scaled[fold.test]))
        return calibrate(fit, sizes[rows], task.classes).apply(*raw, sizes[fold.test])

    points = Samples.of(means, np.ones(len(means)), importance=weights)
    model = replace(resolve_model(None, points), outer="linear")
    on_means = kernel_method(replace(task, inputs=points), model)
    return {
        "mean label": mean_label,
        "ridge on means": ridge_on_means,
        "kernel ridge on means": lambda fold: on_means(
            replace(fold, train=seen(fold), validation=None, anchors=())
        ),
    }


@dataclass(frozen=True)
class HeldOut:
    """One method's held-out results."""

    losses: Array  # repeats x rows
    correct: Array  # repeats x rows, for classes
    first: Prediction  # of every row, in the first repeat
    seconds: float


def run_folds(task: Task, method: FoldMethod, folds: Iterable[Fold]) -> HeldOut:
    started = time.perf_counter()
    done = [(fold, method(fold)) for fold in folds]
    mean = np.zeros((done[-1][0].repeat + 1, *task.targets.shape))
    std = np.zeros_like(mean)
    for fold, prediction in done:
        mean[fold.repeat, fold.test] = prediction.mean
        std[fold.repeat, fold.test] = np.nan if prediction.std is None else prediction.std
    return HeldOut(
        np.stack([task.losses(each, np.arange(len(each))) for each in mean]),
        mean.argmax(axis=2) == task.targets.argmax(axis=1),
        Prediction(mean[0], None if task.classes else std[0]),
        time.perf_counter() - started,
    )
