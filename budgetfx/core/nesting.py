"""Nested dictionaries, and the same under dotted keys."""

from collections.abc import Mapping
from typing import Any


def dotted(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        inner = isinstance(value, dict)
        flat |= dotted(value, f"{prefix}{key}.") if inner else {f"{prefix}{key}": value}
    return flat


def nested(flat: Mapping[str, Any]) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for path, value in flat.items():
        *groups, key = path.split(".")
        branch = tree
        for group in groups:
            if not isinstance(branch.get(group), dict):
                branch[group] = {}
            branch = branch[group]
        branch[key] = value
    return tree
