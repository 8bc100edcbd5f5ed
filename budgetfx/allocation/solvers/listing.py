"""Every plan of a small market."""

import numpy as np

from budgetfx.core.arrays import Array
from budgetfx.core.plan import Market


def every_full_plan(market: Market, limit: int) -> Array | None:
    """All plans that leave too little for another unit, or None if there are too many to list."""
    plans = market.lower[None]
    order = np.lexsort((market.name_rank, -market.cost))
    for context in order:
        room = market.room(plans)[:, context]
        if context == order[-1]:
            plans = plans.copy()
            plans[:, context] += room
        elif room.sum() + len(plans) > limit:
            return None
        else:
            counts = room.astype(int) + 1
            plans = np.repeat(plans, counts, axis=0)
            plans[:, context] += np.arange(len(plans)) - np.repeat(counts.cumsum() - counts, counts)
    return plans[~market.room(plans).any(axis=1)]
