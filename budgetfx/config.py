"""From the words after a verb to typed settings: conf/, then a job file, then key=value."""

import itertools
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, cast

import hydra
import yaml
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from budgetfx.errors import SettingError, suggest
from budgetfx.results.store import flatten
from budgetfx.shell import schema
from budgetfx.shell.values import COLUMN_KEYS, Typed, split

SWEEP_FUNCTION = re.compile(r"(range|choice|sort)\(.*\)")


@dataclass(frozen=True)
class Request:
    """What was asked for, before any value has a type."""

    verb: str
    values: dict[str, Any]  # by dotted key
    launcher: list[str]  # overrides of Hydra's launcher, in Hydra's own grammar


class _JobLoader(yaml.BaseLoader):
    """Reads every value but null as text, so that a column called NO or 1e3 keeps its name."""


_JobLoader.add_implicit_resolver("tag:yaml.org,2002:null", re.compile(r"^(null|~|)$"), None)
_JobLoader.add_constructor("tag:yaml.org,2002:null", lambda loader, node: None)


@contextmanager
def conf() -> Iterator[None]:
    with hydra.initialize_config_module("budgetfx.conf", "budgetfx", version_base="1.3"):
        yield


@cache
def groups(verb: str) -> dict[str, list[str]]:
    """Return the options of each config group that the verb has."""
    with conf():
        loader = GlobalHydra.instance().config_loader()
        chosen = hydra.compose(verb, return_hydra_config=True).hydra.runtime.choices
        names = [name for name in chosen if not name.startswith("hydra/")]
        return {name: loader.get_group_options(name) for name in reversed(names)}


@cache
def _compose(verb: str, choices: tuple[str, ...]) -> dict[str, Any]:
    with conf():
        composed = OmegaConf.to_container(hydra.compose(verb, list(choices)))
    return flatten(cast(dict[str, Any], composed))


def parse(verb: str, words: Sequence[str]) -> Request:
    """Read job files and key=value words. Those on the command line win over a file's."""
    from_files: dict[str, Any] = {}
    typed: dict[str, Any] = {}
    launcher = []
    for word in words:
        key, equals, text = word.partition("=")
        key = key.lstrip("+")
        if key.startswith(("hydra/launcher", "hydra.launcher.")):
            launcher.append(word)
        elif key.startswith(("hydra/", "hydra.")):
            raise SettingError(
                f"Of Hydra's own keys only the launcher's apply, not {key}; use out=."
            )
        elif equals and re.fullmatch(r"[\w.-]+", key):
            typed[_group_key(key)] = Typed(text)
        elif word.lower().endswith((".yaml", ".yml")):
            from_files |= {_group_key(key): value for key, value in _read_job(word).items()}
        else:
            raise SettingError(
                f"{word!r} is neither key=value nor a .yaml file. Quote a word that holds spaces, "
                "as in 'dataset.target=wind speed'."
            )
    return Request(verb, from_files | typed, launcher)


def _group_key(key: str) -> str:
    return key.removesuffix(".name") if key.removesuffix(".name") in schema.CLASSES else key


def _read_job(name: str) -> dict[str, Any]:
    try:
        job = yaml.load(Path(name).expanduser().read_bytes(), _JobLoader)
    except OSError as error:
        raise SettingError(f"Cannot read {name}: {error.strerror}.") from error
    except yaml.YAMLError as error:
        raise SettingError(f"{name} is not valid YAML: {error}") from error
    if not isinstance(job, dict):
        raise SettingError(f"{name} must hold keys and values; see what --cfg prints.")
    return flatten(job)


def expand(request: Request) -> list[tuple[str, Request]]:
    """Return a sweep's jobs, each with a label that gives its swept values."""
    swept = {
        key: options
        for key, text in request.values.items()
        if isinstance(text, Typed) and key != "out" and (options := _options(key, text)) != [text]
    }
    jobs = []
    for combination in itertools.product(*swept.values()):
        chosen = dict(zip(swept, map(Typed, combination), strict=True))
        label = " ".join(f"{key}={text}" for key, text in chosen.items()) or request.verb
        jobs.append((label, Request(request.verb, request.values | chosen, request.launcher)))
    return jobs


def _options(key: str, text: str) -> list[str]:
    if not SWEEP_FUNCTION.fullmatch(text):
        return split(text)
    try:
        options = list(OverridesParser.create().parse_override(f"x={text}").sweep_string_iterator())
    except HydraException as error:
        raise SettingError(f"{key}={text} is not a sweep, such as range(0,10) or 1,2,5.") from error
    if not options:
        raise SettingError(f"{key}={text} holds no value to sweep over.")
    return options


def resolve(request: Request) -> dict[str, Any]:
    """Return every setting of one job by dotted key, typed and checked against the schema."""
    verb, values, choices = request.verb, dict(request.values), []
    for group, options in groups(verb).items():
        if (choice := values.pop(group, None)) is None:
            continue
        if choice not in options:
            advice = "To sweep, add -m." if "," in choice else suggest(str(choice), options)
            raise SettingError(f"{group}={choice} is not known. {advice}")
        choices.append(f"{group}={choice}")
    values = _compose(verb, tuple(choices)) | values
    pending = {
        key: str(value)
        for key, value in values.items()
        if isinstance(value, str) and "${" in value and not COLUMN_KEYS.fullmatch(key)
    }
    if pending:
        known = schema.typed(verb, {key: values[key] for key in values if key not in pending})
        values |= _interpolate(known, pending)
    return schema.typed(verb, values)


def _interpolate(known: dict[str, Any], pending: dict[str, str]) -> dict[str, Any]:
    """Fill in references such as ${seed} and ${oc.env:NAME}."""
    plain = {key: value for key, value in known.items() if "${" not in str(value)}
    try:
        config = OmegaConf.create(schema.nest(plain | pending))
        return {key: OmegaConf.select(config, key) for key in pending}
    except OmegaConfBaseException as error:
        cause = str(error).splitlines()[0]
        raise SettingError(f"Cannot fill in {', '.join(pending)}: {cause}") from error
