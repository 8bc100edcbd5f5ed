"""A co-location test: units that ran side by side, perhaps beside a reference."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd

from budgetfx.core.arrays import Array
from budgetfx.core.errors import DataError, SettingError
from budgetfx.core.limits import require_table
from budgetfx.core.names import Names, categories, listed, quoted
from budgetfx.datasets.file_dataset import ColumnNames, FileSettings
from budgetfx.files.sources import describe
from budgetfx.files.tables import fingerprint, open_table
from budgetfx.measurement.colocation import SideBySide
from budgetfx.prepare.reader import as_numbers
from budgetfx.prepare.times import in_steps, read_times, time_steps


class ColocationLog(NamedTuple):
    log: SideBySide
    instruments: list[str]
    notes: list[str]


@dataclass(frozen=True, kw_only=True)
class Colocation(FileSettings):
    """A long table, with a row for each reading of each unit."""

    name: ClassVar[str] = "colocation"
    time: ColumnNames = None
    unit: str | None = None
    value: str | None = None
    instrument: str | None = None  # the column that names each unit's kind
    reference: str | None = (
        None  # a column of true values, or the unit or instrument that gave them
    )
    site: str | None = None  # where each unit stood, if not all in one place
    interval: str | None = None

    def side_by_side(self) -> ColocationLog:
        labels = [self.unit, *listed(self.instrument), *listed(self.site)]
        hints = self._hints([*listed(self.time), *labels, self.value], text=labels)
        frame, notes, _ = open_table(self._source(), hints)
        if not (self.time and self.unit and self.value):
            raise SettingError(
                f"Give dataset.time, dataset.unit and dataset.value, of {quoted(frame)}."
            )
        names = Names(frame.columns)
        times = read_times(frame, names.find_all(self.time, "dataset.time"), self.date_order)
        times = in_steps(times, self.interval, self._labels(frame, "unit"))
        columns = [
            names.find(self.value, "dataset.value"),
            *filter(None, [names.get(self.reference or "")]),
        ]
        numbers = as_numbers(
            frame[list(dict.fromkeys(columns))], describe(self.path), listable=True
        )
        codes, on_zeros = self._find_codes(dict(numbers.items()))
        numbers, on_codes = codes.clear(numbers.mask(np.isinf(numbers)))
        keys = pd.DataFrame(
            {key: self._labels(frame, key) for key in ("instrument", "site", "unit")}
        )
        units, moments = (
            keys.groupby(list(keys)).ngroup().to_numpy(),
            pd.factorize(times, sort=True),
        )
        about = keys.groupby(units).first()
        require_table(len(moments[1]), len(about), "The log, with a column a unit,")
        grids = [numbers[name].groupby([moments[0], units]).mean().unstack() for name in columns]
        readings, truth = grids[0], grids[1] if grids[1:] else None
        if self.reference and truth is None:
            named = self._is_reference(about, frame)
            truth, readings = readings.loc[:, named], readings.loc[:, ~named]
            sites, about = about["site"][named], about[~named]
        else:
            sites = about["site"]
        if truth is not None:  # any unit's row may carry its site's reference
            truth = truth.T.groupby(sites).mean().reindex(about["site"]).to_numpy().T
        if about.empty or (truth is None and readings.notna().sum(axis=1).max() < 2):
            raise DataError(
                "No two units read at one time, and there is no reference. If units log at "
                "different moments, give dataset.interval, such as 1min."
            )
        kinds, instruments = pd.factorize(about["instrument"])
        due = readings.notna().cummax().to_numpy()
        steps, sites = time_steps(pd.Series(moments[1]))[0], pd.factorize(about["site"])[0]
        log = SideBySide(readings.to_numpy(float), truth, due, steps, kinds, sites)
        return ColocationLog(log, list(instruments), notes + on_codes + on_zeros)

    def _labels(self, frame: pd.DataFrame, key: str) -> Array:
        if getattr(self, key) is None:
            return np.full(len(frame), "sensor")
        column = Names(frame.columns).find(getattr(self, key), f"dataset.{key}")
        places, labels = categories(frame[column])
        if (places < 0).any():
            raise DataError(
                f"Data row {(places < 0).argmax() + 1:,} has no {column!r}. Fill it in."
            )
        return np.array(labels)[places]

    def _is_reference(self, about: pd.DataFrame, frame: pd.DataFrame) -> pd.Series:
        known = Names([*frame, *about["instrument"], *about["unit"]], "column, instrument or unit")
        name = known.find(self.reference, "dataset.reference")
        return (about[["instrument", "unit"]] == name).any(axis=1)

    def fingerprint(self) -> str:
        return fingerprint(self._source())
