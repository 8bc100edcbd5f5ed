"""What makes one job the same as another, whether it comes from the shell or from Python."""

import inspect
import re
import time
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass, replace
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec

import numpy as np
import pandas as pd

from budgetfx.allocation.allocator import name_of
from budgetfx.core.arrays import is_array
from budgetfx.core.errors import DataError, SettingError
from budgetfx.core.names import as_setting, listed
from budgetfx.experiments.verbs import view_of
from budgetfx.files.tables import fingerprint
from budgetfx.results.result import Result
from budgetfx.results.store import locate

P = ParamSpec("P")
NOT_OF_THE_JOB = ("progress",)


def verb(function: Callable[P, Result]) -> Callable[P, Result]:
    """Stamp a verb's result with its job, its time and its view."""

    @wraps(function)
    def stamped(*args: P.args, **kwargs: P.kwargs) -> Result:
        started = time.perf_counter()
        config, data_hash = identify(
            function, inspect.signature(function).bind(*args, **kwargs).arguments
        )
        try:
            result = function(*args, **kwargs)
        except DataError as error:
            error.args = (_keeping_codes(str(error), config.get("dataset", {})),)
            raise
        summary = result.summary | {"seconds": time.perf_counter() - started}
        view = view_of(function.__name__)
        return replace(result, summary=summary, config=config, data_hash=data_hash, view=view)

    return stamped


def _keeping_codes(message: str, dataset: Mapping[str, Any]) -> str:
    """A remedy that is pasted replaces the setting, so it must hold what was given before."""
    for key in ("missing", "not_missing"):
        if given := listed(dataset.get(key)):
            message = message.replace(as_setting(key, [])[:-2], as_setting(key, given)[:-2] + ",")
    return message


def identify(
    function: Callable[..., Any], given: Mapping[str, Any], hashes: dict[str, str] | None = None
) -> tuple[dict[str, Any], str]:
    """Return a job's config and the hash of its data. `hashes` spares reading a file twice."""
    parameters = inspect.signature(function).parameters
    arguments = {key: given.get(key, parameters[key].default) for key in parameters}
    config = {key: as_config(arguments[key]) for key in arguments if key not in NOT_OF_THE_JOB}
    config |= {key: {"name": "auto"} for key in ("model", "loss") if config.get(key, 0) is None}
    hashes = {} if hashes is None else hashes
    sources = repr([config.get(key) for key in ("dataset", "run", "data", "sizes", "reference")])
    if sources not in hashes:
        hashes[sources] = _hash_sources(arguments)
    plan = getattr(arguments.get("budget"), "plan", None)
    return config, hashes[sources] + ("" if plan is None else f"+{fingerprint(plan)}")


def _hash_sources(arguments: Mapping[str, Any]) -> str:
    if "run" in arguments:
        run = arguments["run"]
        files = (arguments.get(key) for key in ("data", "sizes", "reference"))
        return fingerprint(None if isinstance(run, Result) else locate(run), *files)
    if not hasattr(dataset := arguments["dataset"], "fingerprint"):
        raise SettingError(
            f"A {type(dataset).__name__} is not a data set. Wrap a DataFrame or a path as "
            "Table(frame, target=...), and a TensorDataset as Tensors(*dataset.tensors); a class "
            "of your own needs load(seed) and fingerprint()."
        )
    return str(dataset.fingerprint())


def as_config(value: Any) -> Any:
    """Settings as JSON. A user's own part is known by its name, its code and its weights."""
    if isinstance(value, list | tuple):
        return [as_config(item) for item in value]
    if isinstance(value, np.generic | Path):
        return str(value) if isinstance(value, Path) else value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Result):
        return value.config | {"data_hash": value.data_hash}
    if isinstance(value, pd.DataFrame) or is_array(value):
        return f"<{type(value).__name__}>"  # the hash of the data covers it
    if is_dataclass(value) and type(value).__module__.startswith("budgetfx."):
        own = {field.name: as_config(getattr(value, field.name)) for field in fields(value)}
        return {"name": value.name, **own} if hasattr(value, "name") else own
    return {"name": name_of(value), "state": _state(value)}


def _state(part: Any) -> str:
    maker = getattr(part, "func", part)
    file = Path(getattr(inspect.getmodule(maker), "__file__", None) or "")
    if hasattr(part, "state_dict"):
        text, arrays = repr(part), list(part.state_dict().values())
    else:
        own = getattr(part, "keywords", None) or getattr(part, "__dict__", {})
        plain = {k: v for k, v in own.items() if isinstance(v, str | int | float | list | tuple)}
        text, arrays = re.sub(r" at 0x\w+", "", repr(plain)), list(filter(is_array, own.values()))
    return fingerprint(file if file.is_file() else None, np.array([text]), *arrays)[:16]
