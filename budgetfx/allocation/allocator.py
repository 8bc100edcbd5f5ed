"""What every allocator takes and gives, and how one is chosen."""

import pkgutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from budgetfx.core.arrays import Array, as_array
from budgetfx.core.checks import require_choice, require_positive
from budgetfx.core.errors import LimitError, SettingError
from budgetfx.core.plan import Market, Plan
from budgetfx.learners.learner import Learner, in_groups

MAX_BUDGET = 1e12  # beyond this, a unit of money is lost to rounding

# Each file of this folder holds an `allocate`, and is chosen by its name.
METHODS = tuple(
    {module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)])}
    - {"allocator", "solvers"}
)
# A user's own is a function of a learner and a market that returns the units of each context.
Method = str | Callable[[Any, Any], Any]


@dataclass(frozen=True, kw_only=True)
class Budget:
    """How much money there is for new units, and who divides it."""

    method: Method = "gradient"
    total: float = 10.0
    units: str = "whole"
    plan: Any = None  # for `fixed`: a file or DataFrame with the columns context and units
    steps: int | None = None  # of joint training, for `gradient` and `paper`
    trials: int = 50  # for `bayesopt`

    def __post_init__(self) -> None:
        require_methods("budget", [self.method])
        require_choice("budget.units", self.units, ("whole", "continuous"))
        if not self.total >= 0:
            raise SettingError(f"budget.total must be 0 or more, not {self.total}.")
        require_positive("budget", steps=self.steps, trials=self.trials)
        if self.total > MAX_BUDGET:
            raise LimitError(f"budget.total is limited to {MAX_BUDGET:g}; use a larger currency.")
        if (self.method == "fixed") != (self.plan is not None):
            raise SettingError("budget=fixed and budget.plan=FILE go together; give both.")


class Case(NamedTuple):
    """One plan to be made. The learner holds the problem without its test split."""

    learner: Learner[Any]
    market: Market


@dataclass(frozen=True)
class Allocation:
    """A method's answer for one case."""

    plans: Sequence[Plan]  # several where chance places a remainder; the loss is their mean
    trials: Sequence[tuple[Plan, float]] = ()  # what a search tried, with validation losses
    folds: Sequence["Allocation"] = ()  # what each fold made of the same budget


def allocations(cases: Sequence[Case], units: Iterable[Array]) -> list[Allocation]:
    return [Allocation([Plan(case.market, own)]) for case, own in zip(cases, units, strict=True)]


def in_stacks(cases: Sequence[Case], run: Callable[[list[Case]], Iterable[Array]]) -> list[Array]:
    return in_groups(cases, lambda case: case.learner.stack_key, run)


def require_methods(key: str, methods: Iterable[Method]) -> None:
    for method in methods:
        if not callable(method):
            require_choice(key, method, sorted(METHODS))
        elif name_of(method) in METHODS:
            raise SettingError(f"{key}: {name_of(method)} is built in; rename your own allocator.")


def name_of(method: Method) -> str:
    named = getattr(method, "func", method)  # a partial goes by its function
    return method if isinstance(method, str) else getattr(named, "__name__", type(named).__name__)


def run_method(method: Method, cases: Sequence[Case], budget: Budget) -> list[Allocation]:
    if isinstance(method, str):
        return import_module(f"budgetfx.allocation.{method}").allocate(cases, budget)
    return allocations(cases, (as_array(method(*case)) for case in cases))
