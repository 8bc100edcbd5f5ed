"""The plots of `noise`."""

import numpy as np
from matplotlib.figure import Figure

from budgetfx.display.canvas import PALETTE, WIDTH
from budgetfx.display.wording import shorten
from budgetfx.results.result import Result


def figures(result: Result) -> dict[str, Figure | None]:
    shown = result.tables["instruments"].set_index("instrument").head(len(PALETTE))
    averaging = result.tables.get("averaging")
    figure = Figure(figsize=(WIDTH, 3.6), layout="constrained")
    panels = figure.subplots(1, 1 + (averaging is not None), squeeze=False)[0]
    for (name, fields), colour in zip(shown.iterrows(), PALETTE, strict=False):
        own = result.tables["spread"].loc[lambda table, name=name: table["instrument"] == name]
        levels = np.linspace(own["level"].min(), own["level"].max())
        panels[0].plot(own["level"], own["error"], "o", color=colour, label=f" {shorten(name, 20)}")
        panels[0].plot(
            levels, np.hypot(fields["error"], fields["relative_error"] * levels), color=colour
        )
        if averaging is not None:
            own = averaging[averaging["instrument"] == name]
            together = fields[["shared", "common"]].sum()
            expected = own["error"].iloc[0] * (together + (1 - together) / own["units"]) ** 0.5
            panels[1].plot(
                own["units"], own["error"], "o", own["units"], expected, "-", color=colour
            )
    panels[0].set(title="Error of one unit", xlabel="true value", ylabel="root mean squared error")
    for axes in panels[1:]:
        axes.set(title="Error of the mean of several", xlabel="units")
        axes.locator_params(axis="x", integer=True)
    for axes in panels:
        axes.set_ylim(bottom=0)
    title = "Dots are measured, and lines are the catalogue's"
    figure.legend(loc="outside lower center", ncols=min(len(shown), 5), title=title)
    return {"instruments": figure}
