"""From labelled bags to a problem."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd

from budgetfx.core.arrays import Array
from budgetfx.core.losses import Loss
from budgetfx.core.problem import BagProblem, Bags, Context, Problem
from budgetfx.kernels.inputs import Samples
from budgetfx.measurement.sampled import SampledItems, pilot_depths
from budgetfx.prepare.bag_reader import BagReader
from budgetfx.prepare.splits import Dealer, Parts, dealt_problem
from budgetfx.prepare.targets import Targets


@dataclass(frozen=True, kw_only=True)
class LabelledBags:
    """Every labelled bag, unsplit."""

    bags: Bags
    contexts: tuple[Context, ...]
    features: tuple[str, ...] = ()
    outputs: tuple[str, ...]
    loss: Loss
    notes: tuple[str, ...]
    reader: BagReader

    def for_regression(self) -> tuple[Samples, Array, pd.Series]:
        return Samples.pooled(self.bags), self.bags.targets, pd.Series(self.bags.ids, name="bag")


def bag_problem(
    encode: Callable[[Array, Array], LabelledBags],
    labels: Targets,
    groups: Array | None,
    seed: int,
    population: bool,
    item_shape: tuple[int, ...] = (-1,),
) -> BagProblem:
    """`encode(fitted, order)` gives the bags in an order, with features fitted to some of them."""
    classes = labels.values if labels.loss.classes else None
    dealer = Dealer(len(labels.values), "each", seed, groups, classes, labels.outputs)

    def build(parts: Parts) -> BagProblem:
        sets = [rows for rows in parts[:3] if rows is not None]
        data = encode(parts.train, order := np.concatenate(sets))
        bags = replace(data.bags, groups=None if groups is None else groups[order])
        ends = np.cumsum([0, *map(len, sets)])
        train, validation, *test = (bags.between(*pair) for pair in pairwise(ends))
        depths = () if population else pilot_depths(train.effective)
        counts = {"bags": len(data.bags.ids), "items": len(data.bags.items)}
        return Problem(
            measurement=SampledItems(data.contexts, item_shape, population, depths),
            train=train,
            validation=validation,
            known=bags.between(0, ends[2]),
            test=test[0] if test else None,
            outputs=data.outputs,
            loss=data.loss,
            notes=data.notes,
            facts=counts | {"features": train.items.shape[1], "inputs": list(data.features)},
            reader=data.reader,
        )

    return dealt_problem(dealer, build)
