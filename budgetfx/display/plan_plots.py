"""Plots with one mark per context. Past MAX_BARS contexts they show those that matter most."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from budgetfx.display.canvas import BLUE, GREY, ORANGE, PALETTE, height_for, label_rows, new_figure
from budgetfx.display.wording import number, percent
from budgetfx.results.result import Result

MAX_BARS = 24


def _largest(table: pd.DataFrame, *columns: str) -> pd.DataFrame:
    """Return rows in falling order; from a long table, only the largest that are not zero."""
    ranked = table.sort_values(list(columns), ascending=False, kind="stable")
    if len(table) <= MAX_BARS:
        return ranked
    nonzero = ranked[ranked[list(columns)].any(axis=1)]
    return (nonzero if len(nonzero) else ranked).head(MAX_BARS)


def _part(shown: int, total: int) -> str:
    return "" if shown == total else f"\nthe top {shown} of {total:,} contexts"


def plan(result: Result) -> Figure:
    table = result.tables["plan"]
    shown = _largest(table, "spend", "units")
    installed = np.zeros(len(shown))
    if "purchases" in result.tables:
        purchases = result.tables["purchases"].set_index("context")
        installed = purchases["installed"].reindex(shown["context"], fill_value=0).to_numpy()
    figure, axes = new_figure(height_for(len(shown)))
    rows = np.arange(len(shown))
    bars = axes.barh(rows, shown["units"] - installed, left=installed, color=BLUE, label="to buy")
    axes.bar_label(bars, [number(units) for units in shown["units"]], padding=3)
    if installed.any():
        axes.barh(rows, installed, color="#bbbbbb", label="installed")
        axes.legend()
    label_rows(axes, list(shown["context"]))
    part = _part(len(shown), len(table))
    if part and table["spend"].any():
        part += f", with {percent(shown['spend'].sum() / table['spend'].sum())} of the spend"
    axes.set(
        title=f"Units by context{part}", xlabel="units", xlim=(0, 1.1 * shown["units"].max() or 1)
    )
    axes.locator_params(axis="x", integer=bool((table["units"] % 1 == 0).all()))
    return figure


def gains(result: Result) -> Figure | None:
    table = result.tables["gains"]
    price = table.get("price", 1)
    table = table.assign(more=table["gain"] / price, error=2 * table["gain_se"] / price)
    table = table.assign(fewer=table.get("one_fewer", np.nan) / table.get("refund", 1))
    shown = _largest(table.fillna(0), "fewer", "more")
    figure, axes = new_figure(height_for(len(shown)) + 0.4)
    rows = np.arange(len(shown))
    label = "gained by one more, ± 2 standard errors"
    axes.barh(
        rows - 0.2, shown["more"], 0.4, xerr=shown["error"], color=BLUE, ecolor=GREY, label=label
    )
    axes.barh(rows + 0.2, shown["fewer"], 0.4, color=ORANGE, label="lost by one fewer")
    label_rows(axes, list(shown["context"]))
    figure.legend(loc="outside lower right", ncols=2)
    axes.set_title(f"What the next unit is worth{_part(len(shown), len(table))}")
    axes.set_xlabel("loss for each unit of money" if "price" in table else "loss")
    return figure


def stability(result: Result) -> Figure:
    table = result.tables["stability"]
    shown = _largest(table, "share_mean")
    figure, axes = new_figure(height_for(len(shown)))
    rows = range(len(shown))
    axes.hlines(rows, shown["share_min"], shown["share_max"], color=GREY)
    axes.plot(shown["share_mean"], rows, "o", color=BLUE)
    label_rows(axes, list(shown["context"]))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.set_title(f"Shares across seeds and splits{_part(len(shown), len(table))}")
    axes.set_xlabel("share of the spend: mean and range")
    return figure


def sensitivity(result: Result) -> Figure:
    shares = result.tables["sensitivity"].pivot_table("share", "context", "noise", sort=False)
    shown = shares.loc[_largest(shares.max(axis=1).to_frame("most"), "most").index]
    figure, axes = new_figure(height_for(len(shown)) + 0.4)
    thickness = 0.8 / shares.shape[1]
    for place, (noise, colour) in enumerate(zip(shares, PALETTE, strict=False)):
        rows = np.arange(len(shown)) - 0.4 + (place + 0.5) * thickness
        axes.barh(rows, shown[noise], thickness, color=colour, label=f"noise {number(noise)}")
    label_rows(axes, list(shown.index))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.legend()
    axes.set_title(f"The plan at other noise levels{_part(len(shown), len(shares))}")
    axes.set_xlabel("share of the spend")
    return figure
