"""From a wide log to a problem: choose the inputs, split the rows, and fill in the noise."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from budgetfx.core.arrays import Array
from budgetfx.core.checks import require_choice
from budgetfx.core.errors import DataError, SettingError
from budgetfx.core.limits import require_table
from budgetfx.core.names import Names, counted, quoted
from budgetfx.core.problem import Problem, Rows, TableProblem
from budgetfx.core.scaling import Scaling
from budgetfx.core.weights import part_of
from budgetfx.files.cells import require_numbers
from budgetfx.files.tables import fingerprint
from budgetfx.measurement.gaussian import GaussianSensors
from budgetfx.prepare.catalogue import offered, read_catalogue
from budgetfx.prepare.context_sheet import Entry, read_sheet, table_contexts
from budgetfx.prepare.copies import copy_notes
from budgetfx.prepare.screening import screen_sensors
from budgetfx.prepare.splits import FEWEST, SPLITS, Dealer, Parts, dealt_problem, group_numbers
from budgetfx.prepare.table_reader import TableReader
from budgetfx.prepare.targets import encode_targets
from budgetfx.prepare.times import time_steps

MAX_MEMORY = 100
BRIEF = 0.1  # of the rows; about two blocks, too few to test a model of that target
_REMEDY = "add the column to dataset.ignore"


@dataclass(kw_only=True)
class Log:
    """A table with one row a time step, in time order."""

    frame: pd.DataFrame
    sites: dict[str, str] = field(default_factory=dict)  # column -> the context it defaults to
    positions: dict[str, tuple[float, float]] = field(default_factory=dict)  # by context
    ignore: Sequence[str] = ()  # columns that are never inputs
    entries: list[Entry] | None = None  # the inputs, where they are chosen already
    times: pd.Series | None = None  # of each row, if they are not the frame's index
    group: str | None = None  # the column whose rows stay together
    weight: str | None = None
    candidates: Sequence[str] = ()  # sites that the frame lacks
    notes: list[str] = field(default_factory=list)
    reader: TableReader = field(default_factory=TableReader)

    def when(self) -> pd.Index:
        """Each row's time, or else its number in the file."""
        if self.times is not None:
            return pd.Index(self.times[self.frame.index], name="time")
        index = self.frame.index
        return (
            index if index.name == "time" or index.dtype.kind == "M" else (index + 1).rename("rows")
        )


@dataclass(frozen=True, kw_only=True)
class TableSettings:
    """What every data set that is a table lets its user say."""

    contexts: Any = None  # contexts.csv: costs, noise and bounds
    instruments: Any = None  # a catalogue, each of which is offered at every input column
    noise: float | None = None  # variance of one unit over the column's, where no file gives one
    persistence: float | None = None  # of a unit's error from row to row, where no file gives one
    memory: int = 0  # earlier rows of each funded sensor that the model may use
    split: str = "blocks"  # or chronological, or random

    def __post_init__(self) -> None:
        require_choice("dataset.split", self.split, SPLITS)
        if self.noise is not None and not 0 <= self.noise < math.inf:
            raise SettingError(f"dataset.noise must be 0 or more, not {self.noise}.")
        if not 0 <= self.memory <= MAX_MEMORY:
            raise SettingError(f"dataset.memory must be from 0 to {MAX_MEMORY}, not {self.memory}.")
        if self.memory and self.split == "random":
            raise SettingError("dataset.memory needs runs of rows; use dataset.split=blocks.")

    def _sheets_fingerprint(self) -> str:
        return fingerprint(self.contexts, self.instruments)


def choose_inputs(
    log: Log, targets: Sequence[str], settings: TableSettings, keep: Sequence[str] = ()
) -> tuple[list[Entry], list[str]]:
    """Return the columns that the sheet lists, or else those that look like sensors, and notes."""
    barred, entries, notes = (
        {*targets, *log.ignore, log.group, log.weight},
        list[Entry](),
        list[str](),
    )
    if settings.contexts is not None:
        entries, notes = read_sheet(settings.contexts, Names([*log.frame, *log.candidates]))
        if both := [entry.column for entry in entries if entry.column in barred]:
            notes.append(f"Listed as contexts, but targets or ignored: {quoted(both)}.")
        entries = [entry for entry in entries if entry.column not in barred]
    # Beside a catalogue, a sheet may hold nothing but exceptions.
    columns = [e.column for e in entries if not (e.instrument or e.has_noise)]
    if settings.contexts is None or (settings.instruments is not None and not columns):
        columns, more = screen_sensors(log.frame, [n for n in log.frame if n not in barred], keep)
        columns = list(dict.fromkeys(columns + [n for n in log.candidates if n not in barred]))
        notes += more
    if settings.instruments is not None:
        catalogue, more = read_catalogue(settings.instruments)
        entries, notes = offered(columns, entries, catalogue), notes + more
    elif settings.contexts is None:
        entries = [Entry(column, None, {}) for column in columns]
    if not entries:
        raise DataError(" ".join(["No column is left to use as an input.", *notes]))
    usual = {} if settings.persistence is None else {"persistence": settings.persistence}
    stated = {entry.name for entry in entries if "persistence" in entry.numbers}
    return [
        replace(
            entry,
            context=entry.context or log.sites.get(entry.column),
            numbers=entry.numbers if entry.name in stated else usual | entry.numbers,
        )
        for entry in entries
    ], notes


def _require_persistence(entries: Sequence[Entry], noise: float | None) -> None:
    stated = {entry.name for entry in entries if "persistence" in entry.numbers}
    noisy = [
        e for e in entries if e.numbers.get("relative_error") or e.numbers.get("variance", noise)
    ]
    if silent := list(dict.fromkeys(entry.name for entry in noisy if entry.name not in stated)):
        raise SettingError(
            f"dataset.memory needs the persistence of {quoted(silent, 3)}, since an error that "
            "lasts cannot be averaged away. Give it in the sheet, or as dataset.persistence=0.5."
        )


def table_problem(
    log: Log, targets: Sequence[str], settings: TableSettings, seed: int, task: str = "auto"
) -> TableProblem:
    """Build the problem. With no `targets`, every column that can be bought is one."""
    frame, notes, entries, noise = log.frame, list(log.notes), log.entries, settings.noise
    if entries is None:
        entries, more = choose_inputs(log, targets, settings)
        notes += more
    if all(entry.free for entry in entries):
        raise DataError("Every input has variance 0 and no price, so there is nothing to buy.")
    require_table(len(frame), len(entries), "The table")
    wanted = list(targets or dict.fromkeys(entry.column for entry in entries if not entry.free))
    encoded = encode_targets(frame[wanted], task if targets else "regression")
    usable = np.flatnonzero(encoded.known if targets else np.isfinite(encoded.values).any(axis=1))
    _note_rows_without_targets(frame[wanted], usable, notes)
    groups = None if log.group is None else group_numbers(frame[log.group])[usable]
    classes = encoded.values[usable] if encoded.loss.classes else None
    dealer = Dealer(len(usable), settings.split, seed, groups, classes, encoded.outputs)

    unstated = list(dict.fromkeys(entry.column for entry in entries if not entry.has_noise))
    columns = GaussianSensors(table_contexts(entries, dict.fromkeys(unstated, 1.0), {})).columns
    # Rows without a target come last, and are kept only to be remembered.
    kept = np.append(
        usable, np.setdiff1d(range(len(frame) * bool(settings.memory)), usable, assume_unique=True)
    ).astype(int)
    table = Rows(as_matrix(frame, columns, kept), encoded.values[kept], np.zeros(len(kept), int))
    weights = None if log.weight is None else frame[log.weight].to_numpy()[kept]
    table, reader = replace(table, all_weights=weights), log.reader
    if settings.memory:
        _require_persistence(entries, noise)
        require_table(
            len(kept), 3 * len(columns) * (settings.memory + 1), "With its memory, the table"
        )
        steps, step = time_steps(
            log.when().to_series(), None if log.group is None else frame[log.group]
        )
        table = replace(table, all_steps=steps[kept], unlabelled=np.arange(len(usable), len(kept)))
        timed = log.when().name == "time" or log.when().dtype.kind == "M"
        reader = replace(reader, remembers=True, step=step if timed else None, group=log.group)
    inputs = table.all_inputs[: len(usable)]
    whole = Rows(inputs, table.all_targets[: len(usable)], table.all_blocks[: len(usable)])
    holes = int(np.isnan(inputs).sum())
    notes += _input_notes(inputs, columns, holes / inputs.size)
    notes += copy_notes(whole, columns, encoded.outputs if targets else ())
    if brief := [
        n
        for n, seen in zip(encoded.outputs, np.isfinite(whole.targets).mean(axis=0), strict=True)
        if seen < BRIEF
    ]:
        notes.append(f"Targets with few values, which may be predicted badly: {quoted(brief)}.")
    notes += noise_notes(noise, unstated, columns)

    def build(parts: Parts) -> TableProblem:
        rows, known = replace(table, all_blocks=parts.blocks), parts.known
        test = None if parts.test is None else rows.take(parts.test)
        if test is not None and (unseen := np.isnan(whole.targets[known]).all(axis=0)).any():
            # A target that only the test rows have cannot be learned, and so is not scored.
            test = replace(test, all_targets=np.where(unseen, np.nan, table.all_targets))
            test = test.take(np.flatnonzero(np.isfinite(test.targets).any(axis=1)))
        sized = dict(zip(columns, column_variances(inputs, parts.train, weights), strict=True))
        variances = {name: (1.0 if noise is None else noise) * sized[name] for name in unstated}
        sensors = GaussianSensors(
            table_contexts(entries, variances, log.positions),
            assumed_noise=noise if unstated and noise else None,
            memory=settings.memory,
            unstated=tuple(unstated) if noise is None else (),
        )
        return Problem(
            measurement=sensors,
            train=rows.take(parts.train),
            validation=rows.take(parts.validation),
            test=test,
            known=rows.take(known),
            outputs=encoded.outputs,
            loss=encoded.loss,
            rotates=settings.split != "chronological",
            times=log.when()[usable],
            notes=(*notes, *encoded.notes),
            facts={
                "rows": len(usable),
                "rows_without_target": len(frame) - len(usable),
                "columns": len(columns),
                "holes": holes,
                "inputs": columns,
                "target": targets[0] if encoded.loss.classes else None,
            },
            reader=reader,
        )

    return dealt_problem(dealer, build)


def noise_notes(noise: float | None, unstated: Sequence[str], columns: Sequence[str]) -> list[str]:
    if not unstated or noise is None:
        return []
    which = "every input" if len(unstated) == len(columns) else quoted(unstated)
    if not noise:
        return [f"Taken to be as good as the logged instruments, and bought at most once: {which}."]
    return [
        f"The noise of one unit is assumed for {which}: {noise:g} x the column's training "
        "variance. Give each sensor's real variance in dataset.contexts."
    ]


def _note_rows_without_targets(columns: pd.DataFrame, usable: Array, notes: list[str]) -> None:
    if lost := len(columns) - len(usable):
        if len(usable) < FEWEST and columns.shape[1] > 1:
            worst = columns.isna().sum().nlargest(3).index
            raise DataError(
                f"Only {counted(len(usable), 'row')} of {len(columns):,} hold every target. "
                f"Leave out those with most holes: {quoted(worst)}."
            )
        notes.append(f"Left out for lack of a target: {counted(lost, 'row')} of {len(columns):,}.")


def column_variances(inputs: Array, rows: Array, weights: Array | None) -> Iterator[float]:
    """A column that shows nothing gets 1: with 0 its sensor would be exact."""
    for part in np.array_split(inputs, min(inputs.shape[1], 16), axis=1):  # to copy little at once
        yield from np.square(Scaling.of_columns(part[rows], part_of(weights, rows)).scale).tolist()


def as_matrix(frame: pd.DataFrame, columns: Sequence[str], rows: Array) -> Array:
    matrix = np.empty((len(rows), len(columns)))
    for position, name in enumerate(columns):
        values = require_numbers(frame[name], "The inputs", listable=True, otherwise=_REMEDY)
        matrix[:, position] = values[rows]
    matrix[np.isinf(matrix)] = np.nan
    return matrix


def _input_notes(inputs: Array, columns: Sequence[str], holes: float) -> list[str]:
    varies = np.fmin.reduce(inputs, axis=0) < np.fmax.reduce(inputs, axis=0)
    if not varies.any():
        raise DataError(
            "No input varies in the rows that have a target. If sites log at "
            "different moments, give dataset.interval, such as 1h."
        )
    notes = []
    if not varies.all():
        idle = quoted(np.array(columns)[~varies])
        notes.append(f"Empty or constant in the rows that have a target, so of no use: {idle}.")
    if holes:
        share = f"{holes:.1%}" if holes >= 0.001 else "Under 0.1%"
        notes.append(f"{share} of the input values are holes, which count as not observed.")
    return notes
