"""Reads a long table of items, or tensors of them, into bags."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from budgetfx.core.arrays import Array, as_array
from budgetfx.core.errors import DataError
from budgetfx.core.names import Names, counted
from budgetfx.core.problem import Bags
from budgetfx.files.matlab import read_misr
from budgetfx.files.sources import describe
from budgetfx.files.tables import open_table
from budgetfx.prepare import items
from budgetfx.prepare.reader import Collected, Reader, named_columns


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

    def placed(self, frame: pd.DataFrame) -> Placed:
        return Placed(
            *items.row_keys(frame, self.bag, merge_spellings=False),
            *items.row_keys(frame, self.context, merge_spellings=True),
        )

    def sorted_rows(self, placed: Placed, where: str) -> tuple[Array, Array]:
        """Return the rows that have a bag and one of the contexts, and bags x contexts sizes."""
        logged = Names(self.logged_contexts, "context")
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
        if self.features:
            source = read_misr(source) if where.lower().endswith(".mat") else source
            frame, notes, _ = open_table(source, self.hints(keys + columns, keys))
            frame = named_columns(frame, keys + columns, where)
        else:
            values, frame = tensor_items(source)
        placed = self.placed(frame)
        rows, sizes = self.sorted_rows(placed, where)
        if not len(rows):
            raise DataError(f"{where} has no item with a bag and a context that the model knows.")
        if lost := len(frame) - len(rows):
            notes.append(
                f"Left out for lack of a bag or a planned context: {counted(lost, 'row')}."
            )
        if self.features:
            values = self.encoded(
                self.without_codes(frame[columns], notes), rows, placed.bags, notes
            )
        else:
            values = values[rows]
        held = sizes.any(axis=1)
        bags = Bags(values, sizes[held], np.empty((held.sum(), 0)), np.array(placed.ids)[held])
        return Collected(bags, pd.DataFrame({"bag": bags.ids}), notes)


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
