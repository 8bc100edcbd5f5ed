"""Write a contexts.csv to edit, and show how the data were read."""

import pandas as pd

from budgetfx.core.problem import Dataset
from budgetfx.display.view import View
from budgetfx.experiments.job import verb
from budgetfx.experiments.study import load_problem
from budgetfx.prepare.context_sheet import sheet_of
from budgetfx.results.result import Result

VIEW = View(main_file="contexts.csv", terminal=("columns",))


@verb
def contexts(dataset: Dataset, *, seed: int = 0) -> Result:
    """Return the table "contexts", blank where nothing is stated, and "columns"."""
    problem = load_problem(dataset, seed)
    tables, notes = {"contexts": sheet_of(problem.contexts)}, list(problem.notes)
    if columns := problem.measurement.describe(problem.train):
        tables["columns"] = pd.DataFrame(columns)
    if getattr(problem.measurement, "unstated", ()):
        notes.append(
            "Fill in each variance and cost in contexts.csv, and give it as dataset.contexts."
        )
    summary = {
        **problem.facts,
        "contexts": len(problem.contexts),
        "outputs": list(problem.outputs),
        "assumed_noise": problem.measurement.assumed_noise,
        "seed": seed,
    }
    return Result(verb="contexts", summary=summary, tables=tables, notes=tuple(notes))
