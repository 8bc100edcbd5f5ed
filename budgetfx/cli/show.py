"""What the command line prints in place of running: help, configs and Hydra's own reports."""

import logging
import os
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from textwrap import indent
from typing import Any, cast
from unittest.mock import patch

import hydra
from omegaconf import OmegaConf

from budgetfx.cli.compose import Composed, UsersFolders, conf, resolved
from budgetfx.cli.job_file import find_config
from budgetfx.display.wording import printable
from budgetfx.experiments.verbs import VERBS


def print_keys(verb: str, job: Composed) -> None:
    """Print the options of each group, and the files that hold the chosen ones' keys."""
    choices = {g: c for g, c in job.config.hydra.runtime.choices.items() if "hydra/" not in g}
    folders = [Path(str(files("budgetfx.conf"))), *UsersFolders.folders]
    if choices:
        print("groups (choose with group=option, then see its keys with --help):")
        with conf() as loader:
            for group in reversed(choices):
                print(f"  {group:12}{', '.join(loader.get_group_options(group))}")
    print("\nkeys and their defaults (set with group.key=value; ??? must be given):")
    for group, option in reversed(choices.items()):
        if path := find_config(f"{group}/{option}", folders):
            print(f"{group}:\n{indent(path.read_text('utf-8'), '  ')}")
    for name in dict.fromkeys(
        [verb, *["train"] * ("budget" in choices), *["new_data"] * ("data" in job.config)]
    ):
        print((folders[0] / f"{name}.yaml").read_text("utf-8").partition("\n\n")[2])


def print_configs(jobs: Sequence[Composed], part: str, package: str | None, resolve: bool) -> None:
    for job in jobs:
        whole = cast(dict[str, Any], OmegaConf.to_container(job.config))
        if resolve:
            whole |= resolved(job, complete=False)
        wanted = {"job": {False}, "hydra": {True}, "all": {False, True}}[part]
        shown = OmegaConf.create({k: v for k, v in whole.items() if (k == "hydra") in wanted})
        heading = f"--- # {printable(job.label)}\n" if len(jobs) > 1 else ""
        shown = OmegaConf.select(shown, package, default={}) if package else shown
        print(heading + OmegaConf.to_yaml(shown), end="")


def ask_hydra(config_name: str, words: Sequence[str]) -> None:
    """Let Hydra answer one of its own flags."""
    app = hydra.main("pkg://budgetfx.conf", config_name, version_base="1.3")(lambda config: None)
    logs = patch.multiple(logging.root, handlers=[], level=logging.root.level)  # --info sets both
    with patch.object(sys, "argv", ["budgetfx", *words]), logs, suppress(SystemExit):
        app()


def complete(words: Sequence[str]) -> None:
    """Hydra has no verbs, so the verb is taken off the line that it completes."""
    _, verb, *rest = re.split(r"\s+", os.environ.get("COMP_LINE", "budgetfx train "), maxsplit=2)
    if not rest and words[-1].startswith("query"):
        print(*(name for name in VERBS if name.startswith(verb)))
    elif verb in VERBS:
        with patch.dict(os.environ, COMP_LINE=" ".join(["budgetfx", *rest])):
            ask_hydra(verb, words)
