"""The command line. Only this module prints an error and sets the exit status."""

import io
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from budgetfx import __version__
from budgetfx.errors import BudgetfxError, SettingError, suggest
from budgetfx.shell import verbs
from budgetfx.shell.messages import explain

if TYPE_CHECKING:
    from budgetfx.config import Request

FLAGS = {"-h": "help", "--help": "help", "-m": "sweep", "--multirun": "sweep", "--cfg": "cfg"}
USAGE = """\
usage: budgetfx {verb} [JOB.yaml] [key=value ...] [-m] [--cfg]

{about}

options:
  -m, --multirun  sweep over values with commas: budget.total=10,20 'seed=range(0,5)'
  --cfg           print the job as YAML, without running it
  -h, --help      after a verb, show its keys and their defaults
"""
EXAMPLES = """\
examples:
  budgetfx train
  budgetfx train dataset=table dataset.path=log.csv 'dataset.target=CO(GT)' budget.total=20
  budgetfx train dataset=table --help"""


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    if argv is None:
        argv = sys.argv[1:]
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as after Ctrl-C
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="replace")
    try:
        _dispatch(argv)
        sys.stdout.flush()
    except KeyboardInterrupt:
        print("budgetfx: interrupted; finished results are untouched.", file=sys.stderr)
        return 130
    except BrokenPipeError:  # as after `| head`; this keeps Python's last flush quiet too
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        print(f"budgetfx: {explain(error)}", file=sys.stderr)
        return 1
    return 0


def _dispatch(argv: Sequence[str]) -> None:
    if "--version" in argv:
        print(f"budgetfx {__version__}")
        return
    flags = {FLAGS[word] for word in argv if word in FLAGS}
    words = [word for word in argv if word not in FLAGS]
    if not words:
        listing = "\n".join(f"  {verb:10}{about}" for verb, about in verbs.VERBS.items())
        about = f"Plan where to spend a measurement budget.\n\nverbs:\n{listing}"
        print(USAGE.format(verb="VERB", about=about), EXAMPLES, sep="\n")
        return
    for word in words:
        if word.startswith("-"):
            raise SettingError(f"{word} is not an option; settings are key=value. See --help.")
    verb, *words = words
    if verb not in verbs.VERBS:
        raise SettingError(f"{verb!r} is not a verb. {suggest(verb, verbs.VERBS)}")
    if "cfg" in flags and "job" in words:  # Hydra's spelling is --cfg job
        words.remove("job")

    from budgetfx import config

    request = config.parse(verb, words)
    if flags & {"help", "cfg"}:
        _show(request, with_help="help" in flags)
    elif "sweep" in flags and verb != "report":
        _sweep(request)
    elif request.launcher:
        raise SettingError("A launcher runs the jobs of a sweep; add -m.")
    else:
        _run(request)


def _show(request: "Request", *, with_help: bool) -> None:
    from budgetfx import config
    from budgetfx.shell import schema

    verb, settings = request.verb, config.resolve(request)
    if with_help:
        print(USAGE.format(verb=verb, about=f"{verbs.VERBS[verb].capitalize()}."))
        if groups := config.groups(verb):
            print("groups (choose with group=option, then see its keys with --help):")
            for group, options in groups.items():
                print(f"  {group:12}{', '.join(options)}")
            print()
        print("keys (set with group.key=value; ??? must be given):")
    print(schema.as_yaml(verb, settings))


def _run(request: "Request") -> None:
    from budgetfx import config
    from budgetfx.shell import jobs, schema

    verb, settings = request.verb, config.resolve(request)
    if verb == "report":
        print(verbs.function(verb)(**schema.arguments(verb, settings), out=settings["out"]))
        folder = Path(settings["out"] or settings["run"]).expanduser()
        _say_where(folder.parent if folder.is_file() else folder)
        return
    job, folder = jobs.prepare(verb, settings), jobs.out_folder(settings["out"], verb)
    finished = job.finished(folder)
    print(finished or job.run(folder, progress=sys.stderr.isatty()))
    if finished:
        print("\nThis job had finished already, so its run is reused.")
    _say_where(folder)


def _sweep(request: "Request") -> None:
    from budgetfx import config
    from budgetfx.launch import Launcher
    from budgetfx.shell.jobs import out_folder
    from budgetfx.shell.sweep import LAUNCHER_FOLDER, Sweep

    jobs = [(label, config.resolve(job)) for label, job in config.expand(request)]
    outs = {settings["out"] for _, settings in jobs}
    if len(outs) > 1:
        raise SettingError("A sweep has one out; each job gets a folder of its own inside it.")
    out = out_folder(outs.pop(), "sweep")
    launcher = Launcher(request.launcher, out / LAUNCHER_FOLDER)
    sweep = Sweep(request.verb, jobs, out)
    if merged := sweep.run(launcher):
        print(f"\n{merged}")
        _say_where(out)
    if sweep.failures:
        raise BudgetfxError(
            f"{len(sweep.failures)} of {sweep.total} jobs failed. Run the sweep again with "
            f"out={out} to finish only what is missing."
        )


def _say_where(folder: Path) -> None:
    names = sorted(
        path.name for path in folder.iterdir() if path.suffix in (".csv", ".json", ".h5")
    )
    print(f"\nFiles in {folder}: {', '.join(names)}\nReport: {folder / 'report.html'}")
