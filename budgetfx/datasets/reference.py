"""The log that a finished run was planned on, read again. No run stores its rows."""

from dataclasses import fields
from typing import Any

from budgetfx.core.errors import BudgetfxError, DataError
from budgetfx.datasets.sensor_field import SensorField
from budgetfx.datasets.table import Table
from budgetfx.datasets.tao import Tao

KINDS: dict[str, Any] = {kind.name: kind for kind in (Table, Tao, SensorField)}  # and nothing else
REMEDY = "Give the log as reference=FILE."


def log_of(config: dict[str, Any], data_hash: str) -> Any:
    """Return a path or a DataFrame, once its hash shows it to be the run's."""
    settings = config.get("dataset", {})
    if (kind := KINDS.get(settings.get("name"))) is None or "<DataFrame>" in settings.values():
        raise DataError(f"This run was not made from files alone. {REMEDY}")
    dataset = kind(**{f.name: settings[f.name] for f in fields(kind) if f.name in settings})
    try:
        found = dataset.fingerprint()
    except BudgetfxError as error:
        raise DataError(f"The run's log cannot be read again. {error} {REMEDY}") from error
    if found != data_hash.partition("+")[0]:
        raise DataError(f"The log or its sheets have changed since this run. {REMEDY}")
    if kind is SensorField:
        return dataset.sample(dataset.rows, config["seed"])
    return dataset.path if kind is Table else dataset.frame()
