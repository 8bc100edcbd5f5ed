"""What every allocator takes and gives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from budgetfx.plan import Market, Plan
from budgetfx.settings import Budget
from budgetfx.training.learner import Learner


@dataclass(frozen=True)
class Allocation:
    """A method's answer for one budget."""

    plans: Sequence[Plan]  # several where chance places a remainder; the loss is their mean
    trials: Sequence[tuple[Plan, float]] = ()  # what a search tried, with validation losses


# The learner holds the problem without its test split. One allocation comes back for each market.
Allocator = Callable[[Learner[Any], Sequence[Market], Budget], list[Allocation]]
