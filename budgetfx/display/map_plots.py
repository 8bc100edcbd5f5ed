"""Sites on a chart of latitude and longitude."""

from itertools import product
from typing import Any, cast

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter
from matplotlib.transforms import Bbox

from budgetfx.core.arrays import Array
from budgetfx.display.canvas import BLUE, GREY, RED, new_figure
from budgetfx.display.plan_plots import MAX_BARS
from budgetfx.display.wording import number, shorten
from budgetfx.results.result import Result

SIDES = ((0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, 1), (1, -1), (-1, -1))


def _chart(sites: pd.DataFrame, height: float) -> tuple[Figure, Axes, Array, Array]:
    latitude = sites["latitude"].to_numpy()
    # Cut the globe where it keeps the sites together: an array in the Pacific spans 180 degrees.
    longitude = sites["longitude"].to_numpy()
    longitude = min(longitude % 360, (longitude + 180) % 360 - 180, key=np.ptp)
    figure, axes = new_figure(height)
    axes.xaxis.set_major_formatter(
        FuncFormatter(lambda degrees, _: _bearing((degrees + 180) % 360 - 180, "E", "W"))
    )
    axes.yaxis.set_major_formatter(FuncFormatter(lambda degrees, _: _bearing(degrees, "N", "S")))
    return figure, axes, longitude, latitude


def error_map(result: Result) -> Figure | None:
    sites = result.tables["sites"]
    if sites["rmse"].count() < 2:
        return None
    figure, axes, longitude, latitude = _chart(sites, 4.6)
    area = min(90, 60_000 / len(sites))
    marks = axes.scatter(longitude, latitude, area, sites["rmse"], cmap="viridis_r", linewidth=0)
    figure.colorbar(marks, label="root mean squared error")
    for own, style in (
        (sites["logged"], {"s": 6, "c": "white", "linewidth": 0.4, "label": "logged"}),
        (sites["funded"], {"s": 170, "facecolor": "none", "linewidth": 1.8, "label": "funded"}),
    ):
        edge = RED if style["label"] == "funded" else "black"
        axes.scatter(longitude[own], latitude[own], edgecolor=edge, **cast(Any, style))
    figure.legend(loc="outside lower right", ncols=2)
    axes.set_title("Error left at each site")
    return figure


def positions(result: Result) -> Figure | None:
    if "latitude" not in result.tables["purchases"]:
        return None
    sites = result.tables["purchases"].dropna(subset=["latitude", "longitude"])
    # Several instruments at one site are one mark.
    sites = sites.assign(
        context=sites["context"].mask(
            sites.duplicated(["latitude", "longitude"], keep=False),
            sites["context"].str.split("/").str[0],
        )
    )
    sites = sites.groupby(["latitude", "longitude"], as_index=False, sort=False).agg(
        {"context": "first", "installed": "sum", "buy": "sum"}
    )
    if sites.empty:
        return None
    units = (sites["installed"] + sites["buy"]).to_numpy()
    figure, axes, longitude, latitude = _chart(sites, 3.6)
    used = units > 0
    area = 20 + 500 * units[used] / (units.max() or 1) / max(1, used.sum() / MAX_BARS)
    axes.scatter(longitude[used], latitude[used], area, color=BLUE, alpha=0.6, linewidth=0)
    axes.scatter(
        longitude[~used],
        latitude[~used],
        min(14, 6_000 / len(used)),
        facecolor="none",
        edgecolor=GREY,
    )
    axes.margins(0.1, 0.2)
    axes.grid(color="#eeeeee")
    axes.set(title="Units by position (rings get none)", axisbelow=True)
    sizes = np.full(len(units), 14.0)
    sizes[used] = area
    largest = np.argsort(-units, kind="stable")[: min(used.sum(), MAX_BARS // 2)]
    labels = {i: f"{shorten(sites['context'].iloc[i], 20)}: {number(units[i])}" for i in largest}
    _label_apart(axes, np.column_stack([longitude, latitude]), np.sqrt(sizes) / 2, used, labels)
    return figure


def _label_apart(
    axes: Axes, places: Array, radii: Array, used: Array, labels: dict[int, str]
) -> None:
    """Put each label where it covers no other and no funded site, or else leave it out."""
    figure = cast(Figure, axes.figure)
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    pixels, reach = axes.transData.transform(places), radii[:, None] * figure.dpi / 72
    taken = [
        Bbox([low, high])
        for low, high in zip((pixels - reach)[used], (pixels + reach)[used], strict=True)
    ]
    for site, text in labels.items():
        for gap, (right, up) in product((3, 16, 32), SIDES):
            offset = (radii[site] + gap) * np.array([right, up])
            label = axes.annotate(text, places[site], offset, textcoords="offset points", size=8)
            label.set(ha=("center", "left", "right")[right], va=("center", "bottom", "top")[up])
            box = label.get_window_extent().padded(1)
            if not box.count_overlaps(taken) and all(
                axes.bbox.contains(*corner) for corner in box.corners()
            ):
                if gap > 3:
                    end = axes.transData.inverted().transform(
                        pixels[site] + offset * figure.dpi / 72
                    )
                    axes.plot(
                        *np.transpose([places[site], end]),
                        color=GREY,
                        linewidth=0.5,
                        scalex=False,
                        scaley=False,
                    )
                taken.append(box)
                break
            label.remove()


def _bearing(degrees: float, positive: str, negative: str) -> str:
    side = "" if degrees % 180 == 0 else positive if degrees > 0 else negative
    return f"{abs(degrees):g}°{side}"
