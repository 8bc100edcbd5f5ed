"""One job: what makes it the same as another, and running it into a folder."""

import inspect
import secrets
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from budgetfx.data.files import fingerprint
from budgetfx.results import store
from budgetfx.results.result import Result
from budgetfx.shell import schema, verbs

# The table that a user is most likely to keep a file of the same name for.
MAIN_FILES = {"contexts": "contexts.csv", "predict": "predictions.csv", "regress": "compare.csv"}


@dataclass(frozen=True)
class Job:
    verb: str
    settings: dict[str, Any]  # by dotted key, without `out`
    data_hash: str

    @property
    def config(self) -> dict[str, Any]:
        return schema.nest(self.settings)

    @property
    def key(self) -> str:
        return store.job_key(self.verb, self.config, self.data_hash)

    def finished(self, folder: Path) -> Result | None:
        return store.find_finished(folder, self.verb, self.config, self.data_hash)

    def run(self, folder: Path, *, progress: bool = False) -> Result:
        main_file = MAIN_FILES.get(self.verb, "plan.csv")
        store.require_room(folder, [main_file, store.SUMMARY, store.REPORT])
        function, arguments = verbs.function(self.verb), schema.arguments(self.verb, self.settings)
        if "progress" in inspect.signature(function).parameters:
            arguments["progress"] = progress
        result = replace(function(**arguments), config=self.config, data_hash=self.data_hash)
        store.save(result, folder)
        return result


def prepare(verb: str, settings: dict[str, Any], hashes: dict[str, str] | None = None) -> Job:
    """Check the settings and hash the data. A sweep passes `hashes`, to read each file once."""
    settings = {key: value for key, value in settings.items() if key != "out"}
    arguments = schema.arguments(verb, settings)
    hashes = {} if hashes is None else hashes
    sources = repr([arguments.get(name) for name in ("dataset", "run", "data")])
    if sources not in hashes:
        hashes[sources] = _hash_sources(arguments)
    plan = settings.get("budget.plan")
    return Job(verb, settings, hashes[sources] + ("" if plan is None else f"+{fingerprint(plan)}"))


def _hash_sources(arguments: dict[str, Any]) -> str:
    if "dataset" in arguments:
        return arguments["dataset"].fingerprint()
    return fingerprint(store.locate(arguments["run"]), arguments["data"])


def out_folder(out: str | None, verb: str) -> Path:
    """Return the folder that was asked for, or a new one that no other run can pick."""
    if out is not None:
        return Path(out).expanduser()
    return Path("outputs", f"{verb}-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}")
