"""Reads a long table of items, or tensors of them, into bags."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from budgetfx.core.arrays import Array, as_array
from budgetfx.core.errors import DataError
from budgetfx.core.names import Names, counted, quoted
from budgetfx.core.problem import Bags
from budgetfx.core.weights import part_of
from budgetfx.files.cells import require_numbers
from budgetfx.files.matlab import read_misr
from budgetfx.files.sources import describe
from budgetfx.files.tables import open_table, read_table
from budgetfx.prepare import items
from budgetfx.prepare.reader import Collected, Reader, as_numbers, named_columns
from budgetfx.prepare.weights import weighted_rows

CASE, JUDGE, VALUE = "(case)", "(judge)", "(value)"  # of stacked repeats


class Placed(NamedTuple):
    """Each row's bag and context, as places among their names; -1 where it has none."""

    bags: Array
    ids: list[str]
    strata: Array
    found: list[str]


@dataclass(frozen=True, kw_only=True)
class BagReader(Reader):
    """Training and `predict` both go through `placed`, `without_codes` and `encoded`."""

    kind: ClassVar[str] = "bags"
    bag: Sequence[str] = ("bag",)
    context: Sequence[str] = ("context",)
    contexts: Sequence[str] = ()  # those of the problem
    logged_contexts: Sequence[str] = ()  # all that the training file had
    features: Sequence[dict[str, Any]] = ()  # each an `items.Feature`; none if items are tensors
    fill_from_own_bag: bool = False
    whole_items: bool = False  # whether an item with a hole is left out, and not filled
    repeats: dict[str, str] = field(default_factory=dict)  # of a wide table: column -> context
    weight: str | None = None  # the column of the items' weights

    def placed(self, frame: pd.DataFrame, values: pd.DataFrame | None = None) -> Placed:
        placed = Placed(
            *items.row_keys(frame, self.bag, merge_spellings=False),
            *items.row_keys(frame, self.context, merge_spellings=True),
        )

        if values is not None:
            placed.bags[~np.isfinite(values).all(axis=1)] = -1
        return placed

    def sorted_rows(self, placed: Placed, where: str) -> tuple[Array, Array]:
        """Return the rows that have a bag and one of the contexts, and bags x contexts sizes."""
        logged = Names(self.logged_contexts, "context", labels=True)
        places = {name: place for place, name in enumerate(self.contexts)}
        lookup = np.array([*(places.get(logged.find(n, where), -1) for n in placed.found), -1])
        return items.sort_rows(placed.bags, lookup[placed.strata], (len(placed.ids), len(places)))

    def encoded(self, frame: pd.DataFrame, rows: Array, bags: Array, notes: list[str]) -> Array:
        features = [items.Feature(**feature) for feature in self.features]
        own_bag = bags[rows] if self.fill_from_own_bag else None
        encoded, more = items.encode_items(frame, features, rows, own_bag)
        notes += more
        return encoded

    def read(self, source: Any, observed: Mapping[str, bool | str]) -> Collected:
        """Return unlabelled bags in the order of their ids."""
        where, notes = describe(source, "The new data"), list[str]()
        keys, columns = [*self.bag, *self.context], [one["column"] for one in self.features]
        weights, named = None, [one["column"] for one in self.features if one["levels"]]
        if self.repeats:
            frame = self._stacked(source, where, notes)
        elif self.features:
            source = read_misr(source) if where.lower().endswith(".mat") else source
            frame, notes, _ = open_table(
                source, replace(self.hints(keys + columns, keys), labels=named)
            )
            weight = self.weight and Names(frame.columns).get(self.weight)
            if self.weight and not weight:
                notes.append(f"{where} has no {self.weight!r}, so its items count equally.")
            frame = weighted_rows(frame, weight, notes)
            weights = frame[weight].to_numpy() if weight else None
            frame = named_columns(frame, keys + columns, where)
        else:
            values, frame = tensor_items(source)
        if self.features:
            frame[columns] = self.without_codes(frame[columns], notes)
        placed = self.placed(frame, as_numbers(frame[columns], where) if self.whole_items else None)
        rows, sizes = self.sorted_rows(placed, where)
        if not len(rows):
            raise DataError(f"{where} has no item with a bag and a context that the model knows.")
        if lost := len(frame) - len(rows):
            notes.append(
                f"Left out for lack of a bag or a planned context: {counted(lost, 'row')}."
            )
        if self.features:
            values = self.encoded(frame[columns], rows, placed.bags, notes)
        else:
            values = values[rows]
        held = sizes.any(axis=1)
        bags = Bags(values, sizes[held], np.empty((held.sum(), 0)), np.array(placed.ids)[held])
        bags = replace(bags, weights=part_of(weights, rows))
        return Collected(bags, pd.DataFrame({"row" if self.repeats else "bag": bags.ids}), notes)

    def _stacked(self, source: Any, where: str, notes: list[str]) -> pd.DataFrame:
        """Any of the repeats will do, and so will more of them under a judge's name."""
        frame, more, _ = open_table(source, replace(self.hints(list(self.repeats)), every_row=True))
        names, judges, notes[:] = Names(self.repeats), Names(self.contexts), [*notes, *more]
        own = {n: self.repeats.get(names.get(n) or "") or judges.get(judge_of(n)) for n in frame}
        repeats = {name: judge for name, judge in own.items() if judge}
        if not repeats:
            raise DataError(f"{where} has no repeat of {quoted(self.contexts)}.")
        known = named_columns(frame, [one["column"] for one in self.features[1:]], where)
        numbers = as_numbers(frame[list(repeats)], where)
        return stacked_repeats(self.without_codes(numbers, notes).join(known), repeats)

    def with_members(self, bags: Bags, source: Any) -> Bags:
        """Add each stratum's size, from a table of bag, context and size."""
        where, keys = describe(source, "sizes"), [*self.bag, *self.context]
        frame = read_table(source, expect=["size"], text=[*keys, "bag", "context"])
        own = all(map(Names(frame.columns).get, keys))
        reader = (
            self if own else replace(self, bag=["bag"], context=["context"] * bool(self.context))
        )
        frame = named_columns(frame, [*reader.bag, *reader.context, "size"], where)
        placed, counts = reader.placed(frame), require_numbers(frame["size"], where)
        rows, listed = reader.sorted_rows(placed, where)
        for row in np.setdiff1d(np.arange(len(frame)), rows)[:1]:
            raise DataError(
                f"{where}: data row {row + 1} needs a bag, and one of {quoted(self.contexts)}."
            )
        if listed.max() > 1 or not ((counts >= 0) & (counts % 1 == 0)).all():
            raise DataError(f"{where} must give each bag and context one whole size, of 0 or more.")
        members = np.zeros(listed.shape)
        members[listed > 0] = counts[rows]
        members = pd.DataFrame(members, placed.ids).reindex(bags.ids, fill_value=0).to_numpy()
        for bag, context in np.argwhere(members < bags.sizes)[:1]:
            raise DataError(
                f"{where} gives bag {str(bags.ids[bag])!r} {members[bag, context]:g} members in "
                f"{self.contexts[context]!r}, but {bags.sizes[bag, context]} were collected."
            )
        return replace(bags, members=members)


def judge_of(column: str) -> str:
    """rater2 is a repeat of rater."""
    return re.sub(r"(?<=[^\d_. #-])[_. #-]*\d+$", "", column)


def stacked_repeats(wide: pd.DataFrame, judges: Mapping[str, str]) -> pd.DataFrame:
    """Return a row for each repeat that has a value."""
    wide = wide.assign(**{CASE: np.arange(len(wide)) + 1})
    long = wide.melt(wide.columns.drop(list(judges)), var_name=JUDGE, value_name=VALUE)
    return long[np.isfinite(long[VALUE].astype(float))].assign(
        **{JUDGE: lambda rows: rows[JUDGE].map(judges)}
    )


def tensor_items(source: Any) -> tuple[Array, pd.DataFrame]:
    """(items, the bag of each, the context of each) -> flat items, and a table of the rest."""
    parts = [as_array(part) for part in source] if isinstance(source, tuple) else []
    if (
        len(parts) != 3
        or not len(parts[0])
        or any(p.shape != parts[0].shape[:1] for p in parts[1:])
    ):
        raise DataError("Give (items, bag, context) from Python, with one entry for each item.")
    values = parts[0].reshape(len(parts[0]), -1).astype(np.result_type(parts[0], np.float32))
    if not np.isfinite(values).all():
        raise DataError("The items hold NaN or infinity. Drop or fill those items.")
    return values, pd.DataFrame({"bag": parts[1], "context": parts[2]})
