"""Simulated bags whose label is the entropy of their first coordinate."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from budgetfx.core.arrays import Array
from budgetfx.core.checks import require_positive, require_seed
from budgetfx.core.limits import require_table
from budgetfx.datasets.bag_problem import LabelledBags
from budgetfx.datasets.bags import BagTable


@dataclass(frozen=True, kw_only=True)
class Entropy:
    """Simulated: samples of one two-dimensional Gaussian at many angles, labelled by entropy."""

    name: ClassVar[str] = "entropy"
    bags: int = 100
    items: int = 500  # per bag
    seed: int = 0  # draws the Gaussian and the items

    def __post_init__(self) -> None:
        require_positive("dataset", bags=self.bags, items=self.items)
        require_seed("dataset.seed", self.seed)

    def simulate(self) -> tuple[Array, Array, Array]:
        """Return items (bags x items x 2), entropies and angles.

        A bag is drawn from N(0, M) with M = R A A' R', for one A of uniform entries and the
        rotation R by the bag's angle. Its label is log(2 pi e M[0, 0]) / 2.
        """
        require_table(self.bags * self.items, 4, "The simulated data")
        rng = np.random.default_rng(self.seed)
        shape, angles = rng.random((2, 2)), np.linspace(0, np.pi, self.bags)
        cos, sin = np.cos(angles), np.sin(angles)
        roots = np.array([[cos, -sin], [sin, cos]]).transpose(2, 0, 1) @ shape
        items = rng.standard_normal((self.bags, self.items, 2)) @ roots.transpose(0, 2, 1)
        return items, 0.5 * np.log(2 * np.pi * np.e * (roots[:, 0] ** 2).sum(axis=1)), angles

    def read(self) -> LabelledBags:
        items, entropies, _ = self.simulate()
        bag = np.repeat(np.arange(self.bags), self.items)
        frame = pd.DataFrame(items.reshape(-1, 2), columns=["x", "y"])
        frame = frame.assign(bag=bag, entropy=entropies[bag])
        return BagTable(frame, bag="bag", target="entropy", features=["x", "y"]).read()

    def fingerprint(self) -> str:
        return repr(self)
