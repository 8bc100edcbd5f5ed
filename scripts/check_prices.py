"""Whole-unit plans at very uneven prices, against simple plans and exact optima.

Name some of `linear`, `network` and `seconds` to run only those.
"""

import time
import warnings
from itertools import product
from typing import Any

import cvxpy as cp
import numpy as np
import pandas as pd

import budgetfx as bfx
from scripts.common import keep, on_every_core, run_named, show, study_of
from tests.simulated.priced import PricedWorld
from tests.simulated.worlds import sensors, table

# Contexts, and problems with so many. The solver needs far longer than dynamic programming.
INDEPENDENT = {10: 200, 20: 200, 50: 150, 100: 100, 300: 50}
CORRELATED = {10: 120, 14: 80, 20: 50, 30: 30, 100: 14, 300: 6}
SOLVER_SECONDS = 20
RIVALS = ("greedy", "uniform", "l2")


def study_in(world: PricedWorld, model: Any, seed: int) -> Any:
    count = len(world.cost)
    dataset = table(*world.rows(max(2_000, 20 * count), seed), sensors(count, **world.fields))
    return study_of(dataset, model, seed, total=world.total)


def mixed_integer(world: PricedWorld, seconds: float, gap: float) -> tuple[float, float]:
    """SCIP's best loss, and the floor that it has proved, over weights and units together."""
    count, least = len(world.cost), world.least
    most = np.minimum(world.max, least + world.total // world.cost)
    units, funded = cp.Variable(count, integer=True), cp.Variable(count, boolean=True)
    weights, averaged, whole = cp.Variable(world.weights.shape), *cp.Variable((2, count))
    # Moving the inputs' own variance under the cone of `funded` tightens the relaxation.
    own = 0.99 * np.linalg.eigvalsh(world.covariance)[0]
    root = np.linalg.cholesky(world.covariance - own * np.eye(count)).T
    cross = world.covariance @ world.weights

    def at_least(bound: Any, factor: np.ndarray, divisor: Any) -> Any:
        """bound >= factor |weights|^2 / divisor, for each input."""
        scaled = cp.multiply(2 * np.sqrt(factor)[:, None], weights)
        return cp.SOC(bound + divisor, cp.hstack([scaled, (bound - divisor)[:, None]]), axis=1)

    opened = world.fixed_cost * (world.installed == 0)
    explained = 2 * cp.sum(cp.multiply(cross, weights)) - cp.sum_squares(root @ weights)
    problem = cp.Problem(
        cp.Minimize(cp.sum(averaged + whole) - explained),
        [
            at_least(averaged, world.variance * (1 - world.shared) / most, units / most),
            at_least(whole, world.variance * world.shared + own, funded),
            units >= cp.maximum(least, funded),
            units <= cp.multiply(most, funded),
            world.cost @ (units - world.installed) + opened @ funded <= world.total,
        ],
    )
    nothing = world.loss(np.zeros(count))
    limits = {"limits/time": seconds, "limits/absgap": gap * world.loss(world.greedy())}
    with warnings.catch_warnings(action="ignore"):
        try:
            problem.solve(solver=cp.SCIP, scip_params=limits)
        except (cp.SolverError, KeyError):  # out of time before any plan was found
            return np.inf, 0.0
    floor = problem.solver_stats.extra_stats["model"].getDualbound()
    return world.loss(units.value.round()), nothing + floor


def _linear(count: int, seed: int, correlated: bool) -> dict[str, Any]:
    world = PricedWorld.random(count, seed, correlated=correlated)
    study = study_in(world, bfx.Linear(), seed)
    floor = world.spend(world.least).sum()
    ours, poorer = study.allocate("gradient", [world.total, floor + 0.97 * (world.total - floor)])
    withdrawn = np.random.default_rng(seed).choice(count, count // 5, replace=False)
    (shorter,) = study_in(world.without(withdrawn), bfx.Linear(), seed).allocate("gradient")
    others = {name: study.allocate(name)[0] for name in RIVALS}
    others |= {"smaller budget": poorer, "shorter list": shorter}
    losses = {name: min(world.loss(p.units) for p in one.plans) for name, one in others.items()}
    if correlated:
        losses["best known"], losses["proved floor"] = mixed_integer(world, SOLVER_SECONDS, 0.002)
    else:
        losses["best known"] = losses["proved floor"] = world.optimum_if_independent()
    loss = world.loss(ours.plans[0].units)
    excess = {name: 100 * (loss / max(other, 1e-9) - 1) for name, other in losses.items()}
    return {"correlated": correlated, "contexts": count, "seed": seed, **excess}


def linear() -> None:
    jobs = [
        (count, 1_000 + seed, correlated)
        for correlated, sizes in ((False, INDEPENDENT), (True, CORRELATED))
        for count, problems in sizes.items()
        for seed in range(problems)
    ]
    found = keep(pd.DataFrame(on_every_core(_linear, jobs)), "check_prices")
    excess = found.drop(columns=["correlated", "contexts", "seed"])
    summary = excess.agg(["median", "max"]).T.assign(
        above=(excess > 1e-6).sum(), above_1=(excess > 1).sum(), above_3=(excess > 3).sum()
    )
    show(f"Our training loss above each other's, %, and counts among {len(found)}", summary)
    proved = (found["proved floor"] <= 1).groupby([found["correlated"], found["contexts"]])
    show("Proved to be within 1% of the optimum", proved.agg(["sum", "size"]))


def _network(count: int, seed: int) -> dict[str, float]:
    study = study_in(PricedWorld.random(count, seed, correlated=True), bfx.MLP(), seed)
    ours, greedy = (outcome.score for outcome in study.run(["gradient", "greedy"]).values())
    return {
        "contexts": count,
        "excess": 100 * (ours.loss / greedy.loss - 1),
        "worse": ours.loss - greedy.loss > 2 * (ours - greedy).se,
        "better": greedy.loss - ours.loss > 2 * (ours - greedy).se,
    }


def network() -> None:
    jobs = product((10, 30, 100), range(1_000, 1_015))
    groups = pd.DataFrame(on_every_core(_network, jobs)).groupby("contexts")
    summary = groups.agg({"excess": ["mean", "sem", "max"], "worse": "sum", "better": "sum"})
    show("MLP: test loss above greedy's, %, and counts beyond noise among 15", summary)


def seconds() -> None:
    rows = []
    for model, seed in product((bfx.Linear(), bfx.MLP()), range(1_000, 1_011)):
        study = study_in(PricedWorld.random(100, seed, correlated=True), model, seed)
        started = time.perf_counter()
        study.allocate("gradient")
        rows.append({"model": type(model).__name__, "seconds": time.perf_counter() - started})
    warm = pd.DataFrame(rows).groupby("model").tail(-1)
    show("Planning 100 contexts, 10 problems", warm.groupby("model").agg(["median", "max"]))


if __name__ == "__main__":
    run_named(linear, network, seconds)
