"""Hydra composes each job: the schema, conf/, the user's own files, and then key=value."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, cast

import hydra
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.plugins import Plugins
from hydra.errors import HydraException
from hydra.plugins.search_path_plugin import SearchPathPlugin
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from budgetfx.cli.job_file import JobFiles, find_config
from budgetfx.cli.quoting import convert, for_hydra, split
from budgetfx.cli.schema import CHOSEN, Schema
from budgetfx.core.errors import SettingError, suggest
from budgetfx.core.nesting import dotted, nested
from budgetfx.experiments.verbs import VERBS

PRIMARY = "budgetfx_job"
WORD = re.compile(r"(\+{0,2}|~)([\w./@-]+)(?:=(.*))?", re.DOTALL)
SWEEP_FUNCTION = re.compile(r"(range|choice|sort|glob|shuffle)\(.*\)")
FOLDER_KEYS = ("hydra.run.dir", "hydra.sweep.dir")
HYDRA_KEYS = re.compile(
    r"hydra[./](launcher|run\.dir|sweep\.dir|searchpath|mode|sweeper\.params|job\.name)(\..*)?"
)


class UsersFolders(SearchPathPlugin):
    """Adds --config-dir and the folders of job files."""

    folders: ClassVar[list[Path]] = []

    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        for folder in self.folders:
            search_path.append("user", f"file://{folder.absolute()}")


Plugins.instance().register(UsersFolders)


@contextmanager
def conf() -> Iterator[Any]:
    """Yield Hydra's config loader, and make its errors one line."""
    try:
        with hydra.initialize_config_module("budgetfx.conf", "budgetfx", version_base="1.3"):
            yield GlobalHydra.instance().config_loader()
    except (HydraException, OmegaConfBaseException) as error:
        causes = (str(one).strip().split("\n\n")[0] for one in (error, error.__cause__) if one)
        text = ": ".join(filter(None, causes)).split("reference_type")[0].split("object_type")[0]
        raise SettingError(text.replace(f"In '{PRIMARY}': ", "")) from error


class Word(NamedTuple):
    prefix: str  # Hydra's +, ++ or ~
    key: str
    text: str | None

    def __str__(self) -> str:
        return f"{self.prefix}{self.key}" + ("" if self.text is None else f"={self.text}")


class Composed(NamedTuple):
    label: str  # its swept values
    config: DictConfig  # with Hydra's own node
    overrides: list[str]  # which give it from PRIMARY, until another job is composed


class Request:
    """The words after a verb."""

    def __init__(
        self, verb: str, words: Sequence[str], folders: Sequence[Path] = (), name: str | None = None
    ) -> None:
        self.verb, self.files, self.words = verb, JobFiles(), list[Word]()
        paths = [
            Path(w).expanduser() for w in words if "=" not in w and w.endswith((".yaml", ".yml"))
        ]
        if name not in (None, verb):
            if not (found := find_config(str(name), [*folders, Path()])):
                raise SettingError(f"There is no config {name}; give its folder with --config-dir.")
            paths.insert(0, found)
        UsersFolders.folders = [*folders, *(path.parent for path in paths)]
        for path in paths:
            self.files.add(path, folders)
        for word in words:
            if (parts := WORD.fullmatch(word)) and (parts[3] is not None or parts[1] == "~"):
                self.words.append(Word(parts[1], _group_key(parts[2]), parts[3]))
            elif Path(word).expanduser() not in paths:
                raise SettingError(
                    f"{word!r} is neither key=value nor a .yaml file. Quote a word that holds "
                    "spaces, as in 'dataset.target=wind speed'."
                )
        self._groups_alone: dict[str, DictConfig] = {}

    def jobs(self, *, sweep: bool = False) -> list[Composed]:
        with conf() as loader:
            first = self._compose(loader, self._combinations(loader, self.words, sweep)[0])
            if not sweep and str(first.config.hydra.mode) != "RunMode.MULTIRUN":
                return [first]
            params = first.config.hydra.sweeper.params or {}
            words = [Word("", key.lstrip("+"), str(text)) for key, text in params.items()]
            combinations = self._combinations(loader, [*words, *self.words], True)
            if not words:
                return [first, *(self._compose(loader, one) for one in combinations[1:])]
            return [self._compose(loader, one) for one in combinations]

    def _combinations(
        self, loader: Any, words: Sequence[Word], sweep: bool
    ) -> list[tuple[str, list[Word]]]:
        latest = {word.key: word for word in words}.values()
        options = [_sweep(loader, word) if sweep else [word] for word in latest]
        swept = [own != [word] for own, word in zip(options, latest, strict=True)]
        return [
            (" ".join(map(str, itertools.compress(one, swept))) or self.verb, list(one))
            for one in product(*options)
        ]

    def _compose(self, loader: Any, combination: tuple[str, list[Word]]) -> Composed:
        label, words = combination
        choices = [word for word in words if _is_group(loader, word.key)]
        words = [word for word in words if word not in choices]
        values = {_group_key(key): value for key, value in self.files.values.items()}
        for choice in choices:  # the command line's choice wins over a file's
            _require_option(loader, choice.key, choice.text)
            for key in ("._target_", ".method", ".name"):
                values.pop(choice.key + key, None)
        picked = {key: values.pop(key) for key in list(values) if _is_group(loader, key)}
        for key, option in picked.items():
            _require_option(loader, key, option)
        # A class that is named outright takes the place of its group's file.
        given = values | {word.key: word.text for word in words}
        named = {group: given[key] for group in CHOSEN if (key := f"{group}._target_") in given}
        dropped = named.keys() & _groups_of(self.verb) if named else ()
        defaults = self._defaults(picked | dict.fromkeys(dropped))
        overrides = [str(word) for word in choices if word.key not in named]

        search = {key: value for key, value in values.items() if key == "hydra.searchpath"}
        if (key := repr([defaults, overrides])) not in self._groups_alone:
            self._groups_alone[key] = _composed(defaults, search, overrides)
        alone = cast(dict[str, Any], OmegaConf.to_container(self._groups_alone[key]))
        targets = {
            group: (alone[group] or {}).get("_target_") for group in CHOSEN if group in alone
        }
        schema = Schema(self.verb, targets | named)
        given = dotted({key: alone[key] for key in alone if key != "hydra"}) | given
        for key in given:
            if key.startswith(("hydra.", "hydra/")) and not HYDRA_KEYS.fullmatch(key):
                raise SettingError(f"{key} does not apply, as budgetfx writes its own folders.")
            # A key of the user's own is welcome if another refers to it.
            if not key.startswith("hydra") and f"${{{key.partition('.')[0]}" not in str(given):
                schema.require_known(key)

        hints = schema.hints | dict.fromkeys(FOLDER_KEYS, str)
        for key in values.keys() & hints:
            if not isinstance(values[key], list) or dict not in map(type, values[key]):
                values[key] = convert(key, self.files.texts[key], hints[key])
        for word in words:
            if word.text is not None and word.key in hints and word.prefix != "~":
                word = Word("++", word.key, for_hydra(word.key, word.text, hints[word.key]))
            elif word.key.partition(".")[0] in named and not word.prefix:
                word = word._replace(prefix="++")
            overrides.append(str(word))
        ConfigStore.instance().store("budgetfx_schema", schema.node)
        return Composed(
            label, _composed(["budgetfx_schema", *defaults], values, overrides), overrides
        )

    def _defaults(self, picked: Mapping[str, Any]) -> list[Any]:
        """The verb's config, with the choices of job files on top."""
        plain, chosen = [self.verb], dict[str, Any]()
        for entry in self.files.defaults:
            if isinstance(entry, dict):
                chosen |= {re.sub(r"^(override )?/?", "", key): entry[key] for key in entry}
            elif entry not in VERBS:
                plain.append(entry)
        chosen |= picked
        own = (*CHOSEN, "budget", "optimizer", "experiment", "hydra/launcher")
        added = [{key: option} for key, option in chosen.items() if key not in own]
        return [
            *plain,
            *added,
            "_self_",
            *({f"override {k}": chosen[k]} for k in own if k in chosen),
        ]


def _composed(defaults: list[Any], values: Mapping[str, Any], overrides: list[str]) -> DictConfig:
    ConfigStore.instance().store(PRIMARY, {"defaults": defaults, **nested(values)})
    return hydra.compose(PRIMARY, overrides, return_hydra_config=True)


def _groups_of(verb: str) -> set[str]:
    return set(hydra.compose(verb, return_hydra_config=True).hydra.runtime.choices)


def _group_key(key: str) -> str:
    """`dataset: {name: table}` chooses that option."""
    return key.removesuffix(".name") if key.removesuffix(".name") in CHOSEN else key


def _is_group(loader: Any, key: str) -> bool:
    return "." not in key and bool(loader.get_group_options(key.partition("@")[0]))


def _require_option(loader: Any, group: str, option: Any) -> None:
    options = loader.get_group_options(group.partition("@")[0])
    if option not in (None, "null", *options):
        advice = "To sweep, add -m." if "," in str(option) else suggest(str(option), options)
        if group == "hydra/launcher" and (extra := option.partition("_")[0]) in ("ray", "submitit"):
            advice = f"In a clone of budgetfx, run pip install '.[{extra}]'."
        raise SettingError(f"{group}={option} is not known. {advice}")


def _sweep(loader: Any, word: Word) -> list[Word]:
    if word.text is None or word.key in ("out", *FOLDER_KEYS):
        return [word]
    texts = split(word.text)
    if SWEEP_FUNCTION.fullmatch(word.text):
        # Hydra sorts a range by making another, which can hold other values; so sort the values.
        if inner := re.fullmatch(r"sort\((range\(.*?\))(.*)\)", word.text):
            listed = ",".join(str(one.text) for one in _sweep(loader, word._replace(text=inner[1])))
            word = word._replace(text=f"sort(choice({listed}){inner[2]})")
        texts = list(
            OverridesParser.create(loader).parse_overrides([str(word)])[0].sweep_string_iterator()
        )
    if not texts:
        raise SettingError(f"{word} holds no value to sweep over.")
    return [word._replace(text=text) for text in texts]


def resolved(job: Composed, *, complete: bool = True) -> dict[str, Any]:
    """Return a job's settings with every reference filled in, and its folder under `out`."""
    with conf():
        HydraConfig.instance().set_config(job.config)
        own = OmegaConf.masked_copy(job.config, [str(key) for key in job.config if key != "hydra"])
        if complete and (missing := sorted(OmegaConf.missing_keys(own))):
            raise SettingError(f"This needs {' and '.join(f'{key}=...' for key in missing)}")
        return cast(dict[str, Any], OmegaConf.to_container(own, resolve=True))


def hydra_folder(job: Composed, *, sweep: bool) -> str | None:
    """Return the folder that Hydra's own key names, if it is set."""
    with conf():
        HydraConfig.instance().set_config(job.config)
        return str(OmegaConf.select(job.config, FOLDER_KEYS[sweep])) or None
