"""Our allocator: the optimum of a closed form where there is one, and learned units elsewhere."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from budgetfx.allocation.allocator import Allocation, Budget, Case, allocations, in_stacks
from budgetfx.allocation.gradient import linear, measured, network
from budgetfx.core.arrays import Array


def allocate(cases: Sequence[Case], budget: Budget) -> list[Allocation]:
    return allocations(cases, in_stacks(cases, partial(_plans, budget=budget)))


def _plans(cases: Sequence[Case], budget: Budget) -> list[Array]:
    learner: Any = cases[0].learner
    if learner.knows_variance:
        from budgetfx.allocation.solvers.minimax import least_largest

        return [least_largest(learner.variances, learner.members, case.market) for case in cases]
    if learner.linear is learner:
        plans = [linear.best_plan(*case, linear.simple_plans(*case)) for case in cases]
        return list(map(measured.checked, cases, plans)) if learner.checks_plans else plans
    return (network if learner.problem.measurement.divisible else measured).best_plans(
        cases, budget
    )
