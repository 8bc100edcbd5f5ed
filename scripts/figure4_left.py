"""Figure 4, left: the budget that an even split needs on rotational MNIST, over sparsity draws."""

from itertools import product

import numpy as np
import pandas as pd

from budgetfx import Match, RotationalMnist, match
from budgetfx.results.canvas import METHOD_COLOURS, new_figure, style
from scripts.common import extra_costs, keep, on_every_core, save_figure, show

FAMILIES = ("mild", "severe")
METHODS = ("gradient", "paper", "l2")


def matched(family: str, sparsity_seed: int) -> pd.DataFrame:
    dataset = RotationalMnist(sparsity=family, sparsity_seed=sparsity_seed)
    result = match(dataset, match=Match(methods=list(METHODS), curves=False))
    return result.tables["match"].assign(family=family, sparsity_seed=sparsity_seed)


def plot(table: pd.DataFrame) -> None:
    figure, axes = new_figure()
    rows = list(product(FAMILIES, METHODS))
    for i, (family, method) in enumerate(rows):
        own = table[(table["family"] == family) & (table["method"] == method)]
        budgets = own["uniform_budget"]
        heights = i + np.linspace(-0.2, 0.2, len(own))
        axes.scatter(budgets, heights, s=16, color=METHOD_COLOURS[method])
        axes.plot([budgets.mean()] * 2, [i - 0.35, i + 0.35], color="black")
    axes.axvline(10, color="grey", label="the plan's budget")
    axes.axvline(27.33, color="grey", linestyle="--", label="the paper's mean, on its own settings")
    axes.set_yticks(range(len(rows)), [f"{family}: {method}" for family, method in rows])
    axes.invert_yaxis()
    axes.set(xlabel="budget that uniform needs (dots: sparsity draws; bars: means)")
    axes.set(title="Matching a budget of 10 on rotational MNIST", xlim=(0, None))
    axes.legend(loc="lower right")
    save_figure(figure, "figure4_left")


def main() -> None:
    table = keep(pd.concat(on_every_core(matched, product(FAMILIES, range(10)))), "figure4_left")
    show("Rotational MNIST, B = 10", extra_costs(table, ["family", "method"]))
    with style():
        plot(table)


if __name__ == "__main__":
    main()
