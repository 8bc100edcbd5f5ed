"""Checks that settings share."""

import math
import re
from collections.abc import Collection

from budgetfx.core.errors import SettingError, suggest


def require_choice(key: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise SettingError(f"{key}={value} is not known. {suggest(str(value), choices)}")


def require_positive(group: str, **values: float | None) -> None:
    for key, value in values.items():
        if value is not None and not 0 < value < math.inf:
            raise SettingError(f"{group}{'.' if group else ''}{key} must be above 0, not {value}.")


def require_seed(key: str, seed: int) -> None:
    if seed < 0:
        raise SettingError(f"{key} must be 0 or more, not {seed}.")


def require_device(name: str) -> None:
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", name):
        raise SettingError(f"device={name} is not known. Use auto, cpu, cuda or cuda:N.")
