"""The measurements behind docs/evidence.md. Name some to run only those."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd

import budgetfx as bfx
from budgetfx.core.problem import Dataset
from budgetfx.core.score import Score
from scripts.common import every_site, on_every_core, public_file, run_named, show, study_of
from tests.simulated.worlds import LinearWorld, bag_problem, hidden_effects, spread_bags

JUDGES = {"mistral": 1, "beluga": 2, "orca": 2, "llama": 2, "chatgpt": 3}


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
    dataset = bfx.Table(hidden_effects(rows, 100 + seed), target="y", noise=1)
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


def hanna() -> tuple[pd.DataFrame, bfx.Replicates]:
    """Stories, each rated four times by five judges. The prices are made up."""
    wide = pd.read_csv(public_file("replicates/hanna_coherence.csv"))
    prices = pd.DataFrame({"column": list(JUDGES), "cost": list(JUDGES.values())})
    return wide, bfx.Replicates(wide, target="gold", contexts=prices)


def _judges(model: Any, seed: int) -> dict[str, Any]:
    """Least squares on the judges' means, with its loss averaged exactly over which are drawn."""
    wide, dataset = hanna()
    study = study_of(dataset, model, seed, total=8)
    ratings = np.stack([wide.filter(like=judge).to_numpy() for judge in JUDGES], axis=1)
    means, spreads, gold = ratings.mean(axis=2), ratings.var(axis=2, ddof=1), wide["gold"].values
    train, test = (part.ids.astype(int) - 1 for part in (study.problem.train, study.problem.test))

    def losses(units: np.ndarray) -> list[float]:
        counts, seen = np.minimum(units, 4), units > 0
        inputs = np.column_stack([means[:, seen], np.ones(len(gold))])
        noise = np.pad(spreads[:, seen] * (1 / counts[seen] - 1 / 4), [(0, 0), (0, 1)])
        gram = inputs[train].T @ inputs[train] + np.diag(noise[train].sum(axis=0))
        weights = np.linalg.solve(gram, inputs[train].T @ gold[train])
        errors = (inputs @ weights - gold) ** 2 + noise @ weights**2
        return [errors[train].mean(), errors[test].mean()]

    plans = np.array(list(product(range(5), repeat=5)))
    every = np.array([losses(units) for units in plans[plans @ list(JUDGES.values()) <= 8]])
    ours, uniform = (study.allocate(method)[0].plans for method in ("gradient", "uniform"))
    return {
        "model": model.name if model else "auto",
        "gradient": losses(ours[0].units)[1],
        "uniform": np.mean([losses(plan.units)[1] for plan in uniform]),
        "brute force": every[every[:, 0].argmin(), 1],
    }


def judges() -> None:
    jobs = product((None, bfx.Fourier(), bfx.SetNetwork()), range(10))
    table = pd.DataFrame(on_every_core(_judges, jobs)).groupby("model").mean()
    show("HANNA: test loss of each plan under least squares, 10 splits", table)


def labelled_bags(name: str, seed: int) -> Dataset:
    if name == "HANNA":
        return hanna()[1]
    if name.startswith("spread"):
        return bag_problem(spread_bags(int(name.split()[1]), seed))
    return bfx.BagTable(
        public_file("bags/MathAchieve.csv"),
        bag="School",
        context=["Sex", "Minority"],
        labels=public_file("bags/MathAchSchool.csv"),
        target=name,
    )


def _bag_models(name: str, seed: int) -> list[dict[str, Any]]:
    """Every model tests the same bags, so its difference from `auto` is paired."""
    runs = {
        model.name if model else "auto": study_of(labelled_bags(name, seed), model, seed, 5).run(
            ["gradient", "uniform"]
        )
        for model in (None, bfx.Linear(), bfx.Fourier(), bfx.SetNetwork())
    }
    rows = []
    for model, run in runs.items():
        ours, auto = (Score.over_blocks(one["gradient"].score) for one in (run, runs["auto"]))
        figures = {"loss": ours.loss, "uniform": run["uniform"].score.loss}
        paired = {"above_auto": (ours - auto).loss, "paired_se": (ours - auto).se}
        rows.append({"label": name, "model": model, **figures, **paired})
    return rows


def bag_models() -> None:
    labels = ("PRACAD", "DISCLIM", "Sector", "HANNA", "spread 160", "spread 2000")
    runs = on_every_core(_bag_models, product(labels, (100, 101)))
    table = pd.DataFrame([row for rows in runs for row in rows])
    show(
        "Test loss on bags, 2 seeds of 5 folds",
        table.groupby(["label", "model"], sort=False).mean(),
    )


if __name__ == "__main__":
    run_named(optimum, nonlinear, holds, intervals, bag_models, judges, pooled, bayesopt)
