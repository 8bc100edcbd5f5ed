"""The few sentences with which a plan's report opens."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from budgetfx.core.losses import Absolute, Squared
from budgetfx.display.wording import beyond_noise, noise_caveat, number, percent, shorten
from budgetfx.results.result import Result

NAMED_PURCHASES = 5


def decision(result: Result) -> list[str]:
    """What to buy, the error to expect, and what that saves. Empty if the result has no plan."""
    if "p_value" in result.summary:
        return _verdict(result)
    if "purchases" not in result.tables or "loss" not in result.summary:
        return []
    return [_purchase(result), _error(result), _saving(result.summary)]


def _verdict(result: Result) -> list[str]:
    summary, sensors = result.summary, result.tables["sensors"]
    if not summary["differs"]:
        return ["The new data look like the log: they differ no more than its own stretches do."]
    named = sensors[sensors["differs"] != ""].head(NAMED_PURCHASES)
    faults = [f"{shorten(name, 40)} {how}" for name, how in named[["sensor", "differs"]].values]
    shown = sensors.head(NAMED_PURCHASES)
    place = [f"{shorten(name, 40)} = {at:.3g}" for name, at in shown[["sensor", "location"]].values]
    cause = f": {joined(faults)}" if faults else ", and no one sensor is the cause"
    side = "more" if summary["location_is_crowded"] else "fewer"
    return [
        f"The new data differ from the log{cause}.",
        f"Most plainly, {side} of the new rows lie near {', '.join(place)}.",
    ]


def _purchase(result: Result) -> str:
    table, summary = result.tables["purchases"], result.summary
    bought = table[table["buy"] > 0].sort_values("spend", ascending=False, kind="stable")
    if bought.empty:
        return "Buy nothing, and use what is installed."
    named = bought.head(NAMED_PURCHASES - (len(bought) > NAMED_PURCHASES))
    parts = [f"{number(n)} of {shorten(name, 40)}" for name, n in named[["context", "buy"]].values]
    if len(rest := bought[len(named) :]):
        parts.append(f"{number(rest['buy'].sum())} more units among {len(rest)} others")
    cost = number(bought["spend"].sum())
    return f"Buy {joined(parts)}, for {cost} of a budget of {number(summary['total'])}."


def _error(result: Result) -> str:
    summary, name = result.summary, result.summary.get("loss_name", "loss")
    size = {Squared.title: math.sqrt, Absolute.title: float}.get(name)

    def worded(key: str) -> str:
        return number(float(f"{(size or float)(max(summary[key], 0)):.3g}"))

    text = f"a typical error of {worded('loss')}" if size else f"a {name} of {worded('loss')}"
    if "shared_loss" in summary:
        text += f" to {worded('shared_loss')}"
    if size:
        outputs = result.model.meta["outputs"] if result.model else []
        text += (
            f" in the units of {shorten(outputs[0], 40) if len(outputs) == 1 else 'the targets'}"
        )
    if "accuracy" in summary:
        text += f", with {percent(summary['accuracy'])} of cases classed rightly"
    if "nothing_loss" in summary and summary.get("spent"):
        text += f", against {worded('nothing_loss')} if nothing is bought"
    caveat = noise_caveat(summary)
    text = f"Expect {text}{f' ({caveat})' if caveat else ''}."
    if "shared_loss" in summary:
        text += " The higher figure holds if units at one site share most of their error."
    return text


def _saving(summary: Mapping[str, Any]) -> str:
    rivals = (
        ("uniform", "saving", "an even split's"),
        ("greedy", "greedy_saving", "greedy buying's"),
    )
    parts = []
    for rival, key, whose in rivals:
        if key not in summary or rival == summary.get("method") or not summary.get("spent"):
            continue
        part = summary[key] / (abs(summary[f"{rival}_loss"]) or 1)
        side = f"{abs(part):.{int(abs(part) < 0.1)}%} {'below' if part > 0 else 'above'}"
        parts.append(f"{side if beyond_noise(summary, key, rival) else 'within noise of'} {whose}")
    return f"The {summary.get('loss_name', 'loss')} is {joined(parts)}." if parts else ""


def joined(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
