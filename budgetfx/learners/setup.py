"""How to fit, whatever the model."""

import math
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from budgetfx.core.checks import require_choice, require_device, require_positive, require_seed
from budgetfx.core.errors import SettingError

OPTIMIZERS = ("adam", "adamw", "sgd")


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


class Stream(IntEnum):
    """Independent random streams of one seed. None depends on the plan being fitted."""

    WEIGHTS = 0
    TRAIN = 1
    VALIDATION = 2
    TEST = 3
    SURROGATE = 4
    PLACEMENT = 5
    BOOTSTRAP = 6
    SHARED = 7


@dataclass(frozen=True, kw_only=True)
class Setup:
    """How to fit, whatever the model."""

    optimizer: Optimizer = field(default_factory=Optimizer)
    seed: int = 0
    device: str = "auto"
    folds: int = 1
    repeats: int = 1  # of the allocation, on other splits and draws
    progress: bool = False

    def __post_init__(self) -> None:
        require_positive("", repeats=self.repeats, folds=self.folds)
        require_seed("seed", self.seed)
        require_device(self.device)

    def seed_of(self, stream: Stream, *more: int) -> int:
        return int(np.random.SeedSequence([self.seed, stream, *more]).generate_state(1)[0])

    def rng(self, stream: Stream, *more: int) -> np.random.Generator:
        return np.random.default_rng(self.seed_of(stream, *more))
