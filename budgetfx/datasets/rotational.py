"""Gray and Storkey's rotation task: infer one angle from turned digits, some of them blank."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from budgetfx.core.arrays import Array
from budgetfx.core.checks import require_seed
from budgetfx.core.errors import SettingError
from budgetfx.core.problem import BagProblem, Context, Problem
from budgetfx.measurement.sampled import SampledItems
from budgetfx.prepare.bag_reader import BagReader

DIGITS = 10
CHUNK = 512  # images turned at a time, which stay in cache
BLOCKS = 512  # generated bags are independent, so any grouping serves for standard errors


@dataclass(frozen=True)
class TurnedDigits:
    """Draws bags: one angle, and for each digit random images turned by it or zeroed."""

    images: list[Array]  # for each digit, images x side x side, from 0 to 255
    blank: Array
    size: int

    def draw(self, rows: int, seed: int) -> "TurnedDraws":
        return TurnedDraws(self, rows, seed)


class TurnedDraws:
    def __init__(self, source: TurnedDigits, rows: int, seed: int) -> None:
        import torch

        self._source, self._seed = source, seed
        self.targets = np.random.default_rng(seed).uniform(-np.pi / 2, np.pi / 2, (rows, 1))
        self.blocks = np.arange(rows) % BLOCKS
        self.available = np.full((rows, DIGITS), np.inf)
        cos, sin = np.cos(self.targets), np.sin(self.targets)
        turns = np.hstack([cos, -sin, 0 * cos, sin, cos, 0 * cos]).reshape(rows, 2, 3)
        # The turned grid reads the full image. Shrinking first would leave traces of the upright
        # pixel grid in the item, and those give the angle away.
        self._grids = torch.nn.functional.affine_grid(
            torch.as_tensor(turns, dtype=torch.float32),
            [rows, 1, source.size, source.size],
            align_corners=False,
        )

    def items(self, context: int, start: int, stop: int) -> Array:
        import torch

        # A stream for each place, so that an item is the same however many are asked for.
        streams = (np.random.default_rng([self._seed, context, k + 1]) for k in range(start, stop))
        which, luck = np.stack([rng.random((2, len(self.targets))) for rng in streams], axis=-1)
        images = self._source.images[context]
        items = np.zeros((*luck.shape, self._source.size**2), dtype=np.float32)
        kept = np.argwhere(luck >= self._source.blank[context])
        for first in range(0, len(kept), CHUNK):
            rows, places = kept[first : first + CHUNK].T
            upright = torch.as_tensor(images[(which[rows, places] * len(images)).astype(int), None])
            grids = self._grids.index_select(0, torch.as_tensor(rows))
            turned = torch.nn.functional.grid_sample(upright.float(), grids, align_corners=False)
            items[rows, places] = turned.flatten(1).div_(255).numpy()
        return items


@dataclass(frozen=True, kw_only=True)
class RotationalDigits:
    """The rotation task on scikit-learn's 8 x 8 digits, which need no download."""

    name: ClassVar[str] = "rotational_digits"
    sparsity: str | Sequence[float] = "mild"  # mild, severe, or each digit's chance of a blank
    sparsity_seed: int = 0

    def blank_chances(self) -> Array:
        require_seed("dataset.sparsity_seed", self.sparsity_seed)
        rng = np.random.default_rng(self.sparsity_seed)
        if isinstance(self.sparsity, str):
            if self.sparsity in ("mild", "severe"):
                return rng.random(DIGITS) if self.sparsity == "mild" else rng.beta(2, 0.5, DIGITS)
        elif len(self.sparsity) == DIGITS and all(0 <= p <= 1 for p in self.sparsity):
            return np.array(self.sparsity, dtype=float)
        raise SettingError("dataset.sparsity must be mild, severe or a list of ten probabilities.")

    def side(self) -> int:
        return 8

    def images(self, rng: np.random.Generator) -> list[tuple[Array, Array]]:
        """Disjoint images and labels for training, validation and test."""
        from sklearn.datasets import load_digits

        digits = load_digits()
        order = rng.permutation(len(digits.target))
        parts = np.split(order, [len(order) * 3 // 5, len(order) * 4 // 5])
        images = (digits.images * 255 / 16).round().astype(np.uint8)
        return [(images[part], digits.target[part]) for part in parts]

    def load(self, seed: int) -> BagProblem:
        blank = self.blank_chances()
        train, validation, test = (
            TurnedDigits([images[labels == digit] for digit in range(DIGITS)], blank, self.side())
            for images, labels in self.images(np.random.default_rng(seed))
        )
        names, shape = [f"digit {digit}" for digit in range(DIGITS)], (1, self.side(), self.side())
        return Problem(
            measurement=SampledItems(tuple(Context(name=name) for name in names), shape),
            reader=BagReader(contexts=names, logged_contexts=names),
            train=train,
            validation=validation,
            test=test,
            outputs=("angle",),
            notes=("Bags are simulated from real images. The angle is in radians.",),
        )

    def fingerprint(self) -> str:
        """The images are fixed, and checked when they are downloaded."""
        return hashlib.sha256(type(self).__name__.encode()).hexdigest()


@dataclass(frozen=True, kw_only=True)
class RotationalMnist(RotationalDigits):
    """The rotation task on MNIST."""

    name: ClassVar[str] = "rotational_mnist"
    size: int = 14  # pixels a side at which a turned image is read, from 8 to 28

    def side(self) -> int:
        if not 8 <= self.size <= 28:
            raise SettingError(f"dataset.size must be from 8 to 28, not {self.size}.")
        return self.size

    def images(self, rng: np.random.Generator) -> list[tuple[Array, Array]]:
        from budgetfx.files.downloads import mnist

        data = mnist()
        images, labels = data["train_images"].reshape(-1, 28, 28), data["train_labels"]
        parts = np.split(rng.permutation(len(labels)), [50_000])
        held_out = data["test_images"].reshape(-1, 28, 28), data["test_labels"]
        return [*((images[part], labels[part]) for part in parts), held_out]
