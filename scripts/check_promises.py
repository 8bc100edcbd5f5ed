"""Whether a reported loss and its intervals hold. Name some checks to run only those."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import budgetfx as bfx
from budgetfx.files.tables import read_table
from scripts.common import on_every_core, public_file, run_named, show, study_of, wind
from tests.simulated.logs import pilot_and_field, readings, solved_for_each_row
from tests.simulated.worlds import LinearWorld


def _seed(name: str, model: Any, folds: int, seed: int) -> dict[str, Any]:
    dataset = bfx.Tao() if name == "tao" else wind(target="MAL")
    outcome = study_of(dataset, model, seed, folds).run(["gradient"])["gradient"]
    own = {"data": name, "model": model.name, "folds": folds}
    return own | {"loss": outcome.score.loss, "plan": outcome.plan.units.tobytes()}


def seeds() -> None:
    jobs = product(("tao", "wind"), (bfx.Linear(), bfx.MLP()), (1, 5), range(12))
    groups = pd.DataFrame(on_every_core(_seed, jobs)).groupby(["data", "model", "folds"])
    spread = groups.agg(
        sd=("loss", lambda own: 100 * own.std() / own.mean()), plans=("plan", "nunique")
    )
    show("Over 12 seeds: the loss's standard deviation, %, and different plans", spread)


def _covered(persistence: float, seed: int) -> dict[str, Any]:
    world, rows = LinearWorld.random(8, 500 + seed), 2_000
    drawn = np.column_stack(world.sample(rows + 200, seed))
    drawn = lfilter([(1 - persistence**2) ** 0.5], [1, -persistence], drawn, axis=0)[200:]
    names = [f"x{i}" for i in range(8)]
    sheet = pd.DataFrame({"column": names, "cost": world.cost, "variance": world.variance})
    log = bfx.Table(pd.DataFrame(drawn, columns=[*names, "y"]), target="y", contexts=sheet)
    result = bfx.train(log, model=bfx.Linear(), seed=seed)
    inputs, targets = world.sample(50_000, 10_000 + seed)
    new = readings(pd.DataFrame(inputs, columns=names), result, sheet.set_index("column").variance)
    true = np.square(bfx.predict(result, new).tables["predictions"]["prediction"] - targets).mean()
    summary = result.summary
    covered = summary["loss_low"] <= true <= summary["loss_high"]
    return {
        "persistence": persistence,
        "covered": covered,
        "true over reported": true / summary["loss"],
    }


def coverage() -> None:
    table = pd.DataFrame(on_every_core(_covered, product((0.5, 0.9), range(150))))
    show(
        "The 95% interval against the true loss, 150 logs each", table.groupby("persistence").mean()
    )


def _holes(name: str, model: Any, noise: float, seed: int) -> list[dict[str, Any]]:
    """Train on alternate stretches of a real log, and collect the others under the plan."""
    frame, target = bfx.Tao().frame(), "0N140W"
    if name == "wind":
        frame, target = read_table(public_file("tables/wind.data")).iloc[:, 3:].dropna(), "MAL"
    later = (
        np.random.default_rng(seed).permutation(50)[np.arange(len(frame)) * 50 // len(frame)] < 15
    )
    log, new = frame[~later], pd.concat([frame[later]] * 4, ignore_index=True)
    result = bfx.train(bfx.Table(log, target=target, noise=noise), model=model, seed=seed)
    units = result.plan.set_index("context")["units"]
    whole = readings(new, result, noise * log.var(), seed)
    cases = {
        "none": whole,
        "best site dead": whole.assign(**{units.idxmax(): np.nan}),
        "10% holes": whole.mask(np.random.default_rng(seed + 1).random(whole.shape) < 0.1),
    }
    rows = []
    for case, collected in cases.items():
        ours = bfx.predict(result, collected).tables["predictions"]
        theirs = solved_for_each_row(log, target, noise * log.var() / units, collected)
        losses = [np.square(own - new[target]).mean() for own in (ours["prediction"], theirs)]
        covered = new[target].between(ours["low"], ours["high"]).mean()
        own = {"data": name, "model": model.name, "holes": case}
        rows.append(own | {"over least squares": losses[0] / losses[1], "covered": covered})
    return rows


def holes() -> None:
    jobs = product(("tao", "wind"), (bfx.Linear(), bfx.MLP()), (1, 0.05), range(4))
    table = pd.DataFrame([row for rows in on_every_core(_holes, jobs) for row in rows])
    summary = table.groupby(["data", "model", "holes"], sort=False).agg(
        {"over least squares": ["mean", "max"], "covered": "mean"}
    )
    show("Loss over least squares solved for each row, and the 90% intervals' cover", summary)


def _pilot(model: Any, signal: float, seed: int) -> dict[str, Any]:
    summary, field = pilot_and_field(model, signal, seed)
    own = {"model": model.name, "signal": signal, "reported": summary["loss"], "field": field}
    return own | {"too low": summary["loss"] + 2 * summary["loss_se"] < field}


def pilots() -> None:
    jobs = product((bfx.Linear(), bfx.SetNetwork(), bfx.Fourier()), (0, 3), range(4))
    table = pd.DataFrame(on_every_core(_pilot, jobs))
    show(
        "Pilots whose counts give the label away, 4 each", table.groupby(["model", "signal"]).mean()
    )


if __name__ == "__main__":
    run_named(seeds, coverage, holes, pilots)
