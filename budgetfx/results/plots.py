"""Which plots a result gets, as PNG."""

from collections.abc import Callable

from matplotlib.figure import Figure

from budgetfx.results import loss_plots, plan_plots, sweep_plots
from budgetfx.results.canvas import BLUE, histogram, new_figure, png, style
from budgetfx.results.describe import noise_caveat, shorten
from budgetfx.results.result import Result


def _predictions(result: Result) -> Figure:
    table = result.tables["predictions"]
    name = next(name for name in table if name not in ("bag", "time"))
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
    ("map", "purchases", plan_plots.positions),
    ("frontier", "frontier", loss_plots.frontier),
    ("compare", "compare", loss_plots.compare),
    ("sensitivity", "sensitivity", plan_plots.sensitivity),
    ("gains", "gains", plan_plots.gains),
    ("stability", "stability", plan_plots.stability),
    ("trials", "trials", loss_plots.trials),
    ("curves", "curves", loss_plots.curves),
    ("predictions", "predictions", _predictions),
)
SHOW_LOSS = {"frontier", "compare", "gains", "trials", "curves", "losses", "extra_costs"}


def _figures(result: Result) -> dict[str, Figure | None]:
    if result.verb == "report":
        return sweep_plots.figures(result)
    if result.verb == "regress":
        from budgetfx.results import regress_plots

        return {"compare": loss_plots.compare(result), **regress_plots.figures(result)}
    return {
        name: plot(result) for name, table, plot in PLOTS if len(result.tables.get(table, ())) > 0
    }


def draw(result: Result) -> dict[str, bytes]:
    """Return each of the result's plots by name."""
    images, caveat = {}, noise_caveat(result.summary)
    with style():
        for name, figure in _figures(result).items():
            if figure is None:
                continue
            if caveat and name in SHOW_LOSS:
                figure.axes[0].set_title(caveat, loc="right", size=8, weight="normal")
            images[name] = png(figure)
    return images
