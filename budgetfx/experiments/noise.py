"""Turn a co-location log into a catalogue of instruments, all but the prices."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from budgetfx.core.errors import DataError, SettingError
from budgetfx.core.names import quoted
from budgetfx.core.problem import AMBIENT_FIELDS
from budgetfx.datasets.colocation import Colocation
from budgetfx.display.view import View
from budgetfx.experiments.job import verb
from budgetfx.measurement.colocation import Errors, SideBySide, errors_of, estimate
from budgetfx.results.result import Result

VIEW = View(
    main_file="instruments.csv",
    terminal=("instruments",),
    plots="noise_plots",
    folded=("spread", "averaging"),
)
CATALOGUE = (
    *("error", "relative_error", "shared", "common", *AMBIENT_FIELDS),
    *("persistence", "availability", "gain", "offset"),
)
UNBOUNDED = ("gain", "offset")
STRETCHES, UNIT_GROUPS = 12, 8  # each left out in turn, for the intervals
LEVELS, MOST_AVERAGED = 8, 8  # of the plots


@verb
def noise(dataset: Colocation) -> Result:
    """Return the table "instruments", which `dataset.instruments` takes once it has prices."""
    if not isinstance(dataset, Colocation):
        raise SettingError("`noise` takes dataset=colocation: a row for each reading of each unit.")
    log, names, notes = dataset.side_by_side()

    def measured(log: SideBySide) -> pd.DataFrame:
        with np.errstate(invalid="ignore", divide="ignore"):
            return pd.DataFrame(estimate(log, len(names)), names).reindex(columns=CATALOGUE)

    found = measured(log)
    usable = found["error"].notna() & ~(found["gain"] <= 0)
    if not usable.all():
        why = "too few readings beside another's, or readings that do not rise with the reference"
        notes.append(f"Left out for {why}: {quoted(found.index[~usable])}.")
        if not usable.any():
            raise DataError(f"Nothing can be measured, for {why}. Check dataset.reference.")
    estimates = _with_intervals(found.drop(columns=list(AMBIENT_FIELDS)), log, measured)
    catalogue = found[usable].map(lambda value: float(f"{value:.4g}"))
    # Rounding must not take the parts of the variance past the whole.
    parts = ["shared", "common", *AMBIENT_FIELDS]
    catalogue[parts] = np.trunc(found[parts] * 1e4) / 1e4
    catalogue = catalogue.drop(
        columns=[name for name in AMBIENT_FIELDS if found[name].isna().all()]
    )
    catalogue = catalogue.assign(max=np.nan).rename_axis("instrument").reset_index()
    catalogue.insert(1, "cost", np.nan)
    each = {name: errors_of(log, i) for i, name in enumerate(names) if usable[name]}
    tables = {
        "instruments": catalogue,
        "estimates": estimates[estimates["instrument"].isin(list(each))].reset_index(drop=True),
        "spread": pd.concat(
            [_spread(e).assign(instrument=n) for n, e in each.items()], ignore_index=True
        ),
    }
    if log.truth is not None:
        tables["averaging"] = pd.concat(
            [_averaging(e).assign(instrument=n) for n, e in each.items()], ignore_index=True
        )
    summary = {"instruments": len(each), "units": len(log.site), "steps": len(log.steps)}
    return Result(
        verb="noise", summary=summary, tables=tables, notes=(*notes, *_limits(log, found[usable]))
    )


def _with_intervals(
    found: pd.DataFrame, log: SideBySide, measured: Callable[[SideBySide], pd.DataFrame]
) -> pd.DataFrame:
    """95% intervals from two jackknives, over stretches of time and over units."""
    rows, units = np.arange(len(log.steps)), np.arange(len(log.site))
    stretch = rows * min(STRETCHES, len(rows)) // len(rows)
    turn = pd.Series(units).groupby(log.instrument).cumcount().to_numpy() % UNIT_GROUPS
    samples = (
        [log.take(rows[stretch != i], units) for i in np.unique(stretch)],
        [log.take(rows, units[turn != i]) for i in np.unique(turn) if turn.any()],
    )
    variance = found * 0
    for own in filter(None, samples):
        spread = pd.concat([measured(one) for one in own if one.readings.size] or [found]).groupby(
            level=0
        )
        variance += (
            (spread.var(ddof=0) * (spread.count() - 1)).fillna(0).loc[found.index, found.columns]
        )
    table = pd.DataFrame({"value": found.stack(), "reach": (variance**0.5).stack()}).dropna()
    table = table.rename_axis(["instrument", "field"]).reset_index()
    reach = stdtrit(STRETCHES - 1, 0.975) * table.pop("reach")
    part = table["field"].isin(("shared", "common", "persistence", "availability"))
    low, high = table["value"] - reach, table["value"] + reach
    return table.assign(
        low=low.where(table["field"].isin(UNBOUNDED), low.clip(0)),
        high=high.mask(part, high.clip(upper=1)),
    )


def _spread(errors: Errors) -> pd.DataFrame:
    """The error at each of a few levels of the truth."""
    cells = pd.DataFrame(
        {"level": errors.levels.ravel(), "error": errors.values.ravel() ** 2}
    ).dropna()
    means = cells.groupby(np.ceil(cells["level"].rank(pct=True) * LEVELS)).mean()
    return means.assign(error=means["error"] ** 0.5)


def _averaging(errors: Errors) -> pd.DataFrame:
    """The error that the mean of n units at one site really had."""
    values = pd.DataFrame(errors.values[:, errors.site == np.bincount(errors.site).argmax()])
    rng, counts = np.random.default_rng(0), range(1, min(values.shape[1], MOST_AVERAGED) + 1)
    order = rng.permutation(values.shape[1])
    orders = [np.roll(order, turn) for turn in range(min(len(order), 40))]
    squares = [
        pd.concat([values[own[:n]].mean(axis=1) ** 2 for own in orders]).mean() for n in counts
    ]
    return pd.DataFrame({"units": counts, "error": np.sqrt(squares)})


def _limits(log: SideBySide, found: pd.DataFrame) -> list[str]:
    notes = ["Fill in each cost in instruments.csv. Persistence holds at this time step."]
    if log.truth is None:
        return [
            *notes,
            "Without a reference, no error that the units share can show. So these errors are too "
            "low by that part, and shared and common are blank. Give dataset.reference.",
        ]
    notes.append(
        "Errors are those left after calibrating by gain and offset, which `predict` applies to "
        "raw readings. They include the reference's own error."
    )
    if not log.site.any():
        notes.append(
            "One site cannot tell shared from common, so all of it is under shared. If its cause "
            "would reach every site, as weather does, move it to common and clear ambient."
        )
    if len(lone := found.index[found["shared"].isna()]):
        notes.append(f"With one unit at a site, nothing shows what units share: {quoted(lone)}.")
    return notes
