"""Deal rows or bags to folds, and each fold to training, validation and test."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from budgetfx.core.arrays import Array
from budgetfx.core.errors import DataError
from budgetfx.core.names import categories, counted
from budgetfx.core.problem import Problem

SPLITS = ("blocks", "chronological", "random")
BLOCKS = 25  # few enough that each outlasts a log's autocorrelation
RANDOM_BLOCKS = 100  # independent rows allow a steadier standard error
FEWEST = 10  # leaves two for a standard error
FINER = (1, 2, 4, 8, 16)  # times as many blocks, tried until every class is in every training set


class Parts(NamedTuple):
    """Positions of rows or bags."""

    train: Array
    validation: Array
    test: Array | None
    blocks: Array  # of every row; a standard error counts these

    @property
    def known(self) -> Array:
        return np.sort(np.concatenate([self.train, self.validation]))  # `union1d` is far slower


@dataclass(frozen=True)
class Dealer:
    """Neighbouring rows of a log are alike, so `blocks` and `chronological` keep runs together."""

    count: int
    method: str  # or "each", where every one is a block, as bags are
    seed: int
    groups: Array | None = None  # equal numbers are never parted
    classes: Array | None = None  # count x classes, one-hot
    labels: Sequence[str] = ()

    def __post_init__(self) -> None:
        what = "labelled bags" if self.method == "each" else "rows with a target"
        if self.count < FEWEST:
            raise DataError(
                f"There are {self.count} {what}; training and testing need at least {FEWEST}."
            )
        if self.groups is not None and (found := len(np.unique(self.groups))) < 3:
            raise DataError(f"dataset.group has {counted(found, 'group')}; at least 3 are needed.")

    def once(self) -> Parts:
        """One split of 60, 20 and 20%."""
        rng, blocks = np.random.default_rng(self.seed), self._blocks(BLOCKS)
        if self.method == "random" and self.groups is None:
            parts = _thirds(rng.permutation(self.count))
            for number, rows in enumerate(parts):
                blocks[rows] = number * RANDOM_BLOCKS + np.arange(len(rows)) % RANDOM_BLOCKS
        else:
            order = np.unique(blocks)
            order = order if self.method == "chronological" else rng.permutation(order)
            parts = [np.flatnonzero(np.isin(blocks, dealt)) for dealt in _thirds(order)]
        if not self._lacking(parts[0]):
            return Parts(parts[0], parts[1], parts[2], blocks)
        if self.method == "chronological":
            raise self._refusal(parts[0], "use dataset.split=blocks")
        return self.folds(min(5, len(np.unique(blocks))))[0]

    def folds(self, count: int) -> list[Parts]:
        """Each fold, and last the parts of all the data, which have no test."""
        if self.method == "chronological":
            forward = self.once()
            return [forward, Parts(forward.known, cast(Array, forward.test), None, forward.blocks)]
        for finer in FINER:
            blocks = self._blocks(finer * max(BLOCKS, 2 * count))
            if (found := len(np.unique(blocks))) < count:
                raise DataError(
                    f"There are only {found} groups or rows to test; give folds={found}."
                )
            hands = self._hands(blocks, count)
            dealt = [self._around(blocks, hands, fold) for fold in (*range(count), None)]
            if not (short := [parts for parts in dealt if self._lacking(parts.train)]):
                return dealt
        raise self._refusal(short[0].train, "merge it with another, or leave its rows out")

    def _blocks(self, most: int) -> Array:
        most = max(most, RANDOM_BLOCKS) if self.method == "random" else most
        rng = np.random.default_rng(self.seed)
        own = np.arange(self.count) if self.groups is None else pd.factorize(self.groups)[0]
        own = rng.permutation(own.max() + 1)[own] if self.method == "random" else own
        if self.method == "each" or own.max() < most:
            return own
        sizes = np.bincount(own)
        return np.unique((np.cumsum(sizes) - sizes) * most // self.count, return_inverse=True)[1][
            own
        ]

    def _hands(self, blocks: Array, count: int) -> list[Array]:
        """Each fold's test blocks. Classes are dealt evenly, each block going by its rarest."""
        order = np.random.default_rng(self.seed).permutation(blocks.max() + 1)
        if self.classes is not None:
            common = np.argsort(np.argsort(self.classes.sum(axis=0), kind="stable"))
            rarest = pd.Series(common[self.classes.argmax(axis=1)]).groupby(blocks).min().to_numpy()
            order = order[np.argsort(rarest[order], kind="stable")]
        return [order[fold::count] for fold in range(count)]

    def _around(self, blocks: Array, hands: list[Array], fold: int | None) -> Parts:
        """Validate on the next fifth of the blocks that leaves every class in training."""
        rest = np.concatenate(hands if fold is None else hands[fold + 1 :] + hands[:fold])
        size = min(max(round((blocks.max() + 1) / 5), 1), len(rest) - 1)
        if len(hands) < 5:  # a hand is then sorted by class, and only part of it is wanted
            rest = np.random.default_rng(self.seed).permutation(rest)
        if not size:
            raise DataError("Two folds need at least 4 groups; give folds=3.")
        known = np.isin(blocks, rest)
        for start in range(0, len(rest), size):
            held = np.isin(blocks, np.roll(rest, -start)[:size])
            if not self._lacking(train := np.flatnonzero(known & ~held)):
                break
        test = None if fold is None else np.flatnonzero(~known)
        return Parts(train, np.flatnonzero(held), test, blocks)

    def _lacking(self, rows: Array) -> list[str]:
        if self.classes is None:
            return []
        return [self.labels[i] for i in np.flatnonzero(~self.classes[rows].any(axis=0)).tolist()]

    def _refusal(self, train: Array, remedy: str) -> DataError:
        unit = "groups" if self.groups is not None else "places"
        return DataError(
            f"The class {self._lacking(train)[0]!r} occurs in too few {unit} to be in every "
            f"training set, so it could not be predicted; {remedy}."
        )


def dealt_problem(dealer: Dealer, build: Callable[[Parts], Problem[Any]]) -> Problem[Any]:
    """Return the problem of one split, which can also be dealt into folds."""
    once = replace(build(dealer.once()), known=None)
    return replace(once, deal=lambda count: list(map(build, dealer.folds(count))))


def _thirds(order: Array) -> list[Array]:
    fifth = max(round(len(order) / 5), 1)
    return [np.sort(part) for part in np.split(order, [-2 * fifth, -fifth])]


def group_numbers(column: pd.Series) -> Array:
    numbers = categories(column, merge_spellings=False)[0]
    if (numbers < 0).any():
        raise DataError(
            f"dataset.group: {counted((numbers < 0).sum(), 'row')} of {column.name!r} name "
            "no group. Fill them in."
        )
    return numbers
