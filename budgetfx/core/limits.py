"""Stated limits on size, and refusals that come before memory runs out."""

from pathlib import Path

import psutil

from budgetfx.core.errors import LimitError

MAX_ROWS = 100_000_000  # rows of a table, or items of all bags
MAX_COLUMNS = 100_000
BYTES_PER_CELL = (
    17  # two float64 copies and a mask: checked before parsing, and again before splitting
)
CGROUP = Path("/sys/fs/cgroup")


def available_memory() -> int:
    """Return the bytes that this process can still take, within its container's limit."""
    available = psutil.virtual_memory().available
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        file = CGROUP / name
        if file.is_file() and (limit := file.read_text().strip()).isdigit():
            available = min(available, int(limit) - psutil.Process().memory_info().rss)
    return max(available, 0)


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
