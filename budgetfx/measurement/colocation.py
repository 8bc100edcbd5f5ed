"""An instrument's errors, measured from units that ran side by side.

Against a reference, the instrument is first calibrated: reading = offset + gain x truth + error.
Without one, the units' own mean stands for the truth, and what they share cannot show.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import least_squares, nnls

from budgetfx.core.arrays import Array
from budgetfx.core.problem import AMBIENT_FIELDS

REWEIGHTINGS = 4  # of the fit of variance against level; a squared error is as noisy as it is large


@dataclass(frozen=True)
class SideBySide:
    """Arrays are time steps x units, with NaN where there is no value."""

    readings: Array
    truth: Array | None
    due: Array  # whether the unit had been switched on
    steps: Array  # of each row
    instrument: Array  # of each unit, numbered from 0
    site: Array

    def take(self, rows: Array, units: Array) -> "SideBySide":
        cells = np.ix_(rows, units)
        truth = None if self.truth is None else self.truth[cells]
        own = self.steps[rows], self.instrument[units], self.site[units]
        return SideBySide(self.readings[cells], truth, self.due[cells], *own)


class Errors(NamedTuple):
    """Of one instrument's units, in the truth's units."""

    values: Array
    levels: Array
    site: Array
    calibration: dict[str, float]


class Sized(NamedTuple):
    values: Array
    sizes: Array  # the standard deviation that the fit gives each
    site: Array


def errors_of(log: SideBySide, instrument: int) -> Errors:
    own = log.instrument == instrument
    readings, site = log.readings[:, own], log.site[own]
    if log.truth is None:
        together = site[:, None] == site
        count = np.isfinite(readings) @ (1.0 * together)
        count[count < 2] = np.nan
        levels = np.nan_to_num(readings) @ together / count
        return Errors((readings - levels) * np.sqrt(count / (count - 1)), levels, site, {})
    truth = log.truth[:, own]
    both = np.isfinite(readings + truth)
    if both.sum() < 3 or not np.ptp(truth[both]):
        offset = _mean((readings - truth)[both])
        return Errors(readings - offset - truth, truth, site, {"gain": 1.0, "offset": offset})
    gain, offset = np.polyfit(truth[both], readings[both], 1)
    return Errors((readings - offset) / gain - truth, truth, site, {"gain": gain, "offset": offset})


def estimate(log: SideBySide, instruments: int) -> list[dict[str, float]]:
    """Return each instrument's fields of a catalogue; one that the log cannot tell is NaN."""
    each = [errors_of(log, instrument) for instrument in range(instruments)]
    found = [_sizes(errors) | errors.calibration for errors in each]
    # Each correlation is a mean product of errors over that of their standard deviations.
    sized = [
        Sized(
            errors.values,
            np.hypot(own["error"], own["relative_error"] * errors.levels),
            errors.site,
        )
        for errors, own in zip(each, found, strict=True)
    ]
    pairs = np.flatnonzero(np.diff(log.steps) == 1)
    for instrument, (fields, errors) in enumerate(zip(found, sized, strict=True)):
        own, products = (
            log.instrument == instrument,
            errors.values[pairs] * errors.values[pairs + 1],
        )
        sizes = errors.sizes[pairs] * errors.sizes[pairs + 1] + 0 * products
        fields["persistence"] = np.clip(_mean(products) / _mean(sizes), 0, 0.999)
        fields["availability"] = _mean(np.isfinite(log.readings[:, own])[log.due[:, own]])
        if log.truth is not None:
            near, far = (np.clip(_together(errors, errors, same), 0, 1) for same in (True, False))
            # Every new unit inherits the error of a calibration that was made on a few others.
            more = _calibration_variance(each[instrument]) / _mean(errors.values**2)
            near, far = ((part + more) / (1 + more) for part in (near, far))
            fields |= {"shared": np.maximum(near - np.nan_to_num(far), 0), "common": far}
            for name in ("error", "relative_error"):
                fields[name] *= np.sqrt(1 + more)
            errors.sizes[:] *= np.sqrt(1 + more)
    if log.truth is not None and instruments > 1:
        for fields, loading in zip(found, _ambient(sized, found), strict=True):
            fields |= dict(zip(AMBIENT_FIELDS, loading, strict=False))
        # Units of one instrument differ in their variance; how much is pooled over instruments.
        own = [np.log(pd.DataFrame(one.values**2).mean().dropna() + 1e-300) for one in each]
        doubts = np.nan_to_num(pd.Series([logs.var() for logs in own]).mean()) / np.maximum(
            list(map(len, own)), 1
        )
        variances = np.array([_mean(one.values**2) for one in each])
        known = np.flatnonzero(variances > 0).tolist()
        for i, factor in zip(known, _shrunk(variances[known], doubts[known]), strict=True):
            found[i] |= {name: found[i][name] * factor**0.5 for name in ("error", "relative_error")}
    return found


def _mean(values: Array) -> float:
    seen = values[np.isfinite(values)]
    return np.float64(seen.mean() if len(seen) else np.nan)


def _sizes(errors: Errors) -> dict[str, float]:
    seen = np.isfinite(errors.values)
    if not errors.values[seen].any():
        return dict.fromkeys(("error", "relative_error"), 0.0 if seen.any() else np.nan)
    squares, terms = errors.values[seen] ** 2, errors.levels[seen, None] ** np.array([0, 2])
    usual, fitted = terms.mean(axis=0) + 1e-300, np.full(len(squares), squares.mean())
    for _ in range(REWEIGHTINGS):
        parts = nnls(terms / usual / fitted[:, None], squares / fitted)[0] / usual
        fitted = terms @ parts + 1e-3 * squares.mean()
    # A plan's loss rests on the mean variance, so that is kept exact.
    error, relative = np.sqrt(parts * squares.mean() / (usual @ parts))
    return {"error": error, "relative_error": relative}


def _calibration_variance(errors: Errors) -> float:
    """What differences in gain and offset add for new units, beyond what the tested ones showed.

    With n units whose own lines lie a variance b from their common one, that line is b / (n - 1)
    from the instrument's, and the tested units look closer to it by as much again.
    """
    apart = []
    for values, levels in zip(errors.values.T, errors.levels.T, strict=True):
        if (seen := np.isfinite(values)).sum() > 2:
            terms = levels[seen, None] ** np.arange(2)
            apart.append(np.square(terms @ np.linalg.lstsq(terms, values[seen])[0]))
    return 2 * np.concatenate(apart).mean() / (len(apart) - 1) if len(apart) > 1 else 0.0


def _together(one: Sized, other: Sized, same_site: bool) -> float:
    """The correlation of two different units' errors, at one site or at two."""
    pairs = (one.site[:, None] == other.site) == same_site
    if one is other:
        np.fill_diagonal(pairs, False)
    products = np.nan_to_num(one.values).T @ np.nan_to_num(other.values)
    sizes = np.nan_to_num(one.sizes + 0 * one.values).T @ np.nan_to_num(
        other.sizes + 0 * other.values
    )
    return products[pairs].sum() / sizes[pairs].sum()


def _ambient(each: Sequence[Sized], found: Sequence[Mapping[str, float]]) -> Array:
    """Instruments x disturbances: loadings whose products come nearest to the correlations."""
    correlation = np.nan_to_num([[_together(one, other, True) for other in each] for one in each])
    most = np.nan_to_num(
        [fields["shared"] for fields in found], nan=0.99
    )  # a lone unit may share all
    count, pairs = min(len(AMBIENT_FIELDS), len(each) - 1), np.triu_indices(len(each), 1)
    values, vectors = np.linalg.eigh(correlation)

    def misfit(flat: Array) -> Array:
        loadings = flat.reshape(len(each), count)
        excess = np.maximum(np.square(loadings).sum(axis=1) - most, 0)
        apart = (loadings @ loadings.T - correlation)[pairs]
        return np.concatenate([apart, 10 * excess, 0.02 * flat])  # of equal fits, the smallest

    start = vectors[:, -count:] * np.sqrt(np.abs(values[-count:]) + 1e-3)
    loadings = least_squares(misfit, start.ravel()).x.reshape(len(each), count)
    loadings *= np.sqrt(np.minimum(1, most / (np.square(loadings).sum(axis=1) + 1e-300)))[:, None]
    loadings = loadings @ np.linalg.svd(loadings, full_matrices=False)[2].T  # the strongest first
    return loadings * np.where(loadings.sum(axis=0) < 0, -1, 1)


def _shrunk(variances: Array, doubts: Array) -> Array:
    """Factors that draw instruments' variances together, as far as their logarithms are in doubt.

    A plan buys whichever instrument looked best, and with few units that is partly luck.
    """
    logs = np.log(variances + 1e-300)
    if len(logs) < 3:
        return np.ones(len(logs))
    spread = max(logs.var(ddof=1) - doubts.mean(), doubts.mean() / 2) + 1e-300
    return np.exp(doubts / (doubts + spread) * (logs.mean() - logs))
