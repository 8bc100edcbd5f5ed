"""The mean-embedding test of Jitkrittum, Szabo, Chwialkowski and Gretton (2016).

With z_i = [k(x_i, v_j) - k(y_i, v_j)] over J locations, the statistic is
n mean(z)' (cov(z) + gamma I)^-1 mean(z). The locations and the Gaussian kernel's width maximise it
on half of the rows, and the other half is tested. Arrays are tests x rows x columns throughout.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtrc

from budgetfx.core.arrays import Array, as_array
from budgetfx.core.checks import require_positive, require_seed
from budgetfx.core.errors import DataError

GAMMA = 1e-5
STEPS, PACE = 30, 0.1
WIDTHS = (1.0, 0.5, 0.25, 0.1)  # tried at the start, times the root of the number of columns
REACH = 4.0  # standard deviations, within which a location stays
TUNING_ROWS = 5_000
FEWEST_ROWS = 20


@dataclass(frozen=True)
class TwoSample:
    p_value: float  # from chi-squared, so for independent rows
    statistic: float
    locations: Array  # locations x columns, in the data's units; the most telling comes first
    excess: Array  # for each, how much more of y than of x lies near it
    width: float  # in standard deviations of the columns
    column: Any  # the one that differs most by itself: its name, or else its place


class Tested(NamedTuple):
    statistic: Array
    locations: Array
    excess: Array
    width: Array


def mean_embedding_test(x: Any, y: Any, *, locations: int = 5, seed: int = 0) -> TwoSample:
    """Test whether two samples of independent rows share a distribution, and say where not."""
    require_positive("", locations=locations)
    require_seed("seed", seed)
    names = list(x.columns) if hasattr(x, "columns") else None
    if names and hasattr(y, "columns"):
        if set(names) != set(y.columns):
            raise DataError("The two samples must have the same columns.")
        y = y[names]
    samples = [as_array(one).astype(float).reshape(len(one), -1) for one in (x, y) if len(one)]
    if len(samples) < 2 or (count := min(map(len, samples))) < max(FEWEST_ROWS, 4 * locations):
        raise DataError(f"Each sample needs at least {max(FEWEST_ROWS, 4 * locations)} rows.")
    if samples[0].shape[1] != samples[1].shape[1] or not all(np.isfinite(s).all() for s in samples):
        raise DataError("The two samples must have the same columns, and no NaN or infinity.")
    rng = np.random.default_rng(seed)
    pair = np.stack([one[rng.permutation(len(one))[:count]] for one in samples])
    centre, scale = pair.mean(axis=(0, 1)), pair.std(axis=(0, 1))
    pair = (pair - centre) / np.where(scale > 0, scale, 1)
    statistic, found, excess, width = (
        part[0] for part in tested(pair[:1], pair[1:], locations, rng)
    )
    column = int(_by_column(*pair[:, None]).argmax())
    return TwoSample(
        float(chdtrc(locations, statistic)),
        float(statistic),
        centre + scale * found,
        excess,
        float(width),
        names[column] if names else column,
    )


def tested(x: Array, y: Array, count: int, rng: np.random.Generator) -> Tested:
    """Tune on the even rows, and test on the odd ones. Columns are in standard units."""
    halves = [one[:, ::2][:, :TUNING_ROWS].astype(np.float32) for one in (x, y)]
    both, each = np.concatenate(halves, axis=1), np.arange(len(x))
    axes = _on_axes(halves[0], halves[1], count)
    starts = ((axes, 1), (axes, STEPS), (_on_rows(both, count, rng), STEPS))
    scores, places, widths = map(
        np.stack, zip(*(_tuned(both, *one) for one in starts), strict=True)
    )
    # Each coordinate that is tuned gains about 1 by luck, and blurs what the locations show.
    scores[1:] -= count * x.shape[2] / halves[0].shape[1]
    best = scores.argmax(axis=0)
    places, widths = places[best, each], widths[best, each]
    rest = np.concatenate([x[:, 1::2], y[:, 1::2]], axis=1)
    score, z, _ = _score(_kernel(rest, np.square(rest).sum(2), places, widths)[0])
    order = np.argsort(-np.square(z.mean(axis=2)) / (z.var(axis=2) + GAMMA), axis=1)
    places, excess = (part[each[:, None], order] for part in (places, -z.mean(axis=2)))
    return Tested(score * z.shape[2], places, excess, widths)


def _kernel(both: Array, norms: Array, places: Array, widths: Array) -> tuple[Array, Array]:
    """Its values and their exponents, tests x locations x rows."""
    squared = norms[:, None] - 2 * places @ both.mT + np.square(places).sum(2)[..., None]
    squared *= 0.5 / widths[:, None, None] ** 2
    return np.exp(-np.minimum(squared, 50)), squared


def _score(values: Array) -> tuple[Array, Array, Array]:
    """The statistic over n, z, and the score's gradient in z."""
    z = np.subtract(*np.split(values, 2, axis=2))
    mean = z.mean(axis=2, keepdims=True)
    apart = z - mean
    covariance = apart @ apart.mT / (z.shape[2] - 1) + GAMMA * np.eye(z.shape[1], dtype=z.dtype)
    solved = np.linalg.solve(covariance, mean)
    return (solved * mean).sum(axis=(1, 2)), z, 2 / z.shape[2] * solved * (1 - solved.mT @ apart)


def _tuned(both: Array, places: Array, steps: int) -> tuple[Array, Array, Array]:
    """Adam's ascent from the best of a few widths. Return the best score, locations and width."""
    norms, unit = np.square(both).sum(2), np.full(len(both), both.shape[2] ** 0.5, np.float32)
    tried = [_score(_kernel(both, norms, places, unit * part)[0])[0] for part in WIDTHS]
    widths = unit * np.array(WIDTHS, np.float32)[np.argmax(tried, axis=0)]
    best = [np.full(len(both), -np.inf), places.copy(), widths.copy()]
    first = second = np.float32(0)
    for step in range(1, steps + 1):
        values, exponents = _kernel(both, norms, places, widths)
        score, _, slope = _score(values)
        better = score > best[0]
        for kept, own in zip(best, (score, places, widths), strict=True):
            kept[better] = own[better]
        pull = np.concatenate([slope, -slope], axis=2) * values
        moves = (pull @ both - pull.sum(axis=2, keepdims=True) * places) / widths[
            :, None, None
        ] ** 2
        gradient = np.column_stack(
            [moves.reshape(len(both), -1), 2 * (pull * exponents).sum((1, 2))]
        )
        first, second = 0.8 * first + 0.2 * gradient, 0.95 * second + 0.05 * gradient**2
        # One step size for all coordinates, or the many that hold only noise would move as far.
        sizes = np.sqrt(second / (1 - 0.95**step)) + 1e-20
        sizes[:, :-1] = sizes[:, :-1].max(axis=1, keepdims=True) / 2
        change = PACE * first / (1 - 0.8**step) / sizes
        places = np.clip(places + change[:, :-1].reshape(places.shape), -REACH, REACH)
        widths = widths * np.exp(change[:, -1])
    return best[0], best[1], best[2]


def _by_column(x: Array, y: Array) -> Array:
    """How far each column alone differs, in its mean, its spread or its shape."""
    total = np.zeros((len(x), x.shape[2]))
    for shape in (
        np.tanh,
        lambda v: np.exp(-(v**2) / 4),
        lambda v: np.cos(3 * v),
        lambda v: np.sin(3 * v),
    ):
        z = shape(x) - shape(y)
        total += z.mean(axis=1) ** 2 / (z.var(axis=1) + GAMMA)
    return total


def _on_axes(x: Array, y: Array, count: int) -> Array:
    """Both sides of the columns that differ most, and the middle."""
    ranked, places = (
        np.argsort(-_by_column(x, y), axis=1),
        np.zeros((len(x), count, x.shape[2]), np.float32),
    )
    for i in range(count - (count > 2)):
        turn, rank = divmod(i // 2, x.shape[2])
        places[np.arange(len(x)), i, ranked[:, rank]] = (
            (-1) ** i * min(1 + x.shape[2] ** 0.5 / 2, REACH) / (1 + turn)
        )
    return places


def _on_rows(both: Array, count: int, rng: np.random.Generator) -> Array:
    """Near rows of each sample; on a row, a narrow kernel would find only that row."""
    places = both[:, rng.choice(both.shape[1], count, replace=False)]
    return np.clip(places + 0.1 * rng.standard_normal(places.shape, np.float32), -REACH, REACH)
