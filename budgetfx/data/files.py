"""One door for every table: a file in any supported format, or a DataFrame."""

import csv
import hashlib
import lzma
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from budgetfx.data import containers
from budgetfx.data.cells import (
    FORMULA_ERRORS,
    decimal_mark,
    is_numeric,
    looks_numeric,
    typed,
    with_columns,
)
from budgetfx.data.delimited import read_delimited
from budgetfx.data.layout import Hints, drop_other_rows, is_total, repeated_names
from budgetfx.data.names import Names, fold, quoted, tidy
from budgetfx.data.sources import describe, existing_file, site_files
from budgetfx.errors import BudgetfxError, DataError
from budgetfx.limits import require_table

_UNSUPPORTED = (".xls", ".ods", ".zip", ".json", ".mat", ".pkl", ".pickle", ".npy", ".nc")
_DAMAGE = (OSError, ValueError, EOFError, LookupError, csv.Error)
_DAMAGED_ARCHIVE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError)


def read_table(source: Any, **hints: Any) -> pd.DataFrame:
    """Return a file or DataFrame with tidy names, and numbers as numbers. See `Hints`."""
    return read_with_notes(source, Hints(**hints))[0]


def read_with_notes(source: Any, hints: Hints) -> tuple[pd.DataFrame, list[str]]:
    """Return the table, and sentences on anything that was skipped or inferred."""
    where = describe(source)
    if isinstance(source, pd.DataFrame):
        return _finish(_with_index(source), hints, None, where), []
    path = existing_file(source)
    try:
        frame, mark, notes = _read_file(path, hints)
    except BudgetfxError:
        raise
    except UnicodeError as error:
        raise DataError(
            f"{where} is not {hints.encoding or 'UTF-8, UTF-16 or Windows-1252'} text throughout. "
            "Save it as UTF-8, or for the data give dataset.encoding."
        ) from error
    except (*_DAMAGE, *_DAMAGED_ARCHIVE) as error:
        cause = " ".join(str(error).split())[:120]
        raise DataError(f"{where} cannot be read ({cause}). Check it, or save it again.") from error
    return _finish(frame, hints, mark, where), notes


def read_named_rows(
    source: Any, keys: Sequence[str], fields: Sequence[str], known: Names
) -> tuple[pd.DataFrame, str]:
    """Read a small table whose rows are named, once each, under the first of `keys` that it has.

    Return it with `fields` and the rows' names in their known spellings, and that key.
    """
    where = describe(source)
    frame = read_table(source, expect=fields, text=keys, named_rows=True)
    spelling = {fold(name): name for name in fields}
    frame = frame.rename(columns=lambda name: spelling.get(fold(name), name))
    if repeated := repeated_names(frame.columns):
        raise DataError(f"{where} has {quoted(repeated)} twice in its header. Remove one.")
    key = next((key for key in keys if key in frame), keys[0])
    Names(frame.columns).find(key, where)

    # In a log a failed formula is a hole. Here it would become a default price or count.
    for field in frame.columns.intersection(fields):
        if len(failed := frame[field][frame[field].isin(FORMULA_ERRORS)]):
            raise DataError(f"{where}: {field!r} holds the error {failed.iloc[0]}. Correct it.")

    names: list[str | None] = []
    for row, label in enumerate(frame[key].fillna("").map(tidy)):
        if not label and any(looks_numeric(str(cell)) for cell in frame.iloc[row].dropna()):
            raise DataError(f"{where}: data row {row + 1} has no {key}. Name it, or remove it.")
        skipped = not label or (known.get(label) is None and is_total(label))
        names.append(None if skipped else known.find(label, where))
    if repeated := repeated_names([name or "" for name in names]):
        raise DataError(f"{where} lists {quoted(repeated)} more than once. Keep one row each.")
    if not any(names):
        raise DataError(f"{where} lists no {key}.")
    frame = frame.assign(**{key: names}).dropna(subset=key).reset_index(drop=True)
    return _finish(frame, Hints(text=keys), None, where), key


def fingerprint(*sources: Any) -> str:
    """Return a hash of the content of files, folders and DataFrames. None is an absent one."""
    digest = hashlib.sha256()
    for source in sources:
        if isinstance(source, pd.DataFrame):
            digest.update(repr(list(source.columns)).encode())
            for _, column in _with_index(source).items():
                plain = column.astype(str) if column.dtype == object else column
                digest.update(pd.util.hash_pandas_object(plain, index=False).to_numpy().tobytes())
        elif files := site_files(source):
            digest.update(f"{list(files)} {fingerprint(*files.values())}".encode())
        elif source is not None:
            with existing_file(source).open("rb") as stream:
                digest.update(hashlib.file_digest(stream, "sha256").digest())
        digest.update(b"\0")
    return digest.hexdigest()


def _read_file(path: Path, hints: Hints) -> tuple[pd.DataFrame, str | None, list[str]]:
    suffix, mark = path.suffix.lower(), hints.decimal
    if suffix in _UNSUPPORTED:
        raise DataError(f"{path.name}: save it as CSV, Parquet, xlsx, npz or HDF5, not {suffix}.")
    if suffix in (".parquet", ".pq"):
        return _with_index(containers.read_parquet(path)), mark, []
    if suffix == ".npz":
        frame, notes = containers.read_npz(path)
        return frame, mark, notes
    if suffix in (".h5", ".hdf5", ".hdf"):
        frame, notes = containers.read_hdf5(path, hints.sheet)
        return frame, mark, notes
    if suffix in (".xlsx", ".xlsm"):
        frame, layout = containers.read_workbook(path, hints)
    else:
        frame, layout, mark = read_delimited(path, hints)
    frame, notes = _named(frame.set_axis(layout.names, axis=1), path.name), layout.notes
    if not hints.named_rows:
        frame, dropped = drop_other_rows(frame, path.name)
        notes = notes + dropped
    return frame, mark, notes


def _with_index(frame: pd.DataFrame) -> pd.DataFrame:
    """Make a column of an index that holds names or times."""
    if isinstance(frame.columns, pd.MultiIndex):
        frame = frame.set_axis(["_".join(map(str, parts)) for parts in frame.columns], axis=1)
    plain = frame.index.names == [None] and frame.index.dtype.kind in "iu"
    if plain or any(name in frame.columns for name in frame.index.names):
        return frame
    return frame.reset_index(allow_duplicates=True)


def _named(frame: pd.DataFrame, where: str) -> pd.DataFrame:
    """Tidy the names; a column with none is dropped if empty, and else called by its place."""
    names = [tidy(name) for name in frame.columns]
    if repeated := repeated_names(names):
        raise DataError(f"{where} has more than one column called {quoted(repeated)}. Rename them.")
    empty = [i for i, name in enumerate(names) if not name and frame.iloc[:, i].isna().all()]
    names = [name or f"unnamed {position + 1}" for position, name in enumerate(names)]
    frame = frame.set_axis(names, axis=1)
    return frame.drop(columns=[names[position] for position in empty]) if empty else frame


def _finish(frame: pd.DataFrame, hints: Hints, mark: str | None, where: str) -> pd.DataFrame:
    frame = _named(frame, where).reset_index(drop=True)
    if frame.empty:
        raise DataError(f"{where} has no rows.")
    require_table(len(frame), frame.shape[1], where, cell_bytes=0)
    if hints.named_rows:
        return frame
    as_text = set(filter(None, map(Names(frame.columns).get, hints.text)))
    loose = [
        name
        for name, dtype in frame.dtypes.items()
        if not (name in as_text or dtype == "category" or is_numeric(dtype))
    ]
    if loose:
        mark = mark or _decimal_mark_of(frame[loose[:100]].head(200))
    return with_columns(frame, {name: typed(frame[name], mark, hints.blanks) for name in loose})


def _decimal_mark_of(frame: pd.DataFrame) -> str | None:
    cells = frame.to_numpy().ravel()
    return decimal_mark(pd.Series([cell for cell in cells if isinstance(cell, str)], dtype="str"))
