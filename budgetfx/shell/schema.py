"""Every key, type and default of a verb, read off its signature and its settings classes."""

import dataclasses
import inspect
import re
from collections.abc import Mapping
from dataclasses import MISSING, dataclass
from difflib import get_close_matches
from pkgutil import resolve_name
from typing import Any, get_type_hints

import yaml

from budgetfx.data.catalog import DATASETS
from budgetfx.errors import SettingError
from budgetfx.shell import verbs
from budgetfx.shell.values import convert

MODELS = {
    "auto": None,
    "linear": "budgetfx.settings:Linear",
    "mlp": "budgetfx.settings:MLP",
    "set_network": "budgetfx.settings:SetNetwork",
    "set_kernel": "budgetfx.models.kernel_settings:SetKernel",
    "fourier": "budgetfx.models.kernel_settings:Fourier",
}
# In these groups the key `name` picks the class that the other keys belong to.
CLASSES: dict[str, Mapping[str, str | None]] = {"dataset": DATASETS, "model": MODELS}
REQUIRED = "???"


@dataclass(frozen=True)
class Setting:
    hint: Any
    default: Any = REQUIRED
    owner: type | None = None  # the class that it is a field of


def _sections(verb: str, values: Mapping[str, Any]) -> dict[str, type | None]:
    """Return the class behind each of the verb's arguments that has keys of its own."""
    sections = {}
    for name, parameter in inspect.signature(verbs.function(verb)).parameters.items():
        if name in CLASSES:
            path = CLASSES[name][values[f"{name}.name"]]
            sections[name] = resolve_name(path) if path else None
        elif dataclasses.is_dataclass(parameter.default):
            sections[name] = type(parameter.default)
    return sections


def settings(verb: str, values: Mapping[str, Any]) -> dict[str, Setting]:
    """Return the verb's settings by dotted key, for the dataset and model that `values` name."""
    found, sections = {}, _sections(verb, values)
    for name, parameter in inspect.signature(verbs.function(verb)).parameters.items():
        if name in CLASSES:
            found[f"{name}.name"] = Setting(str)
        if section := sections.get(name):
            hints = get_type_hints(section)
            for field in dataclasses.fields(section):
                setting = Setting(hints[field.name], _default(field), section)
                found[f"{name}.{field.name}"] = setting
        elif name not in (*CLASSES, "progress", "out"):
            has_default = parameter.default is not parameter.empty
            default = parameter.default if has_default else REQUIRED
            found[name] = Setting(type(default), default)
    return found | {"out": Setting(str | None, None)}


def _default(field: dataclasses.Field[Any]) -> Any:
    if field.default_factory is not MISSING:
        return field.default_factory()
    default = REQUIRED if field.default is MISSING else field.default
    return list(default) if isinstance(default, tuple) else default


def typed(verb: str, values: Mapping[str, Any]) -> dict[str, Any]:
    """Return every setting by dotted key: the given ones checked and converted, else defaults."""
    known = settings(verb, values)
    for key in values:
        if key not in known:
            raise SettingError(_unknown(verb, key, values, known))
    return {
        key: convert(key, values[key], setting.hint) if key in values else setting.default
        for key, setting in known.items()
    }


def _unknown(verb: str, key: str, values: Mapping[str, Any], known: Mapping[str, Any]) -> str:
    group, _, field = key.rpartition(".")
    choice = values.get(f"{group}.name") if group in CLASSES else None
    if choice == "auto":
        return f"{key} needs a chosen model; add one, such as model=mlp."
    # Compare the last parts alone: keys of one group look alike by their common start.
    siblings = [name for name in known if name.startswith(f"{group}.")]
    candidates = {name.rpartition(".")[2]: name for name in siblings or known}
    if not siblings:
        candidates |= {name.partition(".")[0]: name.partition(".")[0] for name in known}
    near = get_close_matches(field, candidates, n=1, cutoff=0.6)
    owner = f"{group}={choice}" if choice else verb
    command = f"budgetfx {verb} {owner}" if choice else f"budgetfx {verb}"
    advice = f"Did you mean {candidates[near[0]]}?" if near else f"See `{command} --help`."
    return f"{key} is not a setting of {owner}. {advice}"


def nest(flat: Mapping[str, Any]) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for key, value in flat.items():
        group, _, field = key.rpartition(".")
        (nested.setdefault(group, {}) if group else nested)[field] = value
    return nested


def arguments(verb: str, flat: Mapping[str, Any]) -> dict[str, Any]:
    """Return the verb's arguments, but for `out` and `progress`."""
    if missing := [key for key, value in flat.items() if value == REQUIRED]:
        raise SettingError(f"`{verb}` needs {' and '.join(f'{key}=...' for key in missing)}")
    built = nest({key: value for key, value in flat.items() if key != "out"})
    for name, section in _sections(verb, flat).items():
        fields = built.get(name, {})
        if name in CLASSES:
            del fields["name"]
        built[name] = section(**fields) if section else None
    return built


def as_yaml(verb: str, flat: Mapping[str, Any]) -> str:
    """Return a job file that holds these settings, with the comments from their classes."""
    known, lines, last_group = settings(verb, flat), [], ""
    for key, value in flat.items():
        group, _, field = key.rpartition(".")
        if group not in ("", last_group):
            owners = (known[name].owner for name in known if name.startswith(f"{group}."))
            about = inspect.getdoc(next(filter(None, owners), None)) or ""
            lines.append(f"{group}:" + (f"  # {about.splitlines()[0]}" if about else ""))
        text = yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, width=10**6)
        text = REQUIRED if value == REQUIRED else text.strip()[1:-1]
        lines.append(f"{'  ' * bool(group)}{field}: {text}{_comment(known[key].owner, field)}")
        last_group = group
    return "\n".join(lines)


def _comment(owner: type | None, field: str) -> str:
    for base in filter(dataclasses.is_dataclass, owner.__mro__ if owner else ()):
        pattern = rf"^    {field}: (?:.*= \(\n)?.*?(  # .*)$"
        if found := re.search(pattern, inspect.getsource(base), re.MULTILINE):
            return found[1]
    return ""
