"""Hand a sweep's jobs to one of Hydra's launchers."""

import copy
import os
import site
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, cast
from unittest.mock import patch

import hydra
import joblib
from hydra.core.plugins import Plugins
from hydra.core.utils import env_override
from hydra.experimental.callback import Callback
from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf, open_dict

from budgetfx.cli.compose import conf
from budgetfx.cli.quoting import literal

# Runs the job at an index, on so many threads, as one of so many on its machine.
Task = Callable[[int, int | None, int], None]


class Launcher:
    """A checked choice of launcher, which keeps its own files in `folder`."""

    def __init__(self, job: DictConfig, folder: Path) -> None:
        self.name = job.hydra.runtime.choices["hydra/launcher"]
        self.settings = copy.deepcopy(job.hydra.launcher)
        OmegaConf.set_readonly(self.settings, False)
        self.overrides = [f"hydra/launcher={self.name}", f"hydra.sweep.dir={_quoted(folder)}"]

    def share(self, jobs: int) -> tuple[int, int | None]:
        """Return how many jobs may run at once, and the threads of each if that is ours to say."""
        if self.name not in ("joblib", "submitit_local"):
            return jobs, None
        at_once = min(jobs, joblib.effective_n_jobs(self.settings.get("n_jobs", -1)))
        return at_once, max(1, joblib.cpu_count() // at_once)

    def __call__(self, task: Task, jobs: int) -> None:
        (at_once, threads), more = self.share(jobs), []
        together = at_once if threads else 1
        # submitit's local executor has no queue: it would start every job at the same time.
        batch = at_once if self.name == "submitit_local" else jobs
        # After Ctrl-C, joblib's janitor would list every semaphore that it clears away.
        filters = filter(None, [os.environ.get("PYTHONWARNINGS"), "ignore:resource_tracker"])
        with (
            conf() as loader,
            env_override({"PYTHONWARNINGS": ",".join(filters)}),
            ExitStack() as stack,
        ):
            if self.name == "joblib":
                self.settings.n_jobs = at_once
            if self.name == "ray" and self._starts_ray():
                more = stack.enter_context(_private_ray(self.settings.ray.init))
                together = min(jobs, joblib.cpu_count())
            elif self.name == "ray":
                # The launcher would fill in a size, which Ray refuses for a cluster that runs.
                OmegaConf.update(
                    self.settings, "ray.init.object_store_memory", None, force_add=True
                )
            if self.name.startswith("submitit"):
                stack.enter_context(_waiting_for_all())
            config = hydra.compose("sweep", [*self.overrides, *more], return_hydra_config=True)
            config.hydra.launcher = self.settings
            context = HydraContext(loader, cast(Any, Callback()))
            launcher = Plugins.instance().instantiate_launcher(
                context, partial(_run, task, threads, together), config
            )
            for first in range(0, jobs, batch):
                indices = range(first, min(first + batch, jobs))
                for returned in launcher.launch([[f"job={index}"] for index in indices], first):
                    _ = returned and returned.return_value  # raises what the task raised

    def _starts_ray(self) -> bool:
        return (self.settings.ray.init.address or os.environ.get("RAY_ADDRESS", "local")) == "local"


def _run(task: Task, threads: int | None, together: int, config: DictConfig) -> None:
    task(config.job, threads, together)


def _waiting_for_all() -> Any:
    """Hydra's launcher stops at the first job that submitit has lost, while others still run."""
    from submitit import Job
    from submitit.core.utils import FailedJobError, UncompletedJobError

    results = Job.results

    def or_nothing(job: Any) -> list[Any]:
        with suppress(FailedJobError, UncompletedJobError):
            return results(job)
        return [None]

    return patch.object(Job, "results", or_nothing)


def _quoted(path: Path) -> str:
    return literal(str(path.absolute()).replace("${", r"\${"))


@contextmanager
def _private_ray(init: DictConfig) -> Iterator[list[str]]:
    """Set up a Ray of the sweep's own, and yield its overrides."""
    with open_dict(init):
        init.update({"address": "local", "include_dashboard": False, "logging_level": "error"})
    overrides = [f"++hydra.job.env_set.HOME={_quoted(Path.home())}"]
    with quiet_ray():
        yield overrides


@contextmanager
def quiet_ray() -> Iterator[None]:
    """A Ray that is started in here stays on this machine, and sends nothing out."""
    with tempfile.TemporaryDirectory() as home:
        # Without this file Ray asks cloud metadata addresses where it is, even with statistics off.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        variables = {
            "HOME": home,
            "PYTHONUSERBASE": site.getuserbase(),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, this means loopback
        }
        with env_override(variables):
            import ray

            try:
                yield
            finally:
                ray.shutdown()
