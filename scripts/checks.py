"""The measurements behind docs/evidence.md. Name some to run only those."""

import sys
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

import budgetfx as bfx
from budgetfx.problem import Dataset
from scripts.common import every_site, on_every_core, public_file, show, study_of
from scripts.simulated import LinearWorld, bag_problem, hidden_effects, spread_bags


def _optimum(seed: int) -> dict[str, float]:
    world = LinearWorld.random(12, 100 + seed)
    study = study_of(world.dataset(20_000, seed), bfx.Linear(), units="continuous")
    seen = world.seen_in(study.problem.train)
    plans = {name: study.allocate(name)[0].plans[0].units for name in ("gradient", "paper")}
    return {
        f"{name}, {where}": 100 * (truth.loss(units) / truth.optimum(10) - 1)
        for name, units in plans.items()
        for where, truth in (("training", seen), ("population", world))
    }


def optimum() -> None:
    table = pd.DataFrame(on_every_core(_optimum, product(range(20))))
    show("Loss above the convex optimum, %, 20 problems", table.agg(["mean", "max"]).T)


def _nonlinear(rows: int, seed: int) -> dict[str, float]:
    dataset = bfx.Table(hidden_effects(rows, 100 + seed), target="y")
    share = study_of(dataset, seed=seed).allocate("gradient")[0].plans[0].share
    return {"rows": rows, "share": share[:3].sum()}


def nonlinear() -> None:
    table = pd.DataFrame(on_every_core(_nonlinear, product((1_000, 4_000), range(10))))
    show("Share of x0, x1 and x2, 10 seeds", table.groupby("rows")["share"].agg(["mean", "min"]))


def _holds(seed: int) -> float:
    field, rng = bfx.SensorField(), np.random.default_rng(seed)
    result, fresh = bfx.train(field, seed=seed), field.sample(100_000, 1_000 + seed)
    variance = {context.name: context.variance[0] for context in field.load(seed).contexts}
    collected = {
        name: fresh[name] + rng.normal(0, variance[name] ** 0.5, (units, len(fresh))).mean(axis=0)
        for name, units in zip(result.plan["context"], result.plan["units"], strict=True)
        if units
    }
    predicted = bfx.predict(result, pd.DataFrame(collected)).tables["predictions"]["prediction"]
    return float(np.square(predicted - fresh["target"]).mean() / result.summary["loss"])


def holds() -> None:
    ratios = pd.Series(on_every_core(_holds, product(range(10))))
    show(
        "Loss of predict on fresh rows over reported, 10 seeds", ratios.agg(["mean", "min", "max"])
    )


def _against(name: str, dataset: Dataset, seed: int, methods: list[str]) -> dict[str, Any]:
    outcomes = study_of(dataset, seed=seed).run(["gradient", *methods])
    ours = outcomes["gradient"].score.loss
    excess = {method: 100 * (outcomes[method].score.loss / ours - 1) for method in methods}
    return {"data": name, "target": getattr(dataset, "target", ""), **excess}


def _pooled(methods: list[str], seeds: int) -> None:
    sites = [(name, dataset) for name, datasets in every_site().items() for dataset in datasets]
    jobs = [(*site, seed, methods) for site in sites for seed in range(seeds)]
    by_target = pd.DataFrame(on_every_core(_against, jobs)).groupby(["data", "target"]).mean()
    title = f"Test loss above gradient's, %, {seeds} splits; errors count the 12 targets"
    show(title, by_target.groupby("data").agg(["mean", "sem"]))


def pooled() -> None:
    _pooled(["uniform", "l2", "paper"], seeds=4)


def bayesopt() -> None:
    _pooled(["bayesopt"], seeds=1)


def _interval(rows: int, seed: int) -> dict[str, float]:
    world = LinearWorld.random(8, 100 + seed)
    result = bfx.match(
        world.dataset(rows, seed),
        model=bfx.Linear(),
        budget=bfx.Budget(units="continuous"),
        match=bfx.Match(methods=[], curves=False),
    )
    truth, found = world.extra_cost(result.plan["units"].to_numpy()), result.summary
    return {
        "rows": rows,
        "covered": found["extra_cost_low"] <= truth <= found["extra_cost_high"],
        "error": np.nan if found["cut_off"] else abs(found["extra_cost"] / truth - 1),
    }


def intervals() -> None:
    groups = pd.DataFrame(on_every_core(_interval, product((2_000, 20_000), range(300)))).groupby(
        "rows"
    )
    summary = groups.agg(
        covered=("covered", "mean"), median_error=("error", "median"), worst_error=("error", "max")
    )
    show("Extra cost against the truth, 300 problems", summary)


def _bag_model(name: str, model: Any, seed: int) -> dict[str, Any]:
    dataset: Dataset
    if name.startswith("spread"):
        dataset = bag_problem(spread_bags(int(name.split()[1]), 100 + seed))
    else:
        dataset = bfx.BagTable(
            public_file("bags/MathAchieve.csv"),
            bag="School",
            context=["Sex", "Minority"],
            labels=public_file("bags/MathAchSchool.csv"),
            target=name,
        )
    outcomes = study_of(dataset, model, 100 + seed).run(["gradient", "uniform"])
    losses = {method: outcome.score.loss for method, outcome in outcomes.items()}
    return {"label": name, "model": type(model).__name__, **losses}


def bag_models() -> None:
    labels = ("PRACAD", "DISCLIM", "Sector", "spread 160", "spread 2000")
    jobs = product(labels, (bfx.Fourier(), bfx.SetNetwork()), range(10))
    table = pd.DataFrame(on_every_core(_bag_model, jobs))
    show(
        "Test loss on bags, 10 splits",
        table.groupby(["label", "model"], sort=False).agg(["mean", "sem"]),
    )


if __name__ == "__main__":
    checks = (optimum, nonlinear, holds, intervals, bag_models, pooled, bayesopt)
    for check in checks:
        if check.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            check()
