"""A run's folder: written once, results.h5 last, and never overwritten."""

import hashlib
import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, SoftFileLock, Timeout

from budgetfx import __version__
from budgetfx.core.errors import ResultError
from budgetfx.core.nesting import dotted
from budgetfx.results import hdf5
from budgetfx.results.export import to_csv, to_json, to_strict_json
from budgetfx.results.folder import STAGING_PREFIX, require_writable, staged
from budgetfx.results.result import Result

RESULTS = "results.h5"
MERGED = "merged.h5"
SUMMARY = "summary.json"
REPORT = "report.html"
LOCK, MARKER = ".lock", ".writing"
LOCK_SECONDS = 10  # a job holds it only while it renames its files


def job_key(verb: str, config: dict[str, Any], data_hash: str, version: str = __version__) -> str:
    """Return a name that is equal for two jobs only if they are the same job."""
    identity = to_json(_canonical([verb, config, data_hash, version]), sort_keys=True)
    return hashlib.sha256(identity.encode()).hexdigest()[:16]


def _canonical(config: Any) -> Any:
    """A budget of 20 is one of 20.0."""
    return json.loads(to_json(config), parse_int=float)


def read_run(folder: str | Path) -> Result:
    """Read a finished run or a merged sweep, given its folder or its .h5 file."""
    return hdf5.read(locate(folder))


def locate(folder: str | Path) -> Path:
    path = Path(folder).expanduser()
    for candidate in (path, path / RESULTS, path / MERGED):
        if candidate.is_file():
            return candidate
    if not path.exists():
        raise ResultError(f"{path} does not exist; give the folder that a run was saved in.")
    raise ResultError(f"{path} holds no finished run, as it has no {RESULTS}; run the job again.")


def find_finished(
    folder: Path, verb: str, config: dict[str, Any], data_hash: str, version: str = __version__
) -> Result | None:
    """Return this job's finished run in `folder`, or None if there is none. Refuse any other."""
    if not (folder / RESULTS).exists():
        return None
    stored = read_run(folder)
    then, now = dotted(_canonical(stored.config)), dotted(_canonical(config))
    changed = [key for key in now | then if to_json(then.get(key)) != to_json(now.get(key))]
    if stored.verb != verb:
        raise _taken(folder, f"of `{stored.verb}`")
    if stored.version != version:
        raise _taken(folder, f"from budgetfx {stored.version}")
    if changed:
        raise _taken(folder, f"with another {changed[0]} ({dotted(stored.config).get(changed[0])})")
    if stored.data_hash != data_hash:
        raise _taken(folder, "on other data")
    return stored


def require_room(folder: Path, names: Iterable[str]) -> None:
    """Refuse a folder where a run could not be written, or would replace the user's own file."""
    require_writable(folder)
    leftovers = _leftovers(folder)
    for name in names:
        if (folder / name).exists() and name not in leftovers:
            raise ResultError(f"{folder / name} would be overwritten; choose another out.")


def save(result: Result, folder: str | Path) -> None:
    """Write a run's tables, summary, plots, report and results.h5 into `folder`.

    If the same result is there already it is left as it is; any other is refused.
    """
    folder = Path(folder).expanduser()
    if _is_saved(result, folder):
        return
    require_writable(folder)
    files = {f"{name}.csv": to_csv(table) for name, table in result.tables.items()}
    files |= result.view.files(result) if result.view else {}
    summary = {**result.summary, "notes": result.notes, "budgetfx": result.version}
    # The summary goes first, because its list tells what a killed run left from a user's files.
    files = {SUMMARY: to_strict_json({**summary, "files": [SUMMARY, *files]}), **files}
    files[RESULTS] = hdf5.encode(result)
    try:
        _commit(files, folder)
    except ResultError:
        if not _is_saved(result, folder):  # the same job may have finished beside this one
            raise


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Keep two jobs from mixing their files. A disk that has no locks must not cost a run."""
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(path, timeout=LOCK_SECONDS))
        except (OSError, NotImplementedError):  # an old filelock waits, and then times out
            with suppress(Timeout):  # the marker of a killed job
                stack.enter_context(SoftFileLock(path.with_name(MARKER), timeout=LOCK_SECONDS))
        yield


def _commit(files: dict[str, bytes], folder: Path) -> None:
    with staged(files, folder) as staging, _locked(folder / LOCK):
        require_room(folder, files)
        for name in _leftovers(folder) - {SUMMARY}:
            (folder / name).unlink()
        for name in files:
            (staging / name).replace(folder / name)
    for name in (LOCK, MARKER):
        (folder / name).unlink(missing_ok=True)
    for abandoned in folder.glob(f"{STAGING_PREFIX}*"):
        shutil.rmtree(abandoned, ignore_errors=True)


def _leftovers(folder: Path) -> set[str]:
    """Return the files of a run that was killed before it could put results.h5 in place."""
    try:
        summary = json.loads((folder / SUMMARY).read_bytes())
        listed = set(summary["files"]) if "budgetfx" in summary else set()
    except (OSError, ValueError, KeyError, TypeError):
        return set()
    present = {path.name for path in folder.iterdir()}
    return set() if RESULTS in present else listed & present


def _is_saved(result: Result, folder: Path) -> bool:
    stored = find_finished(folder, result.verb, result.config, result.data_hash, result.version)
    # A result made in Python may depend on what no config records, such as a kernel function.
    if stored is not None and _figures(stored) != _figures(result):
        raise _taken(folder, "with other figures")
    return stored is not None


def _figures(result: Result) -> dict[str, bytes]:
    return {
        name: to_csv(table.drop(columns="seconds", errors="ignore"))
        for name, table in result.tables.items()
    }


def _taken(folder: Path, difference: str) -> ResultError:
    return ResultError(
        f"{folder} holds a finished run {difference}, which is never overwritten; "
        "choose another out."
    )
