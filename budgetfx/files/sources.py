"""Where data come from: finding the files, and naming them in messages."""

import os
import re
from pathlib import Path
from typing import Any

from budgetfx.core.errors import DataError, suggest
from budgetfx.core.names import natural_order, quoted, tidy
from budgetfx.files.delimited import OPENERS
from budgetfx.files.layout import repeated_names

_TABLE_SUFFIXES = (
    ".csv",
    ".tsv",
    ".txt",
    ".dat",
    ".data",
    ".xlsx",
    ".parquet",
    ".npz",
    ".h5",
    ".rdb",
)
_PART_NAME = re.compile(r"(?i)(part|chunk|data|shard|train)[-_.]?\d.*|0\d{3,}.*|[\da-f-]{30,}.*")
_NOT_SITES = (".", "_", "~$", "readme", "contexts.")


def describe(source: Any, default: str = "The table") -> str:
    """Return what to call a source in a message."""
    return Path(source).name if isinstance(source, str | os.PathLike) else default


def existing_file(source: Any) -> Path:
    if not isinstance(source, str | os.PathLike):
        raise DataError(f"Expected a path or a DataFrame, but got {type(source).__name__}.")
    path = Path(source).expanduser()
    if path.is_dir():
        raise DataError(f"{path} is a folder. Give a file.")
    if not path.is_file():
        beside = [other.name for other in path.parent.glob("*") if other.is_file()]
        hint = suggest(path.name, beside) if beside else ""
        raise DataError(f"There is no file {path}. {hint if '?' in hint else 'Check the path.'}")
    if not os.access(path, os.R_OK):
        raise DataError(f"{path} may not be read. Check its permissions.")
    return path


def parquet_parts(source: Any) -> tuple[list[Path], Path] | None:
    """Return the files of a folder or pattern that holds only Parquet, and their folder."""
    if not isinstance(source, str | os.PathLike) or (path := Path(source).expanduser()).is_file():
        return None
    folder, found = (
        (path, path.rglob("*"))
        if path.is_dir()
        else (path.parent, path.parent.glob(path.name or "?"))
    )
    paths = [
        file
        for file in found
        if file.is_file()
        and not any(part.lower().startswith(_NOT_SITES) for part in file.relative_to(folder).parts)
    ]
    if not paths or any(file.suffix.lower() not in (".parquet", ".pq") for file in paths):
        return None
    return sorted(paths, key=lambda file: natural_order(str(file))), folder


def site_files(source: Any) -> dict[str, Path] | None:
    """Return the files by site, if `source` is a folder, a pattern or a list of files."""
    if parts := parquet_parts(source):
        files, folder = parts
        nested = folder.suffix == ".parquet" or any(file.parent != folder for file in files)
        if nested or all(_PART_NAME.fullmatch(file.stem) for file in files):
            return None
    if isinstance(source, list | tuple):
        paths = [existing_file(each) for each in source]
    elif not isinstance(source, str | os.PathLike) or (path := Path(source).expanduser()).is_file():
        return None
    elif path.is_dir():
        paths = [
            file for file in path.iterdir() if _unpacked(file).suffix.lower() in _TABLE_SUFFIXES
        ]
    elif "*" in path.name:
        paths = list(path.parent.glob(path.name))
    else:
        return None
    paths = [path for path in paths if not path.name.lower().startswith(_NOT_SITES)]
    paths.sort(key=lambda path: natural_order(str(path)))
    if not paths:
        raise DataError(f"There are no tables in {source}. Check the path.")
    sites = [tidy(_unpacked(path).stem) for path in paths]
    if repeated := repeated_names(sites):
        raise DataError(f"Files are named for their sites, and {quoted(repeated)} has two files.")
    return dict(zip(sites, paths, strict=True))


def _unpacked(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in OPENERS else path
