"""Plots of loss: against budget, by method, by training step and by trial."""

import numpy as np
from matplotlib.figure import Figure

from budgetfx.display.canvas import (
    BLUE,
    GREY,
    METHOD_COLOURS,
    SKY,
    height_for,
    histogram,
    label_rows,
    log_axis,
    new_figure,
)
from budgetfx.display.wording import number
from budgetfx.results.result import Result


def frontier(result: Result) -> Figure:
    figure, axes = new_figure(3.9)
    table, summary = result.tables["frontier"], result.summary
    for method, rows in table.sort_values("budget").groupby("method", sort=False):
        colour, spread = METHOD_COLOURS.get(method), 2 * rows["loss_se"]
        axes.plot(rows["budget"], rows["loss"], "o-", color=colour, label=method, markersize=3)
        low, high = rows["loss"] - spread, rows["loss"] + spread
        axes.fill_between(rows["budget"], low, high, color=colour, alpha=0.1, linewidth=0)
        if "fitted_loss" in rows and not np.allclose(
            rows["fitted_loss"].fillna(rows["loss"]), rows["loss"], atol=0
        ):
            axes.plot(rows["budget"], rows["fitted_loss"], ":", color=colour, label="monotone fit")
    if (matched := summary.get("uniform_budget")) is not None:
        bound = summary.get("cut_off") or ""
        label = f"uniform matches at {bound} {number(matched)}".replace("  ", " ")
        marker = {"more than": ">", "less than": "<"}.get(bound, "D")
        ends = [summary["total"], matched], [summary["loss"]] * 2
        axes.plot(*ends, "k--", marker=marker, markevery=[1], linewidth=1, label=label)
    if (least := summary.get("least_budget")) is not None:
        label = f"least budget for loss {number(summary['wanted_loss'])}"
        axes.plot(least, summary["least_budget_loss"], "k*", markersize=10, label=label)
    log_axis(axes.xaxis)
    axes.legend()
    axes.set(title="Loss against budget", xlabel="budget", ylabel="test loss ± 2 standard errors")
    return figure


def compare(result: Result) -> Figure:
    table = result.tables["compare"]
    figure, axes = new_figure(height_for(len(table)) + 0.3)
    own = result.summary.get("model")  # `regress` sets its model against baselines
    colours = [METHOD_COLOURS.get(name, BLUE if name == own else GREY) for name in table["method"]]
    rows = range(len(table))
    axes.barh(rows, table["loss"], 0.7, xerr=2 * table["loss_se"], color=colours)
    label_rows(axes, list(table["method"]))
    axes.set(title="Loss by method", xlabel="held-out loss ± 2 standard errors")
    return figure


def curves(result: Result) -> Figure:
    table = result.tables["curves"]
    figure, axes = new_figure(3)
    for method, rows in table.groupby("method", sort=False):
        losses = rows.groupby("step")["validation_loss"].mean()
        axes.plot(losses, ".-", color=METHOD_COLOURS.get(method), label=method, markersize=4)
    if table["validation_loss"].max() > 10 * table["validation_loss"].min() > 0:
        log_axis(axes.yaxis)
    axes.legend()
    axes.set(title="Training of the scored models", xlabel="step", ylabel="validation loss")
    return figure


def trials(result: Result) -> Figure:
    figure, axes = new_figure(3)
    histogram(axes, result.tables["trials"]["loss"], SKY, "trials")
    if "compare" in result.tables:
        scored = result.tables["compare"].set_index("method")["loss"].to_dict()
    else:
        scored = {result.summary["method"]: result.summary["loss"]}
    for method, loss in scored.items():
        axes.axvline(loss, color=METHOD_COLOURS.get(method), label=method)
    figure.legend(loc="outside right upper")
    axes.set(title="Trials of Bayesian optimisation", xlabel="test loss", ylabel="trials")
    return figure
