"""Errors a user can act on. Each message is one line that gives the cause and the remedy."""

from collections.abc import Iterable
from difflib import get_close_matches


class BudgetfxError(Exception):
    """Base of every error that budgetfx raises on purpose."""


class SettingError(BudgetfxError, ValueError):
    """A setting is out of range, or does not go with another."""


class UnsupportedError(SettingError):
    """An allocator needs something that the model does not offer."""


class DataError(BudgetfxError, ValueError):
    """The input is missing, ambiguous or unusable."""


class InfeasibleError(BudgetfxError, ValueError):
    """No plan meets the budget and the bounds, or a given plan breaks them."""


class LimitError(BudgetfxError):
    """The job is past a stated limit on size or memory."""


class DivergedError(BudgetfxError):
    """A fit produced numbers that are not finite."""


class ResultError(BudgetfxError):
    """A run cannot be read or written."""


def suggest(name: str, known: Iterable[str]) -> str:
    """Return a sentence that names the nearest of `known`, or lists the first few."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    if nearest := get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.65):
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    names = [repr(candidate) for candidate in by_folded.values()]
    return f"Choose from {', '.join(names[:12])}{', ...' if len(names) > 12 else ''}."
