"""Many jobs into one folder: finish those that are missing, and say at once how each one ends."""

import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from budgetfx.cli.jobs import Job
from budgetfx.cli.messages import explain
from budgetfx.cli.worker import Order, carry_out
from budgetfx.core.errors import BudgetfxError, ResultError
from budgetfx.display.wording import printable
from budgetfx.experiments.report import report_sweep
from budgetfx.results import store
from budgetfx.results.result import Result

LAUNCHER_FOLDER = ".launcher"
POLL_SECONDS = 0.1

Launch = Callable[[Callable[[int, int | None, int], None], int], None]


class Sweep:
    """The jobs of one command, each named by a label that gives its swept values."""

    def __init__(self, verb: str, jobs: Sequence[tuple[str, dict[str, Any]]], out: Path) -> None:
        if (out / store.RESULTS).exists():
            raise ResultError(f"{out} holds a finished run; give the sweep another out.")
        store.require_room(out, [] if (out / store.MERGED).exists() else [store.REPORT])
        self.out = out
        self.done: list[Path] = []
        self.failures: dict[str, str] = {}  # label -> cause
        self.waiting: dict[str, Order] = {}
        hashes: dict[str, str] = {}
        seen = set()
        for label, settings in jobs:
            try:
                job = Job(verb, settings, hashes)
                if job.key in seen:
                    continue
                seen.add(job.key)
                if job.finished(out / job.key) is not None:
                    self.done.append(out / job.key)
                    continue
            except (BudgetfxError, OSError) as error:
                self.failures[label] = explain(error)
                continue
            failure = out.absolute() / LAUNCHER_FOLDER / f"{job.key}.failed"
            folder = out.absolute() / job.key
            self.waiting[label] = Order(verb, settings, Path.cwd(), folder, failure)
        self.total = len(self.done) + len(self.waiting) + len(self.failures)
        if len(self.failures) == self.total and len(set(self.failures.values())) == 1:
            raise BudgetfxError(next(iter(self.failures.values())))

    def run(self, launch: Launch) -> Result | None:
        """Run what is missing, and return the merged runs if there are any."""
        print(
            f"{self.total} jobs in {self.out}: {len(self.done)} reused, {len(self.waiting)} to run"
        )
        for label, cause in self.failures.items():
            _say_failed(label, cause)
        if self.waiting:
            self._launch(launch)
        if not self.done:
            return None
        notes = [f"The job {label} failed: {cause}" for label, cause in self.failures.items()]
        if others := len(list(self.out.glob(f"[!.]*/{store.RESULTS}"))) - len(self.done):
            notes.append(f"Other runs in this folder ({others}) are left out; `report` merges all.")
        return report_sweep(self.out, self.done, self.out, notes)

    def _launch(self, launch: Launch) -> None:
        orders, stop = list(self.waiting.values()), threading.Event()
        for order in orders:
            order.failure.unlink(missing_ok=True)
        sys.stdout.flush()

        def watch() -> None:
            while not stop.wait(POLL_SECONDS):
                self._collect()

        # Launchers return only when all is over, so the folder is watched instead.
        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        cause = "The launcher lost it, or out is not on a disk that all machines share."
        try:
            launch(partial(carry_out, orders), len(orders))
        except Exception as error:
            cause = f"The launcher stopped before its result came. {explain(error)}"
        finally:
            stop.set()
            watcher.join()
        self._collect()
        for label in self.waiting:
            self.failures[label] = cause
            _say_failed(label, cause)
        for empty in (self.out / LAUNCHER_FOLDER, self.out):
            with suppress(OSError):
                empty.rmdir()

    def _collect(self) -> None:
        for label, order in list(self.waiting.items()):
            if (order.folder / store.RESULTS).exists():
                self.done.append(self.out / order.folder.name)
                count = len(self.done) + len(self.failures)
                print(printable(f"[{count}/{self.total}] {label}: {self.done[-1]}"), flush=True)
            elif order.failure.exists():
                self.failures[label] = order.failure.read_text(encoding="utf-8")
                order.failure.unlink()
                _say_failed(label, self.failures[label])
            else:
                continue
            del self.waiting[label]


def _say_failed(label: str, cause: str) -> None:
    print(f"failed: {printable(label)}: {cause}", file=sys.stderr, flush=True)
