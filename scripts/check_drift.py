"""The two-sample test on its authors' problems, and `drift` on logs. Name one to run it alone."""

import time
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.signal import lfilter
from scipy.stats import chi2, norm

import budgetfx as bfx
from budgetfx.core.arrays import Array
from scripts.common import on_every_core, run_named, show, wind

ROWS, ALPHA, TRIALS, MMD_TRIALS = 10_000, 0.01, 300, 12
PROBLEMS = {
    "the same": (50, 0, 1),
    "one mean moved": (100, 1, 1),
    "one variance doubled": (50, 0, 2),
}
FAULTS = {
    "none": lambda x: x,
    "dead": lambda x: x * np.nan,
    "stuck": lambda x: 0 * x + x.iloc[0],
    "gain 2/3": lambda x: x * 2 / 3,
    "gain 3/2": lambda x: x * 1.5,
}


def _random_locations(x: Array, y: Array, rng: np.random.Generator) -> float:
    """Locations from the data's own Gaussian; the width is chosen on the first half."""
    places = rng.normal(x.mean(axis=0), x.std(axis=0), (5, x.shape[1]))
    squares = [np.square(one[:, None] - places).sum(axis=2) for one in (x, y)]

    def statistic(rows: slice, width: float) -> float:
        z = np.subtract(*(np.exp(-own[rows] / (2 * width**2)) for own in squares))
        return len(z) * z.mean(0) @ np.linalg.solve(np.cov(z.T) + 1e-5 * np.eye(5), z.mean(0))

    widths = x.shape[1] ** 0.5 * 2.0 ** np.arange(-2, 3)
    best = max(widths, key=lambda width: statistic(slice(0, None, 2), width))
    return chi2.sf(statistic(slice(1, None, 2), best), 5)


def _quadratic_mmd(x: Array, y: Array, rng: np.random.Generator) -> float:
    """All rows, the median width, and a normal fit to 40 permutations, in one pass."""
    both = torch.tensor(np.vstack([x, y]), dtype=torch.float32)
    signs = np.repeat([1.0, -1.0], len(x))
    signs = torch.tensor(np.stack([signs, *(rng.permutation(signs) for _ in range(40))], 1)).float()
    scale, total = 2 * torch.pdist(both[:: len(both) // 500]).median() ** 2, torch.zeros(41)
    for rows, own in zip(both.split(500), signs.split(500), strict=True):
        total += (own * (torch.cdist(rows, both).square_().div_(-scale).exp_() @ signs)).sum(0)
    return norm.sf(float((total[0] - total[1:].mean()) / total[1:].std()))


def _gaussians(problem: str, seed: int) -> list[dict[str, Any]]:
    (columns, shift, variance), rng = PROBLEMS[problem], np.random.default_rng(1_000 + seed)
    (x, y), column = rng.standard_normal((2, ROWS, columns)), rng.integers(columns)
    y[:, column] = y[:, column] * variance**0.5 + shift
    tests = {
        "optimised": lambda x, y, _: bfx.mean_embedding_test(x, y, seed=seed),
        "random locations": _random_locations,
    }
    rows = []
    for name, test in (
        tests | ({"quadratic MMD": _quadratic_mmd} if seed < MMD_TRIALS else {})
    ).items():
        started, found = time.perf_counter(), test(x, y, rng)
        figures = {
            "seconds": time.perf_counter() - started,
            "rejected": getattr(found, "p_value", found) < ALPHA,
        }
        named = found.column == column if name == "optimised" else np.nan
        rows.append({"problem": problem, "test": name, **figures, "named": float(named)})
    return rows


def gaussians() -> None:
    runs = on_every_core(_gaussians, product(PROBLEMS, range(TRIALS)))
    table = pd.DataFrame([row for rows in runs for row in rows])
    show(f"Alpha {ALPHA}, on one thread", table.groupby(["problem", "test"], sort=False).mean())


def _watched(
    frame: pd.DataFrame, target: str, rows: int, start: int, faults: Any
) -> list[dict[str, Any]]:
    """Plan without a stretch, and then test that stretch as the plan would have collected it."""
    new, log = frame[start : start + rows], frame.drop(frame.index[start : start + rows])
    run = bfx.train(bfx.Table(log, target=target, noise=0.1), model=bfx.Linear(), folds=1)
    rng, funded = (
        np.random.default_rng(start),
        run.plan.set_index("context").query("units > 0")["units"],
    )
    new = (
        new[funded.index]
        + rng.normal(size=(rows, len(funded)))
        * (0.1 * log[funded.index].var() / funded).to_numpy() ** 0.5
    )
    sensor, found = rng.choice(funded.index), []
    for fault in faults:
        summary = bfx.drift(
            run, new.assign(**{sensor: FAULTS[fault](new[sensor])}), reference=log
        ).summary
        named = summary["sensors"][:1] == [sensor]
        found.append(
            {
                "rows": rows,
                "fault": fault,
                "alarm": summary["differs"],
                "named": named,
                "seconds": summary["seconds"],
            }
        )
    return found


def _simulated(length: int, rows: int, seed: int) -> list[dict[str, Any]]:
    rng = np.random.default_rng(seed)
    values = lfilter(
        [1], [1, -0.9], rng.standard_normal((length + rows, 5)) @ rng.normal(size=(5, 5)), axis=0
    )
    frame = pd.DataFrame(values, columns=list("abcde")).assign(y=values.sum(axis=1))
    return [row | {"log": length} for row in _watched(frame, "y", rows, length, ["none"])]


def logs() -> None:
    runs = on_every_core(_simulated, product((1_000, 10_000), (100, 500), range(100)))
    table = pd.DataFrame([row for rows in runs for row in rows])
    show(
        "Simulated AR(1) at 0.9, 100 logs each",
        table.groupby(["log", "rows"])[["alarm", "seconds"]].mean(),
    )
    problem = wind(reconstruct=True).load(0)
    frame = pd.DataFrame(problem.train.all_inputs, columns=problem.outputs)
    jobs = [
        (frame, frame.columns[i % 12], rows, start, FAULTS)
        for rows in (90, 365)
        for i, start in enumerate(np.linspace(0, len(frame) - rows, 48).astype(int))
    ]
    table = pd.DataFrame([row for rows in on_every_core(_watched, jobs) for row in rows])
    show("Wind, 48 held-out stretches", table.groupby(["rows", "fault"], sort=False).mean())


if __name__ == "__main__":
    run_named(gaussians, logs)
