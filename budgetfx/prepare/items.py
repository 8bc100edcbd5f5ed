"""Turn the columns of a long table into items, sorted by bag and context."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from budgetfx.core.arrays import Array
from budgetfx.core.errors import DataError
from budgetfx.core.limits import require_memory, require_table
from budgetfx.core.names import Names, categories, counted, quoted
from budgetfx.files.cells import is_numeric, mostly_numbers, require_numbers
from budgetfx.files.layout import repeated_names
from budgetfx.prepare import screening

ONLY_CONTEXT = "all"
JOINER = "/"
MAX_LEVELS = 100
LARGE_CELLS = 50_000_000  # from here, items are halved to float32 where that loses nothing of note
_REMEDY = "add the column to dataset.categorical"
_CHUNK_ROWS = 1 << 16


@dataclass(frozen=True)
class Feature:
    """How one column becomes numbers."""

    column: str
    levels: list[str] | None = None  # of a categorical column, each of which gets a 0 or 1
    fill: float = 0.0  # what a hole in a numeric column becomes

    @property
    def names(self) -> list[str]:
        if self.levels is None:
            return [self.column]
        return [f"{self.column}={level}" for level in self.levels]


def row_keys(
    frame: pd.DataFrame, columns: Sequence[str], *, merge_spellings: bool, joiner: str = JOINER
) -> tuple[Array, list[str]]:
    """Return each row's place among the combinations of the columns (-1 if one is blank)."""
    if not columns:
        return np.zeros(len(frame), dtype=np.int32), [ONLY_CONTEXT]
    places, labels = categories(frame[columns[0]], merge_spellings=merge_spellings)
    for column in columns[1:]:
        inner, levels = categories(frame[column], merge_spellings=merge_spellings)
        complete = (places >= 0) & (inner >= 0)
        pairs = places[complete].astype(np.int64) * len(levels) + inner[complete]
        places = np.full(len(frame), -1, dtype=np.int32)
        places[complete], seen = pd.factorize(pairs, sort=True)
        labels = [
            labels[pair // len(levels)] + joiner + levels[pair % len(levels)] for pair in seen
        ]
    if twice := repeated_names(labels):
        raise DataError(
            f"Joined by {joiner!r}, {quoted(columns)} give {quoted(twice)} in two ways. Rename one."
        )
    return places, labels


def renumber(places: Array, order: Sequence[int] | Array, count: int) -> Array:
    """Return each place's position in `order`, or -1 if it is not there."""
    lookup = np.full(count + 1, -1, dtype=np.int32)
    lookup[np.asarray(order, dtype=int)] = np.arange(len(order))
    return lookup[places]


def sort_rows(bags: Array, contexts: Array, shape: tuple[int, int]) -> tuple[Array, Array]:
    """Return the rows that have both, by bag and then context, and the bags x contexts sizes."""
    require_memory(16 * shape[0] * shape[1], f"Counting {shape[0]:,} bags x {shape[1]:,} contexts")
    rows = np.flatnonzero((bags >= 0) & (contexts >= 0))
    cells = bags[rows].astype(np.int64) * shape[1] + contexts[rows]
    sizes = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)
    return rows[np.argsort(cells, kind="stable")], sizes


def screen_features(
    frame: pd.DataFrame, candidates: Sequence[str], bags: Array, keep: Collection[str]
) -> tuple[list[str], list[str]]:
    """Return the columns that describe items, and notes that name the others."""
    reasons = {}
    for name in candidates:
        if name in keep:
            continue
        column = frame[name]
        reason = screening.why_not_a_reading(column)
        if reason in (None, screening.TEXT):
            values = column.to_numpy() if is_numeric(column) else categories(column)[0]
            if reason and values.max() >= min(MAX_LEVELS, len(values) // 2):
                reason = "ids or free text"
            elif values.dtype.kind in "iu" and not reason and _numbers_items(values, bags):
                reason = screening.IDS
            elif not varies_within(values, column.notna().to_numpy(), bags).any():
                reason = "constant within each bag"
            else:
                reason = None
        if reason:
            reasons[name] = reason
    return [name for name in candidates if name not in reasons], screening.left_out_notes(reasons)


def _numbers_items(values: Array, bags: Array) -> bool:
    """Whether the column runs 1, 2, 3, ... through each bag."""
    values, bags = values[:_CHUNK_ROWS], bags[:_CHUNK_ROWS]
    steps = pd.Series(values[bags >= 0]).groupby(bags[bags >= 0]).diff().dropna()
    return len(steps) >= 20 and bool((steps == 1).all())


def varies_within(values: Array, filled: Array, bags: Array) -> Array:
    """Return which rows hold a value that differs from another in their bag."""
    filled = filled & (bags >= 0)
    one_of_each = np.zeros(bags.max() + 1, dtype=values.dtype)
    one_of_each[bags[filled]] = values[filled]
    return filled & (values != one_of_each[bags])


def fit_feature(column: pd.Series, rows: Array, categorical: bool) -> Feature:
    """Learn a column's levels, or its mean, from the given rows alone."""
    name = str(column.name)
    labels = column.dtype == "category" or not (is_numeric(column) or mostly_numbers(column))
    if categorical or labels:
        levels = categories(column.iloc[rows])[1]
        if len(levels) > 10 * MAX_LEVELS:
            raise DataError(f"{name!r} has {len(levels):,} levels, too many for a feature.")
        return Feature(name, levels)
    values = require_numbers(column, "The items", listable=True, otherwise=_REMEDY)[rows]
    values = values[np.isfinite(values)]
    return Feature(name, fill=float(values.mean(dtype=float)) if len(values) else 0.0)


def encode_items(
    frame: pd.DataFrame, features: Sequence[Feature], rows: Array, own_bag: Array | None = None
) -> tuple[Array, list[str]]:
    """Return items x features for `rows`, and notes.

    Given each row's bag in `own_bag`, a hole takes its bag's mean where the bag has one.
    """
    sources, unseen = [], []
    for feature in features:
        if feature.levels is None:
            sources.append(require_numbers(frame[feature.column], "The items", listable=True))
            continue
        places, labels = categories(frame[feature.column])
        known = Names(feature.levels, labels=True)
        found = [known.get(label) for label in labels]
        lookup = [feature.levels.index(level) if level else -1 for level in found]
        sources.append(np.array([*lookup, -1], dtype=np.int16)[places])
        unseen += [f"{feature.column}={new}" for new in labels if not known.get(new)]
    dtype = np.result_type(np.float32, *(source.dtype for source in sources))
    widths = [len(feature.names) for feature in features]
    if len(rows) * sum(widths) > LARGE_CELLS and all(map(_fits_float32, sources)):
        dtype = np.dtype(np.float32)
    require_table(len(rows), sum(widths), "The table of items", cell_bytes=2 * dtype.itemsize)

    items, holes = np.empty((len(rows), sum(widths)), dtype), {}
    starts = np.cumsum(widths) - widths
    for first in range(0, len(rows), _CHUNK_ROWS):  # a block that fits the cache fills faster
        chunk, block = rows[first : first + _CHUNK_ROWS], items[first : first + _CHUNK_ROWS]
        for feature, source, start, width in zip(features, sources, starts, widths, strict=True):
            values = source[chunk, None]
            block[:, start : start + width] = (
                values if feature.levels is None else values == np.arange(width)
            )
    for feature, source, start in zip(features, sources, starts, strict=True):
        if not np.isfinite(source).all() and (count := _fill(items[:, start], feature, own_bag)):
            holes[feature.column] = count

    notes = []
    if holes:
        mean = "training" if own_bag is None else "bag's"
        filled = counted(sum(holes.values()), "hole")
        notes.append(f"Filled with the {mean} mean: {filled} in {quoted(holes)}.")
    if unseen:
        notes.append(f"Levels that training did not show count as none: {quoted(unseen)}.")
    return items, notes


def _fits_float32(values: Array) -> bool:
    """Whether rounding stays below about 1e-5 of the spread, which an offset would prevent."""
    spread = np.nanstd(values)
    return bool(1e-15 < spread < 1e15 and abs(np.nanmean(values)) < 100 * spread)


def _fill(values: Array, feature: Feature, own_bag: Array | None) -> int:
    holes = ~np.isfinite(values)
    values[holes] = np.nan
    if own_bag is not None:
        values[holes] = pd.Series(values).groupby(own_bag).transform("mean").to_numpy()[holes]
    values[np.isnan(values)] = feature.fill
    return int(holes.sum())
