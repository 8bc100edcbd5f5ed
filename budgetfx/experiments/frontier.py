"""Loss against budget, and what an even split must spend to match a plan."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from budgetfx.allocation.allocator import Method, require_methods
from budgetfx.core.arrays import Array
from budgetfx.core.checks import require_positive
from budgetfx.core.errors import SettingError
from budgetfx.core.plan import Market
from budgetfx.core.score import Score
from budgetfx.experiments.extra_cost import ExtraCost, extra_cost
from budgetfx.experiments.study import Outcome, Study, by_name
from budgetfx.learners.setup import Stream

MOST_BAGS = 0.5  # once so many cannot supply a plan, its loss is no longer that of its budget


@dataclass(frozen=True, kw_only=True)
class Match:
    """The range of budgets that `match` covers, as multiples of budget.total."""

    methods: list[Method] = field(default_factory=lambda: ["gradient", "paper", "l2", "uniform"])
    low: float = 0.25
    high: float = 10.0
    points: int = 10
    curves: bool = True  # false: only uniform is run at every budget
    sensitivity: bool = True  # repeat at 0.1 and 0.01 of an assumed noise level
    loss: float | None = None  # find the least budget that reaches this loss

    def __post_init__(self) -> None:
        require_methods("match.methods", self.methods)
        require_positive("match", low=self.low, high=self.high, loss=self.loss)
        if not self.low <= 1 < self.high or self.points < 4:
            raise SettingError("match needs low <= 1 < high and at least 4 points.")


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


def trace(study: Study, methods: Sequence[Method], match: Match) -> dict[str, Curve]:
    """Run the methods and uniform over the range of budgets, with the final fits in one stack."""
    market, own = study.market, study.market.total
    grid = budget_grid(market, match)
    totals = {
        name: grid if match.curves and name != "fixed" else [own] for name in by_name(methods)
    }
    # Uneven prices give uniform's curve steps, which a coarse grid would cut across.
    prices = market.cost[market.upper > market.lower]
    stepped = market.fixed_cost.any() or (market.whole and len(set(prices)) > 1)
    totals["uniform"] = (
        budget_grid(market, replace(match, points=3 * match.points)) if stepped else grid
    )
    curves = {}
    for method, outcomes in study.sweep([*methods, "uniform"], totals.__getitem__).items():
        anchor = int(np.searchsorted(totals[method], own))
        short = [(outcome.score.short or 0) > MOST_BAGS for outcome in outcomes]
        end = next((i for i in range(anchor + 1, len(short)) if short[i]), len(short))
        curves[method] = Curve(outcomes[:end], anchor, limited_by_data=end < len(short))
    return curves
