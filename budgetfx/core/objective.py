"""All that a solver knows of a problem, beside the prices."""

from typing import Protocol

from budgetfx.core.arrays import Array


class Point(Protocol):
    """An objective at one plan. Arrays hold one entry for each context."""

    @property
    def units(self) -> Array: ...

    @property
    def loss(self) -> float: ...

    def falls(self, counts: Array) -> Array:
        """The fall in loss if each context alone had its count instead; (..., contexts)."""
        ...

    def plus(self, context: int, count: float) -> "Point":
        """The point with `count` more units of one context."""
        ...

    def gains(self) -> Array:
        """Minus the gradient in the units. This and `hessian` are for continuous units alone."""
        ...

    def hessian(self, contexts: Array) -> Array: ...


class Objective(Protocol):
    """The loss of any plan, cheaply. It is convex in the units, and never rises with them."""

    @property
    def baseline(self) -> float:
        """The loss of observing nothing, which sets the scale of tolerances."""
        ...

    def at(self, units: Array) -> Point: ...

    def losses(self, plans: Array) -> Array:
        """The loss of each of many plans, (plans, contexts), that differ in few contexts."""
        ...

    def select(self, contexts: Array) -> "Objective":
        """The objective of some contexts, in that order, when the others get nothing."""
        ...

    def work(self, units: Array) -> float:
        """About how many multiplications `at(units).falls` takes, by which searches are limited."""
        ...


class Expected(Protocol):
    """The loss of any plan when readings go missing."""

    @property
    def whole(self) -> Objective:
        """The loss if none did, which is never higher."""
        ...

    def losses(self, plans: Array) -> Array: ...

    def near(self, units: Array) -> Objective:
        """A smooth stand-in that is close for plans like this one."""
        ...
