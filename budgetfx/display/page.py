"""A result as one self-contained page, with its plots also as PNG files."""

from base64 import b64encode
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any
from urllib.parse import quote

import jinja2

from budgetfx.core.nesting import dotted
from budgetfx.display.decision import decision
from budgetfx.display.terminal import with_purchases
from budgetfx.display.wording import excerpt, loss_caveat, title
from budgetfx.results.result import Result
from budgetfx.results.store import REPORT

PAGE_ROWS = 60
PAGE_COLUMNS = 24
MOSTLY_UNFUNDED = 24  # of more contexts than this, the page lists only the funded

# Heading, explanation, plots and tables. A table that is not named here gets a section of its own.
SECTIONS = (
    ("Runs", "", ("losses", "extra_costs", "shares"), ("runs",)),
    (
        "What to buy",
        "A context is one thing that can be bought: a sensor at a site, or answers from a stratum. "
        "Its units include any that are installed already.",
        ("plan", "map"),
        ("plan", "purchases"),
    ),
    (
        "The error to expect",
        "Each prediction here is for data that neither its plan nor its model had seen, measured "
        "as the plan would measure them.",
        ("held_out", "targets", "periods"),
        ("targets", "periods"),
    ),
    (
        "The error that is left",
        "It is model-based: no sensor has stood at the new sites, so a Gaussian process that was "
        "fitted to the log stands in for them.",
        ("error_map",),
        ("sites",),
    ),
    (
        "Each sensor",
        "The location is the set of readings near which the two differ most.",
        ("readings",),
        ("sensors",),
    ),
    ("Beside the log's own stretches", "", ("windows",), ("windows",)),
    (
        "The precision of each mean",
        "",
        (),
        ("precision",),
    ),
    (
        "If things go wrong",
        "The loss of this plan and this model, if one context gives nothing or the noise is not as "
        "stated.",
        ("failures",),
        ("failures", "doubts"),
    ),
    (
        "Cost to match",
        "Extra cost is how much more money an even spread needs to reach the same loss.",
        ("frontier",),
        ("match", "frontier", "least_plan"),
    ),
    (
        "Comparison",
        "Differences are paired, against the first row. Under two standard errors is noise.",
        ("compare", "trials"),
        ("compare", "trials"),
    ),
    (
        "If the noise is lower",
        "The noise level was assumed. Give each variance in a contexts file to replace it.",
        ("sensitivity",),
        ("sensitivity",),
    ),
    (
        "One unit more, or one fewer",
        "How far the loss moves for the money, with the model fitted again.",
        ("gains",),
        ("gains",),
    ),
    ("Stability", "How far the plan moves when it is made again.", ("stability",), ("stability",)),
    ("Every plan that was scored", "", (), ("plans",)),
    ("Training", "", ("curves",), ("curves",)),
    (
        "Instruments",
        "Add prices, and give this file as dataset.instruments.",
        ("instruments",),
        ("instruments",),
    ),
    (
        "How sure these are",
        "Low and high are the ends of a 95% interval.",
        (),
        ("estimates", "spread", "averaging"),
    ),
    ("Predictions", "", ("predictions",), ("predictions",)),
)


@dataclass
class Section:
    heading: str
    explanation: str = ""
    images: dict[str, str] = field(default_factory=dict)  # name -> PNG in base 64
    tables: list[dict[str, Any]] = field(default_factory=list)


def render(
    result: Result,
    headline: list[tuple[str, str]],
    images: dict[str, bytes],
    tables: Sequence[str],
    folded: Collection[str],
    runs_at: str,
) -> dict[str, bytes]:
    shown = {
        name: _table(result, name, runs_at, name in folded) for name in tables if name != "held_out"
    }
    source = files("budgetfx.display").joinpath("page.html").read_text("utf-8")
    page = jinja2.Template(source, autoescape=True, trim_blocks=True, lstrip_blocks=True).render(
        title=title(result),
        headline=headline,
        decision=decision(result),
        sections=_sections(images, shown),
        result=result,
        settings=dotted(result.config),
    )
    pictures = {f"{name}.png": image for name, image in images.items()}
    return {**pictures, REPORT: page.encode(errors="replace")}


def _sections(images: dict[str, bytes], unplaced_tables: dict[str, Any]) -> list[Section]:
    unplaced_images = {name: b64encode(image).decode() for name, image in images.items()}

    def section(heading: str, text: str, plots: Sequence[str], tables: Sequence[str]) -> Section:
        shown = [unplaced_tables.pop(name) for name in tables if name in unplaced_tables]
        pictures = {name: unplaced_images.pop(name) for name in plots if name in unplaced_images}
        return Section(heading, text, pictures, shown)

    sections = [section(*layout) for layout in SECTIONS]
    for name in dict.fromkeys([*unplaced_images, *unplaced_tables]):
        sections.append(section(name.replace("_", " ").capitalize(), "", (name,), (name,)))
    return [section for section in sections if section.images or section.tables]


def _table(result: Result, name: str, runs_at: str, folded: bool) -> dict[str, Any]:
    table, rows, file = result.tables[name], PAGE_ROWS, f"{name}.csv"
    if name == "runs":
        table, rows, file = table[result.summary["main_columns"]], len(table), "merged.csv"
    elif name == "plan":
        table = with_purchases(result)
        table = (
            table[table["units"] > 0]
            if len(table) > MOSTLY_UNFUNDED and table["units"].any()
            else table
        )
    elif name == "sensitivity":  # the plot has the plans, which leaves one row a noise level
        table = table[["noise", "loss", "uniform_loss", "extra_cost", "cut_off"]].drop_duplicates()
    text, remark = excerpt(table.iloc[:, :PAGE_COLUMNS], rows)
    if table.shape[1] > PAGE_COLUMNS:
        remark += f" The first {PAGE_COLUMNS} of {table.shape[1]:,} columns."
    links = [quote(f"{runs_at}/{job}/{REPORT}") for job in table["job"]] if name == "runs" else []
    return {
        "caption": ", ".join(filter(None, [file, loss_caveat(result, table)])),
        "columns": list(text),
        "numeric": [table[column].dtype.kind in "fiu" for column in text],
        "rows": text.to_numpy().tolist(),
        "links": links,
        "remark": remark,
        "folded": folded and not (name == "purchases" and table["installed"].any()),
    }
