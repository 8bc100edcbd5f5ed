"""Stated limits on size, and refusals that come before memory runs out."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from budgetfx.core.errors import LimitError

MAX_ROWS = 100_000_000  # rows of a table, or items of all bags
MAX_COLUMNS = 100_000
BYTES_PER_CELL = 17  # two float64 copies and a mask: checked before parsing, and before splitting
CGROUP, OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
JOBS_AT_ONCE = "BUDGETFX_JOBS_AT_ONCE"  # a sweep sets it for the jobs that share a machine
# Controller -> the files of its limit and its use, and the statistic of cache that it can drop.
CGROUP_FILES = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}


def available_memory() -> int:
    """Return this job's share of the bytes that the machine and every cgroup around it allow."""
    free = min([psutil.virtual_memory().available, *_free_in_cgroups()])
    return max(free, 0) // int(os.environ.get(JOBS_AT_ONCE) or 1)


def _free_in_cgroups() -> Iterator[int]:
    """Slurm, systemd and containers each set their limit at another depth."""
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else ():
        _, controller, group = line.split(":", 2)
        if controller not in CGROUP_FILES:
            continue
        (limit, use, cache), own = CGROUP_FILES[controller], Path(group.lstrip("/"))
        for folder in (CGROUP / controller / one for one in (own, *own.parents)):
            with suppress(OSError, ValueError):  # no such group here, or the limit "max"
                free = int((folder / limit).read_text()) - int((folder / use).read_text())
                figures = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                yield free + int(figures.get(cache, 0))


def require_memory(bytes_needed: float, what: str, remedy: str = "") -> None:
    """Refuse a step that would not fit. `what` starts the sentence, as in "The kernel matrix"."""
    available = available_memory()
    if bytes_needed > available:
        raise LimitError(
            f"{what} needs about {bytes_needed / 1e9:,.1f} GB of memory, and "
            f"{available / 1e9:,.1f} GB are free. {remedy or 'Use fewer rows or columns.'}"
        )


def require_table(rows: int, columns: int, what: str, cell_bytes: int = BYTES_PER_CELL) -> None:
    """Refuse a table past the limit on rows, on columns, or on both together in memory."""
    for count, limit, unit in ((rows, MAX_ROWS, "rows"), (columns, MAX_COLUMNS, "columns")):
        if count > limit:
            raise LimitError(f"{what} has {count:,} {unit}, and the limit is {limit:,}. Use fewer.")
    require_memory(rows * columns * cell_bytes, f"{what} ({rows:,} rows x {columns:,} columns)")
