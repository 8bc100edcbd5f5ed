"""A user's own sensor log."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import pandas as pd

from budgetfx.core.errors import DataError, SettingError
from budgetfx.core.names import Names, fold, listed, quoted
from budgetfx.core.problem import TableProblem
from budgetfx.datasets.field_problem import field_problem
from budgetfx.datasets.file_dataset import ColumnNames, FileDataset
from budgetfx.datasets.table_problem import Log, TableSettings, choose_inputs, table_problem
from budgetfx.files.tables import fingerprint
from budgetfx.measurement.spatial import Sites
from budgetfx.prepare import long_logs
from budgetfx.prepare.positions import read_sites
from budgetfx.prepare.screening import coordinate_columns, named_as_time, screen_sensors
from budgetfx.prepare.table_reader import TableReader
from budgetfx.prepare.times import calendar_columns, in_time_order, read_times
from budgetfx.prepare.weights import weighted_rows


@dataclass(frozen=True, kw_only=True)
class Table(FileDataset, TableSettings):
    """Your own log: a column a sensor, a long log, or a folder with a file a site."""

    name: ClassVar[str] = "table"
    reconstruct: bool = False  # predict every input, in place of a target
    noise: float | None = (
        None  # variance of one unit over the column's, where contexts.csv gives none
    )
    split: str = "blocks"  # or chronological, or random
    positions: Any = None  # site, latitude, longitude; sites that the log lacks are candidates
    time: ColumnNames = None  # the time column, or its parts; rows are sorted by it
    site: ColumnNames = None  # in a long log, the column that names the site, or several
    value: ColumnNames = None  # in a long log, the readings; by default every numeric column
    interval: str | None = None  # average the readings over steps such as 1h

    def __post_init__(self) -> None:
        super().__post_init__()
        TableSettings.__post_init__(self)
        if self.reconstruct and listed(self.target):
            raise SettingError(
                "dataset.reconstruct=true predicts every input; drop dataset.target."
            )

    def load(self, seed: int) -> TableProblem:
        log = self._read()
        if not (listed(self.target) or self.reconstruct):
            raise SettingError(
                f"Give dataset.target, one of {quoted(log.frame)}; or dataset.reconstruct=true."
            )
        sites = None if self.positions is None else self._sites(log)
        names = Names([*log.frame, *log.candidates])
        targets = [one for name in listed(self.target) for one in self._targets(name, names, log)]
        keep = (
            list(log.sites)
            if log.sites and self.keep
            else names.find_all(self.keep, "dataset.keep")
        )
        log.entries, notes = choose_inputs(log, targets, self, keep)

        # Numbers that name classes are not readings, so no code is looked for among them.
        measured = [] if self.task == "classification" else targets
        inputs = [entry.column for entry in log.entries]
        inputs += sites.names[: sites.logged] if sites else []
        unlogged = set(log.candidates)
        codes, on_zeros = self._find_codes(
            {n: log.frame[n] for n in inputs + measured if n not in unlogged}
        )
        log.reader, log.notes = replace(log.reader, codes=codes), log.notes + notes + on_zeros
        log.frame = log.reader.cleaned(
            log.frame[
                [
                    n
                    for n in dict.fromkeys(
                        inputs + targets + listed(log.group) + listed(log.weight)
                    )
                    if n not in unlogged
                ]
            ],
            log.notes,
        )
        if self.contexts is None and (codes.stated or codes.found):
            log.entries, notes = choose_inputs(log, targets, self, keep)  # codes alone may vary
            log.notes += notes
        targets = list(dict.fromkeys(targets))
        if sites:
            return field_problem(log, sites, targets, self, seed, self.task)
        return table_problem(log, targets, self, seed, self.task)

    def fingerprint(self) -> str:
        return fingerprint(self._source(), self.contexts, self.instruments, self.positions)

    def _sites(self, log: Log) -> Sites:
        if len(log.reader.values) > 1:
            raise SettingError("dataset.positions maps one variable; name it with dataset.value.")
        empty = [*log.frame.columns[log.frame.isna().all()], *log.ignore]
        sites = read_sites(self.positions, list(log.frame), empty, log.notes)
        log.candidates = sites.names[sites.logged :]
        return sites

    def _read(self) -> Log:
        settings = (
            self.target,
            self.time,
            self.site,
            self.value,
            self.ignore,
            self.group,
            self.weight,
        )
        expect = [name for setting in settings for name in listed(setting)]
        reader = TableReader(
            format=self._format(),
            interval=self.interval,
            ignore=listed(self.ignore),
            named=[
                *listed(self.value),
                *listed(self.target),
                *listed(self.group),
                *listed(self.weight),
                *listed(self.keep),
            ],
        )
        opened = reader.open(
            self._source(), self._hints(expect, text=listed(self.site) + listed(self.group))
        )
        (frame, notes, _), reader = opened, reader.settled_by(opened)
        weight = self.weight and Names(frame.columns).find(self.weight, "dataset.weight")
        frame = weighted_rows(frame, weight, notes)
        if long_logs.FILE_SITE in frame and self.site is None and self._are_parts(frame):
            frame = frame.drop(columns=long_logs.FILE_SITE)
            notes.append("The files were read as parts of one table.")
        if long_logs.FILE_SITE in frame or self.site is not None:
            return self._widened(reader, frame, notes, weight)
        if self.value is not None:
            raise SettingError("dataset.value is for long logs, which need dataset.site too.")
        names = Names(frame.columns)
        ignore = names.find_all(self.ignore, "dataset.ignore")
        group, times = self.group and names.find(self.group, "dataset.group"), None
        if self.time is not None or self.interval is not None:
            reader = replace(reader, time=self._time_columns(frame))
            frame, logged, _, _ = reader.arranged(frame, "dataset.time")
            frame, reader = frame.sort_index(kind="stable"), reader.dated_by(logged)
        else:
            frame, times, more = in_time_order(frame, self.date_order)
            reader, notes = reader.dated_by(times), notes + more
        return Log(
            frame=frame,
            notes=notes,
            ignore=ignore,
            reader=reader,
            times=times,
            group=group,
            weight=weight,
        )

    def _are_parts(self, frame: pd.DataFrame) -> bool:
        """Files are not sites if a target is a column of theirs, or if no two share a time."""
        files = frame[long_logs.FILE_SITE]
        if self.target is not None:
            return (
                all(map(Names(frame.columns).get, listed(self.target)))
                and not files.isin(listed(self.target)).any()
            )
        times = (
            in_time_order(frame, self.date_order)[1]
            if self.time is None
            else read_times(frame, self._time_columns(frame), self.date_order)
        )
        if times is None:
            return not any(map(named_as_time, frame))
        spans = times.groupby(files).agg(["min", "max"]).sort_values("min")
        return bool((spans["min"].to_numpy()[1:] > spans["max"].to_numpy()[:-1]).all())

    def _widened(
        self, reader: TableReader, frame: pd.DataFrame, notes: list[str], weight: str | None
    ) -> Log:
        names = Names(frame.columns)
        site = names.find_all(self.site or long_logs.FILE_SITE, "dataset.site")
        time = self._time_columns(frame)
        values = names.find_all(self.value, "dataset.value")
        if not values:
            ignored = map(names.get, listed(self.ignore))
            barred = {
                *site,
                long_logs.FILE_SITE,
                *time,
                *ignored,
                weight,
                self.group and names.get(self.group),
            }
            barred.update(coordinate_columns(frame))
            keep = list(filter(None, map(names.get, listed(self.keep))))
            values, more = screen_sensors(frame, [n for n in frame if n not in barred], keep)
            notes += more
        if not values:
            raise DataError("The log has no column of readings. Name it with dataset.value.")
        reader = replace(reader, time=time, site=site, values=values)
        wide, times, sites, positions = reader.arranged(frame, "dataset.time")
        group = self.group and names.find(self.group, "dataset.group")
        for column in filter(None, (group, weight)):
            by_time = frame[column].groupby(times)
            if by_time.nunique().max() > 1:
                raise DataError(f"In a long log, the rows of one time must share their {column!r}.")
            wide[column] = by_time.first()
        ignored_names = Names({*wide, *sites.values(), *frame}, "column or site")
        ignore = set(ignored_names.find_all(self.ignore, "dataset.ignore"))
        notes.append(
            f"The log holds {quoted(values)} at {len(set(sites.values())):,} sites "
            f"and {wide.index.nunique():,} times."
        )
        return Log(
            frame=wide,
            group=group,
            weight=weight,
            sites=sites,
            positions=positions,
            ignore=[column for column, owner in sites.items() if {column, owner} & ignore],
            notes=notes,
            reader=reader.dated_by(times),
        )

    def _time_columns(self, frame: pd.DataFrame) -> list[str]:
        if self.time is not None:
            return Names(frame.columns).find_all(self.time, "dataset.time")
        guesses = [name for name in frame if named_as_time(name) or frame[name].dtype.kind == "M"]
        if not guesses and len(calendar := calendar_columns(frame)) > 1:
            return calendar
        date_and_clock = [fold(name) for name in guesses] == ["date", "time"]
        if len(guesses) != 1 and not date_and_clock:
            raise SettingError(f"Give dataset.time, one or more of {quoted(guesses or frame)}.")
        return guesses

    def _targets(self, name: Any, names: Names, log: Log) -> list[str]:
        """Where several columns name a site, the first of them stands for all that it covers."""
        covered = [column for column in log.sites if column.startswith(f"{name}_")]
        if covered and names.get(name) is None and len(listed(self.site)) > 1:
            return covered
        if names.get(name) is None and self.site is None:
            for column, cells in log.frame.select_dtypes(exclude="number").items():
                if (cells == name).any():
                    raise DataError(
                        f"dataset.target: {name!r} is not a column, but a value in {column!r}. "
                        f"For a long log, give dataset.site={column}."
                    )
        return [names.find(name, "dataset.target")]
