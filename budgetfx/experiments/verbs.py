"""The verbs by name. Listing them imports nothing."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

VERBS = {
    "train": "plan a budget, and train the model that will use the plan",
    "compare": "run every allocator at one budget",
    "match": "find what an even spread would cost to match the plan",
    "regress": "predict a label from each bag or distribution, with no budget",
    "predict": "apply a finished run to new measurements",
    "drift": "test whether new measurements still look like the log, and name what differs",
    "contexts": "write a contexts.csv to edit, and show how the data were read",
    "noise": "measure instruments' errors from units that ran side by side",
    "report": "merge a run or a sweep into one table and one page",
}


def function(verb: str) -> Callable[..., Any]:
    return getattr(import_module(f"budgetfx.experiments.{verb}"), verb)


def view_of(verb: str) -> Any:
    return import_module(f"budgetfx.experiments.{verb}").VIEW if verb in VERBS else None
