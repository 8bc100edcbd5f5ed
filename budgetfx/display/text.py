"""A result in words and short tables, for the terminal and the page alike."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from budgetfx.results.result import Result

PERCENT_COLUMNS = re.compile(
    r"share(_\w+)?|extra_cost(_low|_high)?|funded|short|accuracy|holes|bags_without"
)
LOSS_COLUMNS = {"loss", "uniform_loss", "gain", "validation_loss", "extra_cost"}
TERMINAL_ROWS = 30


def number(value: float) -> str:
    """Return four significant digits, or all the digits before the point."""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e13 else f"{value + 0:.4g}"


def percent(value: float) -> str:
    return f"{value:.1%}" if math.isfinite(value) else "unbounded"


def shorten(text: str, width: int) -> str:
    """Return one printable line of at most `width` characters, cut in the middle."""
    text = printable(str(text))
    half = (width - 3) // 2
    return text if len(text) <= width else f"{text[:half]}...{text[-half:]}"


def printable(text: str) -> str:
    """Replace control characters, with which a name in a file could drive a terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def noise_caveat(summary: dict[str, Any]) -> str:
    noise = summary.get("assumed_noise")
    return "" if noise is None else f"at assumed noise {number(noise)}"


def title(result: Result) -> str:
    dataset = result.config.get("dataset")
    name = dataset.get("name") if isinstance(dataset, dict) else None
    return f"budgetfx {result.verb}" + (f" on {name}" if name else "")


def headline(result: Result, loss_label: str = "Test loss") -> list[tuple[str, str]]:
    """Return the figures that answer the verb's question, as (label, text)."""
    summary = {key: value for key, value in result.summary.items() if value is not None}
    lines = []
    if "runs" in summary:
        lines.append(("Runs", str(summary["runs"])))
    if result.model is not None and (outputs := result.model.meta.get("outputs")):
        label = "Classes" if result.model.meta.get("link") == "softmax" else "Target"
        lines.append((label, shorten(", ".join(outputs), 80)))
    if "total" in summary:
        spent = f", of which {number(summary['spent'])} is spent" if "spent" in summary else ""
        by = f", by {summary['method']}" if "method" in summary else ""
        lines.append(("Budget", f"{number(summary['total'])}{spent}{by}"))
    if "model" in summary:
        lines.append(("Model", str(summary["model"])))
    caveat = noise_caveat(summary)
    for label, text in (*_losses(loss_label, summary), *_matching(summary), *_across(summary)):
        lines.append((label, f"{text}, {caveat}" if caveat else text))
    return lines


def _estimate(summary: dict[str, Any], key: str) -> str:
    error = summary.get(f"{key}_se", math.nan)
    spread = f" ± {number(float(f'{error:.2g}'))}" if math.isfinite(error) else ""
    return f"{number(summary[key])}{spread}"


def _losses(label: str, summary: dict[str, Any]) -> list[tuple[str, str]]:
    lines = []
    if "loss" in summary:
        kind = f" ({summary['loss_name']})" if "loss_name" in summary else ""
        lines.append((label, _estimate(summary, "loss") + kind))
    if "rmse" in summary:
        lines.append(("RMSE", _estimate(summary, "rmse")))
    if "accuracy" in summary:
        lines.append(("Accuracy", percent(summary["accuracy"])))
    if "coverage" in summary:
        lines.append(("90% intervals", f"cover {percent(summary['coverage'])} of held-out labels"))
    for rival, key in (("uniform", "saving"), ("greedy", "greedy_saving")):
        if f"{rival}_loss" in summary:
            lines.append((f"{rival.capitalize()}'s loss", _estimate(summary, f"{rival}_loss")))
        if key in summary:
            lines.append((f"Saving over {rival}", _saving(summary, key, rival)))
    return lines


def _saving(summary: dict[str, Any], key: str, rival: str) -> str:
    saving, loss, text = summary[key], summary.get(f"{rival}_loss", 0), _estimate(summary, key)
    if not abs(saving) > max(2 * summary.get(f"{key}_se", 0), 1e-9 * loss):
        return f"{text} (not beyond noise)"
    return f"{text} ({percent(saving / loss)} of {rival}'s loss)" if loss > 0 else text


def _matching(summary: dict[str, Any]) -> list[tuple[str, str]]:
    lines = []
    if "extra_cost" in summary:
        bound = f"{summary['cut_off']} " if summary.get("cut_off") else ""
        text = f"{bound}{percent(summary['extra_cost'])}"
        if not bound and {"extra_cost_low", "extra_cost_high"} <= summary.keys():
            low, high = percent(summary["extra_cost_low"]), percent(summary["extra_cost_high"])
            text += f" (95% interval: {low} to {high})"
        if summary.get("limited_by_data"):
            text += ", limited by the data"
        lines.append(("Uniform needs", f"a budget of {bound}{number(summary['uniform_budget'])}"))
        lines.append(("Extra cost", text))
    if "wanted_loss" in summary:
        if "least_budget" in summary:
            reached = _estimate(summary, "least_budget_loss")
            text = f"a budget of {number(summary['least_budget'])} (test loss {reached})"
        else:
            most, best = number(summary["largest_budget"]), number(summary["best_loss"])
            text = f"no budget up to {most} reaches it on validation data, where the best is {best}"
        lines.append((f"For loss {number(summary['wanted_loss'])}", text))
    return lines


def _across(summary: dict[str, Any]) -> list[tuple[str, str]]:
    lines = []
    if "extra_cost_median" in summary:
        median, mean = percent(summary["extra_cost_median"]), percent(summary["extra_cost_mean"])
        cut = f"{summary['cut_off_runs']} cut off, and counted at their bound"
        lines.append(("Extra cost", f"median {median}, mean {mean} ({cut})"))
    return lines


def loss_caveat(result: Result, table: pd.DataFrame) -> str:
    """Return what must be said beside a table that holds losses or savings."""
    has_own_column = {"noise", "assumed_noise"} & set(table)
    return noise_caveat(result.summary) if LOSS_COLUMNS & set(table) and not has_own_column else ""


def excerpt(table: pd.DataFrame, rows: int) -> tuple[pd.DataFrame, str]:
    """Return at most `rows` rows as text, and a remark on those left out."""
    shown, remark = table.head(rows), ""
    if len(table) > rows:
        remark = f"The first {rows} of {len(table):,} rows."
        if amount := next((name for name in ("spend", "gain", "share_mean") if name in table), ""):
            shown = table.nlargest(rows, amount)
            shown = shown[shown[amount] != 0] if shown[amount].any() else shown
            remark = f"The {len(shown)} of {len(table):,} rows with the largest {amount}."
    is_estimates = not {"prediction", "bag"} & set(table)
    text = {name: [_cell(value, name, is_estimates) for value in shown[name]] for name in shown}
    return pd.DataFrame(text, dtype=object), remark


def _cell(value: Any, column: str, is_estimates: bool) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, float | np.floating):
        as_percent = is_estimates and PERCENT_COLUMNS.fullmatch(str(column))
        return percent(float(value)) if as_percent else number(float(value))
    return printable(str(value))


def _with_purchases(result: Result) -> pd.DataFrame:
    """Return the plan, with what explains its spend where units times price would not."""
    plan, purchases = result.tables["plan"].copy(), result.tables.get("purchases")
    if purchases is not None:
        if purchases["installed"].any():
            plan.insert(2, "installed", purchases["installed"])
            plan.insert(3, "buy", purchases["buy"])
        if "fixed_cost" in purchases and purchases["fixed_cost"].any():
            plan.insert(plan.shape[1] - 1, "fixed_cost", purchases["fixed_cost"])
    return plan


def terminal_text(result: Result, tables: Sequence[str], loss_label: str) -> str:
    """Return what the terminal shows: the main tables, the figures and the notes."""
    parts = [title(result)]
    for name in tables:
        table = result.tables.get(name)
        if table is None or table.empty:
            continue
        if name == "plan":
            table = _with_purchases(result)
        if name == "runs":
            table = table[[key for key in result.summary["main_columns"] if key in table]]
        text, remark = excerpt(table, 10 if name == "predictions" else TERMINAL_ROWS)
        text = text.map(shorten, width=60).rename(columns=lambda column: shorten(column, 40))
        heading = ", ".join(filter(None, [name.replace("_", " "), loss_caveat(result, table)]))
        body = text.to_string(index=False, max_cols=12, col_space=8)
        parts.append("\n".join(filter(None, [f"{heading.capitalize()}:", body, remark])))
    figures = headline(result, loss_label)
    width = max((len(label) for label, _ in figures), default=0)
    parts.append("\n".join(f"{label:{width}}  {printable(text)}" for label, text in figures))
    parts.append("\n".join(f"Note: {printable(note)}" for note in result.notes))
    return "\n\n".join(filter(None, parts))
