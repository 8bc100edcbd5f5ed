"""Tables kept in workbooks, Parquet, npz and HDF5."""

from collections import Counter
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas as pd

from budgetfx.core.errors import DataError
from budgetfx.core.limits import require_memory, require_table
from budgetfx.core.names import Names, quoted
from budgetfx.files.layout import Hints, Layout, find_layout

_HEAD_ROWS = 400
_LONG = 100_000  # rows


def read_workbook(path: Path, hints: Hints) -> tuple[pd.DataFrame, Layout]:
    """Read the sheet that is asked for, or else the one that holds the expected columns."""
    with pd.ExcelFile(path, engine="openpyxl") as book:
        titles = [str(title) for title in book.sheet_names]
        if hints.sheet is not None:
            titles = [Names(titles, "sheet").find(hints.sheet, "dataset.sheet")]
        options: dict[str, Any] = {"header": None, "dtype": object, "keep_default_na": False}
        sheets = {title: pd.read_excel(book, title, na_values=[""], **options) for title in titles}
    found, refusals = {}, []
    for title, cells in sheets.items():
        cells = cells.dropna(how="all").dropna(how="all", axis=1)
        head = cells.head(_HEAD_ROWS).fillna("").to_numpy().tolist()
        try:
            layout = find_layout([[str(c).strip() for c in row] for row in head], hints, path.name)
        except DataError as refusal:
            refusals.append(refusal)
        else:
            found[title] = (cells.iloc[layout.start :].infer_objects(), layout)
    if not found:
        raise refusals[0]
    ranks = {title: (layout.hits, min(cells.shape) > 1) for title, (cells, layout) in found.items()}
    best = [title for title in found if ranks[title] == max(ranks.values())]
    if len(best) > 1:
        raise DataError(
            f"{path.name} has several sheets that could be meant: {quoted(best)}. "
            "Save the right one alone, or for the data give dataset.sheet."
        )
    cells, layout = found[best[0]]
    if hints.named_rows or cells.isna().all().any():
        _require_values(path, best[0], errors_too=hints.named_rows)
    if len(sheets) > 1:
        layout = replace(layout, notes=[f"Read sheet {best[0]!r} of {path.name}.", *layout.notes])
    return cells, layout


def _require_values(path: Path, title: str, *, errors_too: bool) -> None:
    """pandas gives a blank for a formula that failed or was never worked out."""
    from openpyxl import load_workbook

    with path.open("rb") as first, path.open("rb") as second:
        values = load_workbook(first, read_only=True, data_only=True)[title]
        formulas = load_workbook(second, read_only=True)[title]
        for stored, written in zip(chain(*values.rows), chain(*formulas.rows), strict=False):
            where = f"{path.name}: cell {getattr(written, 'coordinate', '')}"
            if errors_too and stored.data_type == "e":
                raise DataError(f"{where} holds the error {stored.value}. Correct it.")
            if written.data_type == "f" and stored.value is None and stored.data_type == "n":
                raise DataError(
                    f"{where} holds a formula with no stored value. Open the file in a "
                    "spreadsheet and save it again, or type the value."
                )


def read_parts(paths: list[Path], folder: Path) -> pd.DataFrame:
    """Parquet files one below the other. A folder called key=value gives a column."""
    frames = []
    for path in paths:
        keys = (part.partition("=") for part in path.relative_to(folder).parts[:-1])
        given = {key: unquote(value) for key, sign, value in keys if sign}
        frames.append(read_parquet(path).assign(**given))
    return pd.concat(frames)


def read_parquet(path: Path) -> pd.DataFrame:
    import pyarrow
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path, pre_buffer=False) as file:
        require_table(file.metadata.num_rows, file.metadata.num_columns, path.name)
        frame = file.read(use_threads=False).to_pandas(split_blocks=True, use_threads=False)
    if len(frame) < _LONG:
        return frame
    # Arrow's pool keeps what it has used, so move out of it, a column at a time.
    columns = dict(frame.items())
    del frame
    for name in columns:
        columns[name] = columns[name].copy()
        pyarrow.default_memory_pool().release_unused()
    return pd.DataFrame(columns, copy=False)


def read_npz(path: Path) -> tuple[pd.DataFrame, list[str]]:
    with np.load(path, allow_pickle=False) as archive:
        size = sum(member.file_size for member in archive.zip.infolist())
        require_table(0, len(archive.files), path.name)
        require_memory(2 * size, path.name)
        try:
            arrays = dict(archive)
        except ValueError as error:
            raise DataError(
                f"{path.name} holds Python objects, which are never loaded. "
                "Save text as array.astype(str)."
            ) from error
    return _from_arrays(arrays, path.name)


def read_hdf5(path: Path, group: str | None) -> tuple[pd.DataFrame, list[str]]:
    import h5py

    with path.open("rb") as stream, h5py.File(stream, "r") as file:  # so HDF5 takes no lock
        members: dict[str, Any] = {}
        file.visititems(members.__setitem__)
        if group is not None:
            root = Names(members, "group").find(group.strip("/"), "dataset.sheet") + "/"
            members = {key: item for key, item in members.items() if f"{key}/".startswith(root)}
        arrays = {key: item for key, item in members.items() if isinstance(item, h5py.Dataset)}
        for key, item in list(arrays.items()):
            for attribute in {"columns", "names"}.intersection(item.attrs):
                arrays[f"{key}_items"] = np.asarray(item.attrs[attribute])
        require_memory(2 * sum(array.nbytes for array in arrays.values()), path.name)
        return _from_arrays(arrays, path.name)


def _from_arrays(arrays: dict[str, Any], where: str) -> tuple[pd.DataFrame, list[str]]:
    """Gather vectors, record arrays and matrices that have the same number of rows."""
    arrays = {key: array for key, array in arrays.items() if array.ndim in (1, 2)}
    headings = {key: _heading_of(key, arrays) for key in arrays if arrays[key].ndim == 2}
    data = {key: array for key, array in arrays.items() if key not in headings.values()}
    if not data:
        raise DataError(f"{where} holds no vector or matrix to read as a table.")
    rows = len(max(data.values(), key=lambda array: array.nbytes))
    leaves = Counter(key.rpartition("/")[2] for key in data)
    names: list[str] = []
    columns: list[Any] = []
    for key, stored in data.items():
        if len(stored) != rows:
            continue
        array, leaf = np.asarray(stored), key.rpartition("/")[2]
        name = leaf if leaves[leaf] == 1 else key
        if array.dtype.names:
            names += array.dtype.names
            columns += [array[field] for field in array.dtype.names]
        elif heading := headings.get(key):
            names += _decoded(np.asarray(arrays[heading])).tolist()
            columns += list(array.T)
        else:
            parts = list(array.reshape(rows, -1).T)
            names += [f"{name}_{i}" for i in range(len(parts))] if len(parts) > 1 else [name]
            columns += parts
    frame = pd.DataFrame(dict(enumerate(map(_decoded, columns))), copy=False)
    unused = [key for key, array in data.items() if len(array) != rows]
    notes = [f"Arrays of {where} left out for their length: {quoted(unused)}."] if unused else []
    return frame.set_axis(names, axis=1), notes


def _heading_of(matrix: str, arrays: dict[str, Any]) -> str | None:
    """Return the array that names the matrix's columns."""
    fitting = [
        key
        for key, array in arrays.items()
        if array.shape == arrays[matrix].shape[1:] and array.dtype.kind in "SUO"
    ]
    own = matrix.removesuffix("_values") + "_items"  # how pandas pairs them
    return own if own in fitting else next(iter(fitting), None)


def _decoded(array: Any) -> Any:
    if array.dtype.kind in "SO":
        return np.array([cell.decode() if isinstance(cell, bytes) else str(cell) for cell in array])
    return array.astype(array.dtype.newbyteorder("="), copy=False)
