"""Tables as CSV that a spreadsheet reads as data, and summaries as strict JSON."""

import json
import os
from typing import Any

import numpy as np
import pandas as pd

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def _as_text(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell


def to_csv(table: pd.DataFrame) -> bytes:
    """Return CSV in which text that a spreadsheet would run has a leading apostrophe."""
    safe = table.copy(deep=False)
    for name in table.select_dtypes(exclude=["number", "bool"]):
        safe[name] = table[name].map(_as_text)
    # CRLF, as in RFC 4180, also makes the writer quote a cell that holds a bare CR.
    text = safe.rename(columns=_as_text).to_csv(index=False, lineterminator="\r\n")
    # Excel reads UTF-8 only after a byte-order mark, which ASCII does not need.
    return text.encode("ascii" if text.isascii() else "utf-8-sig")


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    raise TypeError(f"A {type(value).__name__} cannot be saved with a run.")


def to_json(value: Any, *, sort_keys: bool = False) -> str:
    """Return JSON as Python reads it, with Infinity and NaN kept."""
    return json.dumps(value, default=_plain, sort_keys=sort_keys)


def to_strict_json(value: Any) -> bytes:
    """Return JSON that any parser reads: a number that is not finite becomes null."""
    finite = json.loads(to_json(value), parse_constant=lambda _: None)
    return json.dumps(finite, indent=2, allow_nan=False).encode() + b"\n"
