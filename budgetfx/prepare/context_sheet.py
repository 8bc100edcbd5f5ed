"""contexts.csv: what each column belongs to, what a unit costs, and how noisy it is."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from itertools import zip_longest
from typing import Any

import pandas as pd

from budgetfx.core.errors import DataError
from budgetfx.core.names import Names, fold, quoted, tidy
from budgetfx.core.problem import AMBIENT_FIELDS, Context
from budgetfx.files.cells import require_numbers
from budgetfx.files.sources import describe
from budgetfx.files.tables import read_named_rows

MAX_BAG_CONTEXTS = 10_000
LIKELY_PERCENT = 3  # no instrument errs by three times its reading
OF_A_COLUMN = ("variance", "error", "relative_error", "shared")
OF_AN_INSTRUMENT = ("common", *AMBIENT_FIELDS, "persistence", "availability", "gain", "offset")
TERMS = (
    *OF_AN_INSTRUMENT,
    "cost",
    "fixed_cost",
    "min",
    "max",
    "installed",
    "latitude",
    "longitude",
)
NUMBERS = (*OF_A_COLUMN, *TERMS, "assumed_variance")
FIELDS = ("column", "context", "instrument", *NUMBERS)


@dataclass(frozen=True)
class Entry:
    """One row of contexts.csv, without its blank cells."""

    column: str
    context: str | None
    numbers: dict[str, float]
    free: bool = False  # exact, with no price

    instrument: str | None = None

    @property
    def has_noise(self) -> bool:
        return "variance" in self.numbers or "relative_error" in self.numbers

    @property
    def name(self) -> str:
        """That of its context."""
        return "/".join(filter(None, [self.context or self.column, self.instrument]))


def stated_numbers(frame: pd.DataFrame, where: str) -> tuple[list[dict[str, float]], list[str]]:
    """Return each row's numbers without the blank ones, and notes. An error becomes a variance."""
    unknown = [name for name in frame if name not in FIELDS]
    for name in unknown:
        absent = [field for field in FIELDS if field not in frame]
        if near := get_close_matches(fold(name).split("(")[0], absent, n=1, cutoff=0.74):
            raise DataError(f"{where}: {name!r} is not a field. Did you mean {near[0]!r}?")
    numbers = {name: require_numbers(frame[name], where) for name in NUMBERS if name in frame}
    rows = []
    for row in range(len(frame)):
        given = {name: float(values[row]) for name, values in numbers.items()}
        given = {name: value for name, value in given.items() if not math.isnan(value)}
        # A variance that equals this field was never the user's, and must not pass as stated.
        if math.isclose(given.pop("assumed_variance", math.nan), given.get("variance", math.nan)):
            del given["variance"]
        if "error" in given:
            if "variance" in given or given["error"] < 0:
                raise DataError(
                    f"{where}: give data row {row + 1} one of error and variance, 0 or more."
                )
            given["variance"] = given.pop("error") ** 2
        if given.get("relative_error", 0) >= LIKELY_PERCENT:
            raise DataError(
                f"{where}: relative_error is a part of the reading, so write 10% as 0.1."
            )
        rows.append(given)
    return rows, [f"Fields of {where} that are not used: {quoted(unknown)}."] if unknown else []


def read_sheet(source: Any, known: Names) -> tuple[list[Entry], list[str]]:
    """Return the rows of a contexts file, with `column` spelt as in `known`, and notes."""
    frame, key = read_named_rows(source, ("column", "context", "site"), (*FIELDS, "site"), known)
    rows, notes = stated_numbers(frame.drop(columns=key), describe(source, "dataset.contexts"))

    def labels(field: str) -> list[str | None]:
        spellings: dict[str, str] = {}
        cells = (
            frame[field].fillna("").map(tidy)
            if field in frame and field != key
            else [""] * len(frame)
        )
        pairs = zip(cells, frame[key], strict=True)
        return [
            (c if c == own else spellings.setdefault(c.casefold(), c)) or None for c, own in pairs
        ]

    parts = zip(frame[key], labels("context"), rows, labels("instrument"), strict=True)
    entries = [Entry(column, group, given, instrument=kind) for column, group, given, kind in parts]
    priced = {e.name for e in entries if e.numbers.get("cost") or e.numbers.get("fixed_cost")}

    def is_free(entry: Entry) -> bool:
        exact = entry.numbers.get("variance") == 0 and not entry.numbers.get("relative_error")
        unpriced = entry.numbers.get("cost") == 0 or entry.name not in priced
        return exact and unpriced and not entry.instrument

    return [replace(entry, free=is_free(entry)) for entry in entries], notes


def table_contexts(
    entries: Sequence[Entry],
    assumed: Mapping[str, float],
    positions: Mapping[str, tuple[float, float]],
) -> tuple[Context, ...]:
    """Group columns into contexts. `assumed` has the variances that the entries leave out."""
    bought = {entry.name for entry in entries if not entry.free}
    groups: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        if entry.free:
            groups[entry.column + (" (free)" if entry.column in bought else "")].append(entry)
        else:
            groups[entry.name].append(entry)
    contexts = []
    for name, members in groups.items():
        context = _context(
            name,
            members,
            columns=tuple(entry.column for entry in members),
            instrument=members[0].instrument,
            variance=tuple(
                e.numbers.get("variance", 0.0) if e.has_noise else assumed[e.column]
                for e in members
            ),
            assumed=tuple(not entry.has_noise for entry in members),
            relative=_stated(members, "relative_error"),
            shared=_stated(members, "shared"),
        )
        site = members[0].context or members[0].column
        contexts.append(replace(context, position=context.position or positions.get(site)))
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
    for field in (*OF_A_COLUMN, *OF_AN_INSTRUMENT):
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
    if terms.keys() & AMBIENT_FIELDS:
        terms["ambient"] = tuple(terms.pop(field, 0.0) for field in AMBIENT_FIELDS)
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
        terms |= {
            name: value
            for name in ("instrument", *OF_AN_INSTRUMENT)
            if name not in AMBIENT_FIELDS
            and (value := getattr(context, name)) != getattr(Context, name)
        }
        terms |= dict(zip(AMBIENT_FIELDS, context.ambient, strict=False))
        site = context.name.removesuffix(f"/{context.instrument}")
        for column, variance, relative, shared, assumed in zip_longest(
            context.columns, context.variance, context.relative, context.shared, context.assumed
        ):
            noise = {"variance": None if assumed else variance, "shared": shared}
            noise |= {"relative_error": relative} if relative else {}
            rows.append({"column": column, "context": site, **noise, **terms})
    frame = pd.DataFrame(rows)
    numbers = {name: float for name in NUMBERS if name in frame}
    return frame[[field for field in FIELDS if field in frame]].astype(numbers)
