"""Our allocator: the optimum of a closed form where there is one, and learned units elsewhere."""

from collections.abc import Sequence
from functools import partial

from budgetfx.allocation.allocator import Allocation, Budget, Case, allocations, in_stacks
from budgetfx.allocation.gradient import linear, measured, network


def allocate(cases: Sequence[Case], budget: Budget) -> list[Allocation]:
    learner = cases[0].learner
    if learner.linear is learner:
        return allocations(cases, (linear.best_plan(*c, linear.simple_plans(*c)) for c in cases))
    search = measured if learner.linear is None else network
    return allocations(cases, in_stacks(cases, partial(search.best_plans, budget=budget)))
