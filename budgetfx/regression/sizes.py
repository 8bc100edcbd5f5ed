"""How many items per bag? Error against bag size, with the model tuned anew at each size."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from budgetfx.core.score import Score
from budgetfx.kernels.inputs import Samples
from budgetfx.regression.folds import Task
from budgetfx.regression.regressor import Tuned, calibrate, tune
from budgetfx.regression.settings import FourierFeatures, SetKernel

DRAWN_BAGS = 600  # with fewer bags than this, several draws at each size are averaged


def size_grid(bags: Samples) -> list[int]:
    """Return 1, 2, 5, 10, ... while most bags hold more, and then the largest bag's size."""
    steps = (digit * 10**power for power in range(9) for digit in (1, 2, 5))
    return [size for size in steps if size < np.median(bags.sizes)] + [int(bags.sizes.max())]


def size_rows(
    task: Task, model: SetKernel | FourierFeatures, bags: Samples, whole: Tuned
) -> Iterator[dict[str, Any]]:
    """Yield a row for each size. Its loss chose the kernel, so it is called a validation loss."""
    rng = np.random.default_rng([task.seed, 3])

    def left_out_score(inputs: Samples, tuned: Tuned | None = None) -> Score:
        _, fit, scored = tuned or tune(
            inputs, task.targets, model, seed=task.seed, device=task.device, predicts=False
        )
        sizes = inputs.sizes[scored]
        predicted = calibrate(fit, sizes, task.classes).apply(*fit.left_out(), sizes)
        return task.score(task.losses(predicted.mean, scored), scored)

    for size in size_grid(bags):
        if size >= bags.sizes.max():
            score = left_out_score(bags, whole)
        else:
            draws = range(np.clip(DRAWN_BAGS // len(bags), 1, 3))
            score = Score.mean([left_out_score(bags.thin(size, rng)) for _ in draws])
        yield {
            "items": size,
            "validation_loss": score.loss,
            "validation_loss_se": score.se,
            "short": np.mean(bags.sizes < size),
        }


def enough_items(table: pd.DataFrame, tolerance: float) -> tuple[dict[str, Any], str]:
    """Return the smallest size whose loss is within `tolerance` of the best, and a sentence."""
    losses = table["validation_loss"].to_numpy()
    at = int(np.argmax(losses <= (1 + tolerance) * losses.min()))
    size, limited = int(table["items"].iloc[at]), at == len(table) - 1
    if limited:
        note = (
            f"No smaller bag size comes within {tolerance:.0%} of the loss with all items "
            f"(up to {size:,} a bag), so larger bags may do better still."
        )
    else:
        note = f"A bag size of {size:,} is enough: its loss is within {tolerance:.0%} of the best."
    return {"enough_items": size, "limited_by_data": limited}, note
