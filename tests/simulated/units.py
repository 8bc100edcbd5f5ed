"""A plain simulation of single units, which shares no code with the product's measurement."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from budgetfx.core.arrays import Array


def unit_readings(
    truth: Array, units: Sequence[int], fields: Mapping[str, float], seed: int
) -> list[Array]:
    """Return rows x units for each column of `truth`, all of one instrument; NaN is an outage."""
    rng, (rows, _), get = np.random.default_rng(seed), truth.shape, defaultdict(float, fields)

    def wander(count: int) -> Array:
        kept = get["persistence"]
        return lfilter(
            [(1 - kept**2) ** 0.5], [1, -kept], rng.normal(size=(rows + 99, count)), axis=0
        )[99:]

    common, found = wander(1), []
    for values, count in zip(truth.T[:, :, None], units, strict=True):
        own = (1 - get["shared"] - get["common"]) ** 0.5 * wander(count)
        error = get["common"] ** 0.5 * common + get["shared"] ** 0.5 * wander(1) + own
        reading = values + np.hypot(get["error"], get["relative_error"] * values) * error
        found.append(
            np.where(rng.random(reading.shape) < fields.get("availability", 1), reading, np.nan)
        )
    return found


def collected(
    log: pd.DataFrame, plan: pd.DataFrame, catalogue: pd.DataFrame, seed: int
) -> pd.DataFrame:
    """The mean of the units that report, for each funded COLUMN/INSTRUMENT."""
    funded, means = plan[plan["units"] > 0], {}
    for number, (name, fields) in enumerate(catalogue.set_index("instrument").iterrows()):
        own = funded[funded["context"].str.endswith(f"/{name}")]
        truth = log[own["context"].str.removesuffix(f"/{name}")].to_numpy()
        each = unit_readings(truth, own["units"], fields.dropna().to_dict(), 100 * seed + number)
        means |= {
            context: pd.DataFrame(one).mean(axis=1)
            for context, one in zip(own["context"], each, strict=True)
        }
    return pd.DataFrame(means)


def smooth_field(rows: int, seed: int, sites: int = 3) -> pd.DataFrame:
    """Correlated sites near 30 that change slowly, and a target that is their weighted sum."""
    rng = np.random.default_rng(seed)
    waves = lfilter([0.19**0.5], [1, -0.9], rng.normal(size=(rows, sites + 1)), axis=0)
    frame = pd.DataFrame(30 + 8 * waves[:, :1] + 6 * waves[:, 1:], columns=list("abcdefgh"[:sites]))
    return frame.assign(y=frame.to_numpy() @ np.linspace(0.5, 0.2, sites) + rng.normal(size=rows))
