"""Any error as one line."""

import os
import traceback

from budgetfx.core.errors import BudgetfxError


def explain(error: Exception) -> str:
    if os.environ.get("BUDGETFX_DEBUG"):
        return "".join(traceback.format_exception(error))
    if isinstance(error, BudgetfxError):
        text = str(error)
    elif isinstance(error, MemoryError):
        text = "Memory ran out; use fewer rows or columns, or a larger machine."
    elif isinstance(error, OSError) and error.strerror:
        text = f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    else:
        text = f"Unexpected {type(error).__name__}: {error} (BUDGETFX_DEBUG=1 shows where)."
    return " ".join("".join(char if char.isprintable() else " " for char in text).split())
