"""`report`: merge a run or a sweep into one table, and draw its page again."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from budgetfx.core.errors import ResultError
from budgetfx.display.view import View
from budgetfx.experiments.stored import load
from budgetfx.results import hdf5
from budgetfx.results.export import to_csv
from budgetfx.results.folder import replace_files
from budgetfx.results.merge import merge
from budgetfx.results.result import Result
from budgetfx.results.store import MERGED, RESULTS, require_room

VIEW = View(main_file=None, terminal=("runs",), page=("runs",), plots="sweep_plots")


def report(run: str | Path, *, out: str | Path | None = None) -> Result:
    """Merge the finished runs in or under `run`, and write the page to `out` (default: there)."""
    source = Path(run).expanduser()
    source = source.parent if source.is_file() and source.suffix == ".h5" else source
    target = source if out is None else Path(out).expanduser()
    if (source / RESULTS).exists():
        single = load(source)
        merged = replace(merge({source.resolve().name: single}), view=VIEW)
        _write(merged, (single.view or VIEW).files(single), source, target)
        return merged
    folders = sorted(path.parent for path in source.glob(f"*/{RESULTS}"))
    folders = [folder for folder in folders if not folder.name.startswith(".")]
    if not folders:
        raise ResultError(f"{source} holds no finished run; give the out of a run or a sweep.")
    return report_sweep(source, folders, target)


def report_sweep(
    source: Path, folders: Sequence[Path], target: Path, notes: Sequence[str] = ()
) -> Result:
    """Merge the runs in `folders`, which lie in `source`. A damaged one is left out, and named."""
    runs, faults = {}, []
    for folder in folders:
        try:
            runs[folder.name] = hdf5.read(folder / RESULTS, with_model=False)
        except ResultError as error:
            faults.append(str(error))
    if not runs:
        raise ResultError(faults[0])
    merged = replace(merge(runs, [*notes, *(f"Left out: {fault}" for fault in faults)]), view=VIEW)
    page = VIEW.files(merged, Path(os.path.relpath(source, target)).as_posix())
    _write(merged, page, source, target)
    return merged


def _write(merged: Result, page: Mapping[str, bytes], source: Path, target: Path) -> None:
    files = {MERGED: hdf5.encode(merged), "merged.csv": to_csv(merged.tables["runs"]), **page}
    if (target / RESULTS).exists():
        if not target.samefile(source):
            raise ResultError(f"{target} holds another run and its report; choose another out.")
    elif not (target / MERGED).exists():
        require_room(target, files)
    replace_files(files, target)
