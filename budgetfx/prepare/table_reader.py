"""Reads a log, wide or long, into one row for each time step."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from budgetfx.core.arrays import Array, as_array, is_array
from budgetfx.core.errors import DataError
from budgetfx.core.names import Names, fold, listed, quoted
from budgetfx.core.problem import Readings
from budgetfx.files.layout import Hints
from budgetfx.files.sources import describe, site_files
from budgetfx.files.tables import Opened, open_table
from budgetfx.prepare import long_logs
from budgetfx.prepare.reader import Collected, Reader, as_numbers, named_columns
from budgetfx.prepare.repeats import average_repeats, require_one_series
from budgetfx.prepare.screening import (
    DATES,
    IDS,
    TEXT,
    named_as_id,
    named_as_time,
    why_not_a_reading,
)
from budgetfx.prepare.stamps import DATE_ORDERS
from budgetfx.prepare.times import in_steps, in_time_order, read_times, time_steps

KEY_SAMPLE = 2_000  # rows that show whether a column names them


class Arranged(NamedTuple):
    frame: pd.DataFrame
    times: pd.Series | None  # of the rows that came in
    sites: dict[str, str]  # of a long log: column -> site
    positions: dict[str, tuple[float, float]]


@dataclass(frozen=True, kw_only=True)
class TableReader(Reader):
    """Training and `predict` both go through `open`, `arranged` and `cleaned`."""

    kind: ClassVar[str] = "table"
    time: Sequence[str] = ()
    interval: str | None = None
    site: str | Sequence[str] | None = None  # of a long log
    values: Sequence[str] = ()  # its columns of readings
    named: Sequence[str] = ()  # columns that the user gave a part, which tell no series apart
    ignore: Sequence[str] = ()
    remembers: bool = False  # whether the model uses earlier rows
    step: float | None = None  # between the rows of the log, if it had times
    group: str | None = None

    def open(self, source: Any, hints: Hints) -> Opened:
        files = site_files(source)
        return long_logs.read_site_files(files, hints) if files else open_table(source, hints)

    def arranged(self, frame: pd.DataFrame, where: str) -> Arranged:
        """Return a column for each reading, indexed by time if that is known."""
        names, site = Names(frame.columns), self._site_in(Names(frame.columns))
        if not site and not (self.time and all(map(names.get, self.time))):
            return Arranged(frame, None, {}, {})
        time = names.find_all(self.time, where)
        logged = read_times(frame, time, self.format.get("date_order"))
        keys = long_logs.site_keys(frame, site, logged)
        times = in_steps(logged, self.interval, keys[0])
        if site or self.interval:
            known = [*time, *filter(None, map(names.get, self.named))]
            ignored = [names.get(name) or name for name in self.ignore]
            require_one_series(frame, keys[0], (logged, times), site, known, ignored)
        if not site:
            return Arranged(frame.drop(columns=time).set_axis(times.rename("time")), times, {}, {})
        values = [name for name in map(names.get, self.values) if name]
        wide, sites = long_logs.widen(frame, times, keys, values, suffixed=len(self.values) > 1)
        return Arranged(wide, times, sites, long_logs.site_positions(frame, keys))

    def dated_by(self, times: pd.Series | None) -> Self:
        """Remember the order of day and month, for new files too short to show theirs."""
        if times is None or times.name not in DATE_ORDERS:
            return self
        return replace(self, format=self.format | {"date_order": times.name})

    def cleaned(self, frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
        """Clear codes, and only then average the readings that share a time step."""
        frame = self.without_codes(frame, notes)
        if (self.site or self.interval) and frame.index.name == "time":
            frame, more = average_repeats(frame)
            notes += more
        return frame

    def read(self, source: Any, observed: Mapping[str, bool | str]) -> Collected:
        where, needed = describe(source, "The new data"), [n for n in observed if observed[n]]
        if is_array(source):
            source = matrix_as_table(source, list(observed), where)
        keys = [*listed(self.site), *self.time, *self.values] if self.site else []
        hints = replace(
            self.hints(
                [*needed, *(n for n in observed.values() if isinstance(n, str)), *keys],
                listed(self.site) + listed(self.group),
            ),
            every_row=not self.site,
        )
        frame, notes, _ = self.open(source, hints)
        if self._site_in(Names(frame.columns)) or self.interval:
            frame, _, sites, _ = self.arranged(frame, where)
            logged = Names(frame.columns, labels=bool(sites))
            absent = [n for n in needed if not (logged.get(n) or logged.get(observed[n]))]
            if sites and 0 < len(absent) < len(needed):
                notes.append(f"Never logged in {where}, so not observed: {quoted(absent)}.")
                frame = frame.assign(**dict.fromkeys(absent, np.nan))
        # A column under an unfunded input's very name is not a misspelling of a funded one.
        unfunded = frame.columns.intersection([n for n in observed if not observed[n]])
        frame = frame.drop(
            columns=unfunded.difference([n for n in observed.values() if isinstance(n, str)])
        )
        given = Names(frame.columns)
        short = {
            n: other for n in needed if isinstance(other := observed[n], str) and given.get(other)
        }
        spelt = [name if given.get(name) else short.get(name, name) for name in needed]
        values = self.cleaned(
            as_numbers(named_columns(frame, spelt, where), where, listable=True), notes
        )
        readings = values.mask(np.isinf(values)).to_numpy(dtype=float)
        if values.index.name == "time":
            keyed = pd.DataFrame({"time": values.index.astype(str)})
        else:
            keyed = self._keys(frame, observed)
        return Collected(Readings(readings, self._steps(frame, values, notes)), keyed, notes)

    def _steps(self, frame: pd.DataFrame, values: pd.DataFrame, notes: list[str]) -> Array:
        """Where each row stands in time, for a model that remembers."""
        if not self.remembers:
            return np.arange(len(values))
        names, times, order = Names(frame.columns), None, self.format.get("date_order")
        if values.index.name == "time":
            times = values.index.to_series()
        elif self.time and all(map(names.get, self.time)):
            times = read_times(frame, names.find_all(self.time, "The new data"), order)
        elif self.step:
            times = in_time_order(frame, order)[1]
        if self.step and times is None and len(values) > 1:
            notes.append(
                "The new data have no times, so each row is taken to follow the one before."
            )
        group = self.group and len(frame) == len(values) and names.get(self.group)
        step = None if times is None else self.step
        times = pd.Series(range(len(values))) if times is None else times
        return time_steps(times, frame[group] if group else None, step)[0]

    def _keys(self, frame: pd.DataFrame, inputs: Iterable[str]) -> pd.DataFrame:
        """The columns that say when or what each row is, or else its number."""
        names, sample = Names(frame.columns), frame.head(KEY_SAMPLE)
        others = frame.columns.difference([names.get(n) or n for n in inputs], sort=False)
        known = set(map(names.get, self.time))
        keys = [name for name in others if name in known or _is_a_key(sample[name])]
        return frame[keys] if keys else pd.DataFrame({"row": np.arange(len(frame)) + 1})

    def _site_in(self, names: Names) -> list[str]:
        found = [names.get(name) for name in listed(self.site)]
        if self.site and not all(found):
            found = [names.get(long_logs.FILE_SITE)]
        return list(filter(None, found))


def _is_a_key(column: pd.Series) -> bool:
    name, reason = str(column.name), why_not_a_reading(column)
    named = named_as_time(name) or named_as_id(name) or fold(name) in ("site", "station", "name")
    return named or reason in (DATES, IDS) or (reason == TEXT and column.is_unique)


def matrix_as_table(matrix: Any, columns: Sequence[str], where: str) -> pd.DataFrame:
    values = as_array(matrix)
    if values.ndim != 2 or values.shape[1] != len(columns):
        raise DataError(f"{where} must be rows x {len(columns)}, not {list(values.shape)}.")
    return pd.DataFrame(values, columns=columns, copy=False)
