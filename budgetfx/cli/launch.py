"""Hand a sweep's jobs to one of Hydra's launchers."""

import copy
import os
import site
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, cast

import hydra
import joblib
from hydra.core.plugins import Plugins
from hydra.core.utils import env_override
from hydra.experimental.callback import Callback
from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf, open_dict

from budgetfx.cli.compose import conf
from budgetfx.cli.quoting import literal

Task = Callable[[int, int | None], None]  # runs the job at an index, on so many threads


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
            config = hydra.compose("sweep", [*self.overrides, *more], return_hydra_config=True)
            config.hydra.launcher = self.settings
            context = HydraContext(loader, cast(Any, Callback()))
            launcher = Plugins.instance().instantiate_launcher(
                context, partial(_run, task, threads), config
            )
            for first in range(0, jobs, batch):
                indices = range(first, min(first + batch, jobs))
                for returned in launcher.launch([[f"job={index}"] for index in indices], first):
                    _ = returned.return_value  # raises what the task raised

    def _starts_ray(self) -> bool:
        return (self.settings.ray.init.address or os.environ.get("RAY_ADDRESS", "local")) == "local"


def _run(task: Task, threads: int | None, config: DictConfig) -> None:
    task(config.job, threads)


def _quoted(path: Path) -> str:
    return literal(str(path.absolute()).replace("${", r"\${"))


@contextmanager
def _private_ray(init: DictConfig) -> Iterator[list[str]]:
    """Set up a Ray that stays on this machine and sends nothing out, and yield its overrides."""
    with open_dict(init):
        init.update({"address": "local", "include_dashboard": False, "logging_level": "error"})
    overrides = [f"++hydra.job.env_set.HOME={_quoted(Path.home())}"]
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
                yield overrides
            finally:
                ray.shutdown()
