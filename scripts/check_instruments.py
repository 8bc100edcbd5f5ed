"""Measured noise, memory and catalogues, on real logs. Name some checks to run only those."""

import resource
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

import budgetfx as bfx
from scripts.common import every_site, on_every_core, public_file, run_named, show, study_of

CHAMBER = {
    "time": "time",
    "unit": "unit",
    "value": "pm25",
    "instrument": "instrument",
    "reference": "reference",
}


def _halving(seed: int) -> list[dict[str, Any]]:
    """Measure on half of the units, plan, and then really draw from the other half."""
    log, rng = pd.read_csv(public_file("replicates/pm_chamber.csv.gz")), np.random.default_rng(seed)
    kinds = {
        kind: rng.permutation(own.unique().tolist())
        for kind, own in log.groupby("instrument")["unit"]
    }
    others = {kind: units[len(units) // 2 :] for kind, units in kinds.items()}
    half = log[~log["unit"].isin(np.concatenate(list(others.values())))]
    catalogue = (
        bfx.noise(bfx.Colocation(half, **CHAMBER)).tables["instruments"].assign(cost=1, max=3)
    )
    truth, readings = (
        log.groupby("time")[["reference"]].first(),
        log.pivot(index="time", columns="unit", values="pm25"),
    )
    rows = []
    offers = {"all five": catalogue, "one": catalogue.iloc[[seed % len(catalogue)]]}
    for offer, total in product(offers, (1, 3, 6)):
        dataset = bfx.Table(truth, reconstruct=True, instruments=offers[offer])
        result = bfx.train(dataset, model=bfx.Linear(), budget=bfx.Budget(total=total), seed=seed)
        funded, losses = result.plan.query("units > 0")[["context", "units"]].to_numpy(), []
        for _ in range(10):
            drawn = {
                name: readings[rng.permutation(others[name.split("/")[1]])[:n]].mean(axis=1)
                for name, n in funded
            }
            predicted = bfx.predict(result, pd.DataFrame(drawn)).tables["predictions"]["prediction"]
            losses.append(np.square(predicted - truth["reference"].to_numpy()).mean())
        rows.append(
            {
                "instruments": offer,
                "budget": total,
                "real over promised": np.mean(losses) / result.summary["loss"],
            }
        )
    return rows


def chamber() -> None:
    table = pd.DataFrame(
        [row for rows in on_every_core(_halving, product(range(20))) for row in rows]
    )
    show(
        "The chamber, 20 halvings",
        table.groupby(["instruments", "budget"]).agg(["mean", "min", "max"]),
    )


def _matching_budget(dataset: Any, name: str, persistence: float) -> dict[str, Any]:
    without = study_of(dataset, bfx.Linear(), folds=5).run(["gradient"])["gradient"].score
    study = study_of(replace(dataset, memory=8, persistence=persistence), bfx.Linear(), folds=5)
    totals = [1, 2, 3, 4, 5, 7, 10]
    scores = study.score(study.allocate("gradient", totals))
    enough = [
        total for total, score in zip(totals, scores, strict=True) if score.loss <= without.loss
    ]
    change = scores[-1] - without
    return {
        "data": name,
        "persistence": persistence,
        "budget": min(enough, default=np.inf),
        "loss at 10": scores[-1].loss / without.loss,
        "harmed": change.loss > 2 * change.se,
    }


def memory() -> None:
    sites = every_site()
    jobs = [
        (one, name, kept)
        for name in sites
        for one in sites[name]
        for kept in (0, 0.5, 0.9)[: 3 if name == "tao" else 2]
    ]
    groups = pd.DataFrame(on_every_core(_matching_budget, jobs)).groupby(["data", "persistence"])
    summary = groups.agg({"budget": "median", "loss at 10": ["mean", "max"], "harmed": "sum"})
    show("With 8 rows of memory: the budget that matches 10 without, over 12 targets", summary)


def stations() -> None:
    """The instruments and their prices are made up."""
    catalogue = pd.DataFrame(
        [
            {
                "instrument": "reference",
                "cost": 20_000,
                "error": 0.5,
                "availability": 0.98,
                "max": 1,
            },
            {
                "instrument": "cheap",
                "cost": 300,
                "error": 4,
                "relative_error": 0.05,
                "shared": 0.3,
                "common": 0.4,
                "availability": 0.8,
            },
        ]
    )
    dataset = bfx.Table(
        public_file("spatial/noaa_tmax.csv.gz"), reconstruct=True, instruments=catalogue
    )
    summary = bfx.train(dataset, budget=bfx.Budget(total=60_000)).summary
    figures = {
        key: summary[key] for key in ("model", "seconds", "loss", "greedy_loss", "uniform_loss")
    }
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    show("Two instruments at 137 stations", pd.Series(figures | {"peak GB": peak}))


if __name__ == "__main__":
    run_named(stations, chamber, memory)
