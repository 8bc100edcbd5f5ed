"""Plots of where the error falls, and of what could make it worse."""

import pandas as pd
from matplotlib.dates import ConciseDateFormatter
from matplotlib.figure import Figure

from budgetfx.display.canvas import BLUE, GREY, RED, WIDTH, height_for, label_rows, new_figure
from budgetfx.display.plan_plots import MAX_BARS
from budgetfx.display.wording import shorten
from budgetfx.results.result import Result


def held_out(result: Result) -> Figure | None:
    table = result.tables["held_out"]
    if "target" not in table:
        return None
    groups = table.groupby("target", sort=False)
    figure = Figure(figsize=(WIDTH, 3.6 if len(groups) == 1 else 2.4), layout="constrained")
    panels = figure.subplots(1, len(groups), squeeze=False)[0]
    for axes, (name, rows) in zip(panels, groups, strict=True):
        axes.plot(rows["actual"], rows["predicted"], ".", color=BLUE, alpha=0.35, markersize=4)
        axes.axline((rows["actual"].mean(),) * 2, slope=1, color=GREY, linewidth=1)
        axes.set_xlabel(f"actual {shorten(name, 60 // len(groups))}")
    panels[0].set_ylabel("predicted")
    figure.suptitle(
        "Predicted against actual, on held-out data", x=0.08, ha="left", weight="bold", size=10
    )
    return figure


def targets(result: Result) -> Figure | None:
    table = result.tables["targets"].dropna(subset="loss")
    if len(table) < 2:
        return None
    shown = table.nlargest(MAX_BARS, "loss")
    figure, axes = new_figure(height_for(len(shown)))
    rows, kind = range(len(shown)), "target" if "sd" in shown else "class"
    if "sd" in shown:
        axes.barh(rows, shown["sd"], color="#dddddd", label="with no measurement")
        axes.barh(rows, shown["rmse"], 0.5, color=BLUE, label="with the plan")
        figure.legend(loc="outside lower right", ncols=2)
    else:
        axes.barh(rows, 1 - shown["accuracy"], color=BLUE)
    label_rows(axes, list(shown["target"]))
    part = "" if len(shown) == len(table) else f"\nthe worst {len(shown)} of {len(table):,}"
    axes.set_title(f"Error for each {kind}{part}")
    axes.set_xlabel("root mean squared error" if "sd" in shown else "part that is classed wrongly")
    return figure


def periods(result: Result) -> Figure:
    table, summary = result.tables["periods"], result.summary
    figure, axes = new_figure(2.8)
    places = pd.to_numeric(table["first"], errors="coerce")
    if places.hasnans:
        places = pd.to_datetime(table["first"], format="ISO8601", errors="coerce")
    axes.plot(places, table["loss"], ".-", color=BLUE, linewidth=1, markersize=4)
    axes.axhline(summary["loss"], color=GREY, linestyle="--", linewidth=1, label="overall")
    worst = table["period"] == summary["worst_period"]
    label = f"worst: {summary['worst_period']}"
    axes.plot(places[worst], table["loss"][worst], "o", color=RED, label=label)
    if places.dtype.kind == "M":
        axes.xaxis.set_major_formatter(ConciseDateFormatter(axes.xaxis.get_major_locator()))
    figure.legend(loc="outside lower right", ncols=2)
    axes.set(
        title="Loss in each period", ylabel="test loss", ylim=(min(0, table["loss"].min()), None)
    )
    return figure


def failures(result: Result) -> Figure:
    table = result.tables["failures"]
    shown = table.nlargest(MAX_BARS, "loss")
    figure, axes = new_figure(height_for(len(shown)) + 0.3)
    axes.barh(range(len(shown)), shown["loss"], 0.7, color=BLUE)
    axes.axvline(
        result.summary["loss"], color="black", linestyle="--", linewidth=1, label="none fails"
    )
    label_rows(axes, list(shown["context"]))
    figure.legend(loc="outside lower right")
    axes.set(title="Loss if one context stops reporting", xlabel="test loss")
    return figure
