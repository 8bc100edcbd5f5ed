"""The command line. Only this module prints an error and sets the exit status."""

import argparse
import atexit
import gc
import io
import os
import re
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from budgetfx import __version__
from budgetfx.cli.messages import explain
from budgetfx.core.errors import BudgetfxError, SettingError, suggest
from budgetfx.experiments import verbs

if TYPE_CHECKING:
    from budgetfx.cli.compose import Composed

USAGE = """\
usage: budgetfx {verb} [JOB.yaml] [key=value ...] [options]

{about}

options:
  -m, --multirun     sweep over values with commas: budget.total=10,20 'seed=range(0,5)'
  --cfg [job|hydra|all]  print the job as YAML, without running it; --resolve fills in ${{...}}
  --config-dir DIR   a folder of your own configs and group files
  --config-name JOB  the config in it to run
  --info             show how Hydra composes the job
  -sc install=bash   tab completion: eval "$(budgetfx -sc install=bash)"
  -h, --help         after a verb, show its keys and their defaults
"""
GC_OBJECTS = 300_000
BARE = {"--cfg": "job", "-c": "job", "--info": "all", "-i": "all"}  # what each means alone
EXAMPLES = """\
examples:
  budgetfx train
  budgetfx train dataset=table dataset.path=log.csv 'dataset.target=CO(GT)' budget.total=20
  budgetfx train dataset=table --help"""


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    if argv is None:
        argv = sys.argv[1:]
        # Imports make many objects and little garbage, and a collection at exit is of no use.
        gc.set_threshold(GC_OBJECTS)
        atexit.register(gc.freeze)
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


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise SettingError(f"{message}; settings are key=value. See --help.")


def _flags(argv: Sequence[str]) -> argparse.Namespace:
    """Hydra's own flags, anywhere on the line."""
    parser = _Parser(add_help=False, allow_abbrev=False)
    parser.add_argument("words", nargs="*")
    for names in ("--help -h", "--multirun -m", "--resolve", "--version", "--hydra-help"):
        parser.add_argument(*names.split(), action="store_true")
    for names in ("--config-name -cn", "--package -p", "--shell-completion -sc", "--info -i"):
        parser.add_argument(*names.split())
    parser.add_argument("--cfg", "-c", choices=("job", "hydra", "all"))
    parser.add_argument("--config-dir", "-cd", action="append", default=[], type=Path)
    words = []
    for word, following in zip(argv, [*argv[1:], ""], strict=False):
        bare = word in BARE and (
            following in verbs.VERBS or not re.fullmatch(r"\w[a-z-]+", following)
        )
        words += [word, BARE[word]] if bare else [word]
    return parser.parse_intermixed_args(words)


def _dispatch(argv: Sequence[str]) -> None:
    flags = _flags(argv)
    if flags.version:
        return print(f"budgetfx {__version__}")
    if not flags.words and not flags.shell_completion:
        listing = "\n".join(f"  {verb:10}{about}" for verb, about in verbs.VERBS.items())
        about = f"Plan where to spend a measurement budget.\n\nverbs:\n{listing}"
        return print(USAGE.format(verb="VERB", about=about), EXAMPLES, sep="\n")

    from budgetfx.cli import compose

    if flags.shell_completion or flags.help or flags.cfg or flags.info or flags.hydra_help:
        from budgetfx.cli import show
    if flags.shell_completion:
        return show.complete(["-sc", flags.shell_completion])
    verb, *words = flags.words
    if verb not in verbs.VERBS:
        raise SettingError(f"{verb!r} is not a verb. {suggest(verb, verbs.VERBS)}")
    folders = [folder.expanduser() for folder in flags.config_dir]
    jobs = compose.Request(verb, words, folders, flags.config_name).jobs(sweep=flags.multirun)
    writes_a_run = verbs.view_of(verb).main_file is not None
    if flags.help:
        print(USAGE.format(verb=verb, about=f"{verbs.VERBS[verb].capitalize()}."))
        show.print_keys(verb, jobs[0])
    elif flags.cfg:
        show.print_configs(jobs, flags.cfg, flags.package, flags.resolve)
    elif flags.info or flags.hydra_help:
        asked = ["--info", flags.info] if flags.info else ["--hydra-help"]
        show.ask_hydra(compose.PRIMARY, [*jobs[-1].overrides, *asked])
    elif writes_a_run and (flags.multirun or len(jobs) > 1):
        _sweep(verb, jobs)
    elif any(word.startswith("hydra/launcher") for word in words):
        raise SettingError("A launcher runs the jobs of a sweep; add -m.")
    else:
        _run(verb, jobs[0], writes_a_run)


def _run(verb: str, composed: "Composed", writes_a_run: bool) -> None:
    from budgetfx.cli import compose, jobs, schema

    settings = compose.resolved(composed)
    out = settings.get("out") or compose.hydra_folder(composed, sweep=False)
    if not writes_a_run:
        print(verbs.function(verb)(**schema.build_arguments(verb, settings), out=out))
        folder = Path(out or settings["run"]).expanduser()
        return _say_where(folder.parent if folder.is_file() else folder)
    job, folder = jobs.Job(verb, settings), jobs.out_folder(out, verb)
    if finished := job.finished(folder):
        print(f"{finished}\n\nThis job had finished already, so its run is reused.")
    else:
        job.run(folder, progress=sys.stderr.isatty(), show=lambda result: print(result, flush=True))
    _say_where(folder)


def _sweep(verb: str, composed: Sequence["Composed"]) -> None:
    from budgetfx.cli import compose
    from budgetfx.cli.jobs import out_folder
    from budgetfx.cli.launch import Launcher
    from budgetfx.cli.sweep import LAUNCHER_FOLDER, Sweep

    jobs = [(job.label, compose.resolved(job)) for job in composed]
    outs = {settings.get("out") for _, settings in jobs}
    if len(outs) > 1:
        raise SettingError("A sweep has one out; each job gets a folder of its own inside it.")
    out = out_folder(outs.pop() or compose.hydra_folder(composed[0], sweep=True), "sweep")
    sweep = Sweep(verb, jobs, out)
    if merged := sweep.run(Launcher(composed[0].config, out / LAUNCHER_FOLDER)):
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
