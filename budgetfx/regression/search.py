"""The second stage of a kernel model, and the search for the width and outer kernel."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from budgetfx.core.arrays import Array
from budgetfx.core.weights import part_of
from budgetfx.kernels.catalog import RADIAL
from budgetfx.kernels.frequencies import draw_frequencies
from budgetfx.regression.embedding import Ladder
from budgetfx.regression.ridge import Design, RidgeFit, RidgePath, RidgeSums
from budgetfx.regression.settings import KernelModel

# Each list starts with the outer width, in median distances, at which item widths are screened.
OUTER_WIDTHS = {"gaussian": (2.0, 0.5, 1.0, 4.0), "exponential": (4.0,), "matern32": (1.0, 4.0)}
NAMED_OUTER_WIDTHS = (2.0, 0.25, 0.5, 1.0, 4.0, 8.0)
LANDMARKS = 160  # rows that stand for all, where there are many
SKETCHED_FREEDOM = 0.6  # of the landmarks; a fit that uses more may have been held back by them


@dataclass(frozen=True)
class Outer:
    """A kernel on mean embeddings."""

    kernel: str = "linear"
    width: float = 1.0  # in `unit`s
    unit: float = 1.0  # the median distance between training embeddings

    def design(self, products: Array, norms: Array, reference_norms: Array) -> Design:
        """Apply it, given inner products with the training rows and both sides' squared norms."""
        if self.kernel == "linear":
            return Design(products, norms)
        squared = _distances(products, norms, reference_norms) / (self.width * self.unit) ** 2
        return Design(RADIAL[self.kernel].profile(squared, np), np.ones(len(norms)))

    def frequencies(self, dimension: int, count: int, rng: np.random.Generator) -> Array | None:
        """Return the frequencies of a second stage of Fourier features, if it needs one."""
        if self.kernel == "linear":
            return None
        return draw_frequencies(self.kernel, dimension, count, rng) / (self.width * self.unit)


@dataclass(frozen=True)
class Candidate:
    """One width and outer kernel, fitted."""

    index: int  # among the widths
    outer: Outer
    fit: RidgeFit

    def design(self, grams: Ladder, rows: Array, train: Array) -> Design:
        return _design(self.outer, grams[self.index], rows, train)


def search(
    grams: Ladder,
    targets: Array,
    model: KernelModel,
    *,
    train: Array | None = None,
    validation: Array | None = None,
    choice_only: bool = False,
) -> list[Candidate]:
    """Return the best linear and the best nonlinear candidate that were tried, the better first.

    Only the `train` rows are fitted. They are judged by leave-one-out, or by `validation` rows.
    With `choice_only`, the fits are good enough to rank by but not to predict with.
    """
    fitted = np.arange(len(targets)) if train is None else train
    weights = part_of(grams.inputs.importance, fitted)

    def exactly(index: int, outer: Outer) -> Candidate:
        gram, held_out = _design(outer, grams[index], fitted, fitted).values, None
        if validation is not None:
            held_out = _design(outer, grams[index], validation, fitted), targets[validation]
        path = RidgePath.dual(gram, targets[fitted], weights)
        return Candidate(index, outer, path.fit(model.penalty, held_out))

    def roughly(index: int, outer: Outer) -> Candidate:
        """Nystrom's method: every row is fitted, by its kernel against a few."""
        columns = _design(outer, grams[index], fitted, fitted[marks(index)]).values
        values, axes = np.linalg.eigh(columns[marks(index)])
        kept = values > max(1e-10 * values[-1], -10 * values[0], 1e-300)
        sums = RidgeSums(targets[fitted], weights)
        sums.add(columns @ (axes * kept / np.sqrt(np.where(kept, values, 1))), slice(None))
        return Candidate(index, outer, sums.path().fit(model.penalty))

    sketched = len(fitted) >= 3 * LANDMARKS
    some = np.random.default_rng(0).permutation(len(fitted))[:LANDMARKS]

    @cache
    def marks(index: int) -> list[int]:
        return _landmarks(grams[index], fitted, some[: LANDMARKS // 2].tolist())

    @cache
    def unit(index: int) -> float:
        return _median_distance(grams[index], fitted, fitted[some] if sketched else fitted)

    widths = range(grams.first)
    if sketched and validation is None and len(widths) + len(set(_outers(model))) > 2:
        best, *others = _ranked(grams, model, widths, unit, roughly)
        if best.fit.ridge.freedom < SKETCHED_FREEDOM * LANDMARKS:
            return [best if choice_only else exactly(best.index, best.outer), *others]
        widths = range(best.index, best.index + 1)  # more freedom favours no wider kernel
    return _ranked(grams, model, widths, unit, exactly)


def _ranked(
    grams: Ladder,
    model: KernelModel,
    widths: range,
    unit: Callable[[int], float],
    fit: Callable[[int, Outer], Candidate],
) -> list[Candidate]:
    """Screen `widths` and narrower ones, then outer kernels at the best, then its neighbours."""
    best: dict[bool, Candidate] = {}

    @cache
    def attempt(index: int, kernel: str, width: float) -> None:
        linear = kernel == "linear"
        tried = fit(index, Outer() if linear else Outer(kernel, width, unit(index)))
        if linear not in best or tried.fit.score < best[linear].fit.score:
            best[linear] = tried

    def ranked() -> list[Candidate]:
        return sorted(best.values(), key=lambda candidate: candidate.fit.score)

    outers = _outers(model)
    for index in range(widths.start, len(grams.widths)):
        if index not in widths and ranked()[0].index < index - 1:
            break  # narrower widths have stopped paying
        if model.outer in ("auto", "linear"):
            attempt(index, "linear", 1.0)
        if outers:
            attempt(index, *outers[0])
    if outers:
        index = best[False].index
        for outer in outers:
            attempt(index, *outer)
        for beside in sorted({max(index - 1, 0), min(index + 1, len(grams.widths) - 1)}):
            attempt(beside, best[False].outer.kernel, best[False].outer.width)
    return ranked()


def _landmarks(gram: Array, rows: Array, marks: list[int]) -> list[int]:
    """Add the rows that are farthest from any mark, since a few odd ones can decide a loss."""
    norms = np.diagonal(gram)[rows]
    apart = _distances(gram[np.ix_(rows, rows[marks])], norms, norms[marks]).min(axis=1)
    while len(marks) < LANDMARKS:
        marks = [*marks, new := int(apart.argmax())]
        apart = np.minimum(apart, norms + norms[new] - 2 * gram[rows[new], rows])
    return marks


def _median_distance(gram: Array, rows: Array, others: Array) -> float:
    """Return the median distance between embeddings that differ, or 1 if none do."""
    norms = np.diagonal(gram)
    squared = _distances(gram[np.ix_(rows, others)], norms[rows], norms[others])
    apart = squared[squared > 1e-12 * norms[rows].max()]
    return float(np.sqrt(np.median(apart))) if len(apart) else 1.0


def _outers(model: KernelModel) -> list[tuple[str, float]]:
    if model.outer == "linear":
        return []
    grids = OUTER_WIDTHS if model.outer == "auto" else {model.outer: NAMED_OUTER_WIDTHS}
    return [(name, model.outer_width or width) for name, grid in grids.items() for width in grid]


def _design(outer: Outer, gram: Array, rows: Array, train: Array) -> Design:
    norms = np.diagonal(gram)
    return outer.design(gram[np.ix_(rows, train)], norms[rows], norms[train])


def _distances(products: Array, norms: Array, reference_norms: Array) -> Array:
    return np.maximum(norms[:, None] + reference_norms - 2 * products, 0)
