"""Run a sweep's job in a child process, so that even a crash or a kill spoils no other job."""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Sequence
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import psutil
from joblib.externals.loky import ProcessPoolExecutor

from budgetfx.cli.messages import explain
from budgetfx.core.errors import DataError
from budgetfx.core.limits import JOBS_AT_ONCE

THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


@dataclass(frozen=True)
class Order:
    """A job as plain data, which a launcher's worker can hold without importing the libraries."""

    verb: str
    settings: dict[str, Any]
    directory: Path  # that relative paths start from
    folder: Path
    failure: Path  # gets the cause of a failure: the one channel that every launcher has


def carry_out(orders: Sequence[Order], index: int, threads: int | None, at_once: int = 1) -> None:
    order = orders[index]
    if multiprocessing.parent_process() is not None:  # one of joblib's workers
        _follow_parent()
    try:
        cause = _child(threads, at_once).submit(_attempt, order).result()
    except BrokenProcessPool:
        _child.cache_clear()
        cause = "Its process died, perhaps for lack of memory; run fewer jobs at once."
    if cause is not None:
        partial = order.failure.with_suffix(".partial")
        partial.write_text(cause, encoding="utf-8", errors="replace")
        partial.replace(order.failure)


@cache
def _child(threads: int | None, at_once: int) -> ProcessPoolExecutor:
    """Return a process that waits a while after a job, so the next finds the libraries imported."""
    return ProcessPoolExecutor(
        1,
        timeout=10,
        initializer=_follow_parent,
        env=thread_limits(threads) | {JOBS_AT_ONCE: str(at_once)},
    )


def thread_limits(threads: int | None) -> dict[str, str]:
    """Return variables that hold a job to its share of the cores, or to a lower limit if set."""
    if threads is None:
        return {}
    given = [os.environ.get(name, "") for name in THREAD_VARIABLES]
    lowest = min([threads, *(int(text) for text in given if text.isdecimal() and int(text))])
    return dict.fromkeys(THREAD_VARIABLES, str(lowest))


def _attempt(order: Order) -> str | None:
    """Run the job, and return the cause if it fails."""
    from budgetfx.cli.jobs import Job

    try:
        os.chdir(order.directory)
        job = Job(order.verb, order.settings)
        if job.key != order.folder.name:
            raise DataError("Its data or budgetfx changed after the sweep began; run it again.")
        if job.finished(order.folder) is None:
            job.run(order.folder)
    except Exception as error:
        return explain(error)
    return None


@cache
def _follow_parent() -> None:
    """End quietly on Ctrl-C, and when the parent is killed."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    parent = psutil.Process(os.getppid())

    def watch() -> None:
        # On Windows a process keeps the id of a parent that has died.
        while os.getppid() == parent.pid and parent.is_running():
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
