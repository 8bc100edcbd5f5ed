"""Where data come from: finding the files, and naming them in messages."""

import os
from pathlib import Path
from typing import Any

from budgetfx.core.errors import DataError, suggest
from budgetfx.core.names import quoted, tidy
from budgetfx.files.delimited import OPENERS
from budgetfx.files.layout import repeated_names

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".data", ".xlsx", ".parquet", ".npz", ".h5")
_NOT_SITES = (".", "~$", "readme", "contexts.")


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


def site_files(source: Any) -> dict[str, Path] | None:
    """Return the files by site, if `source` is a folder, a pattern or a list of files."""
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
    paths = sorted(path for path in paths if not path.name.lower().startswith(_NOT_SITES))
    if not paths:
        raise DataError(f"There are no tables in {source}. Check the path.")
    sites = [tidy(_unpacked(path).stem) for path in paths]
    if repeated := repeated_names(sites):
        raise DataError(f"Files are named for their sites, and {quoted(repeated)} has two files.")
    return dict(zip(sites, paths, strict=True))


def _unpacked(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in OPENERS else path
