"""Hand a sweep's jobs to one of Hydra's launchers."""

import os
import site
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import hydra
import joblib
from hydra._internal.callbacks import Callbacks
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.core.plugins import Plugins
from hydra.core.utils import env_override
from hydra.errors import HydraException
from hydra.types import HydraContext
from omegaconf import DictConfig

from budgetfx.config import conf
from budgetfx.errors import SettingError, suggest

EXTRAS = {"ray": "ray", "submitit_local": "submitit", "submitit_slurm": "submitit"}

Task = Callable[[int, int | None], None]  # runs the job at an index, on so many threads


class Launcher:
    """A checked choice of launcher, which keeps its own files in `folder`."""

    def __init__(self, overrides: Sequence[str], folder: Path) -> None:
        self.overrides = [*overrides, f"hydra.sweep.dir={_quoted(folder.absolute())}"]
        with conf():
            installed = GlobalHydra.instance().config_loader().get_group_options("hydra/launcher")
            for word in overrides:
                key, _, name = word.partition("=")
                if key == "hydra/launcher" and name not in installed:
                    advice = suggest(name, [*installed, *EXTRAS])
                    if name in EXTRAS:
                        advice = f"In a clone of budgetfx, run pip install '.[{EXTRAS[name]}]'."
                    raise SettingError(f"{word} is not installed. {advice}")
            config = self._compose()
        self.name = config.hydra.runtime.choices["hydra/launcher"]
        self.settings = config.hydra.launcher

    def _compose(self, *more: str) -> DictConfig:
        try:
            return hydra.compose("sweep", [*self.overrides, *more], return_hydra_config=True)
        except HydraException as error:
            raise SettingError(f"The launcher's settings are wrong: {error}") from error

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
        with conf(), env_override({"PYTHONWARNINGS": ",".join(filters)}), ExitStack() as stack:
            if self.name == "joblib":
                more = [f"hydra.launcher.n_jobs={at_once}"]
            if self.name == "ray" and self._starts_ray():
                more = stack.enter_context(_private_ray())
            config = self._compose(*more)
            context = HydraContext(GlobalHydra.instance().config_loader(), Callbacks(config))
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
    return QuotedString(str(path).replace("${", r"\${"), Quote.single).with_quotes()


@contextmanager
def _private_ray() -> Iterator[list[str]]:
    """Yield the overrides for a Ray that stays on this machine and sends nothing out."""
    overrides = [
        "hydra.launcher.ray.init.address=local",
        "++hydra.launcher.ray.init.include_dashboard=false",
        "++hydra.launcher.ray.init.logging_level=error",
        f"++hydra.job.env_set.HOME={_quoted(Path.home())}",
    ]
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
