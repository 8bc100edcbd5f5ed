"""Ask whether new data look as the log would have under the plan, and if not, where they differ."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from budgetfx.core.arrays import Array, is_array
from budgetfx.core.checks import require_seed
from budgetfx.core.errors import DataError, ResultError, SettingError
from budgetfx.core.losses import Absolute, Pinball, Squared
from budgetfx.core.names import Names, categories, counted, quoted
from budgetfx.core.problem import Context
from budgetfx.core.scaling import Scaling
from budgetfx.core.score import Score, Simulated
from budgetfx.datasets.new_data import NewData
from budgetfx.datasets.reference import log_of
from budgetfx.display.view import View
from budgetfx.experiments.job import verb
from budgetfx.experiments.predict import predict
from budgetfx.kernels.two_sample import FEWEST_ROWS
from budgetfx.measurement.drift import FEWEST_APART, Drift, compare_with_log
from budgetfx.measurement.gaussian import GaussianSensors
from budgetfx.prepare.reader import Collected
from budgetfx.prepare.table_reader import TableReader, matrix_as_table
from budgetfx.prepare.times import in_time_order
from budgetfx.results.result import Result
from budgetfx.results.store import read_run

VIEW = View(
    main_file="sensors.csv",
    terminal=("sensors",),
    plots="drift_plots",
    page=("sensors", "windows"),
    folded=("windows",),
)
BINS, LOSS_BLOCKS = 30, 10


@verb
def drift(
    run: Result | str | Path,
    data: Any,
    *,
    reference: Any = None,
    alpha: float = 0.05,
    seed: int = 0,
    model: Any = None,
    dataset: NewData = NewData(),
) -> Result:
    """`data` are as for `predict`. `reference` is the log, if the run cannot find it itself."""
    require_seed("seed", seed)
    if not 0 < alpha < 1:
        raise SettingError(f"alpha must be between 0 and 1, not {alpha}.")
    source = run if isinstance(run, Result) else read_run(run)
    meta = source.model.meta if source.model else {}
    if not meta.get("sensors") or not meta["reader"]:
        raise ResultError(
            "`drift` needs a plan that funds sensors of a table, made by 0.2 or later."
        )
    reader, rng = TableReader.restored(meta["reader"]), np.random.default_rng(seed)
    collected = dataset.applied_to(reader).read(data, meta["observed"])
    new = _in_order(collected, reader)
    reference = log_of(source.config, source.data_hash) if reference is None else reference
    log = _under_the_plan(meta, reader, reference, rng)
    if source.config.get("dataset", {}).get("split") == "random":  # the file's order means nothing
        log, new = rng.permutation(log), rng.permutation(new)
    if len(new) < FEWEST_ROWS or len(log) < FEWEST_APART * FEWEST_ROWS:
        raise DataError(
            f"`drift` needs {FEWEST_ROWS} new rows and {FEWEST_APART * FEWEST_ROWS} of the log, "
            f"and has {len(new):,} and {len(log):,}."
        )
    found = compare_with_log(log, new, alpha, rng)
    names = [name for name, funded in meta["observed"].items() if funded]
    predicted = predict(source, data, model=model, dataset=dataset)
    summary = {
        "p_value": found.p_value,
        "alpha": alpha,
        "differs": found.p_value < alpha,
        "sensors": [names[fault.sensor] for fault in found.faults],
        "embedding_p_value": found.embedding_p_value,
        "statistic": found.statistic,
        "location_is_crowded": found.excess > 0,
        "rows": len(new),
        "window": found.window,
        "seed": seed,
        **_real_loss(source, dataset.applied_to(reader), data, predicted.tables["predictions"]),
    }
    notes = [
        *predicted.notes,
        f"The test is against the log's own windows of {counted(found.window, 'row')}, with the "
        "plan's noise added.",
    ]
    if found.window < len(new):
        notes.append("The log is too short for longer ones, so the new data were tested in pieces.")
    tables = {
        "sensors": _sensors(names, log, new, found),
        "windows": pd.DataFrame({"statistic": found.null}),
        "histograms": _histograms(names, log, new),
    }
    return Result(verb="drift", summary=summary, tables=tables, notes=tuple(notes))


def _in_order(collected: Collected, reader: TableReader) -> Array:
    rows = in_time_order(collected.keys.reset_index(drop=True), reader.format.get("date_order"))[0]
    return collected.values.values[rows.index]


def _under_the_plan(
    meta: dict[str, Any], reader: TableReader, source: Any, rng: np.random.Generator
) -> Array:
    """What the funded sensors would have given, with their errors and outages."""
    fields: list[dict[str, Any]] = [
        {k: tuple(v) if isinstance(v, list) else v for k, v in one.items()}
        for one in meta["sensors"]
    ]
    units = np.array([own.pop("units") for own in fields], float)
    sensors = GaussianSensors(tuple(Context(**own) for own in fields))
    source = (
        matrix_as_table(source, list(meta["observed"]), "reference") if is_array(source) else source
    )
    try:
        truth = _in_order(reader.read(source, dict.fromkeys(sensors.columns, True)), reader)
    except DataError as error:
        raise DataError(
            f"`drift` needs a log of {quoted(sensors.columns)} as reference. {error}"
        ) from error
    scaling = Scaling.of_columns(truth := truth[:, sensors.source])
    errors = sensors.errors(scaling)
    readings = errors.read_in_time(scaling.with_holes(truth), units, rng)
    return errors.offset + errors.gain * scaling.undo(readings)


def _sensors(names: list[str], log: Array, new: Array, found: Drift) -> pd.DataFrame:
    table = pd.DataFrame({"sensor": names, "differs": "", "p_value": np.nan})
    for sensor, how, p_value in found.faults:
        table.loc[sensor, ["differs", "p_value"]] = how, p_value
    before, after = pd.DataFrame(log), pd.DataFrame(new)
    return table.assign(
        log_mean=before.mean(),
        new_mean=after.mean(),
        log_sd=before.std(),
        new_sd=after.std(),
        holes=after.isna().mean(),
        location=found.location,
    ).sort_values("p_value", kind="stable", ignore_index=True)


def _histograms(names: list[str], log: Array, new: Array) -> pd.DataFrame:
    parts = []
    for name, *pair in zip(names, log.T, new.T, strict=True):
        pair = [values[np.isfinite(values)] for values in pair]
        ends = [
            end for values in pair if len(values) for end in np.quantile(values, [0.002, 0.998])
        ]
        edges = np.histogram_bin_edges(ends, BINS)
        shares = [np.histogram(values, edges)[0] / max(len(values), 1) for values in pair]
        parts.append(
            pd.DataFrame(
                {
                    "sensor": name,
                    "low": edges[:-1],
                    "high": edges[1:],
                    "log": shares[0],
                    "new": shares[1],
                }
            )
        )
    return pd.concat(parts, ignore_index=True)


def _real_loss(
    run: Result, reader: TableReader, data: Any, predicted: pd.DataFrame
) -> dict[str, Any]:
    """The loss on the new data beside the promise, if they hold what was predicted."""
    with suppress(DataError):
        if len(losses := _losses(run, reader, data, predicted)):
            blocks = np.arange(len(losses)) * min(LOSS_BLOCKS, len(losses)) // len(losses)
            score = Score(np.bincount(blocks, losses), np.bincount(blocks))
            kept = {
                key: run.summary.get(key) for key in ("loss_name", "assumed_noise", "model_based")
            }
            promise = {f"promised_{key}": run.summary[key] for key in ("loss", "loss_se")}
            return {"real_loss": score.loss, "real_loss_se": score.se, **promise, **kept}
    return {}


def _losses(run: Result, reader: TableReader, data: Any, predicted: pd.DataFrame) -> Array:
    meta = run.model.meta if run.model else {}
    outputs = meta["outputs"]
    if meta["loss"] == "log":
        frame = reader.open(
            data, reader.hints([run.summary["target"]], [run.summary["target"]])
        ).frame
        places, labels = categories(frame[Names(frame.columns).find(run.summary["target"], "")])
        known = Names(outputs, labels=True)
        own = np.array(
            [*(outputs.index(known.get(n)) if known.get(n) else -1 for n in labels), -1]
        )[places]
        chances = predicted[[f"probability_{name}" for name in outputs]].to_numpy()
        return (
            -np.log(chances[np.flatnonzero(own >= 0), own[own >= 0]])
            if len(own) == len(chances)
            else own[:0]
        )
    quantile = run.config.get("loss", {}).get("quantile", 0.9)
    loss = {one.name: one for one in (Squared(), Absolute(), Pinball(quantile))}.get(meta["loss"])
    actual = reader.read(data, dict.fromkeys(outputs, True)).values.values
    # A funded reading is not the truth that it stands for, so it cannot be all there is.
    unfunded = [not meta["observed"].get(name) for name in outputs]
    if loss is None or is_array(data) or not any(unfunded) or np.isnan(actual).all(axis=0).any():
        return np.empty(0)
    values, rows = (
        predicted[outputs if len(outputs) > 1 else ["prediction"]].to_numpy(),
        np.arange(len(actual)),
    )
    losses = Simulated(rows, values, values, actual, rows).losses(loss)
    return losses[np.isfinite(losses)]
