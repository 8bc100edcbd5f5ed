"""Read what was collected under a plan, the way that the training data were read."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from budgetfx.data import items, long_logs
from budgetfx.data.cells import is_numeric, require_numbers
from budgetfx.data.codes import Codes
from budgetfx.data.files import read_with_notes
from budgetfx.data.layout import Hints, repeated_names
from budgetfx.data.names import Names, counted, quoted
from budgetfx.data.sources import describe, site_files
from budgetfx.data.times import read_times
from budgetfx.errors import DataError
from budgetfx.problem import Array, Bags

Reading = dict[str, Any]


def read_rows(reading: Reading, source: Any, columns: Sequence[str]) -> tuple[Array, list[str]]:
    """Return rows x columns, with NaN for holes, and notes."""
    frame, notes = read_columns(reading, source, columns)
    return frame.to_numpy(dtype=float, copy=True), notes


def read_columns(
    reading: Reading, source: Any, columns: Sequence[str]
) -> tuple[pd.DataFrame, list[str]]:
    """Return the columns as numbers, and notes. Rows made by time have an index "time"."""
    where, site = describe(source, "The new data"), reading.get("site")
    keys = [site, *reading["time"], *reading["values"]] if site else []
    hints = _hints(reading, [*columns, *keys], keys[:1])
    if site and (files := site_files(source)):
        frame, notes = long_logs.read_site_files(files, hints)
    else:
        frame, notes = read_with_notes(source, hints)
    names = Names(frame.columns)
    logged_site = site and (names.get(site) or names.get(long_logs.FILE_SITE))
    if logged_site:
        frame = _widened(reading, frame, logged_site, columns, where, notes)
        names = Names(frame.columns)
    stepped = reading.get("interval") and all(map(names.get, reading["time"]))
    if stepped and not logged_site:
        time = names.find_all(reading["time"], where)
        frame = frame.set_axis(read_times(frame, time, reading["interval"]).rename("time"))
    spelt = _spellings(names, columns, where)
    numbers = {name: require_numbers(frame[spelt[name]], where) for name in columns}
    frame = pd.DataFrame(numbers, index=frame.index, copy=False)
    frame = _without_codes(reading, frame.mask(np.isinf(frame)), notes)
    if logged_site or stepped:
        frame, more = long_logs.average_repeats(frame.rename_axis("time"))
        notes += [*more, "There is one prediction for each time, earliest first."]
    return frame, notes


def read_bags(reading: Reading, source: Any) -> tuple[Bags, list[str]]:
    """Return unlabelled bags in the order of their ids, and notes."""
    where = describe(source, "The new data")
    features = [items.Feature(**feature) for feature in reading["features"]]
    keys = reading["bag"] + reading["context"]
    columns = [feature.column for feature in features]
    frame, notes = read_with_notes(source, _hints(reading, keys + columns, keys))
    spelt = _spellings(Names(frame.columns), keys + columns, where)
    frame = pd.DataFrame({name: frame[spelt[name]] for name in spelt}, copy=False)

    bags, ids = items.row_keys(frame, reading["bag"], merge_spellings=False)
    strata, found = items.row_keys(frame, reading["context"], merge_spellings=True)
    logged = Names(reading["logged_contexts"], "context")
    places = {name: place for place, name in enumerate(reading["contexts"])}
    strata = np.array([*(places.get(logged.find(name, where), -1) for name in found), -1])[strata]
    rows, sizes = items.sort_rows(bags, strata, (len(ids), len(places)))
    if not len(rows):
        raise DataError(f"{where} has no item with a bag and a context that the model knows.")
    if lost := len(frame) - len(rows):
        notes.append(f"Left out for lack of a bag or a planned context: {counted(lost, 'row')}.")

    frame = _without_codes(reading, frame[columns], notes)
    own_bag = bags[rows] if reading["fill_from_own_bag"] else None
    encoded, more = items.encode_items(frame, features, rows, own_bag)
    held = sizes.any(axis=1)
    unlabelled = np.empty((int(held.sum()), 0))
    return Bags(encoded, sizes[held], unlabelled, np.array(ids)[held]), notes + more


def _hints(reading: Reading, expect: Sequence[str], text: Sequence[str]) -> Hints:
    return Hints(expect=expect, text=text, **reading.get("format", {}))


def _spellings(names: Names, wanted: Sequence[str], where: str) -> dict[str, str]:
    spelt = {name: names.find(name, where) for name in wanted}
    if shared := repeated_names(list(spelt.values())):
        rivals = quoted(name for name in spelt if spelt[name] == shared[0])
        raise DataError(f"{where} has only {shared[0]!r} for the columns {rivals}. Give each.")
    return spelt


def _without_codes(reading: Reading, frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    numeric = frame[[name for name, column in frame.items() if is_numeric(column)]]
    frame, more = Codes(**reading.get("codes", {})).for_new_data(numeric).clear(frame)
    notes += more
    return frame


def _widened(
    reading: Reading,
    frame: pd.DataFrame,
    site: str,
    columns: Sequence[str],
    where: str,
    notes: list[str],
) -> pd.DataFrame:
    names, suffixed = Names(frame.columns), len(reading["values"]) > 1
    needed = [
        value
        for value in reading["values"]
        if not suffixed or any(column.endswith(f"_{value}") for column in columns)
    ]
    times = read_times(frame, names.find_all(reading["time"], where), reading["interval"])
    wide, _ = long_logs.widen(frame, times, site, names.find_all(needed, where), suffixed)
    logged = Names(wide.columns)
    absent = [column for column in columns if logged.get(column) is None]
    if absent and len(absent) < len(columns):
        notes.append(f"Never logged in {where}, so not observed: {quoted(absent)}.")
        return wide.assign(**dict.fromkeys(absent, np.nan))
    return wide
