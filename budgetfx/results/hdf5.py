"""A result as an HDF5 file of plain, checksummed arrays. docs/results.md gives the layout."""

import io
import json
import platform
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import h5py
import numpy as np
import pandas as pd

from budgetfx.core.arrays import Array
from budgetfx.core.errors import ResultError
from budgetfx.core.saved import SavedModel
from budgetfx.results.export import to_json
from budgetfx.results.migrations import FORMAT_VERSION, migrated
from budgetfx.results.result import Result

LIBRARIES = ("numpy", "scipy", "pandas", "torch", "sklearn", "optuna", "h5py")


def encode(result: Result) -> bytes:
    """Build the file in memory, so that a full disk can only fail a plain write."""
    used = {name: str(sys.modules[name].__version__) for name in LIBRARIES if name in sys.modules}
    versions = {"budgetfx": result.version, "python": platform.python_version(), **used}
    buffer = io.BytesIO()
    # From this version on HDF5 also checksums its own structure.
    with h5py.File(buffer, "w", libver=("v110", "v110")) as file:
        file.attrs["format_version"] = FORMAT_VERSION
        about = {"verb": result.verb, "data_hash": result.data_hash, "versions": versions}
        _write_json(file, "about", about)
        _write_json(file, "config", result.config)
        _write_json(file, "summary", result.summary)
        _write_json(file, "notes", result.notes)
        tables = file.create_group("tables", track_order=True)
        for name, table in result.tables.items():
            _write_arrays(tables, name, ((str(key), _column(table[key])) for key in table))
        if result.model is not None:
            model = file.create_group("model")
            _write_json(model, "about", {"kind": result.model.kind, "meta": result.model.meta})
            _write_arrays(model, "arrays", result.model.arrays.items())
    return buffer.getvalue()


def read(path: Path, *, with_model: bool = True) -> Result:
    try:
        # Given a stream, HDF5 takes no lock: some disks have none, and the user may hold one.
        with path.open("rb") as stream, h5py.File(stream, "r") as file:
            found = int(file.attrs["format_version"])
            if found <= FORMAT_VERSION:
                return _decode(file, with_model)
    except PermissionError as error:
        raise ResultError(f"Cannot read {path}: permission denied.") from error
    except (OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
        raise ResultError(
            f"{path} is damaged or was not written by budgetfx; restore it, or delete it and "
            "run the job again."
        ) from error
    raise ResultError(
        f"{path} has format {found}, from a newer budgetfx; this one reads format "
        f"{FORMAT_VERSION}, so upgrade it."
    )


def _decode(file: h5py.File, with_model: bool) -> Result:
    about, model = _read_json(file, "about"), None
    if with_model and "model" in file:
        saved = _read_json(file, "model/about")
        model = SavedModel(saved["kind"], saved["meta"], _read_arrays(file["model/arrays"]))
        model = migrated(model, int(file.attrs["format_version"]))
    tables = file["tables"]
    return Result(
        verb=about["verb"],
        summary=_read_json(file, "summary"),
        tables={unquote(name): pd.DataFrame(_read_arrays(tables[name])) for name in tables},
        model=model,
        notes=tuple(_read_json(file, "notes")),
        config=_read_json(file, "config"),
        data_hash=about["data_hash"],
        version=about["versions"]["budgetfx"],
    )


def _column(column: pd.Series) -> Array:
    column = column.infer_objects()
    values = column.to_numpy()
    if values.dtype.kind in "biuf":
        return values
    return column.astype("str").fillna("").to_numpy(dtype=str)


def _link_name(name: str) -> str:
    """Escape "/", which would make a group, and ".", which names the group itself."""
    return quote(name, safe=" ").replace(".", "%2E")


def _write_arrays(parent: h5py.Group, name: str, arrays: Iterable[tuple[str, Array]]) -> None:
    group = parent.create_group(_link_name(name), track_order=True)
    for key, values in arrays:
        _write_array(group, _link_name(key), np.asarray(values))


def _write_array(group: h5py.Group, name: str, values: Array) -> None:
    if values.dtype.kind in "OU":
        # Fixed-width text, because HDF5 cannot checksum text of variable length.
        encoded = np.char.encode(values.astype(str), "utf-8")
        values = encoded.astype(h5py.string_dtype("utf-8", max(encoded.itemsize, 1)))
    group.create_dataset(name, data=values, fletcher32=bool(values.ndim and values.size))


def _read_arrays(group: h5py.Group) -> dict[str, Array]:
    return {unquote(name): _read_array(group[name]) for name in group}


def _read_array(dataset: h5py.Dataset) -> Array:
    values = np.asarray(dataset[()])
    return np.char.decode(values, "utf-8") if values.dtype.kind == "S" else values


def _write_json(group: h5py.Group, name: str, value: Any) -> None:
    group.create_dataset(name, data=np.array([to_json(value).encode()]), fletcher32=True)


def _read_json(group: h5py.Group, name: str) -> Any:
    return json.loads(group[name][0])
