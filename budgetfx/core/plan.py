"""What a budget can buy, and one choice from it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from budgetfx.core.arrays import Array
from budgetfx.core.errors import InfeasibleError, SettingError
from budgetfx.core.problem import Context

ROUNDING = 1e-12  # of the total; three units at 0.1 must fit a budget of 0.3
SPENT = 1e-9  # of the total; in continuous units, less than this counts as no money left


@dataclass(frozen=True, kw_only=True)
class Market:
    """A budget with the prices and bounds of each context. Units include installed ones."""

    names: tuple[str, ...]
    cost: Array
    fixed_cost: Array  # 0 where units are installed already
    installed: Array
    lower: Array
    upper: Array
    total: float
    whole: bool

    @classmethod
    def of(cls, contexts: Sequence[Context], total: float, *, whole: bool) -> "Market":
        cost, fixed_cost, installed, lower, upper, free = (
            np.array([getattr(context, field) for context in contexts], dtype=float)
            for field in ("cost", "fixed_cost", "installed", "min", "max", "free")
        )
        lower = np.where(free, installed, np.maximum(lower, installed))
        upper = np.where(free, installed, upper)
        # A second unit of an instrument that never errs or fails adds nothing.
        once = np.array([c.exact and c.availability == 1 and not c.free for c in contexts])
        upper = np.where(once, np.minimum(upper, np.maximum(lower, 1)), upper)
        if not whole and any(context.availability < 1 for context in contexts):
            raise SettingError("Outages need whole units; drop budget.units=continuous.")
        if whole:
            lower, upper = np.ceil(lower), np.floor(upper)
            for broken in np.flatnonzero((lower > upper) | (installed % 1 > 0))[:1]:
                raise InfeasibleError(
                    f"Context {contexts[broken].name!r}: its min, max and installed allow no "
                    "whole number of units. Correct them, or set budget.units=continuous."
                )
        fixed_cost = np.where(installed > 0, 0.0, fixed_cost)
        if whole:
            # One unit at most has one price, however it is split between the two fields.
            cost, fixed_cost = cost + fixed_cost * (upper == 1), fixed_cost * (upper != 1)
        else:  # a sliver of an exact instrument would be exact too, so its price is paid whole
            lump = cost * (once & (lower == 0)) * (1 - SPENT)
            cost, fixed_cost = cost - lump, fixed_cost + lump
        market = cls(
            names=tuple(context.name for context in contexts),
            cost=cost,
            fixed_cost=fixed_cost,
            installed=installed,
            lower=lower,
            upper=upper,
            total=total,
            whole=whole,
        )
        if market.left(lower) < 0:
            raise InfeasibleError(
                f"The minimum units cost {market.bill(lower)}, more than the budget of "
                f"{total:g}. Raise budget.total or lower a min."
            )
        return market

    def require_a_purchase(self, contexts: Sequence[Context]) -> None:
        """Refuse a budget that leaves nothing at all to observe."""
        if self.lower.any() or any(context.free for context in contexts):
            return
        price = np.where(self.upper > 0, self.fixed_cost + self.cost * self.whole, np.inf).min()
        if price > self.total * (1 + ROUNDING):
            raise InfeasibleError(
                f"A budget of {self.total:g} buys nothing: the cheapest start costs {price:g}. "
                "Raise budget.total."
            )

    def at(self, total: float) -> "Market":
        return replace(self, total=total)

    @property
    def name_rank(self) -> Array:
        """Breaks ties by name, so that column order cannot matter."""
        return np.argsort(np.argsort(self.names))

    def spend(self, units: Array) -> Array:
        """Money per context for plans of shape (..., contexts)."""
        return self.cost * (units - self.installed) + self.fixed_cost * (units > 0)

    def left(self, units: Array) -> Array:
        return self.total * (1 + ROUNDING) - self.spend(units).sum(axis=-1)

    def room(self, units: Array) -> Array:
        """Units that each context could still get, were it given all that is left."""
        money = self.left(units)[..., None] - self.fixed_cost * (units == 0)
        if self.whole:
            return np.clip(np.floor(money / self.cost), 0, self.upper - units)
        return np.clip(money / self.cost * (money > SPENT * self.total), 0, self.upper - units)

    def allows(self, units: Array) -> Array:
        return ((self.lower <= units) & (units <= self.upper)).all(-1) & (self.left(units) >= 0)

    def bill(self, units: Array) -> str:
        """Spell out the sum that a plan costs."""
        spend = self.spend(units)
        terms = [f"{spend[i]:g} ({self.names[i]})" for i in np.flatnonzero(spend)]
        return f"{' + '.join(terms[:8])}{' + ...' if len(terms) > 8 else ''} = {spend.sum():g}"

    def select(self, contexts: Array) -> "Market":
        """The market of some contexts, when nothing is spent on the others."""
        fields = ("cost", "fixed_cost", "installed", "lower", "upper")
        return replace(
            self,
            names=tuple(self.names[i] for i in contexts),
            **{field: getattr(self, field)[contexts] for field in fields},
        )


@dataclass(frozen=True)
class Plan:
    """Units per context: immutable, and feasible by construction."""

    market: Market
    units: Array

    def __post_init__(self) -> None:
        market, units = self.market, np.array(self.units, dtype=float) + 0.0  # no negative zero
        units.flags.writeable = False
        object.__setattr__(self, "units", units)
        if units.shape != market.cost.shape:
            raise InfeasibleError(f"A plan needs units for each of {len(market.cost)} contexts.")
        for i in np.flatnonzero(~((market.lower <= units) & (units <= market.upper)))[:1]:
            raise InfeasibleError(
                f"The plan gives {market.names[i]!r} {units[i]:g} units, outside its bounds of "
                f"{market.lower[i]:g} to {market.upper[i]:g} (units include installed ones)."
            )
        for i in np.flatnonzero(market.whole & (units % 1 > 0))[:1]:
            raise InfeasibleError(
                f"The plan gives {market.names[i]!r} {units[i]:g} units. "
                "Use whole numbers, or set budget.units=continuous."
            )
        if market.left(units) < 0:
            raise InfeasibleError(
                f"The plan costs {market.bill(units)}, more than the budget of "
                f"{market.total:g}. Raise budget.total or buy less."
            )

    @property
    def spend(self) -> Array:
        return self.market.spend(self.units)

    @property
    def share(self) -> Array:
        """Each context's part of the money spent."""
        spend = self.spend
        return spend / (spend.sum() or 1.0)
