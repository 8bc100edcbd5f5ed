"""A verb's structured config, read off its signature and its settings classes."""

import copy
import inspect
import sys
from collections.abc import Mapping
from dataclasses import MISSING, field, fields, is_dataclass, make_dataclass
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import Any, cast, get_type_hints

import hydra
from hydra.utils import get_object, instantiate
from omegaconf import OmegaConf

import budgetfx
from budgetfx.core.errors import SettingError
from budgetfx.experiments import verbs

REQUIRED = "???"
CHOSEN = ("dataset", "model", "loss")  # in these groups, `_target_` names the class
PLAIN = [hint for kind in (bool, int, float, str) for hint in (kind, kind | None)]


class Schema:
    """The keys, types and defaults of a verb, given the classes that have been chosen."""

    def __init__(self, verb: str, targets: Mapping[str, str | None]) -> None:
        self.verb, self.targets = verb, targets
        self.hints: dict[str, Any] = {"out": str | None}  # by dotted key
        self.node: dict[str, Any] = {"out": None}
        for name, parameter in inspect.signature(verbs.function(verb)).parameters.items():
            default = REQUIRED if parameter.default is parameter.empty else parameter.default
            if name in CHOSEN:
                self._section(name, _built_in(targets.get(name)))
            elif is_dataclass(default):
                self._section(name, type(default))
            elif name not in ("progress", "out"):
                self.hints[name] = hint = Any if default is None else type(default)
                self.node[name] = _structured(name, {name: (hint, default)})._get_node(name)

    def _section(self, group: str, owner: Any) -> None:
        if owner is None:
            return
        hints = get_type_hints(owner)
        own = {f.name: (hints[f.name], _default(f)) for f in fields(owner)}
        self.hints |= {f"{group}.{name}": hint for name, (hint, _) in own.items()}
        chosen = {"_target_": (str, self.targets[group])} if group in CHOSEN else {}
        self.node[group] = _structured(owner.__name__, chosen | own)

    def require_known(self, key: str) -> None:
        """Keys under a user's own `_target_` are theirs to name."""
        group, _, rest = key.partition(".")
        own = group in CHOSEN and self.targets.get(group) and group not in self.node
        inside = rest.partition(".")[0]
        if (
            own
            or key in CHOSEN
            or rest == "_target_"
            or key in self.hints
            or f"{group}.{inside}" in self.hints
        ):
            return
        if group in CHOSEN and group in self.targets and not self.targets[group]:
            example = "mlp" if group == "model" else "pinball"
            raise SettingError(f"{key} needs a chosen {group}; add one, such as {group}={example}.")
        # Compare the last parts alone: keys of one group look alike by their common start.
        siblings = [name for name in self.hints if name.startswith(f"{group}.")]
        candidates = {name.rpartition(".")[2]: name for name in siblings or self.hints}
        candidates |= {} if siblings else {name: name for name in self.node}
        near = get_close_matches(rest or group, candidates, n=1, cutoff=0.6)
        chosen = _built_in(self.targets.get(group))
        owner = f"{group}={chosen.name}" if chosen else self.verb
        command = f"budgetfx {self.verb} {owner}" if chosen else f"budgetfx {self.verb}"
        advice = f"Did you mean {candidates[near[0]]}?" if near else f"See `{command} --help`."
        raise SettingError(f"{key} is not a setting of {owner}. {advice}")


def _default(field: Any) -> Any:
    if field.default_factory is not MISSING:
        return field.default_factory()
    return REQUIRED if field.default is MISSING else field.default


def _structured(name: str, own: Mapping[str, tuple[Any, Any]]) -> Any:
    """OmegaConf has no unions of containers, so such a field is checked by `quoting` alone."""
    specs = [
        (key, hint if hint in PLAIN else Any, field(default_factory=partial(copy.copy, default)))
        for key, (hint, default) in own.items()
    ]
    node = OmegaConf.structured(make_dataclass(name, specs)())
    OmegaConf.set_struct(node, False)  # so that ~key can take one away
    return node


def _built_in(target: str | None) -> Any:
    module, _, name = (target or "").partition(".")
    return getattr(budgetfx, name, None) if module == "budgetfx" and name in dir(budgetfx) else None


def build_arguments(verb: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the verb's arguments as objects, from settings in which nothing is left to fill in."""
    built = {}
    for name, parameter in inspect.signature(verbs.function(verb)).parameters.items():
        if name in settings and name != "out":
            built[name] = _built(settings[name], settings.get("seed", 0))
            if is_dataclass(parameter.default) and name not in CHOSEN:
                built[name] = cast(Any, type(parameter.default))(**built[name])
    return built


def _built(node: Any, seed: int) -> Any:
    if isinstance(node, list):
        return [_built(item, seed) for item in node]
    if not isinstance(node, dict):
        return node
    target = node.get("_target_")
    if target and not _built_in(target):
        return _users_own(node, seed)
    own = {key: _built(value, seed) for key, value in node.items() if key != "_target_"}
    if target:  # not by `instantiate`, which would read a column called ${price} as a reference
        return _built_in(target)(**own)
    return None if "_target_" in node else own


def _users_own(node: dict[str, Any], seed: int) -> Any:
    if str(Path.cwd()) not in sys.path:  # as a script finds the modules beside it
        sys.path.append(str(Path.cwd()))
    try:
        get_object(node["_target_"])
        if "torch" in sys.modules:  # a module draws its first weights as it is made
            sys.modules["torch"].manual_seed(seed)
        return instantiate(node, _convert_="all")
    except (ImportError, ValueError, hydra.errors.HydraException) as error:
        cause = error.__cause__ or error
        raise SettingError(f"Cannot make {node['_target_']}: {cause}") from error
