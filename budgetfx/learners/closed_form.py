"""What the closed-form learners of rows share."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Self

from budgetfx.core.arrays import Array
from budgetfx.core.problem import Rows
from budgetfx.core.score import Score
from budgetfx.learners.learner import Learner
from budgetfx.learners.setup import Stream


class ClosedForm(Learner[Rows]):
    """It has nothing to stop early, so it is fitted to the validation rows too."""

    @property
    def linear(self) -> Self:
        return self

    @cached_property
    def tuner(self) -> Self:
        """The same model without the validation rows, which can then judge it."""
        held_out = self.problem.known is None
        return self if held_out else type(self)(replace(self.problem, known=None), self.setup)

    def validate(self, plans: Iterable[Array]) -> list[Score]:
        return self.tuner.score(plans, self.problem.validation, Stream.VALIDATION)
