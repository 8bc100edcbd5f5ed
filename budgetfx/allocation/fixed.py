"""The user's own plan."""

from collections.abc import Sequence

import numpy as np

from budgetfx.allocation.allocator import Allocation, Budget, Case, allocations
from budgetfx.core.errors import SettingError


def allocate(cases: Sequence[Case], budget: Budget) -> list[Allocation]:
    """`budget.plan` holds the units per context by now; what is installed need not be listed."""
    if budget.plan is None:
        raise SettingError("The method `fixed` needs budget=fixed and budget.plan=FILE.")
    units = np.where(budget.plan == 0, cases[0].market.installed, budget.plan)
    return allocations(cases, [units] * len(cases))
