"""Typed settings for kernel models of bags and distributions, and for `regress`."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

from budgetfx.core.checks import require_choice, require_positive
from budgetfx.core.errors import LimitError, SettingError
from budgetfx.kernels.catalog import ITEM_KERNELS, RADIAL

OUTER_KERNELS = ("auto", "linear", *RADIAL)
MAX_FEATURES, MAX_REPEATS = 4096, 1000
ItemKernel = Callable[[Any, Any], float]


@dataclass(frozen=True, kw_only=True)
class KernelModel:
    """Ridge regression on mean embeddings. What is None or "auto" is chosen by leave-one-out."""

    width: float | None = None  # of the item kernel, in standard deviations of the features
    outer: str = "auto"  # the kernel on embeddings
    outer_width: float | None = None  # in median distances between embeddings
    penalty: float | None = None  # lambda: the ridge added to the Gram matrix is lambda x bags

    def __post_init__(self) -> None:
        require_choice("model.outer", self.outer, OUTER_KERNELS)
        require_positive(
            "model", width=self.width, outer_width=self.outer_width, penalty=self.penalty
        )


@dataclass(frozen=True, kw_only=True)
class SetKernel(KernelModel):
    """The exact set kernel, whose work is quadratic in the number of items."""

    name: ClassVar[str] = "set_kernel"
    kernel: str | ItemKernel = "gaussian"  # a name, or from Python a function of two items

    def __post_init__(self) -> None:
        super().__post_init__()
        if not callable(self.kernel):
            require_choice("model.kernel", self.kernel, ITEM_KERNELS)


@dataclass(frozen=True, kw_only=True)
class FourierFeatures(KernelModel):
    """Random Fourier features, whose work is linear in the number of items."""

    name: ClassVar[str] = "fourier"
    kernel: str = "gaussian"
    features: int | None = None  # sines and cosines together
    outer_features: int | None = None  # of the second stage, used where there are many bags

    def __post_init__(self) -> None:
        super().__post_init__()
        if callable(self.kernel) or self.kernel in set(ITEM_KERNELS) - set(RADIAL):
            raise SettingError("Fourier features need a radial kernel; use model=set_kernel.")
        require_choice("model.kernel", self.kernel, tuple(RADIAL))
        for key, count in (("features", self.features), ("outer_features", self.outer_features)):
            if count is not None and (count < 2 or count % 2):
                raise SettingError(f"model.{key} must be even and above 0, not {count}.")
            if count is not None and count > MAX_FEATURES:
                raise LimitError(f"model.{key} is limited to {MAX_FEATURES}; ask for fewer.")


@dataclass(frozen=True, kw_only=True)
class Regress:
    """How `regress` measures its model."""

    folds: int = 5
    repeats: int | None = None  # by default 5, and fewer beyond 200 bags
    sizes: bool = True  # measure error against the number of items per bag
    tolerance: float = 0.05  # a bag size is enough if its loss is within this share of the best

    def __post_init__(self) -> None:
        require_positive("regress", repeats=self.repeats)
        if (self.repeats or 0) > MAX_REPEATS:
            raise LimitError(f"regress.repeats is limited to {MAX_REPEATS:,}; ask for fewer.")
        if self.folds < 2:
            raise SettingError(f"regress.folds must be 2 or more, not {self.folds}.")
        if not 0 <= self.tolerance < math.inf:
            raise SettingError(f"regress.tolerance must be 0 or more, not {self.tolerance}.")
