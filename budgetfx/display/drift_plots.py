"""The plots of `drift`."""

import numpy as np
from matplotlib.figure import Figure

from budgetfx.display.canvas import BLUE, GREY, ORANGE, RED, WIDTH, log_axis, new_figure
from budgetfx.display.wording import shorten
from budgetfx.results.result import Result

MOST_SENSORS, ACROSS = 9, 3


def figures(result: Result) -> dict[str, Figure | None]:
    return {"readings": _readings(result), "windows": _windows(result)}


def _readings(result: Result) -> Figure:
    shown, bins = result.tables["sensors"].head(MOST_SENSORS), result.tables["histograms"]
    across = min(len(shown), ACROSS)
    down = -(-len(shown) // across)
    figure = Figure(figsize=(WIDTH, 0.8 + 1.8 * down), layout="constrained")
    for place, (name, how, location) in enumerate(shown[["sensor", "differs", "location"]].values):
        axes, own = figure.add_subplot(down, across, place + 1), bins[bins["sensor"] == name]
        edges = np.append(own["low"], own["high"].iloc[-1])
        axes.stairs(own["log"], edges, fill=True, color="#cccccc", label="the log, under the plan")
        axes.stairs(own["new"], edges, color=BLUE, linewidth=1.5, label="new data")
        axes.axvline(location, color=ORANGE, linestyle="--", label="where they differ most")
        axes.set_title(
            shorten(name, 24) + (f"\n{how}" if how else ""), color=RED if how else "black", size=9
        )
        axes.set_yticks([])
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def _windows(result: Result) -> Figure:
    figure, axes = new_figure(2.6)
    null, own = (
        result.tables["windows"]["statistic"].clip(1e-3),
        max(result.summary["statistic"], 1e-3),
    )
    bins = np.geomspace(0.9 * min(null.min(), own), 1.1 * max(null.max(), own), 40)
    axes.hist(null, bins.tolist(), color=GREY, alpha=0.5, label="windows of the log")
    axes.axvline(own, color=BLUE, linewidth=2, label="new data")
    log_axis(axes.xaxis)
    figure.legend(loc="outside lower right", ncols=2)
    axes.set(
        title="How unlike the whole log each stretch is",
        xlabel="mean-embedding statistic",
        ylabel="windows",
    )
    return figure
