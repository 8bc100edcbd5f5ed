"""From a log and a list of positions to a problem in which unlogged sites can be bought too."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from budgetfx.core.errors import SettingError
from budgetfx.core.names import quoted
from budgetfx.core.problem import Problem, Rows, TableProblem
from budgetfx.datasets.table_problem import (
    Log,
    TableSettings,
    as_matrix,
    column_variances,
    noise_notes,
)
from budgetfx.measurement.spatial import Sites, SpatialSensors
from budgetfx.prepare.context_sheet import table_contexts
from budgetfx.prepare.splits import Dealer, Parts, dealt_problem, group_numbers
from budgetfx.prepare.targets import holds_classes


def field_problem(
    log: Log, sites: Sites, targets: Sequence[str], settings: TableSettings, seed: int, task: str
) -> TableProblem:
    """With no `targets`, every listed site is one."""
    frame, entries, notes, noise = log.frame, log.entries or [], list(log.notes), settings.noise
    if settings.memory or holds_classes(frame[frame.columns.intersection(targets)], task):
        raise SettingError("dataset.positions needs a target of numbers, and no dataset.memory.")
    columns = list(dict.fromkeys(entry.column for entry in entries))
    listed = set(sites.names)
    sites = replace(
        sites, others=[n for n in dict.fromkeys([*columns, *targets]) if n not in listed]
    )
    if unplaced := [name for name in sites.others if name not in targets]:
        notes.append(
            f"Inputs that have no position, and so are no part of the field: {quoted(unplaced)}."
        )
    offered = {*columns, *targets}
    if unsold := [name for name in sites.names[sites.logged :] if name not in offered]:
        notes.append(f"Candidates that are ignored, or not in dataset.contexts: {quoted(unsold)}.")
    logged = sites.variables[: sites.logged + len(sites.others)]
    values = as_matrix(frame, logged, np.arange(len(frame)))
    usable = np.flatnonzero(np.isfinite(values).any(axis=1))
    weights = None if log.weight is None else frame[log.weight].to_numpy()[usable]
    table = Rows(
        values[usable], values[usable, :1], np.zeros(len(usable), int), all_weights=weights
    )
    groups = None if log.group is None else group_numbers(frame[log.group])[usable]
    unstated = list(dict.fromkeys(entry.column for entry in entries if not entry.has_noise))
    notes += noise_notes(noise, unstated, columns)
    positions = dict(zip(sites.names, map(tuple, sites.degrees.tolist()), strict=True))

    def build(parts: Parts) -> TableProblem:
        rows = replace(table, all_blocks=parts.blocks)
        spread = np.fromiter(column_variances(table.all_inputs, parts.train, weights), float)
        own, usual = dict(zip(logged, spread, strict=True)), spread[: sites.logged].mean()
        variances = {n: (1.0 if noise is None else noise) * own.get(n, usual) for n in unstated}
        sensors = SpatialSensors(
            table_contexts(entries, variances, positions),
            assumed_noise=noise if unstated and noise else None,
            unstated=tuple(unstated) if noise is None else (),
            sites=sites,
        )
        return Problem(
            measurement=sensors,
            train=rows.take(parts.train),
            validation=rows.take(parts.validation),
            test=None if parts.test is None else rows.take(parts.test),
            known=rows.take(parts.known),
            outputs=tuple(targets or sites.names),
            rotates=settings.split != "chronological",
            notes=tuple(notes),
            facts={
                "rows": len(usable),
                "columns": len(columns),
                "inputs": columns,
                "new_sites": len(sites.names) - sites.logged,
                "model_based": True,
            },
            reader=log.reader,
        )

    return dealt_problem(Dealer(len(usable), settings.split, seed, groups), build)
