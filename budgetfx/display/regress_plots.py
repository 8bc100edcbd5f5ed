"""The plots of `regress`."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from budgetfx.core.saved import NORMAL_90
from budgetfx.display import loss_plots
from budgetfx.display.canvas import BLUE, GREY, ORANGE, label_rows, log_axis, new_figure
from budgetfx.display.wording import shorten
from budgetfx.results.result import Result

MOST_POINTS, MOST_TARGETS, MOST_CLASSES = 400, 4, 20


def figures(result: Result) -> dict[str, Figure]:
    table, drawn = result.tables["predictions"], {"compare": loss_plots.compare(result)}
    if "accuracy" in result.summary:
        drawn["classes"] = _classes(table)
    elif "std" in table and "label" in table:
        drawn["predictions"] = _predictions(table[["prediction", "std", "label"]], "")
    else:
        names = table.columns[1 : 1 + table.shape[1] // 3]
        for number, name in enumerate(names[:MOST_TARGETS], 1):
            columns = table[[name, f"{name}_std", f"{name}_label"]]
            drawn[f"predictions_{number}"] = _predictions(columns, f" of {shorten(name, 40)}")
    if "bag_sizes" in result.tables:
        drawn["bag_sizes"] = _bag_sizes(result.tables["bag_sizes"], result.summary["enough_items"])
    return drawn


def _predictions(columns: pd.DataFrame, subject: str) -> Figure:
    prediction, std, label = columns.to_numpy()[:: -(-len(columns) // MOST_POINTS)].T
    figure, axes = new_figure(4)
    half = NORMAL_90 * std
    axes.vlines(label, prediction - half, prediction + half, color=BLUE, alpha=0.2, linewidth=1)
    axes.plot(label, prediction, ".", color=BLUE)
    axes.axline((label[0], label[0]), slope=1, color=GREY, linewidth=1)
    title = f"Held-out predictions{subject}, with 90% intervals"
    axes.set(title=title, xlabel="label", ylabel="prediction")
    return figure


def _classes(table: pd.DataFrame) -> Figure:
    right = (table["prediction"] == table["label"]).groupby(table["label"])
    counts = pd.DataFrame({"right": right.sum(), "all": right.size()}).nlargest(MOST_CLASSES, "all")
    figure, axes = new_figure(1.4 + 0.3 * len(counts))
    rows = np.arange(len(counts))
    axes.barh(rows, counts["right"], 0.7, color=BLUE, label="right")
    axes.barh(
        rows,
        counts["all"] - counts["right"],
        0.7,
        left=counts["right"],
        color=ORANGE,
        label="wrong",
    )
    label_rows(axes, list(counts.index))
    figure.legend(loc="outside right center")
    axes.set(title="Held-out predictions by true class", xlabel="bags")
    return figure


def _bag_sizes(table: pd.DataFrame, enough: int) -> Figure:
    figure, axes = new_figure()
    errors = 2 * table["validation_loss_se"]
    axes.errorbar(table["items"], table["validation_loss"], errors, fmt="o-", color=BLUE)
    axes.axvline(enough, color=GREY, linestyle=":", label="smallest size within the tolerance")
    log_axis(axes.xaxis)
    axes.set_ylim(bottom=0)
    axes.legend()
    axes.set(
        title="How many items per bag?",
        xlabel="most items kept of each bag",
        ylabel="leave-one-out loss ± 2 standard errors",
    )
    return figure
