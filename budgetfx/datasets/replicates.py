"""Repeated judgments or assays: a row a case, and a column a repeat."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, cast

import pandas as pd

from budgetfx.core.errors import DataError, SettingError
from budgetfx.core.names import Names, listed, quoted
from budgetfx.core.problem import BagProblem
from budgetfx.datasets.bags import BagTable
from budgetfx.datasets.file_dataset import FileDataset
from budgetfx.files.tables import fingerprint, open_table
from budgetfx.prepare.bag_reader import CASE, JUDGE, VALUE, judge_of, stacked_repeats
from budgetfx.prepare.context_sheet import read_sheet
from budgetfx.prepare.reader import as_numbers
from budgetfx.prepare.screening import screen_sensors


@dataclass(frozen=True, kw_only=True)
class Replicates(FileDataset):
    """Columns such as rater1 and rater2, or those that share a `context`, repeat one judge."""

    name: ClassVar[str] = "replicates"

    def load(self, seed: int) -> BagProblem:
        frame, notes, _ = opened = open_table(
            self._source(), self._hints(listed(self.target), listed(self.group))
        )
        if not (targets := (names := Names(frame.columns)).find_all(self.target, "dataset.target")):
            raise SettingError(f"Give dataset.target, one of {quoted(frame)}.")
        known, groups = (
            names.find_all(self.keep, "dataset.keep"),
            names.find_all(self.group, "dataset.group"),
        )
        groups += names.find_all(self.weight, "dataset.weight")
        barred = {*targets, *known, *groups, *names.find_all(self.ignore, "dataset.ignore")}
        columns, more = screen_sensors(frame, [name for name in frame if name not in barred])
        judges, sheet = self._judges(columns, [name for name in frame if name not in barred])
        numbers = as_numbers(frame[list(judges)], "The repeats", listable=True)
        # A judge's repeats share one scale, so a value is far off only if it is far from them all.
        pooled = {
            judge: numbers[[name for name in judges if judges[name] == judge]].melt()["value"]
            for judge in dict.fromkeys(judges.values())
        }
        codes, on_zeros = self._find_codes(pooled)
        found = {name: codes.found[judge] for name, judge in judges.items() if judge in codes.found}
        codes = replace(codes, found=found)
        numbers, on_codes = codes.clear(numbers)
        survey = BagTable(
            stacked_repeats(frame.assign(**numbers)[[*judges, *targets, *known, *groups]], judges),
            bag=CASE,
            context=JUDGE,
            features=[VALUE, *known],
            target=targets,
            task=self.task,
            group=self.group,
            weight=self.weight,
            contexts=sheet,
            missing=self.missing,
            not_missing=self.not_missing,
        )

        def as_wide(problem: BagProblem) -> BagProblem:
            found = problem.reader.codes.found | codes.found
            reader = replace(
                problem.reader,
                format=self._format(),
                repeats=judges,
                codes=replace(codes, found=found),
            )
            said = (*notes, *more, *on_codes, *on_zeros, *problem.notes)
            facts = problem.facts | {"inputs": [*judges, *known]}
            return replace(problem, reader=reader.settled_by(opened), notes=said, facts=facts)

        first = survey.load(seed)
        return replace(
            as_wide(first), deal=lambda count: list(map(as_wide, cast(Any, first.deal)(count)))
        )

    def _judges(
        self, readings: Sequence[str], columns: Sequence[str]
    ) -> tuple[dict[str, str], Any]:
        """Return each repeat's judge, and a sheet with a row for each judge."""
        judges = {name: judge_of(name) for name in readings}
        if self.contexts is None:
            if not judges:
                raise DataError("No column of numbers is left to be a judge's.")
            return judges, None
        entries, _ = read_sheet(
            self.contexts, Names([*columns, *judges.values()], "column or judge")
        )
        chosen, terms = dict[str, str](), defaultdict[str, dict[str, float]](dict)
        for entry in entries:
            own = (
                [entry.column]
                if entry.column in columns
                else [n for n in judges if judges[n] == entry.column]
            )
            name = entry.context or judges.get(entry.column, entry.column)
            chosen |= dict.fromkeys(own, name)
            if any(
                terms[name].get(field, value) != value for field, value in entry.numbers.items()
            ):
                raise DataError(
                    f"The repeats of {name!r} have different terms. Fill in only one row."
                )
            terms[name] |= entry.numbers
        return chosen, pd.DataFrame(
            [{"column": name, **numbers} for name, numbers in terms.items()]
        )

    def fingerprint(self) -> str:
        return fingerprint(self._source(), self.contexts)
