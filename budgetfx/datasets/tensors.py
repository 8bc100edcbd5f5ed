"""Data that are in memory already, as tensors or arrays."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from budgetfx.core.arrays import as_array
from budgetfx.core.errors import DataError
from budgetfx.core.problem import BagProblem, Bags, TableProblem
from budgetfx.datasets.bag_problem import LabelledBags, bag_problem
from budgetfx.datasets.table_problem import Log, TableSettings, choose_inputs, table_problem
from budgetfx.files.tables import fingerprint
from budgetfx.prepare.bag_reader import BagReader, tensor_items
from budgetfx.prepare.context_sheet import bag_contexts
from budgetfx.prepare.table_reader import matrix_as_table
from budgetfx.prepare.targets import encode_targets


@dataclass(frozen=True)
class Tensors(TableSettings):
    """A table: `inputs` are rows x columns, called x0, x1, ...; `targets` are rows, or rows x k."""

    name: ClassVar[str] = "tensors"
    inputs: Any
    targets: Any
    _: KW_ONLY
    task: str = "auto"

    def load(self, seed: int) -> TableProblem:
        columns = [f"x{i}" for i in range(np.shape(self.inputs)[-1])]
        frame, targets = matrix_as_table(self.inputs, columns, "`inputs`"), _targets(self.targets)
        if len(targets) != len(frame):
            raise DataError(
                f"There are {len(frame):,} rows of inputs, but {len(targets):,} targets."
            )
        log = Log(frame=frame.join(targets))
        log.entries, log.notes = choose_inputs(log, list(targets), self, keep=columns)
        return table_problem(log, list(targets), self, seed, self.task)

    def fingerprint(self) -> str:
        return fingerprint(
            as_array(self.inputs), as_array(self.targets), self.contexts, self.instruments
        )


@dataclass(frozen=True)
class TensorBags:
    """Bags: `items` of any one shape, each with a `bag` and a `context`.

    Bags are numbered from 0, and `targets` has a row for each.
    """

    name: ClassVar[str] = "tensor_bags"
    items: Any
    bag: Any
    context: Any
    targets: Any
    _: KW_ONLY
    task: str = "auto"
    contexts: Any = None
    population: bool = False

    def load(self, seed: int) -> BagProblem:
        values, keys = tensor_items((self.items, self.bag, self.context))
        targets, notes = encode_targets(_targets(self.targets), self.task), list[str]()
        if not keys["bag"].isin(range(len(targets.values))).all():
            raise DataError(f"`bag` must hold rows of `targets`: 0 to {len(targets.values) - 1}.")
        placed = BagReader().placed(keys)
        contexts = bag_contexts(placed.found, self.contexts, notes)
        reader = BagReader(contexts=[c.name for c in contexts], logged_contexts=placed.found)
        rows, sizes = reader.sorted_rows(placed, "`context`")
        numbers = np.array(placed.ids, dtype=int)
        bags = Bags(values[rows], sizes, targets.values[numbers], np.array(placed.ids))
        usable = np.flatnonzero(targets.known[numbers] & sizes.any(axis=1))
        data = LabelledBags(
            bags=bags.take(usable),
            contexts=contexts,
            outputs=targets.outputs,
            loss=targets.loss,
            notes=(*notes, *targets.notes),
            reader=reader,
        )
        shape = tuple(np.shape(self.items)[1:]) or (1,)
        return bag_problem(
            lambda _, order: replace(data, bags=data.bags.take(order)),
            replace(targets, values=data.bags.targets),
            None,
            seed,
            self.population,
            shape,
        )

    def fingerprint(self) -> str:
        arrays = map(as_array, (self.items, self.bag, self.context, self.targets))
        return fingerprint(*arrays, self.contexts)


def _targets(values: Any) -> pd.DataFrame:
    frame = pd.DataFrame(as_array(values))
    return frame.add_prefix("y") if frame.shape[1] > 1 else frame.set_axis(["y"], axis=1)
