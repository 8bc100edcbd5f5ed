"""Values as people type them. The setting's type says how its text is read.

Hydra's own grammar guesses the type from the text, and rejects much that paths and column
names hold, so it never sees a user's value.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

from budgetfx.errors import SettingError

# These name columns, and a column may be called null.
COLUMN_KEYS = re.compile(
    r"dataset\.(target|ignore|keep|bag|context|features|categorical|time|site|value)"
)
BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
KINDS = {bool: "true or false", int: "a whole number", float: "a number"}


class Typed(str):
    """Text from the command line, in which quotes, brackets and null still have a meaning."""


def split(text: str) -> list[str]:
    """Split at commas, but not inside brackets, parentheses or a quoted item."""
    items, start, depth, place = [], 0, 0, 0
    while place < len(text):
        at_item_start = place == start or text[place - 1] in "[,"
        if at_item_start and (quoted := re.match(r"""\s*("[^"]*"|'[^']*')""", text[place:])):
            place += quoted.end()
            continue
        depth = max(0, depth + (text[place] in "[(") - (text[place] in ")]"))
        if text[place] == "," and depth == 0:
            items.append(text[start:place].strip())
            start = place + 1
        place += 1
    return [*items, text[start:].strip()]


def _unquote(text: str) -> str:
    return text[1:-1] if re.fullmatch(r""""[^"]*"|'[^']*'""", text) else str(text)


def convert(key: str, value: Any, hint: Any) -> Any:
    """Return `value` as the type that `hint` names, or say what `key` needs."""
    options = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
    if Any in options:
        options = (str, list[str], NoneType)
    lists = [option for option in options if get_origin(option) in (list, tuple, Sequence)]
    scalars = [kind for kind in (bool, int, float, str) if kind in options]
    if isinstance(value, Typed):
        value = _read(key, value, bool(lists), NoneType in options)
    if value is None and NoneType in options:
        return None
    if isinstance(value, list) and lists:
        return [convert(key, item, get_args(lists[0])[0]) for item in value]
    if value is not None and not isinstance(value, list | dict):
        for kind in scalars:
            with suppress(ValueError, KeyError):
                return _scalar(str(value), kind)
        if lists:
            return convert(key, [value], lists[0])
    wanted = " or ".join(KINDS.get(kind, "text") for kind in scalars) or "a list"
    advice = " To sweep over several values, add -m." if "," in str(value) else ""
    raise SettingError(f"{key} needs {wanted}, not {value!r}.{advice}")


def _read(key: str, text: str, may_be_list: bool, may_be_none: bool) -> Any:
    if may_be_none and (not text or (text == "null" and not COLUMN_KEYS.fullmatch(key))):
        return None
    if may_be_list and text.startswith("[") and text.endswith("]"):
        return [_unquote(item) for item in split(text[1:-1]) if item]
    return _unquote(text)


def _scalar(text: str, kind: type) -> Any:
    if kind is bool:
        return BOOLEANS[text.lower()]
    if kind is int and not text.isdecimal() and float(text).is_integer():
        return int(float(text))  # 1e6
    return kind(text)
