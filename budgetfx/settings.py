"""Typed settings for budgets, models and optimizers, shared by the shell and by Python."""

import math
import re
from dataclasses import dataclass, field
from typing import Any

from budgetfx.errors import LimitError, SettingError, suggest

METHODS = ("gradient", "greedy", "paper", "uniform", "l2", "bayesopt", "fixed")
OPTIMIZERS = ("adam", "adamw", "sgd")
MAX_BUDGET = 1e12


def require_choice(key: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise SettingError(f"{key}={value} is not known. {suggest(str(value), choices)}")


def require_device(name: str) -> None:
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", name):
        raise SettingError(f"device={name} is not known. Use auto, cpu, cuda or cuda:N.")


def require_positive(group: str, **values: float | None) -> None:
    for key, value in values.items():
        if value is not None and not 0 < value < math.inf:
            raise SettingError(f"{group}{'.' if group else ''}{key} must be above 0, not {value}.")


@dataclass(frozen=True, kw_only=True)
class Budget:
    """How much money there is for new units, and who divides it."""

    method: str = "gradient"
    total: float = 10.0
    units: str = "whole"
    plan: Any = None  # for `fixed`: a file or DataFrame with the columns context and units
    steps: int | None = None  # of joint training, for `gradient` and `paper`
    trials: int = 50  # for `bayesopt`

    def __post_init__(self) -> None:
        require_choice("budget", self.method, METHODS)
        require_choice("budget.units", self.units, ("whole", "continuous"))
        require_positive("budget", total=self.total, steps=self.steps, trials=self.trials)
        if self.total > MAX_BUDGET:
            raise LimitError(f"budget.total is limited to {MAX_BUDGET:g}; use a larger currency.")
        if (self.method == "fixed") != (self.plan is not None):
            raise SettingError("budget=fixed and budget.plan=FILE go together; give both.")


@dataclass(frozen=True, kw_only=True)
class Optimizer:
    """How networks are fitted. Closed-form models ignore it."""

    name: str = "adam"
    lr: float | None = None  # by default 0.05 for sgd and 0.005 for the others
    weight_decay: float | None = None  # by default 0.01 for adamw and 0 for the others
    batch_size: int = 128
    max_steps: int = 6000
    patience: int = 4  # validation checks without a gain before a model stops

    def __post_init__(self) -> None:
        require_choice("optimizer", self.name, OPTIMIZERS)
        require_positive(
            "optimizer",
            lr=self.lr,
            batch_size=self.batch_size,
            max_steps=self.max_steps,
            patience=self.patience,
        )
        if self.weight_decay is not None and not 0 <= self.weight_decay < math.inf:
            raise SettingError("optimizer.weight_decay must be 0 or more.")


@dataclass(frozen=True, kw_only=True)
class Linear:
    """Least squares in closed form, or logistic regression for classes."""


@dataclass(frozen=True, kw_only=True)
class MLP:
    """A perceptron on top of the linear model."""

    width: int = 32
    depth: int = 2

    def __post_init__(self) -> None:
        require_positive("model", width=self.width, depth=self.depth)


@dataclass(frozen=True, kw_only=True)
class SetNetwork:
    """An item encoder, a mean per context, and a head that knows the counts."""

    width: int = 192
    statistics: int = 8
    head_width: int = 48
    encoder_steps: int = 3500

    def __post_init__(self) -> None:
        require_positive("model", **vars(self))


@dataclass(frozen=True, kw_only=True)
class Match:
    """The range of budgets that `match` covers, as multiples of budget.total."""

    methods: list[str] = field(default_factory=lambda: ["gradient", "paper", "l2", "uniform"])
    low: float = 0.25
    high: float = 10.0
    points: int = 10
    curves: bool = True  # false: only uniform is run at every budget
    sensitivity: bool = True  # repeat at 0.1 and 0.01 of an assumed noise level
    loss: float | None = None  # find the least budget that reaches this loss

    def __post_init__(self) -> None:
        for method in self.methods:
            require_choice("match.methods", method, METHODS)
        require_positive("match", low=self.low, high=self.high, loss=self.loss)
        if not self.low <= 1 < self.high or self.points < 4:
            raise SettingError("match needs low <= 1 < high and at least 4 points.")


@dataclass(frozen=True, kw_only=True)
class Compare:
    """The allocators that `compare` runs."""

    methods: list[str] = field(
        default_factory=lambda: ["gradient", "paper", "l2", "bayesopt", "uniform"]
    )

    def __post_init__(self) -> None:
        for method in self.methods:
            require_choice("compare.methods", method, METHODS)
