"""What a competent engineer would do: keep buying the unit that gains most for its price."""

from collections.abc import Sequence
from typing import Any

from budgetfx.allocation.allocator import Allocation, Budget, Case, allocations
from budgetfx.allocation.solvers.greedy import greedy_plan
from budgetfx.allocation.solvers.missing import settled
from budgetfx.core.arrays import Array
from budgetfx.core.errors import UnsupportedError
from budgetfx.core.plan import Market


def allocate(cases: Sequence[Case], budget: Budget) -> list[Allocation]:
    if cases[0].learner.linear is None:
        raise UnsupportedError(
            "budget=greedy needs a table, or stored bags that model=linear can take."
        )
    return allocations(cases, (greedy_units(c.learner.linear, c.market) for c in cases))


def greedy_units(linear: Any, market: Market) -> Array:
    if linear.expected is None:
        return greedy_plan(linear.objective, market)
    return settled(linear.expected, lambda objective, _: greedy_plan(objective, market))[0]
