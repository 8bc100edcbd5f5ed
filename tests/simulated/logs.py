"""Simulated logs and pilot surveys, and what really collecting under a plan would give."""

from typing import Any

import numpy as np
import pandas as pd

import budgetfx as bfx
from budgetfx.core.arrays import Array


def readings(frame: pd.DataFrame, result: Any, variance: Any, seed: int = 0) -> pd.DataFrame:
    """Each funded column as the mean of its units, whose noise has `variance`."""
    plan = result.plan.set_index("context")["units"].loc[lambda units: units > 0]
    noise = np.random.default_rng(seed).normal(size=(len(frame), len(plan)))
    return frame[plan.index] + noise * np.sqrt((variance / plan)[plan.index].to_numpy())


def solved_for_each_row(
    log: pd.DataFrame, target: str, noise: pd.Series, collected: pd.DataFrame
) -> Array:
    """Least squares on just the columns that each row has, from a log without holes."""
    mean, covariance, predicted = log.mean(), log.cov(), np.empty(len(collected))
    seen = collected.notna()
    for rows in seen.groupby(list(seen)).indices.values():
        own = seen.columns[seen.iloc[rows[0]]]
        system = covariance.loc[own, own] + np.diag(noise[own])
        weights = np.linalg.solve(system, covariance.loc[own, target])
        predicted[rows] = mean[target] + (collected.iloc[rows][own] - mean[own]) @ weights
    return predicted


def pilot(areas: int, seed: int, signal: float, quota: Any = None) -> pd.DataFrame:
    """An area's label is its part in stratum A. A pilot takes 20 items as they come."""
    rng = np.random.default_rng(seed)
    label = rng.random(areas)
    in_a = rng.binomial(20, label)
    counts = np.column_stack([in_a, 20 - in_a]) if quota is None else np.tile(quota, (areas, 1))
    area, stratum = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), 2)
    answer = signal * label[area] + rng.normal(size=len(area))
    named = np.array(["A", "B"])[stratum]
    return pd.DataFrame({"area": area, "stratum": named, "answer": answer, "y": label[area]})


def pilot_and_field(model: Any, signal: float, seed: int) -> tuple[dict[str, Any], float]:
    """Return a pilot's summary, and the loss on new areas whose quotas are filled."""
    survey = bfx.BagTable(pilot(300, seed, signal), bag="area", context="stratum", target="y")
    result = bfx.train(survey, model=model, seed=seed)
    field = pilot(4_000, seed + 1_000, signal, result.plan["units"].to_numpy())
    predicted = bfx.predict(result, field).tables["predictions"]["prediction"]
    return result.summary, np.square(predicted - field.groupby("area")["y"].first()).mean()
