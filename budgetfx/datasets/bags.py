"""A user's own bags: a long table with one row an item."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from budgetfx.core.arrays import Array
from budgetfx.core.checks import require_choice
from budgetfx.core.errors import DataError, SettingError
from budgetfx.core.names import Names, counted, listed, quoted
from budgetfx.core.problem import BagProblem, Bags, Problem
from budgetfx.datasets.bag_problem import LabelledBags, bag_problem
from budgetfx.datasets.file_dataset import ColumnNames, FileDataset
from budgetfx.datasets.one_population import population_problem
from budgetfx.files.cells import is_numeric
from budgetfx.files.sources import describe
from budgetfx.files.tables import fingerprint, open_table
from budgetfx.prepare import items
from budgetfx.prepare.bag_labels import bag_targets
from budgetfx.prepare.bag_reader import BagReader
from budgetfx.prepare.context_sheet import bag_contexts
from budgetfx.prepare.splits import group_numbers
from budgetfx.prepare.targets import Targets
from budgetfx.prepare.weights import members_of, weighted_rows


@dataclass(frozen=True, kw_only=True)
class BagTable(FileDataset):
    """Your own bags: a row an item, with its bag, its context and its features."""

    name: ClassVar[str] = "bags"
    bag: ColumnNames = None  # the column that names each item's bag, or several
    context: ColumnNames = None  # the column that names its stratum, or several to cross
    labels: Any = None  # a second file, with the bag column and the target
    aggregate: str | None = None  # mean, for a target that varies within a bag
    features: ColumnNames = None  # by default every column that describes items
    population: bool = False  # each bag lists all its members, and not a sample of them
    domain: ColumnNames = None  # with no bag: parts of the population that each need the precision
    categorical: ColumnNames = None  # features whose numbers name categories

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.aggregate is not None:
            require_choice("dataset.aggregate", self.aggregate, ("mean",))

    def read(self) -> LabelledBags:
        """Return all bags in the order of their ids. A hole takes the mean of its own bag."""
        if self.group is not None:
            raise SettingError("dataset.group does not apply to `regress`, which folds whole bags.")
        encode, labels, _ = self._encoder()
        return encode(None, np.arange(len(labels.values)))

    def load(self, seed: int) -> BagProblem:
        """Split the bags. A hole takes the mean of the training bags."""
        if not listed(self.bag):
            return self._one_population()
        if self.domain is not None:
            raise SettingError(
                "dataset.domain is for the mean of one population; drop dataset.bag."
            )
        return bag_problem(*self._encoder(), seed, self.population)

    def _one_population(self) -> Problem[Any]:
        keys = listed(self.domain) + listed(self.context)
        opened = open_table(self._source(), self._hints(keys + listed(self.target), text=keys))
        names = Names(opened.frame.columns)
        domains, strata = (
            names.find_all(getattr(self, key), f"dataset.{key}") for key in ("domain", "context")
        )
        weight = self.weight and names.find(self.weight, "dataset.weight")
        reader = BagReader(format=self._format(), bag=domains, context=strata, weight=weight)
        return population_problem(self, opened, reader)

    def fingerprint(self) -> str:
        return fingerprint(self._source(), self.labels, self.contexts)

    def _encoder(
        self,
    ) -> tuple[Callable[[Array | None, Array], LabelledBags], Targets, Array | None]:
        """Read the file. Return what `bag_problem` needs: an encoder, labels and groups."""
        keys = listed(self.bag) + listed(self.context) + listed(self.group)
        hints = self._hints(keys + listed(self.target), text=keys)
        frame, notes, _ = opened = open_table(self._source(), hints)
        if not listed(self.bag):
            raise SettingError(f"Give dataset.bag, the column that names bags: {quoted(frame)}.")
        names = Names(frame.columns)
        bag_columns = names.find_all(self.bag, "dataset.bag")
        context_columns = names.find_all(self.context, "dataset.context")
        weight = self.weight and names.find(self.weight, "dataset.weight")
        frame, weights = weighted_rows(frame, weight, notes), None
        if weight and self.population:
            frame = members_of(frame, weight).reset_index(drop=True)
        elif weight:
            weights = frame[weight].to_numpy()
        reader = BagReader(format=self._format(), bag=bag_columns, context=context_columns)
        bags, ids, strata, found = placed = reader.placed(frame)
        if unplaced := int(((bags < 0) | (strata < 0)).sum()):
            notes.append(f"Left out for lack of a bag or context: {counted(unplaced, 'row')}.")
        contexts = bag_contexts(found, self.contexts, notes)
        reader = replace(reader, contexts=[c.name for c in contexts], logged_contexts=found)
        strata = items.renumber(strata, [found.index(c.name) for c in contexts], len(found))
        if not ((bags >= 0) & (strata >= 0)).any():
            raise DataError("No row has both a bag and a context.")

        targets, label_columns = self._targets(frame, bag_columns, bags, ids, weights, notes)
        held = np.bincount(bags[(bags >= 0) & (strata >= 0)], minlength=len(ids)) > 0
        for lacking, what in ((~targets.known, "a label"), (targets.known & ~held, "items")):
            if lacking.any():
                some = quoted(np.array(ids)[lacking], 3)
                notes.append(
                    f"Left out for lack of {what}: {counted(lacking.sum(), 'bag')} ({some})."
                )
        order = np.flatnonzero(targets.known & held)
        bags = items.renumber(bags, order, len(ids))
        ids = [ids[place] for place in order]
        rows, sizes = reader.sorted_rows(placed._replace(bags=bags, ids=ids), "dataset.context")

        group_columns, groups = names.find_all(self.group, "dataset.group"), None
        if group_columns:
            own = pd.Series(group_numbers(frame[group_columns[0]].iloc[rows])).groupby(bags[rows])
            if own.nunique().max() > 1:
                raise DataError(f"dataset.group varies within bag {ids[own.nunique().idxmax()]!r}.")
            groups = own.first().to_numpy()
        barred = {*listed(weight), *group_columns, *bag_columns, *context_columns, *label_columns}
        frame = frame[self._feature_columns(frame, barred, bags, notes)]
        codes, on_zeros = self._find_codes(dict(frame.items()))
        reader = replace(reader, codes=codes).settled_by(opened)
        frame = reader.without_codes(frame, notes)
        categorical = names.find_all(self.categorical, "dataset.categorical")

        labels = replace(targets, values=targets.values[order])
        numbered = Bags(rows, sizes, labels.values, np.array(ids))  # its items are rows of the file
        if weights is not None and items.varies_within(weights, bags >= 0, bags).any():
            numbered = replace(numbered, weights=weights[rows])
            reader = replace(reader, weight=weight)
        elif weights is not None:
            totals = sizes.sum(axis=1)
            numbered = replace(numbered, importance=weights[rows[np.cumsum(totals) - totals]])
            notes.append(f"{weight!r} is the same throughout each bag, so it weights the bags.")

        def encode(fitted: Array | None, order: Array) -> LabelledBags:
            own = rows if fitted is None else rows[np.isin(bags[rows], fitted)]
            features = [items.fit_feature(frame[name], own, name in categorical) for name in frame]
            fit = replace(
                reader, features=list(map(asdict, features)), fill_from_own_bag=fitted is None
            )
            more: list[str] = []
            wanted = numbered.take(order)
            encoded = fit.encoded(frame, wanted.items, bags, more)
            return LabelledBags(
                bags=replace(wanted, items=encoded),
                contexts=contexts,
                features=tuple(name for feature in features for name in feature.names),
                outputs=targets.outputs,
                loss=targets.loss,
                notes=(*notes, *on_zeros, *more, *targets.notes),
                reader=fit,
            )

        return encode, labels, groups

    def _targets(
        self,
        frame: pd.DataFrame,
        keys: list[str],
        bags: Array,
        ids: list[str],
        weights: Array | None,
        notes: list[str],
    ) -> tuple[Targets, list[str]]:
        """Return a row for each id, and the columns of `frame` that hold labels."""
        source, wanted, where = frame, listed(self.target), "dataset.target"
        if self.labels is not None:
            where = describe(self.labels, "dataset.labels")
            hints = replace(self._hints(keys + wanted, text=keys), header=None, sheet=None)
            source, more, _ = open_table(self.labels, hints)
            notes += more
            weights = None  # they belong to the items' rows
            keys = Names(source.columns).find_all(keys, where)
            places, labelled = items.row_keys(source, keys, merge_spellings=False)
            known = {name: place for place, name in enumerate(ids)}
            if not known.keys() & labelled:
                raise DataError(
                    f"{where} labels none of the bags: it has {quoted(labelled, 3)}, and the "
                    f"items have {quoted(ids, 3)}. Write the ids the same way in both."
                )
            bags = np.array([*(known.get(name, -1) for name in labelled), -1])[places]
            if not wanted and source.shape[1] == len(keys) + 1:
                wanted = list(source.columns.drop(keys))
        if not wanted:
            raise SettingError(f"Give dataset.target, one of {quoted(source.columns.drop(keys))}.")
        columns = source[Names(source.columns).find_all(wanted, where)]

        # A label is written once for each item, but is one observation.
        once = {
            name: pd.DataFrame({"bag": bags, "label": column}).drop_duplicates()["label"]
            for name, column in columns.items()
            if is_numeric(column) and self.task != "classification"
        }
        columns, more = self._find_codes(once)[0].clear(columns)
        notes += more
        targets = bag_targets(columns, bags, ids, self.task, self.aggregate is not None, weights)
        return targets, list(filter(None, map(Names(frame.columns).get, columns)))

    def _feature_columns(
        self, frame: pd.DataFrame, barred: set[str], bags: Array, notes: list[str]
    ) -> list[str]:
        names = Names(frame.columns)
        chosen = names.find_all(self.features, "dataset.features")
        keep = chosen + names.find_all(self.keep, "dataset.keep")
        keep += names.find_all(self.categorical, "dataset.categorical")
        if self.aggregate and (
            own := set(chosen).intersection(map(names.get, listed(self.target)))
        ):
            if not self.population:
                raise SettingError(
                    f"A sample's mean of {quoted(own)} cannot be scored against itself. If each "
                    "bag lists all its members, give dataset.population=true."
                )
            barred = barred - own
        if clash := [name for name in keep if name in barred]:
            raise SettingError(f"Bag ids, contexts and labels are never features: {quoted(clash)}.")
        barred = barred.union(names.find_all(self.ignore, "dataset.ignore"))
        candidates = [
            name for name in (dict.fromkeys(keep) if chosen else frame) if name not in barred
        ]
        columns, more = items.screen_features(frame, candidates, bags, keep)
        if not columns:
            raise DataError(" ".join(["No column is left to describe the items.", *more]))
        notes += more
        return columns
