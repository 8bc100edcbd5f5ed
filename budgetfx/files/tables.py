"""One door for every table: a file in any supported format, or a DataFrame."""

import csv
import hashlib
import lzma
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from budgetfx.core.arrays import as_array, is_array
from budgetfx.core.errors import BudgetfxError, DataError
from budgetfx.core.limits import require_table
from budgetfx.core.names import Names, as_setting, categories, counted, fold, quoted, tidy
from budgetfx.files import binary
from budgetfx.files.cells import (
    FORMULA_ERRORS,
    decimal_mark,
    is_numeric,
    looks_numeric,
    typed,
    with_columns,
)
from budgetfx.files.delimited import read_delimited
from budgetfx.files.layout import Hints, drop_other_rows, repeated_names
from budgetfx.files.sources import describe, existing_file, parquet_parts, site_files
from budgetfx.files.summaries import is_total, summary_rows

_UNSUPPORTED = (".xls", ".ods", ".zip", ".json", ".mat", ".pkl", ".pickle", ".npy", ".nc")
_DAMAGE = (OSError, ValueError, EOFError, LookupError, csv.Error)
_DAMAGED_ARCHIVE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError)


class Opened(NamedTuple):
    frame: pd.DataFrame
    notes: list[str]  # on anything that was skipped or inferred
    decimal: str | None = None  # the mark that the file showed


def read_table(source: Any, **hints: Any) -> pd.DataFrame:
    """Return a file or DataFrame with tidy names, and numbers as numbers. See `Hints`."""
    return open_table(source, Hints(**hints))[0]


def open_table(source: Any, hints: Hints) -> Opened:
    opened = _open(source, hints)
    wanted = filter(None, map(Names(opened.frame.columns).get, hints.expect))
    for name, column in opened.frame[list(dict.fromkeys(wanted))].items():
        if "NA" in (*hints.words, *hints.blanks) or is_numeric(column) or not column.hasnans:
            continue
        if pd.Series(column.dropna().unique()).astype("str").str.fullmatch("[A-Z]{2}").all():
            again = _open(source, replace(hints, words=[*hints.words, "NA"])).frame[name]
            if (again == "NA").sum() > (column == "NA").sum():
                raise DataError(
                    f"Column {name!r} has NA among other labels of two letters. If it is one, give "
                    f"{as_setting('not_missing', ['NA'])}; if it means no value, "
                    f"{as_setting('missing', ['NA'])}."
                )
    return opened


def _open(source: Any, hints: Hints) -> Opened:
    where = describe(source)
    if isinstance(source, pd.DataFrame):
        return _finish(Opened(_with_index(source), []), hints, where)
    try:
        if parts := parquet_parts(source):
            frame, mark = _with_index(binary.read_parts(*parts)), hints.decimal
            notes = [f"{where} was read as one table, from {counted(len(parts[0]), 'part')}."]
        else:
            frame, mark, notes = _read_file(existing_file(source), hints)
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
    return _finish(Opened(frame, notes, mark), hints, where)


def read_named_rows(
    source: Any, keys: Sequence[str], fields: Sequence[str], known: Names | None
) -> tuple[pd.DataFrame, str]:
    """Read a small table whose rows are named, once each, under the first of `keys` that it has.

    A name may come again with another `instrument`. Without `known`, any name will do.

    Return it with `fields` and the rows' names in their known spellings, and that key.
    """
    where = describe(source)
    frame, *_ = opened = open_table(source, Hints(expect=fields, text=keys, named_rows=True))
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
        skipped = not label or (not (known and known.get(label)) and is_total(label))
        names.append(None if skipped else known.find(label, where) if known else label)
    kinds = (
        frame["instrument"].fillna("").map(tidy).str.casefold()
        if known and "instrument" in frame
        else [""] * len(names)
    )
    if repeated := repeated_names(
        [f"{n}/{kind}" if n and kind else n or "" for n, kind in zip(names, kinds, strict=True)]
    ):
        raise DataError(f"{where} lists {quoted(repeated)} more than once. Keep one row each.")
    if not any(names):
        raise DataError(f"{where} lists no {key}.")
    frame = frame.assign(**{key: names}).dropna(subset=key).reset_index(drop=True)
    return _typed(frame, opened.decimal, Hints(text=[*keys, "instrument"]))[0], key


def fingerprint(*sources: Any) -> str:
    """Hash the content of files, folders, DataFrames and arrays. None is an absent one."""
    digest = hashlib.sha256()
    for source in sources:
        if isinstance(source, pd.DataFrame):
            digest.update(repr(list(source.columns)).encode())
            for _, column in _with_index(source).items():
                plain = column.astype(str) if column.dtype == object else column
                digest.update(pd.util.hash_pandas_object(plain, index=False).to_numpy().tobytes())
        elif is_array(source) or (isinstance(source, tuple) and any(map(is_array, source))):
            for part in map(as_array, source if isinstance(source, tuple) else [source]):
                digest.update(repr(part.shape).encode())
                digest.update((part.astype(str) if part.dtype == object else part).tobytes())
        elif files := site_files(source):
            digest.update(f"{list(files)} {fingerprint(*files.values())}".encode())
        elif parts := parquet_parts(source):
            names = [file.relative_to(parts[1]).as_posix() for file in parts[0]]
            digest.update(f"{names} {fingerprint(*parts[0])}".encode())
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
        return _with_index(binary.read_parquet(path)), mark, []
    if suffix == ".npz":
        frame, notes = binary.read_npz(path)
        return frame, mark, notes
    if suffix in (".h5", ".hdf5", ".hdf"):
        frame, notes = binary.read_hdf5(path, hints.sheet)
        return frame, mark, notes
    if suffix in (".xlsx", ".xlsm"):
        frame, layout = binary.read_workbook(path, hints)
    else:
        frame, layout, mark = read_delimited(path, hints)
    frame, notes = _named(frame.set_axis(layout.names, axis=1), path.name), layout.notes
    if not hints.named_rows:
        frame, dropped = drop_other_rows(frame, path.name, hints.every_row)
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


def _finish(opened: Opened, hints: Hints, where: str) -> Opened:
    frame, notes, mark = opened
    frame = _named(frame, where).reset_index(drop=True)
    if frame.empty:
        raise DataError(f"{where} has no rows.")
    require_table(len(frame), frame.shape[1], where, cell_bytes=0)
    if hints.named_rows:
        return Opened(frame, notes, mark)
    typed_frame, mark = _typed(frame, mark, hints)
    if (summary := summary_rows(typed_frame, hints.expect)).any():
        some = ", ".join(f"{row + 1:,}" for row in np.flatnonzero(summary)[:8])
        labels = dict.fromkeys(cell for cell in frame[summary].iloc[:, 0] if isinstance(cell, str))
        some += f" ({quoted(labels, 4)})" if labels else ""
        notes = [*notes, f"Skipped in {where} as totals or other summaries: data row {some}."]
        typed_frame, mark = _typed(
            frame[~summary].reset_index(drop=True).infer_objects(), mark, hints
        )
    return Opened(typed_frame, notes, mark)


def _typed(frame: pd.DataFrame, mark: str | None, hints: Hints) -> tuple[pd.DataFrame, str | None]:
    names = Names(frame.columns)
    as_text, labels = (set(map(names.get, own)) for own in (hints.text, hints.labels))
    loose = [
        name
        for name, dtype in frame.dtypes.items()
        if not (name in as_text or dtype == "category" or is_numeric(dtype))
    ]
    if loose:
        mark = mark or _decimal_mark_of(frame[loose[:100]].head(200)) or hints.usual_decimal
    numbers = {name: typed(frame[name], mark, hints.holes) for name in loose}
    for name in labels.intersection(loose):
        written = frame[name].mask(numbers[name].isna())
        if len(categories(written)[1]) > numbers[name].nunique():
            numbers[name] = written.astype("str").astype("category")
    return with_columns(frame, numbers), mark


def _decimal_mark_of(frame: pd.DataFrame) -> str | None:
    cells = frame.to_numpy().ravel()
    return decimal_mark(pd.Series([cell for cell in cells if isinstance(cell, str)], dtype="str"))
