"""Predict a label from each bag or belief: cross-validate beside baselines, then fit on all."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from budgetfx.allocation.allocator import name_of
from budgetfx.core.checks import require_seed
from budgetfx.core.errors import DataError, SettingError
from budgetfx.core.machine import pick_device
from budgetfx.core.saved import NORMAL_90, SavedModel
from budgetfx.display.view import View
from budgetfx.experiments.job import verb
from budgetfx.experiments.predict import prediction_table, suffixed
from budgetfx.kernels.inputs import Samples
from budgetfx.regression.embedding import resolve_model
from budgetfx.regression.folds import Fold, HeldOut, Task, baselines, deal, kernel_method, run_folds
from budgetfx.regression.regressor import MIN_ROWS, tune, with_error_bars
from budgetfx.regression.settings import Regress
from budgetfx.regression.sizes import enough_items, size_grid, size_rows
from budgetfx.regression.storage import as_plain
from budgetfx.results.result import Result

VIEW = View(
    main_file="compare.csv",
    terminal=("compare",),
    plots="regress_plots",
    folded=("folds", "predictions"),
    loss_label="Held-out loss",
)
PROTOCOL_REPEATS = 10  # as published for the aerosol bags


@verb
def regress(
    dataset: Any,
    *,
    model: Any = None,
    regress: Regress = Regress(),
    seed: int = 0,
    device: str = "auto",
    progress: bool = False,
) -> Result:
    """Return held-out losses, a model fitted on every bag, and how many items a bag needs."""
    require_seed("seed", seed)
    if not hasattr(dataset, "read"):
        raise SettingError("`regress` takes dataset=bags, gaussians, entropy or aerosol.")
    data = dataset.read()
    inputs, targets, ids = data.for_regression()
    model = resolve_model(model, inputs)
    task, name = Task(inputs, targets, data.loss.classes, seed, pick_device(device)), model.name
    protocol = getattr(dataset, "rotating_validation", False)
    folds = _folds(task, model, regress, protocol)

    def shown(steps: Iterable[Any], what: str, total: int) -> Iterable[Any]:
        return tqdm(steps, what, total, leave=False, disable=not progress)

    methods = {name: kernel_method(task, model), **baselines(task)}
    held_out = {
        label: run_folds(task, methods.pop(label), shown(folds, label, len(folds)))
        for label in list(methods)
    }
    tuned = tune(inputs, targets, model, seed=seed, device=task.device)
    fitted = with_error_bars(tuned, inputs, task.classes, seed)
    meta = {"outputs": list(data.outputs), "link": data.loss.link, "reader": data.reader.saved()}
    tables = {
        "compare": _compare(task, held_out),
        "folds": _fold_table(task, folds, held_out),
        "predictions": _predictions(task, held_out[name], ids, meta),
    }
    summary = {
        **_figures(task, held_out[name]),
        "model": name,
        "kernel": name_of(model.kernel),
        **fitted.choices(),
        "folds": regress.folds,
        "repeats": len(folds) // regress.folds,
        "bags": len(inputs),
        "seed": seed,
    }
    notes = list(data.notes)
    if protocol:
        scores = 100 * np.sqrt(tables["folds"].query("method == @name")["loss"])
        summary |= {"protocol_mean": float(scores.mean()), "protocol_sd": float(scores.std())}
        notes.append(
            f"100 x RMSE over {len(scores)} rotating folds is {scores.mean():.2f} ± "
            f"{scores.std():.2f}. The published figure for MISR1 is 7.81 ± 1.64."
        )
    if isinstance(inputs, Samples):
        summary["items"] = inputs.total
        if regress.sizes and len(grid := size_grid(inputs)) > 1:
            rows = shown(size_rows(task, model, inputs, tuned), "bag sizes", len(grid))
            tables["bag_sizes"] = pd.DataFrame(list(rows))
            enough, note = enough_items(tables["bag_sizes"], regress.tolerance)
            summary |= enough
            notes.append(note)
    saved = None
    if callable(model.kernel):
        notes.append("A kernel function cannot be saved, so there is no model; use BagRegressor.")
    else:
        plain, arrays = as_plain(fitted)
        saved = SavedModel("kernel_ridge", meta | {"regressor": plain}, arrays)
    return Result(
        verb="regress",
        summary=summary,
        tables=tables,
        model=saved,
        notes=tuple(notes),
    )


def _folds(task: Task, model: Any, settings: Regress, protocol: bool) -> list[Fold]:
    count, parts = len(task.inputs), settings.folds
    if protocol and parts < 3:
        raise SettingError(
            "dataset=aerosol keeps a fold for validation; use regress.folds=3 or more."
        )
    if count < parts or count - (1 + protocol) * -(-count // parts) < MIN_ROWS:
        raise DataError(
            f"{count} labelled bags or rows are too few for regress.folds={parts}: each fold "
            f"needs one to test and {MIN_ROWS} to train on."
        )
    usual = PROTOCOL_REPEATS if protocol else int(np.clip(1000 // count, 1, 5))
    return deal(task, model, parts, settings.repeats or usual, validate=protocol)


def _figures(task: Task, own: HeldOut) -> dict[str, Any]:
    """Repeats are averaged within each bag first, so that standard errors count bags."""
    score = task.score(own.losses.mean(axis=0))
    loss, error = score.loss, score.se
    figures = {"loss": loss, "loss_se": error}
    if own.first.std is None:
        return figures | {
            "loss_name": "log loss",
            "accuracy": task.score(own.correct.mean(axis=0)).loss,
        }
    inside = np.abs(own.first.mean - task.targets) <= NORMAL_90 * own.first.std
    return figures | {
        "loss_name": "mean squared error",
        "rmse": loss**0.5,
        "rmse_se": error / (2 * loss**0.5) if loss else 0.0,
        "coverage": task.score(inside.mean(axis=1)).loss,
    }


def _compare(task: Task, held_out: dict[str, HeldOut]) -> pd.DataFrame:
    first, rows = task.score(next(iter(held_out.values())).losses.mean(axis=0)), []
    for method, result in held_out.items():
        score, right = (task.score(one.mean(axis=0)) for one in (result.losses, result.correct))
        rows.append(
            {
                "method": method,
                "loss": score.loss,
                "loss_se": score.se,
                "seconds": result.seconds,
                "difference": (score - first).loss,
                "difference_se": (score - first).se,
                **({"accuracy": right.loss} if task.classes else {}),
            }
        )
    return pd.DataFrame(rows)


def _fold_table(task: Task, folds: list[Fold], held_out: dict[str, HeldOut]) -> pd.DataFrame:
    rows = [
        (
            method,
            fold.repeat,
            fold.number,
            task.score(result.losses[fold.repeat, fold.test], fold.test).loss,
        )
        for method, result in held_out.items()
        for fold in folds
    ]
    return pd.DataFrame(rows, columns=["method", "repeat", "fold", "loss"])


def _predictions(task: Task, own: HeldOut, ids: pd.Series, meta: dict[str, Any]) -> pd.DataFrame:
    """Each bag's prediction by the model that did not see it, beside its label."""
    if task.classes:
        labels = pd.DataFrame({"label": np.array(meta["outputs"])[task.targets.argmax(axis=1)]})
    else:
        labels = pd.DataFrame(task.targets, columns=suffixed(meta["outputs"], "label"))
    return pd.concat([ids, prediction_table(own.first, meta), labels], axis=1)
