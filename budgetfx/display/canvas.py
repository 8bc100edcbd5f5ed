"""The look that all plots share, drawn without pyplot so that no global state is touched."""

import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator
from numpy.typing import ArrayLike

from budgetfx.display.wording import noise_caveat, number, shorten
from budgetfx.results.result import Result

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, PINK, RED = "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00"
SKY, GREY = "#56b4e9", "#707070"
PALETTE = (BLUE, ORANGE, GREEN, PINK, RED, SKY, GREY)
METHOD_COLOURS = dict(
    zip(("gradient", "paper", "l2", "bayesopt", "fixed", "greedy", "uniform"), PALETTE, strict=True)
)
WIDTH, DPI = 7.5, 130
SHOW_LOSS = {
    "frontier",
    "compare",
    "gains",
    "trials",
    "curves",
    "losses",
    "extra_costs",
    "periods",
    "failures",
    "error_map",
}


@contextmanager
def style() -> Iterator[None]:
    """Draw with the product's look, and with users' names as plain text, never TeX."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rc("text", parse_math=False, usetex=False)
        matplotlib.rc("font", size=9)
        matplotlib.rc("axes", titlelocation="left", titleweight="bold", titlesize=10)
        matplotlib.rc("axes", prop_cycle=cycler(color=PALETTE))
        matplotlib.rc("axes.spines", top=False, right=False)
        matplotlib.rc("axes.formatter", use_mathtext=False, useoffset=False)
        matplotlib.rc("legend", frameon=False)
        # The page's tables show the names that the plot's font lacks.
        warnings.filterwarnings("ignore", message="Glyph .* missing")
        yield


def new_figure(height: float = 3.4) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(WIDTH, height), dpi=DPI, layout="constrained")
    return figure, figure.add_subplot()


def log_axis(axis: Axis) -> None:
    """Make an axis that holds its data logarithmic, with plain numbers for labels."""
    axes = axis.axes
    (axes.set_xscale if axis is axes.xaxis else axes.set_yscale)("log")
    low, high = sorted(axis.get_view_interval())
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 1000 * low else (1,)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: number(value)))
    axis.set_minor_locator(NullLocator())


def label_rows(axes: Axes, names: list[str]) -> None:
    """Name the rows of a horizontal chart, the first on top."""
    axes.set_yticks(range(len(names)), [shorten(name, 36) for name in names])
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)


def histogram(axes: Axes, values: ArrayLike, colour: str, label: str = "") -> None:
    """Draw the finite values, even if they differ only by rounding, which NumPy cannot bin."""
    finite = np.asarray(values, dtype=float)
    finite = finite[np.isfinite(finite)]
    span = (finite.min(), finite.max()) if finite.size else (0.0, 0.0)
    margin = 1e-6 * max(map(abs, span)) or 0.5
    bins = np.linspace(span[0] - margin, span[1] + margin, 25).tolist()
    axes.hist(finite, bins, color=colour, alpha=0.6, label=label)
    axes.locator_params(axis="y", integer=True)


def height_for(rows: int) -> float:
    return 1.1 + 0.24 * max(rows, 3)


def draw(figures: Callable[[Result], dict[str, Figure | None]], result: Result) -> dict[str, bytes]:
    """Return each of the result's plots as PNG, by name."""
    images, caveat = {}, noise_caveat(result.summary)
    with style():
        for name, figure in figures(result).items():
            if figure is None:
                continue
            if caveat and name in SHOW_LOSS:
                figure.axes[0].set_title(caveat, loc="right", size=8, weight="normal")
            images[name] = png(figure)
    return images


def png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.set_dpi(DPI)
    # `savefig` would draw everything twice.
    FigureCanvasAgg(figure).print_png(buffer, pil_kwargs={"compress_level": 3})
    return buffer.getvalue()
