"""One job of the shell, and running it into a folder."""

import inspect
import secrets
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from budgetfx.cli.schema import build_arguments
from budgetfx.experiments import verbs
from budgetfx.experiments.job import identify
from budgetfx.experiments.verbs import view_of
from budgetfx.results import store
from budgetfx.results.result import Result


class Job:
    """Checks the settings and hashes the data. A sweep passes `hashes`, to read each file once."""

    def __init__(
        self, verb: str, settings: dict[str, Any], hashes: dict[str, str] | None = None
    ) -> None:
        self.verb, self.function = verb, verbs.function(verb)
        self.arguments = build_arguments(verb, settings)
        self.identity = identify(self.function, self.arguments, hashes)
        self.key = store.job_key(verb, *self.identity)

    def finished(self, folder: Path) -> Result | None:
        stored = store.find_finished(folder, self.verb, *self.identity)
        return stored and replace(stored, view=view_of(self.verb))

    def run(
        self, folder: Path, *, progress: bool = False, show: Callable[[Result], None] | None = None
    ) -> Result:
        """`show` gets the result before its plots are drawn, which takes longer than many jobs."""
        store.require_room(folder, [view_of(self.verb).main_file, store.SUMMARY, store.REPORT])
        shows_progress = "progress" in inspect.signature(self.function).parameters
        result = self.function(**self.arguments, **{"progress": progress} if shows_progress else {})
        try:
            if show:
                show(result)
        finally:  # a closed pipe must not cost the run
            store.save(result, folder)
        return result


def out_folder(out: str | None, verb: str) -> Path:
    """Return the folder that was asked for, or a new one that no other run can pick."""
    if out is not None:
        return Path(out).expanduser()
    return Path("outputs", f"{verb}-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}")
