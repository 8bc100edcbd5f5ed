"""A user's own sensor log."""

from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from budgetfx.data import long_logs
from budgetfx.data.file_dataset import ColumnNames, FileDataset
from budgetfx.data.files import fingerprint, read_with_notes
from budgetfx.data.names import Names, fold, listed, quoted
from budgetfx.data.screening import named_as_time, screen_sensors
from budgetfx.data.sources import site_files
from budgetfx.data.splits import SPLITS
from budgetfx.data.table_problem import Log, choose_inputs, table_problem
from budgetfx.data.times import in_time_order, read_times
from budgetfx.errors import DataError, SettingError
from budgetfx.problem import TableProblem
from budgetfx.settings import require_choice, require_positive


@dataclass(frozen=True, kw_only=True)
class Table(FileDataset):
    """Your own log: a column a sensor, a long log, or a folder with a file a site."""

    reconstruct: bool = False  # predict every input, in place of a target
    noise: float = 1.0  # variance of one unit over the column's, where contexts.csv gives none
    split: str = "blocks"  # or chronological, or random
    time: ColumnNames = None  # the time column, or its parts; rows are sorted by it
    site: str | None = None  # in a long log, the column that names the site
    value: ColumnNames = None  # in a long log, the readings; by default every numeric column
    interval: str | None = None  # average the readings over steps such as 1h

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive("dataset", noise=self.noise)
        require_choice("dataset.split", self.split, SPLITS)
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
        names = Names(log.frame.columns)
        targets = [self._find_target(name, names, log.frame) for name in listed(self.target)]
        keep = names.find_all(self.keep, "dataset.keep")
        log.entries, notes = choose_inputs(log, targets, self.contexts, keep)

        # Numbers that name classes are not readings, so no code is looked for among them.
        measured = [] if self.task == "classification" else targets
        inputs = [entry.column for entry in log.entries]
        codes, on_zeros = self._find_codes({name: log.frame[name] for name in inputs + measured})
        log.frame, on_codes = codes.clear(log.frame[list(dict.fromkeys(inputs + targets))])
        log.notes += notes + on_codes + on_zeros
        if on_codes and self.contexts is None:  # a dead sensor may vary by its codes alone
            log.entries, notes = choose_inputs(log, targets, None, keep)
            log.notes += notes
        if log.reading.get("site") or self.interval:
            log.frame, notes = long_logs.average_repeats(log.frame)
            log.notes += notes
        log.reading |= {"format": self._format(), "codes": asdict(codes)}
        targets = list(dict.fromkeys(targets))
        return table_problem(log, targets, self.contexts, self.noise, self.split, seed, self.task)

    def fingerprint(self) -> str:
        return fingerprint(self._source(), self.contexts)

    def _read(self) -> Log:
        settings = (self.target, self.time, self.site, self.value, self.ignore)
        expect = [name for setting in settings for name in listed(setting)]
        hints = self._hints(expect, text=listed(self.site))
        if files := site_files(self._source()):
            frame, notes = long_logs.read_site_files(files, hints)
        else:
            frame, notes = read_with_notes(self.path, hints)
        if files or self.site is not None:
            return self._widened(frame, notes)
        if self.value is not None:
            raise SettingError("dataset.value is for long logs, which need dataset.site too.")
        names = Names(frame.columns)
        log = Log(frame=frame, notes=notes, ignore=names.find_all(self.ignore, "dataset.ignore"))
        if self.time is not None or self.interval is not None:
            time = self._time_columns(frame)
            times = read_times(frame, time, self.interval)
            log.frame = (
                frame.drop(columns=time).set_axis(times.rename("time")).sort_index(kind="stable")
            )
            log.reading = {"time": time, "interval": self.interval}
        else:
            log.frame, more = in_time_order(frame)
            log.notes += more
        return log

    def _widened(self, frame: pd.DataFrame, notes: list[str]) -> Log:
        names = Names(frame.columns)
        site = names.find(self.site or long_logs.FILE_SITE, "dataset.site")
        time = self._time_columns(frame)
        values = names.find_all(self.value, "dataset.value")
        if not values:
            ignored = map(names.get, listed(self.ignore))
            barred = {site, long_logs.FILE_SITE, *time, *ignored}
            barred.update(long_logs.coordinate_columns(frame))
            values, more = screen_sensors(frame, [name for name in frame if name not in barred])
            notes += more
        if not values:
            raise DataError("The log has no column of readings. Name it with dataset.value.")
        times = read_times(frame, time, self.interval)
        wide, sites = long_logs.widen(frame, times, site, values, suffixed=len(values) > 1)
        ignored_names = Names({*wide, *sites.values(), *frame}, "column or site")
        ignore = set(ignored_names.find_all(self.ignore, "dataset.ignore"))
        notes.append(
            f"The log holds {quoted(values)} at {len(set(sites.values())):,} sites "
            f"and {wide.index.nunique():,} times."
        )
        return Log(
            frame=wide,
            sites=sites,
            positions=long_logs.site_positions(frame, site),
            ignore=[column for column, owner in sites.items() if {column, owner} & ignore],
            notes=notes,
            reading={"time": time, "site": site, "values": values, "interval": self.interval},
        )

    def _time_columns(self, frame: pd.DataFrame) -> list[str]:
        if self.time is not None:
            return Names(frame.columns).find_all(self.time, "dataset.time")
        guesses = [name for name in frame if named_as_time(name) or frame[name].dtype.kind == "M"]
        date_and_clock = [fold(name) for name in guesses] == ["date", "time"]
        if len(guesses) != 1 and not date_and_clock:
            raise SettingError(f"Give dataset.time, one or more of {quoted(guesses or frame)}.")
        return guesses

    def _find_target(self, name: Any, names: Names, frame: pd.DataFrame) -> str:
        if names.get(name) is None and self.site is None:
            for column, cells in frame.select_dtypes(exclude="number").items():
                if (cells == name).any():
                    raise DataError(
                        f"dataset.target: {name!r} is not a column, but a value in {column!r}. "
                        f"For a long log, give dataset.site={column}."
                    )
        return names.find(name, "dataset.target")
