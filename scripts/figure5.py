"""Figure 5: the extra cost of an even split for each TAO buoy, and who funds whom."""

from itertools import product

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from budgetfx import MLP, Budget, Linear, Match, Tao, match
from scripts.common import extra_costs, keep, on_every_core, panels, show

MODELS = {"linear": Linear(), "mlp": MLP()}
SPLITS = 5  # of five folds each


def matched(model: str, buoy: str, seed: int) -> dict[str, object]:
    result = match(
        Tao(target=buoy),
        model=MODELS[model],
        budget=Budget(units="continuous"),
        match=Match(methods=[], curves=False, sensitivity=False),
        seed=seed,
    )
    figures = {key: result.summary[key] for key in ("loss", "extra_cost", "cut_off")}
    figures["over_greedy"] = result.summary["greedy_saving"] / result.summary["greedy_loss"]
    shares = result.plan.set_index("context")["share"].to_dict()
    return {"model": model, "buoy": buoy, "seed": seed, **figures, **shares}


def nearest_buoys() -> pd.Series:
    contexts = Tao(reconstruct=True).load(0).contexts
    places = np.array([context.position for context in contexts])
    places[:, 1] %= 360
    distances = np.linalg.norm(places[:, None] - places, axis=-1)
    np.fill_diagonal(distances, np.inf)
    names = np.array([context.name for context in contexts])
    return pd.Series(names[distances.argmin(axis=1)], index=names)


def plot(
    costs: Axes, funding: Axes, table: pd.DataFrame, shares: pd.DataFrame, nearest: pd.Series
) -> None:
    buoys, rows = list(shares.index), np.arange(len(shares))
    for offset, model in zip((-0.2, 0.2), MODELS, strict=True):
        median = table[table["model"] == model].groupby("buoy")["extra_cost"].median()[buoys]
        costs.barh(rows + offset, 100 * median, 0.4, label=model)
    costs.axvline(13, color="grey", linestyle="--", label="the paper's mean")
    costs.set_yticks(rows, buoys)
    costs.set(title="Extra cost of uniform", xlabel="%, median over splits (900 is the cap)")
    costs.set(ylabel="buoy predicted, west to east")
    costs.legend()
    image = funding.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    marks = [buoys.index(nearest[buoy]) for buoy in buoys]
    funding.scatter(marks, rows, marker="x", color="#d55e00", s=18)
    funding.set_xticks(rows, buoys, rotation=90)
    funding.set(title="Shares (x: nearest buoy)", xlabel="buoy funded")
    funding.figure.colorbar(image, ax=funding)


def main() -> None:
    buoys = Tao().buoy_names()
    table = keep(
        pd.DataFrame(on_every_core(matched, product(MODELS, buoys, range(SPLITS)))), "figure5"
    )
    by_split = extra_costs(table, ["model", "seed"]).groupby("model")
    summary = by_split.agg({"median": ["mean", "min", "max"], "mean": "mean", "cut_off": "sum"})
    summary["uniform wins", "cases"] = (table["extra_cost"] < 0).groupby(table["model"]).sum()
    summary["loss below greedy's", "mean"] = table.groupby("model")["over_greedy"].mean()
    show("TAO, B = 10: over buoys, and then over splits", summary)
    for model, own in table.groupby("model"):
        costs = own.pivot(index="buoy", columns="seed", values="extra_cost").to_numpy()
        drawn = np.random.default_rng(0).choice(costs, (2_000, len(costs)))
        low, high = np.quantile(np.median(drawn, axis=1).mean(axis=1), [0.025, 0.975])
        print(f"{model}: resampling the buoys puts the median between {low:.0%} and {high:.0%}.")

    shares = table[table["model"] == "mlp"].groupby("buoy")[buoys].mean().loc[buoys]
    nearest, favourite = nearest_buoys(), shares.idxmax(axis=1)
    print(f"The nearest buoy gets most for {(favourite == nearest[buoys]).sum()} of {len(buoys)}.")
    mutual = [
        (one, other) for one, other in favourite.items() if one < other and favourite[other] == one
    ]
    print("Pairs that fund each other most:", mutual)
    with panels("figure5", 2, 4, sharey=True) as (costs, funding):
        plot(costs, funding, table, shares, nearest)


if __name__ == "__main__":
    main()
