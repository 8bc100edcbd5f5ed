"""Whether new readings look like a log's. Rows of a log are alike in runs and in seasons, so each
statistic is judged against those of the log's own windows of the same length.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtr

from budgetfx.core.arrays import Array
from budgetfx.kernels.two_sample import tested
from budgetfx.measurement.holes import filled
from budgetfx.measurement.watch import STUCK_ROWS, longest_runs

WINDOWS = 160
FEWEST_APART = 8  # windows that do not overlap; longer new data are cut into pieces
MOST_PIECES, MOST_ROWS, MOST_VALUES = 12, 600, 20_000  # a longer window is thinned evenly
LOCATIONS = 5
# What can be wrong with one sensor, when its figure is low and when it is high.
FAULTS = (
    ("reads low", "reads high"),
    ("varies less", "varies more"),
    ("follows the others more closely", "follows the others less closely"),
    ("", "is dead"),
    ("", "is stuck"),
)
LEAST_SPREADS = np.array([1e-3, 1e-3, 1e-3, 0.03, 0.03])  # a log may have no hole or run at all


class Fault(NamedTuple):
    sensor: int
    how: str
    p_value: float


@dataclass(frozen=True)
class Drift:
    p_value: float
    embedding_p_value: float
    statistic: float
    null: Array  # that of each window of the log
    window: int  # rows
    location: Array  # where the two differ most, in the sensors' units
    excess: float  # above 0 if more of the new rows lie there
    faults: list[Fault]


def compare_with_log(log: Array, new: Array, alpha: float, rng: np.random.Generator) -> Drift:
    """Both are rows x sensors, in time order, with NaN for a hole."""
    length = min(len(new), len(log) // FEWEST_APART)
    rows = min(length, MOST_ROWS, max(MOST_VALUES // log.shape[1], 40))
    inside = np.linspace(0, length - 1, rows).round().astype(int)
    count = min(-(-len(new) // length), MOST_PIECES)
    starts = np.unique(np.linspace(0, len(log) - length, WINDOWS).round().astype(int))
    ends = np.linspace(len(new) - length, 0, count).round().astype(int)
    frame = pd.DataFrame(log[:: -(-len(log) // 100_000)])
    centre, scale = (
        frame.mean().fillna(0).to_numpy(),
        frame.std().replace(0, 1).fillna(1).to_numpy(),
    )
    windows = (
        np.concatenate([new[ends[:, None] + inside], log[starts[:, None] + inside]]) - centre
    ) / scale
    values, vectors = np.linalg.eigh(frame.corr().fillna(0).to_numpy())
    values = np.maximum(values, 1e-4)
    correlation, judge = (vectors * values) @ vectors.T, _Judge(count, len(log) / length)

    # Each window meets rows from the rest of the log. Whitened, one sensor's fault stands out.
    others = rng.integers(len(log) - length, size=(len(windows), rows))
    others[count:] += length * (others[count:] >= starts[:, None])
    others[:count] = rng.integers(len(log), size=(count, rows))
    whiten, precision = (vectors / np.sqrt(values)) @ vectors.T, np.linalg.inv(correlation)
    x, y = (_whole(precision, one) @ whiten for one in ((log[others] - centre) / scale, windows))
    found = tested(x, y, LOCATIONS, rng)
    worst = int(found.statistic[:count].argmax())
    embedding = judge.p_value(np.log(found.statistic + LOCATIONS))

    faults, sensors = list[Fault](), list(range(log.shape[1]))
    while sensors:  # one fault shows in its neighbours too, so each is set aside in turn
        fault = _worst_sensor(windows[..., sensors], correlation[np.ix_(sensors, sensors)], judge)
        faults.append(
            fault._replace(sensor=sensors.pop(fault.sensor), p_value=min(2 * fault.p_value, 1))
        )
        if faults[-1].p_value >= alpha:
            break
    return Drift(
        p_value=min(2 * embedding, faults[0].p_value),
        embedding_p_value=embedding,
        statistic=float(found.statistic[worst]),
        null=found.statistic[count:],
        window=length,
        location=centre + scale * np.linalg.solve(whiten, found.locations[worst, 0]),
        excess=float(found.excess[worst, 0]),
        faults=[fault for fault in faults if fault.p_value < alpha],
    )


class _Judge(NamedTuple):
    pieces: int  # of the new data, whose statistics come before the log's
    apart: float  # how many windows the log holds side by side

    def scores(self, figures: Array, least: Array | float = 1e-9) -> Array:
        null = pd.DataFrame(figures[self.pieces :].reshape(len(figures) - self.pieces, -1))
        mean, spread = (
            part.to_numpy().reshape(figures.shape[1:]) for part in (null.mean(), null.std())
        )
        return np.nan_to_num(
            (figures - mean) / np.maximum(spread, least) / np.sqrt(1 + 1 / self.apart)
        )

    def tail(self, score: float) -> float:
        return float(stdtr(self.apart - 1, -score))

    def p_value(self, statistics: Array, beyond: float | None = None) -> float:
        """The part of the windows that are as extreme, or Student's tail where those run out."""
        beyond = (
            self.tail(self.scores(statistics)[: self.pieces].max()) if beyond is None else beyond
        )
        as_extreme = np.mean(statistics[self.pieces :] >= statistics[: self.pieces].max())
        return float(min(self.pieces * max(as_extreme, beyond), 1))


def _whole(precision: Array, windows: Array) -> Array:
    return filled(precision, windows.reshape(-1, len(precision))).reshape(windows.shape)


def _worst_sensor(windows: Array, correlation: Array, judge: _Judge) -> Fault:
    precision, holes = np.linalg.inv(correlation), np.isnan(windows)
    surprise = np.where(
        holes, np.nan, _whole(precision, windows) @ precision / np.sqrt(precision.diagonal())
    )
    seen = np.where((counts := (~holes).sum(axis=1)) > 5, counts, np.nan)

    def moments(values: Array) -> tuple[Array, Array]:
        mean = np.nansum(values, axis=1) / seen
        return mean, np.log(np.nansum((values - mean[:, None]) ** 2, axis=1) / seen + 1e-3)

    # The weather moves every sensor at once, so each is taken beside the rest.
    (mean, unexplained), spread = moments(surprise), moments(windows)[1]
    if len(precision) > 1:
        rest = np.nansum(spread, axis=1, keepdims=True) - np.nan_to_num(spread)
        spread = spread - rest / np.maximum(np.isfinite(spread).sum(axis=1, keepdims=True) - 1, 1)
    runs = np.stack(list(map(longest_runs, windows)))
    stuck = runs * (runs >= STUCK_ROWS) / windows.shape[1]
    figures = np.stack([mean, spread, unexplained, holes.mean(axis=1), stuck], axis=2)
    scores = judge.scores(figures, LEAST_SPREADS)
    scores[..., -2:] = scores[..., -2:].clip(0)
    largest = np.abs(scores).max(axis=(1, 2))
    piece = int(largest[: judge.pieces].argmax())
    own = scores[piece]
    # A sensor that is dead or stuck is the cause, however loudly its neighbours differ.
    plain = (own[:, -2:] > 5) & (figures[piece, :, -2:] > 0.2)
    sensor = int((np.square(own).sum(axis=1) + 1e12 * plain.any(axis=1)).argmax())
    kind = int((np.abs(own[sensor]) + 1e12 * np.append([0, 0, 0], plain[sensor])).argmax())
    beyond = 2 * 3 * len(precision) * judge.tail(largest[piece])
    return Fault(sensor, FAULTS[kind][int(own[sensor, kind] > 0)], judge.p_value(largest, beyond))
