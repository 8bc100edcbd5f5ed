"""Gray and Storkey's rotation task: infer one angle from turned digits, some of them blank."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from budgetfx.errors import SettingError
from budgetfx.problem import Array, BagProblem, Context, Problem

DIGITS = 10
BLOCKS = 512  # generated bags are independent, so any grouping serves for standard errors


class TurnedDigits:
    """Draws bags: one angle, and for each digit random images turned by it or zeroed."""

    def __init__(self, images: Array, labels: Array, blank: Array) -> None:
        # Each digit's images are followed by a blank one.
        self._images = [
            np.concatenate([images[labels == digit], np.zeros_like(images[:1])])
            for digit in range(DIGITS)
        ]
        self._blank = blank

    def draw(self, rows: int, seed: int) -> "TurnedDraws":
        return TurnedDraws(self, rows, seed)

    def pick(self, digit: int, chances: Array) -> Array:
        """Turn pairs of uniform numbers, (2, ...), into upright images."""
        images = self._images[digit]
        index = (chances[0] * (len(images) - 1)).astype(int)
        return images[np.where(chances[1] < self._blank[digit], -1, index)]


class TurnedDraws:
    def __init__(self, source: TurnedDigits, rows: int, seed: int) -> None:
        import torch

        self._source, self._seed = source, seed
        self.targets = np.random.default_rng(seed).uniform(-np.pi / 2, np.pi / 2, (rows, 1))
        self.blocks = np.arange(rows) % BLOCKS
        self.available = np.full((rows, DIGITS), np.inf)
        cos, sin = np.cos(self.targets), np.sin(self.targets)
        turns = np.hstack([cos, -sin, 0 * cos, sin, cos, 0 * cos]).reshape(rows, 2, 3)
        size = source.pick(0, np.zeros(2)).shape[-1]
        self._grid = torch.nn.functional.affine_grid(
            torch.as_tensor(turns, dtype=torch.float32), [rows, 1, size, size], align_corners=False
        )

    def items(self, context: int, start: int, stop: int) -> Array:
        import torch

        # A stream for each place, so that an item is the same however many are asked for.
        streams = (np.random.default_rng([self._seed, context, k + 1]) for k in range(start, stop))
        chances = np.stack([rng.random((2, len(self.targets))) for rng in streams], axis=-1)
        upright = torch.as_tensor(self._source.pick(context, chances))
        turned = torch.nn.functional.grid_sample(upright, self._grid, align_corners=False)
        return turned.flatten(2).numpy()


@dataclass(frozen=True, kw_only=True)
class RotationalDigits:
    """The rotation task on scikit-learn's 8 x 8 digits, which need no download."""

    sparsity: str | Sequence[float] = "mild"  # mild, severe, or each digit's chance of a blank
    sparsity_seed: int = 0

    def blank_chances(self) -> Array:
        if self.sparsity_seed < 0:
            raise SettingError("dataset.sparsity_seed must be 0 or more.")
        rng = np.random.default_rng(self.sparsity_seed)
        if isinstance(self.sparsity, str):
            if self.sparsity in ("mild", "severe"):
                return rng.random(DIGITS) if self.sparsity == "mild" else rng.beta(2, 0.5, DIGITS)
        elif len(self.sparsity) == DIGITS and all(0 <= p <= 1 for p in self.sparsity):
            return np.array(self.sparsity, dtype=float)
        raise SettingError("dataset.sparsity must be mild, severe or a list of ten probabilities.")

    def images(self, rng: np.random.Generator) -> list[tuple[Array, Array]]:
        """Disjoint images and labels for training, validation and test."""
        from sklearn.datasets import load_digits

        digits = load_digits()
        order = rng.permutation(len(digits.target))
        parts = np.split(order, [len(order) * 3 // 5, len(order) * 4 // 5])
        images = (digits.images / 16).astype(np.float32)
        return [(images[part], digits.target[part]) for part in parts]

    def load(self, seed: int) -> BagProblem:
        blank = self.blank_chances()
        train, validation, test = (
            TurnedDigits(images, labels, blank)
            for images, labels in self.images(np.random.default_rng(seed))
        )
        return Problem(
            contexts=tuple(Context(name=f"digit {digit}") for digit in range(DIGITS)),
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

    size: int = 14  # pixels a side: 28, 14 or 7

    def images(self, rng: np.random.Generator) -> list[tuple[Array, Array]]:
        from budgetfx.data.downloads import mnist

        if self.size not in (7, 14, 28):
            raise SettingError(f"dataset.size must be 28, 14 or 7, not {self.size}.")
        data, step = mnist(), 28 // self.size

        def shrunk(images: Array) -> Array:
            images = images.reshape(-1, 28, 28)
            corners = (images[:, i::step, j::step] for i in range(step) for j in range(step))
            return np.asarray(sum(part.astype(np.float32) for part in corners) / (255 * step**2))

        images, labels = shrunk(data["train_images"]), data["train_labels"]
        parts = np.split(rng.permutation(len(labels)), [50_000])
        held_out = shrunk(data["test_images"]), data["test_labels"]
        return [*((images[part], labels[part]) for part in parts), held_out]
