"""contexts.csv: what each column belongs to, what a unit costs, and how noisy it is."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from itertools import zip_longest
from typing import Any

import pandas as pd

from budgetfx.core.errors import DataError
from budgetfx.core.names import Names, fold, quoted, tidy
from budgetfx.core.problem import Context
from budgetfx.files.cells import require_numbers
from budgetfx.files.sources import describe
from budgetfx.files.tables import read_named_rows

MAX_BAG_CONTEXTS = 10_000
TERMS = ("cost", "fixed_cost", "min", "max", "installed", "latitude", "longitude")
NUMBERS = ("variance", "shared", *TERMS, "assumed_variance")
FIELDS = ("column", "context", *NUMBERS)


@dataclass(frozen=True)
class Entry:
    """One row of contexts.csv, without its blank cells."""

    column: str
    context: str | None
    numbers: dict[str, float]
    free: bool = False  # exact, with no price

    @property
    def has_noise(self) -> bool:
        return "variance" in self.numbers


def read_sheet(source: Any, known: Names) -> tuple[list[Entry], list[str]]:
    """Return the rows of a contexts file, with `column` spelt as in `known`, and notes."""
    where = describe(source, "dataset.contexts")
    frame, key = read_named_rows(source, ("column", "context"), FIELDS, known)
    unknown = [name for name in frame if name not in FIELDS]
    for name in unknown:
        absent = [field for field in FIELDS if field not in frame]
        if near := get_close_matches(fold(name).split("(")[0], absent, n=1, cutoff=0.74):
            raise DataError(f"{where}: {name!r} is not a field. Did you mean {near[0]!r}?")
    numbers = {name: require_numbers(frame[name], where) for name in NUMBERS if name in frame}
    groups = frame["context"].fillna("") if key == "column" and "context" in frame else None
    entries = []
    spellings: dict[str, str] = {}
    for row, column in enumerate(frame[key]):
        given = {name: float(values[row]) for name, values in numbers.items()}
        given = {name: value for name, value in given.items() if not math.isnan(value)}
        # A variance that equals this field was never the user's, and must not pass as stated.
        if math.isclose(given.pop("assumed_variance", math.nan), given.get("variance", math.nan)):
            del given["variance"]
        group = tidy(groups.iat[row]) if groups is not None else ""
        if group != column:
            group = spellings.setdefault(fold(group), group)
        entries.append(Entry(column, group or None, given))
    priced = {
        e.context or e.column
        for e in entries
        if e.numbers.get("cost") or e.numbers.get("fixed_cost")
    }
    entries = [
        replace(
            e,
            free=e.numbers.get("variance") == 0
            and (e.numbers.get("cost") == 0 or (e.context or e.column) not in priced),
        )
        for e in entries
    ]
    return entries, [f"Fields of {where} that are not used: {quoted(unknown)}."] if unknown else []


def table_contexts(
    entries: Iterable[Entry],
    assumed: Mapping[str, float],
    positions: Mapping[str, tuple[float, float]],
) -> tuple[Context, ...]:
    """Group columns into contexts. `assumed` has the variances that the entries leave out."""
    entries = list(entries)
    bought = {entry.context or entry.column for entry in entries if not entry.free}
    groups: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        if entry.free:
            groups[entry.column + (" (free)" if entry.column in bought else "")].append(entry)
        else:
            groups[entry.context or entry.column].append(entry)
    contexts = []
    for name, members in groups.items():
        context = _context(
            name,
            members,
            columns=tuple(entry.column for entry in members),
            variance=tuple(
                entry.numbers.get("variance", assumed.get(entry.column)) for entry in members
            ),
            assumed=tuple("variance" not in entry.numbers for entry in members),
            shared=_stated(members, "shared"),
        )
        contexts.append(replace(context, position=context.position or positions.get(name)))
    return tuple(contexts)


def _stated(members: Sequence[Entry], field: str) -> tuple[float, ...]:
    given = any(field in entry.numbers for entry in members)
    return tuple(entry.numbers.get(field, 0.0) for entry in members) if given else ()


def bag_contexts(found: Sequence[str], sheet: Any, notes: list[str]) -> tuple[Context, ...]:
    """Return the contexts of bags: those that the sheet lists, or else all that were found."""
    if len(found) > MAX_BAG_CONTEXTS:
        raise DataError(
            f"dataset.context has {len(found):,} different values, and the limit is "
            f"{MAX_BAG_CONTEXTS:,}. Name a column of strata."
        )
    if sheet is None:
        return tuple(Context(name=name) for name in found)
    entries, more = read_sheet(sheet, Names(found, "context"))
    notes += more
    if unlisted := sorted(set(found) - {entry.column for entry in entries}):
        notes.append(f"Contexts left out as not listed: {quoted(unlisted)}.")
    return tuple(map(_bag_context, entries))


def _bag_context(entry: Entry) -> Context:
    for field in ("variance", "shared"):
        if entry.numbers.get(field):
            raise DataError(
                f"Context {entry.column!r}: {field} does not apply to bags, whose noise comes "
                "from drawing items. Leave it blank."
            )
    if entry.context not in (None, entry.column):
        raise DataError(
            f"Context {entry.column!r}: contexts of bags cannot be grouped under "
            f"{entry.context!r}. Leave the context field blank, or merge them in the data."
        )
    return _context(
        entry.column,
        [entry],
    )


def _context(name: str, members: Sequence[Entry], **noise: Any) -> Context:
    terms: dict[str, Any] = {}
    for field in TERMS:
        given = {entry.numbers[field]: entry.column for entry in members if field in entry.numbers}
        if len(given) > 1:
            found = " and ".join(f"{value:g} for {column!r}" for value, column in given.items())
            raise DataError(
                f"Context {name!r} is bought as one, but its {field} is {found}. "
                "Make them agree, or fill in only one."
            )
        if given:
            terms[field] = next(iter(given))
    position = tuple(terms.pop(field) for field in ("latitude", "longitude") if field in terms)
    if position and not (len(position) == 2 and abs(position[0]) <= 90 and abs(position[1]) <= 360):
        raise DataError(f"Context {name!r}: give both latitude and longitude, in degrees.")
    if members[0].free:
        terms = {}
    elif terms.get("cost") == 0:
        raise DataError(
            f"Context {name!r}: cost must be above 0. For something that is always known, "
            "set variance to 0 and leave cost blank; for units already there, use installed."
        )
    return Context(name=name, position=position or None, free=members[0].free, **terms, **noise)


def sheet_of(contexts: Sequence[Context]) -> pd.DataFrame:
    """Return a contexts.csv to edit. It holds what has been stated, and is blank elsewhere."""
    priced = any(c.cost != 1 or (c.exact and not c.free and not any(c.assumed)) for c in contexts)
    rows = []
    for context in contexts:
        terms = {
            name: getattr(context, name) or None for name in ("fixed_cost", "min", "installed")
        }
        terms["cost"] = context.cost if priced and not context.free else None
        terms["max"] = context.max if math.isfinite(context.max) else None
        terms |= dict(zip(("latitude", "longitude"), context.position or (), strict=False))
        if not context.columns:
            rows.append({"column": context.name, "variance": 0 if context.free else None, **terms})
        for column, variance, shared, assumed in zip_longest(
            context.columns, context.variance, context.shared, context.assumed
        ):
            noise = {"variance": None if assumed else variance, "shared": shared}
            rows.append({"column": column, "context": context.name, **noise, **terms})
    frame = pd.DataFrame(rows)
    numbers = {name: float for name in NUMBERS if name in frame}
    return frame[[field for field in FIELDS if field in frame]].astype(numbers)
