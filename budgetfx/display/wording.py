"""A result in words and short tables, for the terminal and the page alike."""

import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from budgetfx.results.result import Result

PERCENT_COLUMNS = re.compile(
    r"share(_\w+)?|extra_cost(_low|_high)?|funded|short|accuracy|holes|bags_without"
)
NAMED_INPUTS = 16
ASIDES = ("95% interval", "Worst period", "Buying nothing")  # these follow the loss and its caveat
LOSS_COLUMNS = {"loss", "uniform_loss", "gain", "validation_loss", "extra_cost", "left_out_rmse"}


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
    assumed = "" if noise is None else f"at assumed noise {number(noise)}"
    return ", ".join(filter(None, ["model-based" * bool(summary.get("model_based")), assumed]))


def title(result: Result) -> str:
    dataset = result.config.get("dataset")
    dataset = dataset if isinstance(dataset, dict) else {}
    if "data" in result.config:  # new data, which `dataset` only says how to read
        dataset = {"path": result.config["data"]}
    path = dataset.get("path")
    data = Path(path).name if isinstance(path, str) and path[:1] != "<" else dataset.get("name")
    if "plan" not in result.tables or not (
        result.model and data and "outputs" in result.model.meta
    ):
        return f"budgetfx {result.verb}" + (f" on {shorten(data, 60)}" if data else "")
    names = result.model.meta["outputs"]
    target = result.summary.get("target") or (
        ", ".join(names) if len(names) < 4 else f"{len(names)} targets"
    )
    return f"Measurement plan for {shorten(target, 60)}, from {shorten(data, 60)}"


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
    if inputs := summary.get("inputs"):
        more = f" and {len(inputs) - NAMED_INPUTS:,} more" if len(inputs) > NAMED_INPUTS else ""
        names = ", ".join(shorten(name, 40) for name in inputs[:NAMED_INPUTS]) + more
        lines.append(("Features" if "features" in summary else "Inputs", names))
    if "p_value" in summary:
        lines.append(("p-value", f"{summary['p_value']:.2g}"))
    if "real_loss" in summary:
        lines.append(("Real loss", f"{_estimate(summary, 'real_loss')} ({summary['loss_name']})"))
    caveat = noise_caveat(summary)
    for label, text in (*_losses(loss_label, summary), *_matching(summary), *_across(summary)):
        lines.append((label, f"{text}, {caveat}" if caveat and label not in ASIDES else text))
    return lines


def _estimate(summary: dict[str, Any], key: str) -> str:
    error = summary.get(f"{key}_se", math.nan)
    spread = f" ± {number(float(f'{error:.2g}'))}" if 0 < error < math.inf else ""
    return f"{number(summary[key])}{spread}"


def _losses(label: str, summary: dict[str, Any]) -> list[tuple[str, str]]:
    lines = []
    if "loss" in summary:
        kind = f" ({summary['loss_name']})" if "loss_name" in summary else ""
        text = _estimate(summary, "loss")
        if "shared_loss" in summary:
            text += f", up to {number(summary['shared_loss'])} if units share most of their error"
        lines.append((label, text + kind))
    if "promised_loss" in summary:
        lines.append(("Promised loss", _estimate(summary, "promised_loss")))
    if "loss_low" in summary:
        ends = f"{number(summary['loss_low'])} to {number(summary['loss_high'])}"
        folds = f", over {summary['folds']} folds" if summary["folds"] > 1 else ""
        lines.append(
            ("95% interval", ends + (", with none shared" * ("shared_loss" in summary)) + folds)
        )
    if "worst_period" in summary:
        lines.append(
            ("Worst period", f"{number(summary['worst_period_loss'])} in {summary['worst_period']}")
        )
    if "nothing_loss" in summary:
        lines.append(("Buying nothing", number(summary["nothing_loss"])))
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


def beyond_noise(summary: Mapping[str, Any], key: str, rival: str) -> bool:
    least = max(2 * summary.get(f"{key}_se", 0), 1e-9 * summary.get(f"{rival}_loss", 0))
    return bool(abs(summary[key]) > least)


def _saving(summary: dict[str, Any], key: str, rival: str) -> str:
    saving, loss, text = summary[key], summary.get(f"{rival}_loss", 0), _estimate(summary, key)
    if not beyond_noise(summary, key, rival):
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
    summary = result.summary | ({"assumed_noise": None} if has_own_column else {})
    return noise_caveat(summary) if LOSS_COLUMNS & set(table) else ""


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
