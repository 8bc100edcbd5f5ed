"""Many runs as one result, whose table `runs` has a row for each."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from budgetfx.core.nesting import dotted
from budgetfx.results.result import Result

# The tables that are stacked across runs; the others can be as long as the data.
STACKED = ("plan", "compare", "match", "frontier")
MAIN_SETTINGS = 4  # so many differing settings all fit on a terminal
MAIN_FIGURES = (
    "loss",
    "loss_se",
    "uniform_loss",
    "greedy_loss",
    "accuracy",
    "extra_cost",
    "cut_off",
    "p_value",
)


def merge(runs: Mapping[str, Result], notes: Sequence[str] = ()) -> Result:
    """Merge runs, given by the name of their folder."""
    settings = pd.DataFrame([_settings(run) for run in runs.values()], index=list(runs))
    hashes = pd.Series([run.data_hash[:8] for run in runs.values()], index=settings.index)
    if _data_changed(settings, hashes):
        settings["data_hash"] = hashes
        notes = [*notes, "The data changed between some runs; data_hash tells them apart."]
    differing = [key for key in settings if settings[key].nunique(dropna=False) > 1]
    varied = _telling_apart(settings[differing])
    figures = pd.DataFrame([_scalars(run.summary) for run in runs.values()], index=list(runs))
    table = settings[differing].join(figures.drop(columns=differing, errors="ignore"))
    table = table.sort_values(varied, key=_comparable).reset_index(names="job")
    tables = {"runs": table}
    for name in STACKED:
        parts = {job: runs[job].tables[name] for job in table["job"] if name in runs[job].tables}
        if parts:
            stacked = pd.concat(parts, names=["job", None]).reset_index("job")
            tables[name] = table[["job", *varied]].merge(stacked, on="job")
    first, *others = runs.values()
    said_by_all = [note for note in first.notes if all(note in run.notes for run in others)]
    return Result(
        verb="report",
        summary=_summary(table, varied, differing if len(differing) <= MAIN_SETTINGS else varied),
        tables=tables,
        notes=(*notes, *said_by_all),
        config={key: value for key, value in _settings(first).items() if key not in differing},
    )


def _settings(run: Result) -> dict[str, Any]:
    flat = {"verb": run.verb, "version": run.version, **dotted(run.config)}
    return {key: _scalar(value) for key, value in flat.items()}


def _data_changed(settings: pd.DataFrame, hashes: pd.Series) -> bool:
    """Whether runs that name the same data have different hashes."""
    sources = settings.filter(regex=r"^(dataset\.|budget\.plan$|run$|data$|reference$|verb$)")
    return len(sources.assign(hash=hashes).drop_duplicates()) > len(sources.drop_duplicates())


def _telling_apart(settings: pd.DataFrame) -> list[str]:
    """Return the keys without those that follow from others, as model.width may from model.name."""
    kept: list[str] = []
    groups = 1
    # Seeds go last: runs are pooled over them, so they must not stand for any other setting.
    for key in sorted(settings, key=lambda key: key.endswith("seed")):
        if (count := len(settings[[*kept, key]].drop_duplicates())) > groups:
            kept, groups = [*kept, key], count
    return kept


def _comparable(column: pd.Series) -> pd.Series:
    return column.astype(str) if column.dtype == object else column


def _scalar(value: Any) -> Any:
    return f"[{','.join(map(str, value))}]" if isinstance(value, list) else value


def _scalars(summary: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in summary.items() if not isinstance(value, list | dict)}


def _summary(table: pd.DataFrame, varied: list[str], shown: list[str]) -> dict[str, Any]:
    main = [name for name in MAIN_FIGURES if name in table]
    summary: dict[str, Any] = {"runs": len(table), "varied": varied}
    if "assumed_noise" in table and table["assumed_noise"].notna().any():
        if table["assumed_noise"].nunique(dropna=False) == 1:
            summary["assumed_noise"] = float(table["assumed_noise"].iloc[0])
        else:
            main.append("assumed_noise")
    if "model_based" in table:
        summary["model_based"] = True
    summary["main_columns"] = ["job", *shown, *main]
    if "extra_cost" in table:
        summary["extra_cost_median"] = float(table["extra_cost"].median())
        summary["extra_cost_mean"] = float(table["extra_cost"].mean())
        summary["cut_off_runs"] = int(table["cut_off"].fillna("").astype(bool).sum())
    return summary
