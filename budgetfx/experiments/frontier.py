"""Loss against budget, and what an even split must spend to match a plan."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from budgetfx.experiments.study import Outcome, Study
from budgetfx.plan import Market
from budgetfx.problem import Array
from budgetfx.settings import Match
from budgetfx.training.extra_cost import ExtraCost, extra_cost
from budgetfx.training.learner import Stream
from budgetfx.training.score import Score

MOST_BAGS = 0.5


def snapped(market: Market, totals: Array) -> Array:
    """Feasible budgets near `totals`. Whole units make loss a staircase, so stand on its edges."""
    least = float(market.spend(market.lower).sum())
    for_sale = market.upper > market.lower
    if market.whole and for_sale.any():
        step = market.cost[for_sale].min()
        totals = least + step * np.round((totals - least) / step)
    totals = np.maximum(totals, least)
    return np.unique(totals[totals > 0])


def budget_grid(market: Market, match: Match) -> Array:
    """Budgets evenly spaced in the logarithm on each side of the market's own."""
    below = round((match.points - 1) * np.log(1 / match.low) / np.log(match.high / match.low))
    factors = np.concatenate(
        [
            np.geomspace(match.low, 1, below + 1)[:-1],
            np.geomspace(1, match.high, match.points - below)[1:],
        ]
    )
    totals = market.total * factors
    if market.whole and (market.upper > market.lower).any():
        # Where it is near, take a budget that divides evenly: it needs one fit instead of many.
        lap = market.cost[market.upper > market.lower].sum()
        even = lap * np.round(totals / lap)
        near = np.abs(even / totals - 1) < 0.15
        totals[1:-1] = np.where(near, even, totals)[1:-1]
    totals = snapped(market, totals)
    return np.sort(np.append(totals[~np.isclose(totals, market.total)], market.total))


@dataclass(frozen=True)
class Curve:
    """One method's outcomes at rising budgets."""

    outcomes: Sequence[Outcome]
    anchor: int  # the position of the study's own budget
    limited_by_data: bool  # it stops where most stored bags cannot supply the plan

    @property
    def own(self) -> Outcome:
        return self.outcomes[self.anchor]

    @property
    def budgets(self) -> Array:
        return np.array([outcome.plan.market.total for outcome in self.outcomes])

    def extra_cost(self, study: Study, score: Score) -> ExtraCost:
        scores = [outcome.score for outcome in self.outcomes]
        rng = study.setup.rng(Stream.BOOTSTRAP)
        return extra_cost(self.budgets, scores, self.anchor, score, rng)


def trace(study: Study, methods: Sequence[str], match: Match) -> dict[str, Curve]:
    """Run the methods and uniform over the range of budgets, with the final fits in one stack."""
    market, own = study.market, study.market.total
    grid = budget_grid(market, match)
    totals = {method: grid if match.curves and method != "fixed" else [own] for method in methods}
    # Uneven prices give uniform's curve steps, which a coarse grid would cut across.
    prices = market.cost[market.upper > market.lower]
    stepped = market.fixed_cost.any() or (market.whole and len(set(prices)) > 1)
    totals["uniform"] = (
        budget_grid(market, replace(match, points=3 * match.points)) if stepped else grid
    )
    curves = {}
    for method, outcomes in study.sweep(totals).items():
        anchor = int(np.searchsorted(totals[method], own))
        short = [(outcome.score.short or 0) > MOST_BAGS for outcome in outcomes]
        end = next((i for i in range(anchor + 1, len(short)) if short[i]), len(short))
        curves[method] = Curve(outcomes[:end], anchor, limited_by_data=end < len(short))
    return curves
