"""A table whose inputs are Gaussian beliefs: a pair of columns NAME_mean, NAME_var for each."""

import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from budgetfx.data.cells import require_numbers
from budgetfx.data.collected import read_rows
from budgetfx.data.file_dataset import FileDataset
from budgetfx.data.files import fingerprint, read_with_notes
from budgetfx.data.names import Names, counted, listed, quoted
from budgetfx.data.sources import describe
from budgetfx.data.targets import encode_targets
from budgetfx.data.unplanned import Unplanned
from budgetfx.errors import DataError, SettingError
from budgetfx.kernels.inputs import Beliefs
from budgetfx.problem import Array, Loss

HALF = re.compile(r"(.+)_(mean|var)", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class LabelledBeliefs:
    """Every complete row."""

    beliefs: Beliefs
    targets: Array
    rows: Array  # their numbers in the file, from 1
    outputs: tuple[str, ...]
    loss: Loss
    notes: tuple[str, ...]
    reading: dict[str, Any]


@dataclass(frozen=True)
class Gaussians(Unplanned, FileDataset):
    """Your own beliefs: a row a case, with columns NAME_mean and NAME_var for each input."""

    def read(self) -> LabelledBeliefs:
        if self.contexts is not None or self.keep is not None:
            raise SettingError("dataset=gaussians takes no dataset.contexts or dataset.keep.")
        frame, notes = read_with_notes(self._source(), self._hints(listed(self.target)))
        if not listed(self.target):
            raise SettingError(f"Give dataset.target, one of {quoted(frame)}.")
        names, where = Names(frame.columns), describe(self.path)
        wanted = names.find_all(self.target, "dataset.target")
        barred = wanted + names.find_all(self.ignore, "dataset.ignore")
        columns = belief_columns(frame.columns, barred)
        if unused := [name for name in frame if name not in columns + barred]:
            notes.append(f"Left out, as not inputs with a mean and a variance: {quoted(unused)}.")
        numbers = {name: require_numbers(frame[name], where, listable=True) for name in columns}
        frame = frame.assign(**numbers)[columns + wanted]
        codes, on_zeros = self._find_codes(dict(frame.items()))
        frame, on_codes = codes.clear(frame)
        targets = encode_targets(frame[wanted], self.task)
        beliefs, complete = paired(frame[columns].to_numpy(dtype=float), columns)
        rows = np.flatnonzero(complete & targets.known)
        if lost := len(frame) - len(rows):
            notes.append(f"Left out for lack of a value: {counted(lost, 'row')}.")
        reading = {"format": self._format(), "codes": asdict(codes), "columns": columns}
        return LabelledBeliefs(
            beliefs=beliefs.take(rows),
            targets=targets.values[rows],
            rows=rows + 1,
            outputs=targets.outputs,
            loss=targets.loss,
            notes=(*notes, *on_codes, *on_zeros, *targets.notes),
            reading={"kind": "gaussians", **reading},
        )

    def fingerprint(self) -> str:
        return fingerprint(self._source())


def belief_columns(names: Iterable[str], barred: Iterable[str] = ()) -> list[str]:
    """Return each input's mean and variance columns in turn; barring one half bars the pair."""
    pairs: dict[str, dict[str, str]] = {}
    for name in names:
        if found := HALF.fullmatch(name):
            pairs.setdefault(found[1].casefold(), {})[found[2].lower()] = name
    barred, columns = set(barred), []
    for pair in pairs.values():
        if barred.intersection(pair.values()):
            continue
        if len(pair) == 1:
            ((half, name),) = pair.items()
            missing = name[: -len(half)] + ("var" if half == "mean" else "mean")
            raise DataError(
                f"The column {name!r} has no {missing!r} beside it. Add it (a variance is a "
                "standard deviation squared, and 0 for an exact value), or ignore the column."
            )
        columns += [pair["mean"], pair["var"]]
    if not columns:
        raise DataError("No input is left: each needs two columns, NAME_mean and NAME_var.")
    return columns


def paired(values: Array, columns: list[str]) -> tuple[Beliefs, Array]:
    """Return the beliefs in rows of `belief_columns`, and which rows are complete."""
    if len(negative := np.argwhere(values[:, 1::2] < 0)):
        row, pair = negative[0]
        raise DataError(
            f"The variance {columns[2 * pair + 1]!r} is negative in data row {row + 1:,}. "
            "Correct it, or list the value in dataset.missing."
        )
    return Beliefs(values[:, ::2], values[:, 1::2]), np.isfinite(values.sum(axis=1))


def read_beliefs(reading: dict[str, Any], source: Any) -> tuple[Beliefs, Array, list[str]]:
    """Return new rows read as the training rows were, which of them are complete, and notes."""
    values, notes = read_rows(reading, source, reading["columns"])
    return *paired(values, reading["columns"]), notes
