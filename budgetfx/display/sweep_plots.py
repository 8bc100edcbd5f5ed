"""Plots across the runs of a sweep. Runs are pooled only if they differ in nothing but a seed."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from budgetfx.display.canvas import (
    BLUE,
    GREY,
    PALETTE,
    height_for,
    label_rows,
    log_axis,
    new_figure,
)
from budgetfx.display.wording import shorten
from budgetfx.results.result import Result

MAX_ROWS = 40
MAX_CONTEXTS = 24
BUDGET = "budget.total"


def figures(result: Result) -> dict[str, Figure | None]:
    runs = result.tables["runs"]
    keys = [key for key in result.summary["varied"] if not key.endswith("seed")]
    drawn: dict[str, Figure | None] = {}
    if "loss" in runs:
        scored = runs.dropna(subset="loss")
        drawn["losses"] = _against_budget(scored, keys) or _losses(scored, keys)
    if "extra_cost" in runs:
        drawn["extra_costs"] = _extra_costs(runs.dropna(subset="extra_cost"), keys)
    if "plan" in result.tables:
        drawn["shares"] = _shares(result.tables["plan"], keys)
    return drawn


def _labels(table: pd.DataFrame, keys: list[str]) -> pd.Series:
    """Return each row's values of `keys`, as one text."""
    values = table[keys].map(lambda value: "-" if pd.isna(value) else str(value).removesuffix(".0"))
    return values.agg(", ".join, axis=1) if keys else pd.Series("all runs", index=table.index)


def _against_budget(runs: pd.DataFrame, keys: list[str]) -> Figure | None:
    others = [key for key in keys if key != BUDGET]
    groups = runs.groupby(_labels(runs, others), sort=False)
    if BUDGET not in keys or "uniform_loss" not in runs or len(groups) > len(PALETTE):
        return None
    figure, axes = new_figure(3.8)
    for (label, rows), colour in zip(groups, PALETTE, strict=False):
        means = rows.groupby(BUDGET)[["loss", "uniform_loss"]].mean()
        name = f" {shorten(label, 36)}" if others else "plan"  # a leading _ would hide the label
        axes.plot(means["loss"], "o-", color=colour, label=name)
        axes.plot(means["uniform_loss"], "--", color=colour)
        axes.plot(rows[BUDGET], rows["loss"], ".", color=colour, alpha=0.4)
    axes.plot([], [], "--", color=GREY if others else BLUE, label="uniform")
    log_axis(axes.xaxis)
    axes.legend(title=", ".join(others))
    axes.set(title="Loss against budget", xlabel="budget", ylabel="test loss, mean over seeds")
    return figure


def _dots(runs: pd.DataFrame, keys: list[str], title: str) -> tuple[Figure, pd.Series]:
    """Return a chart with a row for each group of runs, and each run's row in it."""
    rows, names = pd.factorize(_labels(runs, keys))
    figure, axes = new_figure(height_for(min(len(names), MAX_ROWS)) + 0.3)
    label_rows(axes, list(names[:MAX_ROWS]))
    part = f"\nthe first {MAX_ROWS} of {len(names)}" if len(names) > MAX_ROWS else ""
    axes.set(title=title + part, ylabel=shorten(", ".join(keys), 40))
    return figure, pd.Series(rows, index=runs.index)


def _losses(runs: pd.DataFrame, keys: list[str]) -> Figure:
    figure, rows = _dots(runs, keys, "Loss of each run")
    axes = figure.axes[0]
    axes.plot(runs["loss"], rows, "o", color=BLUE, alpha=0.6, label="plan")
    if "uniform_loss" in runs:
        axes.plot(runs["uniform_loss"], rows, "x", color=GREY, label="uniform")
        figure.legend(loc="outside right upper")
    axes.set_xlabel("held-out loss")
    return figure


def _extra_costs(runs: pd.DataFrame, keys: list[str]) -> Figure:
    figure, rows = _dots(runs, keys, "Extra cost of uniform in each run")
    axes = figure.axes[0]
    for bound, marker in (("", "o"), ("more than", ">"), ("less than", "<")):
        chosen = runs["cut_off"].fillna("") == bound
        axes.plot(runs["extra_cost"][chosen], rows[chosen], marker, color=BLUE, alpha=0.6)
    axes.axvline(0, color=GREY, linewidth=1)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.set_xlabel("extra cost (a triangle is a bound)")
    return figure


def _shares(plans: pd.DataFrame, keys: list[str]) -> Figure:
    jobs = plans.drop_duplicates("job").set_index("job")
    group = plans["job"].map(_labels(jobs, keys))
    shares = plans.groupby([group, "context"], sort=False)["share"].mean().unstack(sort=False)
    shown = shares.iloc[:MAX_ROWS]
    shown = shown.loc[:, shown.columns.isin(shown.max().nlargest(MAX_CONTEXTS).index)]
    figure, axes = new_figure(height_for(len(shown)) + 1.1)
    image = axes.imshow(shown.to_numpy(float), cmap="Blues", vmin=0, aspect="auto")
    figure.colorbar(image, format=PercentFormatter(1, decimals=0))
    label_rows(axes, list(shown.index))
    names = [shorten(name, 16) for name in shown]
    axes.set_xticks(np.arange(len(names)), names, rotation=45, ha="right", rotation_mode="anchor")
    part = "" if shown.shape == shares.shape else "\npart of the table plan in merged.h5"
    axes.set(title=f"Share of the spend, mean over seeds{part}")
    axes.set_ylabel(shorten(", ".join(keys), 40))
    return figure
