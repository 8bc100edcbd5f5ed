"""A job in a YAML file, as the parts of a config for Hydra to compose."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

import yaml
from omegaconf import OmegaConf

from budgetfx.core.errors import SettingError
from budgetfx.core.nesting import dotted


class _TextLoader(yaml.BaseLoader):
    """Reads every value but null as text, so that a column called NO or 1e3 keeps its name."""


_TextLoader.add_implicit_resolver("tag:yaml.org,2002:null", re.compile(r"^(null|~|)$"), None)
_TextLoader.add_constructor("tag:yaml.org,2002:null", lambda loader, node: None)


@dataclass
class JobFiles:
    """What some files say together, by dotted key. A later one wins."""

    defaults: list[Any] = field(default_factory=list)
    values: dict[str, Any] = field(default_factory=dict)  # as YAML types them
    texts: dict[str, Any] = field(default_factory=dict)  # as written

    def add(self, path: Path, folders: Sequence[Path], within: Sequence[Path] = ()) -> None:
        """Take in a file, and the other job files that its defaults list names."""
        try:
            text = path.read_text("utf-8-sig")
            texts = yaml.load(text, _TextLoader)
            if not isinstance(texts, dict) or path in within:
                raise SettingError(f"{path} must hold keys and values; see what --cfg prints.")
            values = cast(dict[str, Any], OmegaConf.to_container(OmegaConf.create(text)))
        except OSError as error:
            raise SettingError(f"Cannot read {path}: {error.strerror}.") from error
        except (yaml.YAMLError, UnicodeError) as error:
            raise SettingError(f"{path} is not valid YAML in UTF-8: {error}") from error
        entries = values.pop("defaults", None) or []
        for entry in [*entries, *["_self_"] * ("_self_" not in entries)]:
            if entry == "_self_":
                self.values |= dotted(values)
                self.texts |= dotted(texts)
            elif isinstance(entry, str) and (other := find_config(entry, [path.parent, *folders])):
                self.add(other, folders, [*within, path])
            else:
                self.defaults.append(entry)


def find_config(name: str, folders: Iterable[Path]) -> Path | None:
    paths = (folder / f"{name}{end}" for folder in folders for end in ("", ".yaml", ".yml"))
    return next((path for path in paths if path.is_file()), None)
