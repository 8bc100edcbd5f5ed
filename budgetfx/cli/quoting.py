"""Values as people type them, made into what Hydra's grammar takes.

That grammar guesses a type from the text, and rejects much that paths and column names hold. So
here the setting's type says how its text is read, and text reaches Hydra in quotes.
"""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from types import NoneType, UnionType
from typing import Any, Union, cast, get_args, get_origin

from hydra.core.override_parser.types import Quote, QuotedString

from budgetfx.core.errors import SettingError

# These name columns, and a column may be called null or ${price}.
COLUMN_KEYS = re.compile(
    r"dataset\.(target|ignore|keep|bag|context|features|categorical|time|site|group|domain|unit|instrument|reference|value)"
)
BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


def split(text: str) -> list[str]:
    """Split at commas, but not inside brackets, parentheses or a quoted item."""
    items, start, depth, place = [], 0, 0, 0
    while place < len(text):
        at_item_start = place == start or text[place - 1] in "[,"
        if at_item_start and (quoted := re.match(r"""\s*("[^"]*"|'[^']*')""", text[place:])):
            place += quoted.end()
            continue
        depth = max(0, depth + (text[place] in "[({") - (text[place] in "})]"))
        if text[place] == "," and depth == 0:
            items.append(text[start:place].strip())
            start = place + 1
        place += 1
    return [*items, text[start:].strip()]


def for_hydra(key: str, text: str, hint: Any) -> str:
    """Return text from the command line as a literal of Hydra's."""
    options, value = _options(hint), cast(Any, _unquote(text))
    if NoneType in options and (not text or (text == "null" and not COLUMN_KEYS.fullmatch(key))):
        value = None
    elif _item_hint(options) and text.startswith("[") and text.endswith("]"):
        value = [_unquote(item) for item in split(text[1:-1]) if item]
    return literal(convert(key, value, hint))


def literal(value: Any) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(literal, value))}]"
    if isinstance(value, str):
        return QuotedString(value, Quote.single).with_quotes()
    return "null" if value is None else str(value)


def convert(key: str, value: Any, hint: Any) -> Any:
    """Return text, a list of it or None as the type that `hint` names, or say what `key` needs."""
    options = _options(hint)
    item, kinds = _item_hint(options), [kind for kind in KINDS if kind in options]
    if value is None and NoneType in options:
        return None
    if isinstance(value, list) and item:
        return [convert(key, each, item) for each in value]
    if isinstance(value, str):
        if "${" in value or value == "???":  # Hydra fills it in, and the schema types it
            return re.sub(r"(?<!\\)\$\{", r"\\${", value) if COLUMN_KEYS.fullmatch(key) else value
        for kind in kinds:
            with suppress(ValueError, KeyError):
                return _scalar(value, kind)
        if item:
            return [convert(key, value, item)]
    wanted = " or ".join(map(KINDS.__getitem__, kinds)) or "a list"
    advice = " To sweep over several values, add -m." if "," in str(value) else ""
    raise SettingError(f"{key} needs {wanted}, not {value!r}.{advice}")


def _options(hint: Any) -> tuple[Any, ...]:
    options = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
    return (str, list[str], NoneType) if Any in options else options


def _item_hint(options: Iterable[Any]) -> Any:
    return next((get_args(one)[0] for one in options if get_origin(one) in (list, Sequence)), None)


def _unquote(text: str) -> str:
    return text[1:-1] if re.fullmatch(r""""[^"]*"|'[^']*'""", text) else text


def _scalar(text: str, kind: type) -> Any:
    if kind is bool:
        return BOOLEANS[text.lower()]
    if kind is int and not text.isdecimal() and float(text).is_integer():
        return int(float(text))  # 1e6
    return kind(text)
