"""Sensor placement (max = 1, reconstructing the whole field) beside a tuned PySensors."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd
import pysensors

from budgetfx import Linear, Tao
from budgetfx.core.arrays import Array
from budgetfx.core.problem import Problem, Rows
from budgetfx.measurement.gaussian import GaussianSensors
from scripts.common import keep, on_every_core, show, study_of, wind
from tests.simulated.worlds import Given

RIDGES = (0.01, 0.03, 0.1, 0.3, 1, 3, 10)


def expected_loss(rows: Rows, centre: Array, sensors: Array, weights: Array, noise: Array) -> float:
    """Mean squared error of a linear reconstruction, averaged exactly over the sensors' noise."""
    errors = (rows.inputs - centre)[:, sensors] @ weights + centre - rows.targets
    return float(np.square(errors).mean() + (noise[sensors] @ np.square(weights)).mean())


def pysensors_fits(centred: Array, count: int, noise: Array, optimizer: str) -> Iterator[Any]:
    """Sensors and reconstruction weights over modes, regularisation and both reconstructions."""
    level = float(noise.mean() ** 0.5)
    for modes, ridge in product(range(1, centred.shape[1] + 1), RIDGES):
        basis = pysensors.basis.SVD(n_basis_modes=modes, random_state=0)
        prior = np.linalg.svd(centred, compute_uv=False)[:modes] / len(centred) ** 0.5
        picker = pysensors.optimizers.QR()
        if optimizer == "two_point":
            picker = pysensors.optimizers.TPGR(n_sensors=count, noise=level * ridge, prior=prior)
        model = pysensors.SSPOR(basis=basis, optimizer=picker, n_sensors=count).fit(centred, seed=0)
        sensors, unit = np.array(model.get_selected_sensors()), np.eye(count)
        yield sensors, model.predict(unit, method="unregularized")
        for reconstruction in RIDGES:
            yield sensors, model.predict(unit, prior=prior, noise=level * reconstruction)


def least_squares(train: Rows, sensors: Array, noise: Array) -> Array:
    covariance = np.cov(train.inputs.T, bias=True)
    noisy = covariance[np.ix_(sensors, sensors)] + np.diag(noise[sensors])
    return np.linalg.solve(noisy, covariance[sensors])


def compared(name: str, count: int, level: float, seed: int) -> dict[str, object]:
    source = (Tao if name == "tao" else wind)(reconstruct=True, noise=level)
    loaded: Problem[Rows] = source.load(seed)
    # Whole rows alone, since the peer cannot take holes.
    splits = {key: getattr(loaded, key) for key in ("train", "validation", "test")}
    whole = {key: own.take(np.isfinite(own.inputs).all(axis=1)) for key, own in splits.items()}
    once = GaussianSensors(tuple(replace(one, max=1) for one in loaded.contexts))
    problem = replace(loaded, measurement=once, deal=None, times=None, **whole)
    assert problem.test is not None
    ours = study_of(Given(problem), Linear(), seed, total=count).run(["gradient"])["gradient"]
    row = {"data": name, "sensors": count, "noise": level, "budgetfx": ours.score.loss}

    train, centre = problem.train, problem.train.inputs.mean(axis=0)
    noise = np.array([context.variance[0] for context in problem.contexts])
    for optimizer in ("qr", "two_point"):
        with warnings.catch_warnings(action="ignore"):
            fits = list(pysensors_fits(train.inputs - centre, count, noise, optimizer))
        tuned = min(fits, key=lambda fit: expected_loss(problem.validation, centre, *fit, noise))
        row[optimizer] = expected_loss(problem.test, centre, *tuned, noise)

    def training_loss(sensors: Array) -> float:
        return expected_loss(train, centre, sensors, least_squares(train, sensors, noise), noise)

    brute = min(training_loss(np.array(one)) for one in combinations(range(len(noise)), count))
    return row | {"over_brute_force": training_loss(np.flatnonzero(ours.plan.units)) / brute}


def main() -> None:
    rows = on_every_core(compared, product(("wind", "tao"), (3, 5), (0.1, 1.0), range(10)))
    table = keep(pd.DataFrame(rows), "placement")
    means = table.groupby(["data", "sensors", "noise"], sort=False).mean()
    means["over_best_peer"] = means["budgetfx"] / means[["qr", "two_point"]].min(axis=1)
    show("Test loss, mean of ten splits", means)
    show("By data set", means.groupby("data")[["budgetfx", "qr", "two_point"]].mean())
    print("Worst training loss over brute force:", table["over_brute_force"].max())


if __name__ == "__main__":
    main()
