"""A result as the terminal shows it."""

from collections.abc import Sequence
from textwrap import fill

import pandas as pd

from budgetfx.display.decision import decision
from budgetfx.display.wording import excerpt, headline, loss_caveat, printable, shorten, title
from budgetfx.results.result import Result

TERMINAL_ROWS = 30


def with_purchases(result: Result) -> pd.DataFrame:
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
    parts = [title(result), fill(" ".join(decision(result)).strip(), 100)]
    for name in tables:
        table = result.tables.get(name)
        if table is None or table.empty:
            continue
        if name == "plan":
            table = with_purchases(result)
        if name == "runs":
            table = table[[key for key in result.summary["main_columns"] if key in table]]
        text, remark = excerpt(table, 10 if name == "predictions" else TERMINAL_ROWS)
        text = text.map(shorten, width=60).rename(columns=lambda column: shorten(column, 40))
        heading = ", ".join(filter(None, [name.replace("_", " "), loss_caveat(result, table)]))
        body = text.to_string(index=False, max_cols=14, col_space=6)
        parts.append("\n".join(filter(None, [f"{heading.capitalize()}:", body, remark])))
    figures = headline(result, loss_label)
    width = max((len(label) for label, _ in figures), default=0)
    parts.append("\n".join(f"{label:{width}}  {printable(text)}" for label, text in figures))
    parts.append("\n".join(f"Note: {printable(note)}" for note in result.notes))
    return "\n\n".join(filter(None, parts))
