"""Sensor placement (max = 1, reconstructing the whole field) beside a tuned PySensors."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd
import pysensors

from budgetfx import Linear, Table, Tao
from budgetfx.core.arrays import Array
from budgetfx.core.problem import Problem, Rows
from budgetfx.experiments.study import Study
from budgetfx.learners.setup import Stream
from budgetfx.measurement.gaussian import GaussianSensors
from scripts.common import keep, on_every_core, public_file, run_named, show, study_of, wind
from tests.simulated.worlds import Given

RIDGES = (0.01, 0.03, 0.1, 0.3, 1, 3, 10)
MODES = (*range(1, 13), 16, 24, 32)
SEEDS = range(10)


def expected_loss(rows: Rows, centre: Array, sensors: Array, weights: Array, noise: Array) -> float:
    """Mean squared error of a linear reconstruction, averaged exactly over the sensors' noise."""
    errors = (rows.inputs - centre)[:, sensors] @ weights + centre - rows.targets
    return float(np.square(errors).mean() + (noise[sensors] @ np.square(weights)).mean())


def pysensors_models(study: Study, count: int) -> Iterator[tuple[Any, Array]]:
    """Over modes, and its three ways to pick: QR, two-point greedy, and QR with costs."""
    inputs, cost, pickers = study.problem.train.inputs, study.market.cost, pysensors.optimizers
    centred = inputs - inputs.mean(axis=0)
    values = np.linalg.svd(centred, compute_uv=False) / len(centred) ** 0.5
    for modes in (one for one in MODES if one <= len(cost)):
        each, prior = [pickers.QR()], values[:modes]
        each += [pickers.TPGR(count, prior, _noise(study).mean() ** 0.5 * r) for r in RIDGES]
        each += [pickers.CCQR(cost / cost.mean() * r) for r in RIDGES if np.ptp(cost)]
        for picker in each:
            basis = pysensors.basis.SVD(n_basis_modes=modes, random_state=0)
            with warnings.catch_warnings(action="ignore"):
                model = pysensors.SSPOR(basis, picker, count).fit(centred, seed=0)
            yield model, prior


def _noise(study: Study) -> Array:
    return np.array([context.variance[0] for context in study.problem.contexts])


def _study(name: str, total: float, level: float, seed: int, **fields: Array) -> Study:
    """Whole rows alone, since the peer cannot take holes. `fields` hold a value for each site."""
    settings = {"reconstruct": True, "noise": level}
    if name == "noaa":
        log = pd.read_csv(public_file("spatial/noaa_tmax.csv.gz")).dropna(axis=1)
        source: Any = Table(log, **settings)
    else:
        source = (Tao if name == "tao" else wind)(**settings)
    loaded: Problem[Rows] = source.load(seed)
    splits = {key: getattr(loaded, key) for key in ("train", "validation", "test")}
    whole = {key: own.take(np.isfinite(own.inputs).all(axis=1)) for key, own in splits.items()}
    contexts = tuple(
        replace(one, max=1, **{key: float(values[i]) for key, values in fields.items()})
        for i, one in enumerate(loaded.contexts)
    )
    # Both sides are fitted to the training rows alone.
    bare = {"deal": None, "times": None, "known": None}
    problem = replace(loaded, measurement=GaussianSensors(contexts), **bare, **whole)
    return study_of(Given(problem), Linear(), seed, total=total)


def _same_fit(study: Study, models: list[tuple[Any, Array]]) -> dict[str, float]:
    """Buy down each ranking. The training loss picks among them, and our fit scores both."""
    market, plans = study.market, []
    for model, _ in models:
        plans.append(units := np.zeros(len(market.cost)))
        for site in model.get_all_sensors():
            units[site] = units @ market.cost + market.cost[site] <= market.total
    scores = study.learner.score(plans, study.problem.train, Stream.TRAIN)
    best = plans[np.argmin([score.loss for score in scores])]
    ours, theirs = study.run(["gradient"])["gradient"].score.loss, study.test([best])[0].loss
    return {"budgetfx": ours, "its sites, our fit": theirs, "excess %": 100 * (theirs / ours - 1)}


def _few_sites(name: str, count: int, level: float, seed: int) -> dict[str, object]:
    study = _study(name, count, level, seed)
    problem, noise, unit = study.problem, _noise(study), np.eye(count)
    models, centre, fits = list(pysensors_models(study, count)), problem.train.inputs.mean(0), []
    with warnings.catch_warnings(action="ignore"):
        for model, prior in models:
            each = [model.predict(unit, prior=prior, noise=noise.mean() ** 0.5 * r) for r in RIDGES]
            each.append(model.predict(unit, method="unregularized"))
            fits += [(np.array(model.get_selected_sensors()), weights) for weights in each]
    tuned = min(fits, key=lambda fit: expected_loss(problem.validation, centre, *fit, noise))
    covariance = np.cov(problem.train.inputs.T, bias=True)

    def training_loss(sensors: Array) -> float:
        noisy = covariance[np.ix_(sensors, sensors)] + np.diag(noise[sensors])
        weights = np.linalg.solve(noisy, covariance[sensors])
        return expected_loss(problem.train, centre, sensors, weights, noise)

    brute = min(training_loss(np.array(one)) for one in combinations(range(len(noise)), count))
    ours = np.flatnonzero(study.allocate("gradient")[0].plans[0].units)
    return {
        **{"data": name, "sensors": count, "noise": level},
        "its own fit": expected_loss(study.tests[study.learner], centre, *tuned, noise),
        **_same_fit(study, models),
        "over brute force": training_loss(ours) / brute,
    }


def _harder(case: str, seed: int) -> dict[str, object]:
    """Prices and outages are made up: log-uniform from 1 to 10, and a fifth of sites half down."""
    rng = np.random.default_rng(seed)
    total, fields = {
        "many sites": (10, {}),
        "unequal prices": (20, {"cost": (10 ** rng.random(200)).round(1)}),
        "outages": (10, {"availability": np.where(rng.random(200) < 0.2, 0.5, 0.98)}),
    }[case]
    study = _study("noaa", total, 0.1, seed, **fields)
    figures = _same_fit(study, list(pysensors_models(study, total)))
    return {"case": case, "sites": len(study.market.cost), **figures}


def _show(title: str, rows: list[dict[str, object]], by: list[str]) -> None:
    groups = keep(pd.DataFrame(rows), f"placement_{by[0]}").groupby(by, sort=False)
    show(
        f"{title}: test loss, mean of ten splits", groups.mean().assign(se=groups["excess %"].sem())
    )


def few_sites() -> None:
    rows = on_every_core(_few_sites, product(("wind", "tao"), (3, 5), (0.1, 1.0), SEEDS))
    _show("12 sites", rows, ["data", "sensors", "noise"])


def harder() -> None:
    rows = on_every_core(_harder, product(("many sites", "unequal prices", "outages"), SEEDS))
    _show("NOAA stations", rows, ["case"])


if __name__ == "__main__":
    run_named(few_sites, harder)
