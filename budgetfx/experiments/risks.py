"""Where the error falls, and what it becomes if things are not as stated."""

from collections.abc import Mapping, Sequence
from operator import methodcaller
from typing import Any

import numpy as np
import pandas as pd

from budgetfx.core.arrays import Array
from budgetfx.core.plan import Plan
from budgetfx.core.saved import NORMAL_90
from budgetfx.core.score import Score, Simulated
from budgetfx.core.weights import relative
from budgetfx.experiments.study import Outcome, Study
from budgetfx.learners.learner import fit_all
from budgetfx.learners.setup import Stream

SHOWN_ROWS = 1_000  # of predicted against actual
SHOWN_TARGETS = 4
MOST_FAILURES = 24  # the best funded contexts; each costs a pass over the test data
PERIODS, FEWEST_IN_A_PERIOD = 12, 5
WHOLE_ROWS = 100  # enough to size an interval without the rows that have holes


def held_out(study: Study, plans: Sequence[Array]) -> list[Simulated]:
    """Each fold's test data under its plan."""
    fits = fit_all(zip(study.tests, plans, strict=True))
    return [
        learner.simulate(fit, test, Stream.TEST)
        for (learner, test), fit in zip(study.tests.items(), fits, strict=True)
    ]


def error_tables(study: Study, outcome: Outcome) -> dict[str, pd.DataFrame]:
    """Predicted against actual, and the loss for each target and each period."""
    folds = held_out(study, [own.plans[0].units for own in outcome.allocation.folds])
    loss, names, every = study.problem.loss, study.problem.outputs, Simulated.joined(folds)
    drawn = every.evened()
    rng = study.setup.rng(Stream.SHARED)
    rows = np.sort(rng.permutation(len(drawn.rows))[:SHOWN_ROWS])
    if loss.classes:
        actual, predicted = (
            np.array(names)[v.argmax(axis=1)] for v in (drawn.targets, drawn.outputs)
        )
        shown = pd.DataFrame({"actual": actual[rows], "predicted": predicted[rows]})
        right = pd.Series(actual == predicted).groupby(actual).mean().reindex(names)
        own = pd.Series(drawn.losses(loss)).groupby(actual).mean().reindex(names)
        targets = pd.DataFrame({"target": names, "loss": own.values, "accuracy": right.values})
    else:
        each = [drawn.of_target(i) for i in range(len(names))]
        parts = [
            pd.DataFrame(
                {"target": name, "actual": one.targets[rows, 0], "predicted": one.outputs[rows, 0]}
            )
            for name, one in zip(names[:SHOWN_TARGETS], each, strict=False)
        ]
        shown = pd.concat(parts, ignore_index=True).dropna()
        losses = [pd.Series(one.losses(loss)).mean() for one in each]
        errors = pd.DataFrame(np.square(drawn.outputs - drawn.targets)).mean() ** 0.5
        spread = pd.DataFrame(drawn.targets).std(ddof=0)
        targets = pd.DataFrame({"target": names, "loss": losses, "rmse": errors, "sd": spread})
    tables = {"held_out": shown, "targets": targets}
    if (times := study.problem.times) is not None:
        tests = zip(study.tests.values(), folds, strict=True)
        places = np.concatenate([test.positions[one.rows] for test, one in tests])
        own = pd.DataFrame(
            {"loss": every.losses(loss), "weight": relative(every.weights, len(places))}
        )
        tables["periods"] = _periods(times, own.groupby(places).mean())
    return tables


def _periods(times: pd.Index, rows: pd.DataFrame) -> pd.DataFrame:
    """Months if there are enough, else years or days, else equal runs of rows."""
    when = times[rows.index]
    labels = np.arange(len(when)) * min(PERIODS, len(when)) // len(when)
    dated = isinstance(when, pd.DatetimeIndex)
    for unit in ("M", "Y", "D") if dated else ():
        own = when.to_period(unit)
        if 6 <= own.nunique() <= min(240, len(when) / FEWEST_IN_A_PERIOD):
            labels = own
            break
    frame = rows.assign(loss=rows["loss"] * rows["weight"], when=when).reset_index(drop=True)
    table = frame.groupby(labels).agg(
        first=("when", "min"), last=("when", "max"), rows=("loss", "size"), loss=("loss", "sum")
    )
    table["loss"] /= frame["weight"].groupby(labels).sum()
    table[["first", "last"]] = table[["first", "last"]].astype(str)
    span = ("" if dated else f"{times.name} ") + table["first"] + " to " + table["last"]
    table.insert(0, "period", span if isinstance(labels, np.ndarray) else table.index.astype(str))
    return table.reset_index(drop=True)


def worst_period(periods: pd.DataFrame) -> dict[str, Any]:
    """A stub of a few rows at either end of the log is not a period."""
    full = periods[periods["rows"] >= periods["rows"].median() / 3]
    worst = full.loc[full["loss"].idxmax()]
    return {"worst_period": worst["period"], "worst_period_loss": float(worst["loss"])}


def risk_tables(study: Study, outcome: Outcome) -> dict[str, pd.DataFrame]:
    """The delivered plan's loss, with its model unchanged, if a context fails or noise differs.

    Each is the reported loss plus a change that is measured on the same draws.
    """
    plan, measurement = outcome.plan, study.problem.measurement

    def scored(actual: Any) -> Score:
        return Score.joined(
            [
                own.score_under(
                    own.fit([plan.units])[0],
                    test,
                    Stream.TEST,
                    actual and actual(own.problem.measurement),
                )
                for own, test in study.tests.items()
            ]
        )

    def table(key: str, changes: Mapping[str, Any]) -> pd.DataFrame:
        rises = [scored(actual) - stated for actual in changes.values()]
        losses = [outcome.score.loss + rise.loss for rise in rises]
        return pd.DataFrame({key: list(changes), "loss": losses, "rise_se": [r.se for r in rises]})

    stated, funded = scored(None), np.flatnonzero(plan.units)
    funded = np.sort(funded[np.argsort(-plan.spend[funded], kind="stable")[:MOST_FAILURES]])
    failures = {plan.market.names[i]: methodcaller("failing", i) for i in funded}
    doubts = {
        name: lambda own, name=name: own.doubts(plan.units)[name]
        for name in measurement.doubts(plan.units)
    }
    tables = {"failures": table("context", failures), "doubts": table("if", doubts)}
    return {name: table for name, table in tables.items() if len(table)}


def interval_arrays(study: Study, plan: Plan) -> dict[str, Array]:
    """The middle and half width of the band that holds 90% of held-out errors, holes aside."""
    if study.problem.loss.classes or not study.learner.predicts_cases:
        return {}
    drawn = Simulated.joined(held_out(study, [plan.units] * len(study.tests))).evened()
    whole = ~drawn.doubt.any(axis=1)
    rows = (
        whole
        if len(np.unique(drawn.blocks[whole])) > 2 and whole.sum() >= WHOLE_ROWS
        else slice(None)
    )
    errors = pd.DataFrame((drawn.targets - drawn.outputs)[rows])
    middle = errors.quantile([0.05, 0.95]).mean()
    square = ((errors - middle) ** 2 - NORMAL_90**2 * drawn.doubt[rows]).quantile(0.9)
    variance = pd.DataFrame(drawn.targets).var(ddof=0).to_numpy()
    half = np.sqrt(square.clip(lower=0).fillna(pd.Series(NORMAL_90**2 * variance)).to_numpy())
    return {
        "interval_middle": middle.fillna(0).to_numpy(),
        "interval_half": half,
        "variance": variance,
    }
