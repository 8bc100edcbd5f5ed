"""The tables, summary and notes that train, compare and match have in common."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd

from budgetfx.core.names import quoted
from budgetfx.core.plan import Plan
from budgetfx.core.problem import SHARED_ERROR
from budgetfx.core.saved import SavedModel
from budgetfx.core.score import Score
from budgetfx.display.view import View
from budgetfx.experiments.risks import error_tables, interval_arrays, risk_tables, worst_period
from budgetfx.experiments.study import Outcome, Study
from budgetfx.learners.learner import Learner, fit_all
from budgetfx.results.result import Result

PLAN_VIEW: View = View(
    main_file="plan.csv",
    terminal=("plan", "precision", "stability"),
    plots="run_plots",
    folded=(
        "purchases",
        "frontier",
        "plans",
        "trials",
        "gains",
        "stability",
        "curves",
        "held_out",
        "periods",
        "targets",
        "failures",
        "sites",
    ),
)
DEAR_FITS = (
    200,
    16,
)  # funded contexts from which a closed form is slow too; the second, with holes


def plan_table(plan: Plan) -> pd.DataFrame:
    units = plan.units.astype(np.int64) if plan.market.whole else plan.units
    return pd.DataFrame(
        {"context": plan.market.names, "units": units, "share": plan.share, "spend": plan.spend}
    )


def plans_table(outcomes: Iterable[Outcome]) -> pd.DataFrame:
    parts = [
        plan_table(outcome.plan).assign(method=outcome.method, budget=outcome.plan.market.total)
        for outcome in outcomes
    ]
    columns = ["method", "budget", "context", "units", "share", "spend"]
    return pd.concat(parts, ignore_index=True)[columns]


def _purchases(study: Study, plan: Plan) -> pd.DataFrame:
    market, contexts = plan.market, study.problem.contexts
    opened = (plan.units > 0) & (market.installed == 0)
    table = pd.DataFrame(
        {
            "context": market.names,
            "installed": market.installed,
            "buy": plan.units - market.installed,
            "cost": [float(context.cost) for context in contexts],
            "fixed_cost": opened * [float(context.fixed_cost) for context in contexts],
            "spend": plan.spend,
        }
    )
    positions = [context.position for context in contexts]
    if any(positions):
        table[["latitude", "longitude"]] = [place or (np.nan, np.nan) for place in positions]
    return table


def _gains(study: Study, plan: Plan) -> pd.DataFrame:
    """The change in test loss from one unit more of each context, or one fewer, after a refit."""
    market, units = plan.market, plan.units
    can_rise, can_fall = units + 1 <= market.upper, units - 1 >= market.lower
    open_to = np.flatnonzero(can_rise | can_fall)
    cheap = (
        study.learner.linear is study.learner
        and np.count_nonzero(units)
        <= DEAR_FITS[getattr(study.learner, "expected", None) is not None]
    )
    limit = (study.learner if cheap else Learner).gain_contexts
    contexts = np.sort(open_to[np.argsort(-plan.spend[open_to], kind="stable")[:limit]])
    steps = contexts[:, None] == np.arange(len(units))
    more, fewer = units + steps * can_rise, units - steps * can_fall
    # Paired on the same draws, one fold tells networks' gains apart at a fifth of the cost.
    now, *then = study.test([units, *more, *fewer], None if cheap else 1)
    changes = np.reshape(
        [((now - one).loss, (now - one).se) for one in then], (2, len(contexts), 2)
    )
    changes[0, ~can_rise[contexts]] = changes[1, ~can_fall[contexts]] = np.nan
    price = (market.spend(units + 1) - market.spend(units))[contexts]
    return pd.DataFrame(
        {
            "context": [market.names[i] for i in contexts],
            "gain": changes[0, :, 0],
            "gain_se": changes[0, :, 1],
            "price": price,
            "gain_per_cost": changes[0, :, 0] / price,
            "one_fewer": -changes[1, :, 0],
            "one_fewer_se": changes[1, :, 1],
            "refund": np.where(can_fall, market.spend(units) - market.spend(units - 1), np.nan)[
                contexts
            ],
        }
    )


def _stability(study: Study, outcome: Outcome) -> pd.DataFrame:
    """How the plan moves between folds, when the split and every random draw are dealt again."""
    seeds = range(study.setup.seed + 1, study.setup.seed + study.setup.repeats)
    others = (replace(study, setup=replace(study.setup, seed=seed)) for seed in seeds)
    made = [outcome.allocation, *(other.allocate(study.budget.method)[0] for other in others)]
    plans = [fold.plans[0] for one in made for fold in one.folds]
    shares = pd.concat(map(plan_table, plans)).groupby("context", sort=False)["share"]
    return shares.agg(
        share_mean="mean",
        share_sd="std",
        share_min="min",
        share_max="max",
        funded=lambda share: (share > 0).mean(),
    ).reset_index()


def _trials(study: Study, outcome: Outcome) -> pd.DataFrame:
    """Those of the first fold."""
    plans, losses = zip(*outcome.allocation.folds[0].trials, strict=True)
    return pd.DataFrame(
        {
            "trial": range(len(plans)),
            "validation_loss": losses,
            "loss": [score.loss for score in study.test([plan.units for plan in plans], 1)],
            "plan": [plan_table(plan).set_index("context")["units"].to_json() for plan in plans],
        }
    )


def _model(study: Study, plan: Plan) -> SavedModel:
    problem = study.problem
    meta = {
        "loss": problem.loss.name,
        "link": problem.loss.link,
        "outputs": list(problem.outputs),
        "observed": problem.measurement.observed(plan.units),
        "contexts": list(plan.market.names),
        "reader": problem.reader and problem.reader.saved(),
        "sensors": [
            asdict(context) | {"units": units}
            for context, units in zip(problem.contexts, plan.units.tolist(), strict=True)
            if context.columns and (units or context.free)
        ],
    }
    (fit,) = study.learner.fit([plan.units])
    return SavedModel(
        study.learner.kind, meta, study.learner.export(fit) | interval_arrays(study, plan)
    )


def _notes(study: Study, outcome: Outcome) -> list[str]:
    notes, plan = [*study.problem.notes, *study.notes], outcome.plan
    if free := [context.name for context in study.problem.contexts if context.free]:
        notes.append(f"Always observed, so needed by `predict` but never bought: {quoted(free)}.")
    if outcome.score.short:
        notes.append(
            f"{outcome.score.short:.0%} of test bags hold fewer items than the plan asks for in "
            "some context, so the loss in the field may be lower than this one."
        )
    if len(outcome.allocation.plans) > 1:
        notes.append(
            "The budget does not divide evenly. The loss is the mean over random placements of "
            "the remainder. The plan and model are those of one placement, whose own test loss is "
            f"{study.test([plan.units])[0].loss:.4g}."
        )
    if (left := plan.market.total - plan.spend.sum()) > 1e-6 * plan.market.total:
        why = ": it buys no unit within the prices and bounds"
        if outcome.method == "fixed":
            why = f", but uniform spends it; to match, set budget.total={plan.spend.sum():.12g}"
        notes.append(f"{left:.6g} of the budget is left{why}.")
    return notes


def _risks(study: Study, outcome: Outcome, tables: Mapping[str, pd.DataFrame]) -> dict[str, Any]:
    figures: dict[str, Any] = dict(
        zip(("loss_low", "loss_high"), outcome.score.interval(), strict=True)
    )
    figures["nothing_loss"] = study.test([outcome.plan.market.installed])[0].loss
    figures |= worst_period(tables["periods"]) if "periods" in tables else {}
    doubts = dict(tables["doubts"][["if", "loss"]].to_numpy()) if "doubts" in tables else {}
    return figures | ({"shared_loss": doubts[SHARED_ERROR]} if SHARED_ERROR in doubts else {})


def _beside_greedy(outcomes: dict[str, Outcome], score: Score) -> dict[str, float]:
    if "greedy" not in outcomes:
        return {}
    greedy = outcomes["greedy"].score
    return {
        "greedy_loss": greedy.loss,
        "greedy_loss_se": greedy.se,
        "greedy_saving": (greedy - score).loss,
        "greedy_saving_se": (greedy - score).se,
    }


def conclude(
    verb: str,
    study: Study,
    outcomes: dict[str, Outcome],
    *,
    tables: dict[str, pd.DataFrame] | None = None,
    summary: dict[str, Any] | None = None,
    notes: Iterable[str] = (),
) -> Result:
    """Build the result around the first outcome, whose plan and model are the ones kept."""
    chosen, uniform = next(iter(outcomes.values())), outcomes["uniform"].score
    plan, score, problem = chosen.plan, chosen.score, study.problem
    tested, (own_figures, own_notes) = not study.learner.knows_variance, study.learner.figures()
    # One stack for every fit that the tables below will ask for.
    delivered = [(study.learner, outcome.plan.units) for outcome in outcomes.values()]
    bare = [
        (learner, own) for learner in study.tests for own in (plan.units, plan.market.installed)
    ]
    fits = fit_all([*delivered, *bare])[: len(delivered)]
    tables = {
        "plan": plan_table(plan),
        "purchases": _purchases(study, plan),
        "gains": _gains(study, plan),
        **(error_tables(study, chosen) if study.learner.predicts_cases else {}),
        **(risk_tables(study, chosen) if tested else {}),
        **study.learner.tables(plan.units),
        **(tables or {}),
    }
    curves = [
        (name, *point) for name, fit in zip(outcomes, fits, strict=True) for point in fit.curve
    ]
    if curves:
        tables["curves"] = pd.DataFrame(curves, columns=["method", "step", "validation_loss"])
    if "bayesopt" in outcomes and outcomes["bayesopt"].allocation.trials:
        tables["trials"] = _trials(study, outcomes["bayesopt"])
    if study.setup.repeats > 1:
        tables["stability"] = _stability(study, chosen)

    optional = {"accuracy": score.accuracy, "short_bags": score.short}
    figures = {
        "loss": score.loss,
        "loss_se": score.se,
        **(_risks(study, chosen, tables) if tested else {}),
        "uniform_loss": uniform.loss,
        "uniform_loss_se": uniform.se,
        "saving": (uniform - score).loss,
        "saving_se": (uniform - score).se,
        **_beside_greedy(outcomes, score),
        **{name: value for name, value in optional.items() if value is not None},
        "total": float(plan.market.total),
        "spent": float(min(plan.spend.sum(), plan.market.total)),
        "method": chosen.method,
        "model": study.chosen.name,
        "units": study.budget.units,
        "loss_name": problem.loss.title,
        "folds": len(study.tests),
        "seed": study.setup.seed,
        "assumed_noise": problem.measurement.assumed_noise,
        **problem.facts,
        **own_figures,
        **(summary or {}),
    }
    return Result(
        verb=verb,
        summary=figures,
        tables=tables,
        model=_model(study, plan),
        notes=(*_notes(study, chosen), *own_notes, *notes),
    )
