"""instruments.csv: what can be bought at every input column."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from budgetfx.core.errors import DataError
from budgetfx.core.names import Names
from budgetfx.files.sources import describe
from budgetfx.files.tables import read_named_rows
from budgetfx.prepare.context_sheet import NUMBERS, Entry, stated_numbers

OF_A_SITE = ("latitude", "longitude", "installed", "assumed_variance")


def read_catalogue(source: Any) -> tuple[dict[str, dict[str, float]], list[str]]:
    """Return each instrument's stated numbers, and notes."""
    where = describe(source, "dataset.instruments")
    frame, _ = read_named_rows(source, ("instrument",), ("instrument", *NUMBERS), None)
    rows, notes = stated_numbers(frame, where)
    offers = dict(zip(frame["instrument"], rows, strict=True))
    for name, numbers in offers.items():
        if misplaced := [field for field in OF_A_SITE if numbers.get(field)]:
            raise DataError(f"{where}: {misplaced[0]} belongs to a site; give it in contexts.csv.")
        if "cost" not in numbers and numbers.get("max") != 0:
            raise DataError(f"{where} has no cost for {name!r}. Fill it in, or delete the row.")
    return offers, notes


def offered(
    columns: Sequence[str], sheet: Sequence[Entry], catalogue: Mapping[str, dict[str, float]]
) -> list[Entry]:
    """Offer each instrument at each column, under the terms that the sheet gives for that site.

    A row of the sheet that has its own noise, or its own instrument, is one more offer.
    """
    names, rows = Names(catalogue, "instrument"), defaultdict(list)
    for entry in sheet:
        rows[entry.column].append(entry)
    entries = []
    for column in dict.fromkeys([*columns, *rows]):
        plain = next((e for e in rows[column] if not e.instrument), Entry(column, None, {}))
        entries += [plain] * plain.has_noise
        terms = {
            k: v for k, v in plain.numbers.items() if k in OF_A_SITE[:2] or not plain.has_noise
        }
        if terms.get("installed"):
            raise DataError(
                f"Say which instrument is installed at {column!r}, in a field `instrument`."
            )
        offers = {} if plain.free or column not in columns else dict(catalogue)
        offers = {name: numbers | terms for name, numbers in offers.items()}
        contexts: dict[str, str | None] = dict.fromkeys(
            offers, plain.context if not plain.has_noise else None
        )
        for entry in (entry for entry in rows[column] if entry.instrument):
            name = names.get(entry.instrument) or str(entry.instrument)
            if name not in catalogue and not entry.has_noise:
                names.find(name, "dataset.contexts")
            offers[name] = offers.get(name, {}) | entry.numbers
            contexts[name] = entry.context or contexts.get(name)
        entries += [Entry(column, contexts[name], offers[name], instrument=name) for name in offers]
    places = {
        e.column: {k: e.numbers[k] for k in OF_A_SITE[:2]}
        for e in entries
        if set(OF_A_SITE[:2]) <= set(e.numbers)
    }
    return [replace(e, numbers=places.get(e.column, {}) | e.numbers) for e in entries]
