"""From a wide log to a problem: choose the inputs, split the rows, and fill in the noise."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from budgetfx.core.arrays import Array
from budgetfx.core.errors import DataError
from budgetfx.core.limits import require_table
from budgetfx.core.names import Names, counted, quoted
from budgetfx.core.problem import Problem, Rows, TableProblem
from budgetfx.files.cells import require_numbers
from budgetfx.measurement.gaussian import GaussianSensors
from budgetfx.prepare.context_sheet import Entry, read_sheet, table_contexts
from budgetfx.prepare.copies import copy_notes
from budgetfx.prepare.screening import screen_sensors
from budgetfx.prepare.splits import FEWEST, split_rows
from budgetfx.prepare.table_reader import TableReader
from budgetfx.prepare.targets import Targets, encode_targets

_REMEDY = "add the column to dataset.ignore"


@dataclass(kw_only=True)
class Log:
    """A table with one row a time step, in time order."""

    frame: pd.DataFrame
    sites: dict[str, str] = field(default_factory=dict)  # column -> the context it defaults to
    positions: dict[str, tuple[float, float]] = field(default_factory=dict)  # by context
    ignore: Sequence[str] = ()  # columns that are never inputs
    entries: list[Entry] | None = None  # the inputs, where they are chosen already
    notes: list[str] = field(default_factory=list)
    reader: TableReader = field(default_factory=TableReader)


def choose_inputs(
    log: Log, targets: Sequence[str], contexts: Any, keep: Sequence[str] = ()
) -> tuple[list[Entry], list[str]]:
    """Return the columns that `contexts` lists, or else those that look like sensors, and notes."""
    barred = {*targets, *log.ignore}
    if contexts is None:
        candidates = [name for name in log.frame if name not in barred]
        columns, notes = screen_sensors(log.frame, candidates, keep)
        entries = [Entry(column, None, {}) for column in columns]
    else:
        entries, notes = read_sheet(contexts, Names(log.frame.columns))
        if both := [entry.column for entry in entries if entry.column in barred]:
            notes.append(f"Listed as contexts, but targets or ignored: {quoted(both)}.")
        entries = [entry for entry in entries if entry.column not in barred]
    if not entries:
        raise DataError(" ".join(["No column is left to use as an input.", *notes]))
    return [
        replace(entry, context=entry.context or log.sites.get(entry.column)) for entry in entries
    ], notes


def table_problem(
    log: Log,
    targets: Sequence[str],
    contexts: Any,
    noise: float,
    split: str,
    seed: int,
    task: str = "auto",
) -> TableProblem:
    """Build the problem. With no `targets`, every column that can be bought is one."""
    frame, notes, entries = log.frame, list(log.notes), log.entries
    if entries is None:
        entries, more = choose_inputs(log, targets, contexts)
        notes += more
    if all(entry.free for entry in entries):
        raise DataError("Every input has variance 0, so there is nothing to buy.")
    require_table(len(frame), len(entries), "The table")
    wanted = list(targets) or [entry.column for entry in entries if not entry.free]
    encoded = encode_targets(frame[wanted], task if targets else "regression")
    usable = _rows_with_targets(frame[wanted], encoded, notes)
    parts = [(usable[rows], blocks) for rows, blocks in split_rows(len(usable), split, seed)]

    values = {
        entry.column: require_numbers(
            frame[entry.column], "The inputs", listable=True, otherwise=_REMEDY
        )
        for entry in entries
    }
    assumed = {
        entry.column: noise * _variance(values[entry.column][parts[0][0]])
        for entry in entries
        if "variance" not in entry.numbers
    }
    built = table_contexts(entries, assumed, log.positions)
    columns = [column for context in built for column in context.columns]
    train, validation, test = (
        Rows(_matrix([values[name] for name in columns], rows), encoded.values[rows], blocks)
        for rows, blocks in parts
    )
    holes = sum(int(np.isnan(part.inputs).sum()) for part in (train, validation, test))
    notes += _input_notes(train.inputs, columns, holes / (len(usable) * len(columns)))
    notes += copy_notes(train, columns, encoded.outputs if targets else ())
    if assumed:
        which = "every input" if len(assumed) == len(columns) else quoted(assumed)
        notes.append(
            f"The noise of one unit is assumed for {which}: {noise:g} x the column's training "
            "variance. Give each sensor's real variance in dataset.contexts."
        )
    return Problem(
        measurement=GaussianSensors(built, noise if assumed else None),
        train=train,
        validation=validation,
        test=test,
        outputs=encoded.outputs,
        loss=encoded.loss,
        rotates=split != "chronological",
        notes=(*notes, *encoded.notes),
        facts={
            "rows": len(usable),
            "rows_without_target": len(frame) - len(usable),
            "columns": len(columns),
            "holes": holes,
        },
        reader=log.reader,
    )


def _rows_with_targets(columns: pd.DataFrame, targets: Targets, notes: list[str]) -> Array:
    usable = np.flatnonzero(targets.known)
    if lost := len(columns) - len(usable):
        if len(usable) < FEWEST and columns.shape[1] > 1:
            worst = columns.isna().sum().nlargest(3).index
            raise DataError(
                f"Only {counted(len(usable), 'row')} of {len(columns):,} hold every target. "
                f"Leave out those with most holes: {quoted(worst)}."
            )
        notes.append(f"Left out for lack of a target: {counted(lost, 'row')} of {len(columns):,}.")
    return usable


def _variance(values: Array) -> float:
    """Return the variance, or 1 for a column that shows nothing: 0 would make it free."""
    seen = values[np.isfinite(values)].astype(float)
    return float(seen.var()) if len(seen) and seen.min() < seen.max() else 1.0


def _matrix(columns: Sequence[Array], rows: Array) -> Array:
    matrix = np.empty((len(rows), len(columns)))
    for position, values in enumerate(columns):
        matrix[:, position] = values[rows]
    matrix[np.isinf(matrix)] = np.nan
    return matrix


def _extremes(inputs: Array) -> tuple[Array, Array]:
    return np.fmin.reduce(inputs, axis=0), np.fmax.reduce(inputs, axis=0)


def _input_notes(inputs: Array, columns: Sequence[str], holes: float) -> list[str]:
    varies = np.less(*_extremes(inputs))
    if not varies.any():
        raise DataError(
            "No input varies in the training rows that have a target. If sites log at "
            "different moments, give dataset.interval, such as 1h."
        )
    notes = []
    if not varies.all():
        idle = quoted(np.array(columns)[~varies])
        notes.append(f"Empty or constant in the training rows, so of no use to a model: {idle}.")
    if holes:
        share = f"{holes:.1%}" if holes >= 0.001 else "Under 0.1%"
        notes.append(f"{share} of the input values are holes, which count as not observed.")
    return notes
