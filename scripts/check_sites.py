"""Plans for sites that were never logged, scored on their real logs. Name one to run it alone."""

import resource
import time
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

import budgetfx as bfx
from budgetfx.core.arrays import Array
from scripts.common import on_every_core, public_file, run_named, show, study_of

SEEDS = range(100, 130)


def _farthest(places: Array, count: int) -> list[int]:
    chosen = [int(np.square(places - places.mean(axis=0)).sum(axis=1).argmin())]
    while len(chosen) < count:
        chosen.append(int(np.square(places[:, None] - places[chosen]).sum(2).min(1).argmax()))
    return chosen


def _mutual_information(covariance: Array, count: int) -> list[int]:
    chosen: list[int] = []
    for _ in range(count):
        rest, link = np.setdiff1d(range(len(covariance)), chosen), covariance[:, chosen]
        left = covariance.diagonal() - (np.linalg.solve(link[chosen], link.T) * link.T).sum(axis=0)
        apart = np.linalg.inv(covariance[np.ix_(rest, rest)]).diagonal()
        chosen.append(int(rest[(left[rest] * apart).argmax()]))
    return chosen


def _trial(count: int, logged: int, days: int, seed: int) -> dict[str, Any]:
    """Exact sensors. Every plan is scored by the same model, on the sites that were not logged."""
    log, sites = (
        pd.read_csv(public_file(f"spatial/noaa_{n}")) for n in ("tmax.csv.gz", "sites.csv")
    )
    rng = np.random.default_rng(seed)
    log = log[(start := rng.integers(len(log) - days + 1)) : start + days]
    known = list(rng.choice(sites["site"], logged, replace=False))
    table = bfx.Table(log[["time", *known]], reconstruct=True, positions=sites, noise=0)
    result = bfx.train(table, budget=bfx.Budget(total=count), seed=seed)
    learner = study_of(table, folds=5, seed=seed).learner
    names, every = learner.sensors.sites.names, np.arange(len(sites))
    truth, covariance = (
        log[names].to_numpy() - learner.field.mean,
        learner.field.block(every, every),
    )

    def errors(chosen: Any) -> Array:
        whole = truth[np.isfinite(truth[:, chosen]).all(axis=1)]
        weights = np.linalg.solve(covariance[np.ix_(chosen, chosen)], covariance[chosen])
        return np.square(whole[:, chosen] @ weights - whole)

    def others(chosen: Any) -> float:
        squares = errors(chosen)[:, logged:]
        return np.nanmean(squares) if squares.size else np.nan

    ours = [names.index(name) for name in result.plan.query("units > 0")["context"]]
    given = log[[names[i] for i in ours]].dropna()
    predicted = bfx.predict(result, given).tables["predictions"][names] if len(given) else np.nan
    real, summary = (
        np.nanmean(np.square(predicted - log.loc[given.index, names].to_numpy())),
        result.summary,
    )
    return {
        "real over promised": real / summary["loss"],
        "interval covers": summary["loss_low"] <= real <= summary["loss_high"]
        if len(given)
        else np.nan,
        "high over low": summary["loss_high"] / summary["loss_low"],
        "correction": summary["left_out_ratio"],
        "budgetfx": others(ours),
        "mutual information": others(_mutual_information(covariance, count)),
        "farthest point": others(_farthest(learner.field.departures.places, count)),
        "random": np.nanmean([others(rng.choice(every, count, replace=False)) for _ in range(20)]),
    }


def stations() -> None:
    settings = [(3, 46, 1461), (5, 46, 1461), (10, 46, 1461), (5, 35, 49), (5, 12, 1461)]
    jobs = [(*setting, seed) for setting, seed in product(settings, SEEDS)]
    index = pd.MultiIndex.from_tuples(
        [job[:3] for job in jobs], names=["sensors", "logged", "days"]
    )
    table = pd.DataFrame(on_every_core(_trial, jobs), index).astype(float)
    show(
        f"137 stations, {len(SEEDS)} draws of the logged ones",
        table.groupby(index.names, sort=False).mean(),
    )


def candidates() -> None:
    sites = pd.read_csv(public_file("spatial/noaa_sites.csv"))
    grid = pd.DataFrame(
        product(np.linspace(32, 46, 50), np.linspace(-100, -80, 100)), columns=sites.columns[1:]
    )
    positions = pd.concat([sites, grid.assign(site=grid.index.map("grid {}".format))])
    table = bfx.Table(
        public_file("spatial/noaa_tmax.csv.gz"), reconstruct=True, positions=positions, noise=0.02
    )
    started = time.perf_counter()
    summary = bfx.train(table).summary
    figures = {key: summary[key] for key in ("loss", "greedy_loss", "uniform_loss")}
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    show(
        "5,000 candidates",
        pd.Series(figures | {"seconds": time.perf_counter() - started, "peak GB": peak}),
    )


if __name__ == "__main__":
    run_named(candidates, stations)
