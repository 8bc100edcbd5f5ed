"""Figure 4, left: the budget that an even split needs on rotational MNIST, over sparsity draws."""

from functools import reduce
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.stats import binom

from budgetfx import Match, RotationalMnist, match
from budgetfx.display.canvas import METHOD_COLOURS
from scripts.common import extra_costs, keep, on_every_core, panels, show

FAMILIES = ("mild", "severe")
METHODS = ("gradient", "paper", "l2")


def matched(family: str, sparsity_seed: int) -> pd.DataFrame:
    dataset = RotationalMnist(sparsity=family, sparsity_seed=sparsity_seed)
    result = match(dataset, match=Match(methods=list(METHODS), curves=False))
    return result.tables["match"].assign(family=family, sparsity_seed=sparsity_seed)


def ideal_extra_cost(family: str, sparsity_seed: int) -> float:
    """For an observer who knows the probabilities and reads any digit's angle equally well.

    Each image that is not blank has error variance 0.018, about what the network achieves.
    """
    kept = 1 - RotationalMnist(sparsity=family, sparsity_seed=sparsity_seed).blank_chances()

    def log_loss(chances: np.ndarray, count: int) -> float:
        seen = reduce(np.convolve, (binom.pmf(range(count + 1), count, p) for p in chances))
        return float(np.log(seen @ (1 / (12 / np.pi**2 + np.arange(len(seen)) / 0.018))))

    laps = np.arange(1, 11)
    uniform = np.array([log_loss(kept, lap) for lap in laps])
    return float(np.expm1(np.interp(-log_loss(kept.max()[None], 10), -uniform, np.log(laps))))


def plot(axes: Axes, table: pd.DataFrame) -> None:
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


def main() -> None:
    table = keep(pd.concat(on_every_core(matched, product(FAMILIES, range(10)))), "figure4_left")
    show("Rotational MNIST, B = 10", extra_costs(table, ["family", "method"]))
    ideal = {
        family: np.mean([ideal_extra_cost(family, i) for i in range(10)]) for family in FAMILIES
    }
    show("Mean extra cost for an ideal observer of equally telling digits", pd.Series(ideal))
    with panels("figure4-left") as axes:
        plot(axes, table)


if __name__ == "__main__":
    main()
