"""Surveys beside the textbook, on California's schools and on HANNA. Name one to run it alone."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd

import budgetfx as bfx
from budgetfx.core.saved import NORMAL_90
from scripts.common import public_file, run_named, show

PRICES = {"E": 1, "M": 2, "H": 3}
SHEET = pd.DataFrame({"column": list(PRICES), "cost": list(PRICES.values())})
COST = np.array(list(PRICES.values()))


def schools() -> pd.DataFrame:
    return pd.read_csv(public_file("bags/apipop.csv"))


def _textbook(frame: pd.DataFrame, covariate: bool) -> dict[str, float]:
    """Expected losses in closed form. Rivals see all districts, which flatters them."""
    cells = frame.groupby(["dnum", "stype"])["api00"].agg(["size", "mean", "var"]).unstack()
    size, mean, var = (
        cells[key][list(PRICES)].fillna(0).to_numpy() for key in ("size", "mean", "var")
    )
    share = size / size.sum(axis=1, keepdims=True)
    truth, pooled = (
        (share * mean).sum(axis=1),
        (var * (size - 1).clip(0)).sum(axis=0) / (size - 1).clip(0).sum(axis=0),
    )
    last = frame.groupby("dnum")["api99"].mean().to_numpy()
    guess = np.polyval(np.polyfit(last, truth, 1), last) if covariate else truth.mean()
    plans = np.array([plan for plan in product(range(1, 8), repeat=3) if 9 < plan @ COST <= 10])
    ideals = {
        "proportional": share.mean(axis=0),
        "Neyman": share.mean(axis=0) * np.sqrt(pooled / COST),
    }
    losses = {}
    for name, ideal in ideals.items():
        plan = plans[np.square(plans - 10 * ideal / (ideal @ COST)).sum(axis=1).argmin()]
        part = share**2 * (1 / np.minimum(plan, size.clip(1)) - 1 / size.clip(1))
        real, trust = (part * var).sum(axis=1), 1 / (1 + part @ pooled / np.var(truth - guess))
        losses[f"{name}, stratified mean"] = real.mean()
        losses[f"{name}, shrinkage"] = np.mean(
            trust**2 * real + (1 - trust) ** 2 * (truth - guess) ** 2
        )
    return losses | {"no survey": np.var(truth - guess)}


def districts() -> None:
    frame = schools().groupby("dnum").filter(lambda rows: len(rows) >= 10)
    frame["last"] = frame.groupby("dnum")["api99"].transform("mean")
    keys = {
        "bag": "dnum",
        "context": "stype",
        "target": "api00",
        "features": "api00",
        "aggregate": "mean",
    }
    columns = {}
    for keep in (None, "last"):
        survey = bfx.BagTable(frame, contexts=SHEET, population=True, keep=keep, **keys)
        runs = pd.DataFrame([bfx.train(survey, seed=seed).summary for seed in range(3)])
        ours = {"budgetfx": runs["loss"].mean(), "budgetfx, no survey": runs["nothing_loss"].mean()}
        columns["with last year's mean" if keep else "alone"] = ours | _textbook(frame, bool(keep))
    show(
        "District means at a budget of 10; ours is cross-fitted, over 3 seeds",
        pd.DataFrame(columns),
    )


def state() -> None:
    import cvxpy as cp

    def least(loss: float, **settings: Any) -> float:
        survey = bfx.BagTable(frame, **{"context": "stype", "contexts": SHEET} | settings)
        found = bfx.match(
            survey,
            budget=bfx.Budget(total=2_000),
            match=bfx.Match(methods=[], curves=False, loss=loss),
        )
        return found.summary["least_budget"]

    frame = schools()
    costs = {
        f"population={whole}": least(4, target="api00", population=whole) for whole in (True, False)
    }
    frame["region"] = frame["cnum"] % 8
    cells, targets = frame.groupby(["region", "stype"]), ["api00", "api99"]
    sheet = pd.DataFrame(
        [{"column": f"{r}/{kind}", "cost": PRICES[kind]} for r, kind in cells.groups]
    )
    crossed = {"context": ["region", "stype"], "contexts": sheet, "domain": "region"}
    costs["8 domains, 2 targets"] = least(100, target=targets, population=True, **crossed)
    size, units = cells.size(), cp.Variable(len(sheet))
    terms = cells[targets].var().mul((size / size.groupby("region").transform("sum")) ** 2, axis=0)
    within = np.kron(np.eye(8), np.ones(3))
    limits = [
        within * terms[name].to_numpy() @ (cp.inv_pos(units) - 1 / size.to_numpy()) <= 100
        for name in targets
    ]
    peer = cp.Problem(
        cp.Minimize(sheet["cost"].to_numpy() @ units),
        [*limits, units >= 1, units <= size.to_numpy()],
    )
    show(
        "Least cost of a standard error of 2, and of 10 in each domain",
        pd.Series(costs | {"the same by CVXPY, in fractions": peer.solve()}),
    )


def one_item() -> None:
    """Enrolment is heavy-tailed, and a district of one school is known exactly from it."""
    districts = [own.to_numpy() for _, own in schools().dropna().groupby("dnum")["enroll"]]
    means, large = (
        np.array([own.mean() for own in districts]),
        np.array(list(map(len, districts))) >= 5,
    )
    rows = []
    for rng in map(np.random.default_rng, range(5)):
        train, test = np.split(rng.permutation(len(means)), [500])
        model = bfx.BagRegressor().fit([districts[i] for i in train], means[train])
        mean, std = model.predict([rng.choice(districts[i], 1) for i in test], return_std=True)
        inside = np.abs(mean - means[test]) <= NORMAL_90 * std
        rows.append({"all": inside.mean(), "of five schools or more": inside[large[test]].mean()})
    show("Coverage of a district's mean enrolment, from one school", pd.DataFrame(rows).mean())


if __name__ == "__main__":
    run_named(districts, state, one_item)
