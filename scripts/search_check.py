"""On rotational MNIST: `gradient` against a long search with full refits, and on fresh draws."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from budgetfx import RotationalMnist
from budgetfx.allocation.solvers import exchange
from budgetfx.core.arrays import Array
from budgetfx.core.problem import Draws
from budgetfx.learners.setup import Stream
from scripts.common import keep, on_every_core, show, study_of


@dataclass(frozen=True)
class Redrawn:
    """The same source of bags, with other angles, images and blanks."""

    source: Any

    def draw(self, rows: int, seed: int) -> Draws:
        return self.source.draw(rows, seed + 1)


def checked(family: str, sparsity_seed: int) -> dict[str, object]:
    dataset = RotationalMnist(sparsity=family, sparsity_seed=sparsity_seed)
    study = study_of(dataset)
    ours = study.run(["gradient"])["gradient"]
    known: dict[bytes, tuple[float, Array]] = {}

    def refitted(plans: Array) -> Array:
        new = [units for units in np.unique(plans, axis=0) if units.tobytes() not in known]
        for units, score in zip(new, study.learner.validate(new), strict=True):
            known[units.tobytes()] = score.loss, units
        return np.array([known[units.tobytes()][0] for units in plans])

    # Unlike any allocator, this search may read the probabilities for its starts.
    clearest = np.eye(10)[np.argsort(dataset.blank_chances())]
    starts = [10 * clearest[0], 5 * clearest[:2].sum(0), 2 * clearest[:5].sum(0), ours.plan.units]
    for start in starts:
        exchange.descend(study.market, start, refitted, pairs=40)
    best = min(known.values(), key=lambda pair: pair[0])[1]
    (fresh,) = study.learner.score([ours.plan.units], Redrawn(study.problem.test), Stream.TEST)
    return {
        "family": family,
        "sparsity_seed": sparsity_seed,
        "gradient": ours.score.loss,
        "search": study.test([best])[0].loss,
        "refits": len(known),
        "fresh_over_reported": fresh.loss / ours.score.loss,
    }


def main() -> None:
    rows = on_every_core(checked, product(("mild", "severe"), range(3)))
    table = keep(pd.DataFrame(rows), "search_check")
    show("Test losses", table)
    means = table.groupby("family")[["gradient", "search"]].mean()
    show("Mean loss of gradient over that of the search", means["gradient"] / means["search"])


if __name__ == "__main__":
    main()
