"""A long table with no bags: the frame, or a pilot, of one population."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from budgetfx.core.errors import DataError, SettingError
from budgetfx.core.names import Names, counted, quoted
from budgetfx.core.problem import Bags, Problem
from budgetfx.files.tables import Opened
from budgetfx.measurement.stratified import StratifiedSample, stratum_sizes
from budgetfx.prepare.bag_reader import BagReader
from budgetfx.prepare.context_sheet import bag_contexts
from budgetfx.prepare.items import Feature
from budgetfx.prepare.reader import as_numbers
from budgetfx.prepare.weights import weighted_rows


def population_problem(settings: Any, opened: Opened, reader: BagReader) -> Problem[Bags]:
    """`settings` are a `BagTable`'s. The reader's bags are the domains."""
    (frame, notes, _), names = opened, Names(opened.frame.columns)
    if not (targets := names.find_all(settings.target, "dataset.target")) or not reader.context:
        raise SettingError(
            "Give dataset.bag, the column that names bags; or for the mean of one population, "
            f"dataset.target and dataset.context. The columns are {quoted(frame)}."
        )
    frame = weighted_rows(frame, reader.weight, notes)
    numbers = as_numbers(frame[targets], "dataset.target", listable=True)
    codes, on_zeros = settings._find_codes(dict(numbers.items()))
    reader = replace(
        reader, codes=codes, features=[asdict(Feature(name)) for name in targets], whole_items=True
    )
    numbers = reader.without_codes(numbers, notes)
    placed = reader.placed(frame, numbers)
    contexts = bag_contexts(placed.found, settings.contexts, notes)
    reader = replace(reader, contexts=[c.name for c in contexts], logged_contexts=placed.found)
    rows, sizes = reader.sorted_rows(placed, "dataset.context")
    if lost := len(frame) - len(rows):
        notes.append(f"Left out for lack of a target, stratum or domain: {counted(lost, 'row')}.")
    held, members = sizes.any(axis=1), sizes.sum(axis=0)
    if few := [
        c.name
        for c, count in zip(contexts, members, strict=True)
        if count < 2 - settings.population
    ]:
        raise DataError(
            f"Too few rows to show a stratum's spread: {quoted(few)}. Merge them with others."
        )
    domains = Bags(
        numbers.to_numpy(float)[rows],
        sizes[held],
        np.empty((held.sum(), 0)),
        np.array(placed.ids)[held],
        weights=frame[reader.weight].to_numpy()[rows] if reader.weight else None,
    )
    most = np.round(stratum_sizes(domains)) if settings.population else members + np.inf
    contexts = tuple(
        replace(c, free=False, min=min(max(c.min, 1), n), max=min(c.max, n))
        for c, n in zip(contexts, most.tolist(), strict=True)
    )
    notes.append(
        "With no dataset.bag, the job is the mean of one population, and the loss is "
        + ("the largest variance in any domain and target" if reader.bag else "its variance")
        + ". Every stratum gets at least one item."
    )
    if not settings.population:
        notes.append(
            f"The {'weighted ' * bool(reader.weight)}rows are taken as a pilot with the strata in "
            "their true proportions. If they add up to the whole population, give "
            "dataset.population=true."
        )
    return Problem(
        measurement=StratifiedSample(
            contexts, population=settings.population, by_domain=bool(reader.bag)
        ),
        train=domains,
        validation=domains,
        test=domains,
        outputs=tuple(targets),
        notes=(*notes, *on_zeros),
        facts={"items": len(rows), "domains": len(domains.ids)},
        reader=reader.settled_by(opened),
    )
