"""What a plan saves over an even split, how sure that is, and what budget a loss needs."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from budgetfx.allocation.allocator import Budget, name_of
from budgetfx.core.errors import SettingError
from budgetfx.core.losses import Loss
from budgetfx.core.problem import Dataset
from budgetfx.experiments.extra_cost import monotone
from budgetfx.experiments.findings import PLAN_VIEW, conclude, plan_table, plans_table
from budgetfx.experiments.frontier import Curve, Match, trace
from budgetfx.experiments.job import verb
from budgetfx.experiments.least_budget import LeastBudget, least_budget
from budgetfx.experiments.study import Outcome, Study
from budgetfx.learners.setup import Optimizer, Setup
from budgetfx.results.result import Result

VIEW = replace(PLAN_VIEW, terminal=(*PLAN_VIEW.terminal, "least_plan", "match"))
QUIETER = (0.1, 0.01)  # of an assumed noise level


@verb
def match(
    dataset: Dataset,
    *,
    match: Match = Match(),
    model: Any = None,
    loss: Loss | None = None,
    budget: Budget = Budget(),
    optimizer: Optimizer = Optimizer(),
    seed: int = 0,
    device: str = "auto",
    folds: int = 5,
    repeats: int = 1,
    progress: bool = False,
) -> Result:
    """Return loss against budget for each method, and the extra cost of an even split."""
    if match.loss is not None and budget.method == "fixed":
        raise SettingError("match.loss searches over budgets, which a fixed plan cannot follow.")
    if not budget.total:
        raise SettingError("match traces budgets around budget.total, which must be above 0.")
    setup = Setup(
        optimizer=optimizer,
        seed=seed,
        device=device,
        folds=folds,
        repeats=repeats,
        progress=progress,
    )
    study = Study(dataset, model, budget, setup, loss)
    curves = trace(study, [budget.method, *match.methods], match)
    outcomes = {method: curve.own for method, curve in curves.items()}
    outcomes |= study.run([rival for rival in study.rivals if rival not in outcomes])
    uniform = curves["uniform"]
    rows = [_matched(study, uniform, outcome) for outcome in outcomes.values()]
    tables = {
        "match": pd.DataFrame(rows),
        "frontier": pd.concat(
            [_frontier(study, one) for one in curves.values()], ignore_index=True
        ),
        "plans": plans_table(outcome for one in curves.values() for outcome in one.outcomes),
    }
    summary = rows[0] | {"limited_by_data": uniform.limited_by_data}
    notes = [
        f"The curve of {method} stops at a budget of {curve.budgets[-1]:g}, limited by the data: "
        "beyond it most bags hold fewer items than the plan asks for."
        for method, curve in curves.items()
        if curve.limited_by_data
    ]
    if match.sensitivity and study.problem.measurement.assumed_noise is not None:
        tables["sensitivity"] = _sensitivity(
            study, outcomes[name_of(budget.method)], uniform, match
        )
    if match.loss is not None:
        least = least_budget(study, budget.method, match.loss)
        summary |= _least_figures(least, match.loss)
        if least.outcome is not None:
            tables["least_plan"] = plan_table(least.outcome.plan)
    return conclude(
        "match",
        study,
        outcomes,
        tables=tables,
        summary=summary,
        notes=notes,
    )


def _matched(study: Study, uniform: Curve, outcome: Outcome) -> dict[str, Any]:
    cost = uniform.extra_cost(study, outcome.score)
    return {
        "method": outcome.method,
        "loss": outcome.score.loss,
        "uniform_budget": study.market.total * (1 + cost.value),
        "extra_cost": cost.value,
        "extra_cost_low": cost.low,
        "extra_cost_high": cost.high,
        "cut_off": cost.cut_off,
    }


def _least_figures(least: LeastBudget, wanted: float) -> dict[str, Any]:
    if least.outcome is None:
        figures = {"best_loss": least.held_out_loss, "largest_budget": least.largest_tried}
        return {"wanted_loss": wanted, "least_budget": None, **figures}
    return {
        "wanted_loss": wanted,
        "least_budget": least.outcome.plan.market.total,
        "least_budget_validation_loss": least.held_out_loss,
        "least_budget_loss": least.outcome.score.loss,
        "least_budget_loss_se": least.outcome.score.se,
    }


def _frontier(study: Study, curve: Curve) -> pd.DataFrame:
    method, scores = curve.outcomes[0].method, [outcome.score for outcome in curve.outcomes]
    losses = np.array([score.loss for score in scores])
    validation = study.score([outcome.allocation for outcome in curve.outcomes], validate=True)
    return pd.DataFrame(
        {
            "method": method,
            "budget": curve.budgets,
            "loss": losses,
            "loss_se": [score.se for score in scores],
            "validation_loss": [score.loss for score in validation],
            "fitted_loss": monotone(losses, curve.anchor) if method == "uniform" else np.nan,
            "short": [score.short or 0.0 for score in scores],
        }
    )


def _sensitivity(study: Study, outcome: Outcome, uniform: Curve, match: Match) -> pd.DataFrame:
    """The plan and the saving at the assumed noise level, and at quieter ones."""

    def rows(study: Study, outcome: Outcome, uniform: Curve) -> pd.DataFrame:
        matched = _matched(study, uniform, outcome)
        return plan_table(outcome.plan).assign(
            noise=study.problem.measurement.assumed_noise,
            uniform_loss=uniform.own.score.loss,
            **{key: matched[key] for key in ("loss", "extra_cost", "cut_off")},
        )

    parts = [rows(study, outcome, uniform)]
    for factor in QUIETER:
        quieter = replace(study, quieter=factor)
        curves = trace(quieter, [study.budget.method], replace(match, curves=False))
        parts.append(rows(quieter, curves[outcome.method].own, curves["uniform"]))
    return pd.concat(parts, ignore_index=True)
