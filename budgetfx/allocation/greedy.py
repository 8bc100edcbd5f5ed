"""What a competent engineer would do: keep buying the unit that gains most for its price."""

from collections.abc import Sequence

from budgetfx.allocation.allocator import Allocation, Budget, Case, allocations
from budgetfx.allocation.solvers.greedy import greedy_plan
from budgetfx.core.errors import UnsupportedError


def allocate(cases: Sequence[Case], budget: Budget) -> list[Allocation]:
    if cases[0].learner.linear is None:
        raise UnsupportedError("budget=greedy needs a table; for bags use budget=gradient.")
    return allocations(cases, (greedy_plan(c.learner.linear.objective, c.market) for c in cases))
