"""The base of datasets that have nothing to divide a budget among."""

from typing import Any

from budgetfx.errors import SettingError
from budgetfx.problem import Problem


class Unplanned:
    def load(self, seed: int) -> Problem[Any]:
        name = type(self).__name__.lower()
        raise SettingError(f"dataset={name} has no contexts to plan for; use `budgetfx regress`.")
