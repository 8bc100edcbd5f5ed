"""The plots of one run: each is drawn if the run has its table."""

from collections.abc import Callable

from matplotlib.figure import Figure

from budgetfx.display import error_plots, loss_plots, map_plots, plan_plots
from budgetfx.display.canvas import BLUE, histogram, new_figure
from budgetfx.display.wording import shorten
from budgetfx.results.result import Result


def _predictions(result: Result) -> Figure:
    table = result.tables["predictions"]
    name = next(name for name in table if name not in result.summary.get("keys", ("bag", "time")))
    figure, axes = new_figure(2.8)
    if table[name].dtype.kind in "fiu":
        histogram(axes, table[name], BLUE)
    else:
        counts = table[name].value_counts().head(12)
        axes.bar(range(len(counts)), counts, color=BLUE)
        axes.set_xticks(range(len(counts)), [shorten(label, 12) for label in counts.index])
    axes.set(title="Predictions", xlabel=shorten(name, 60), ylabel="count")
    return figure


# The plot's name, the table that it needs, and how it is drawn.
PLOTS: tuple[tuple[str, str, Callable[[Result], Figure | None]], ...] = (
    ("plan", "plan", plan_plots.plan),
    ("map", "purchases", map_plots.positions),
    ("error_map", "sites", map_plots.error_map),
    ("held_out", "held_out", error_plots.held_out),
    ("targets", "targets", error_plots.targets),
    ("periods", "periods", error_plots.periods),
    ("failures", "failures", error_plots.failures),
    ("frontier", "frontier", loss_plots.frontier),
    ("compare", "compare", loss_plots.compare),
    ("sensitivity", "sensitivity", plan_plots.sensitivity),
    ("gains", "gains", plan_plots.gains),
    ("stability", "stability", plan_plots.stability),
    ("trials", "trials", loss_plots.trials),
    ("curves", "curves", loss_plots.curves),
    ("predictions", "predictions", _predictions),
)


def figures(result: Result) -> dict[str, Figure | None]:
    return {name: plot(result) for name, table, plot in PLOTS if len(result.tables.get(table, ()))}
