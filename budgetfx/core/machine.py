"""Where the arithmetic runs."""

from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from budgetfx.core.checks import require_device
from budgetfx.core.errors import SettingError

_pools = cache(ThreadpoolController)


def one_blas_thread() -> Any:
    """NumPy and SciPy each bring a BLAS, whose idle threads spin.

    Code that alternates between the two on modest matrices runs several times faster on one each.
    """
    import scipy.linalg  # noqa: F401  (a pool is found only once its library is loaded)

    return _pools().limit(limits=1, user_api="blas")


@cache
def reuse_freed_memory() -> None:
    """Spare each training step a page fault for every page of its tensors, a third of its time.

    glibc gives freed memory back to the system until it has seen one block this large freed.
    """
    np.empty(31 * 2**20, np.uint8)


def pick_device(name: str) -> str:
    require_device(name)
    if name == "cpu":
        return name
    import torch

    if name == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    if name.startswith("cuda") and not torch.cuda.is_available():
        raise SettingError(f"device={name}, but PyTorch finds no CUDA device. Use device=cpu.")
    return name
