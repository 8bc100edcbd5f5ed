import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest

import budgetfx
from budgetfx.cli import worker
from budgetfx.cli.compose import Request, resolved
from budgetfx.cli.launch import Launcher, quiet_ray
from budgetfx.cli.main import main
from budgetfx.cli.sweep import Sweep

FIELD = budgetfx.SensorField(sensors=3, rows=200)
SWEEP = "train -m model=linear dataset.sensors=3 dataset.rows=200 out=sweep"


@pytest.fixture(autouse=True)
def _empty_folder_and_no_plots(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("budgetfx.display.canvas.draw", lambda figures, result: {})


def run(command):
    return main(shlex.split(command))


def finished():
    return {path: path.stat().st_mtime_ns for path in Path("sweep").glob("[!.]*/results.h5")}


@pytest.mark.parametrize(
    ("launcher", "needs"),
    [("basic", "hydra"), ("joblib", "joblib"), ("submitit_local", "submitit"), ("ray", "ray")],
)
def test_launcher_gives_the_losses_of_single_runs(launcher, needs, monkeypatch):
    pytest.importorskip(f"hydra_plugins.hydra_{needs}_launcher" if needs != "hydra" else needs)
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    assert run(f"{SWEEP} budget.total=2,6 hydra/launcher={launcher}") == 0
    runs = budgetfx.load("sweep").tables["runs"]
    assert list(runs["budget.total"]) == [2, 6]
    for total, loss in zip(runs["budget.total"], runs["loss"], strict=True):
        alone = budgetfx.train(FIELD, model=budgetfx.Linear(), budget=budgetfx.Budget(total=total))
        assert loss == pytest.approx(alone.summary["loss"])


def test_killed_sweep_finishes_only_what_is_missing():
    command = f"{SWEEP} seed=0,1"
    words = [sys.executable, "-m", "budgetfx", *shlex.split(command)]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        next(line for line in process.stdout if line.startswith(b"[1/2]"))
        process.kill()
    before = finished()
    assert run(command) == 0
    assert before.items() <= finished().items()
    assert list(pd.read_csv("sweep/merged.csv")["seed"]) == [0, 1]


def test_job_is_not_reused_once_its_config_or_data_change(capsys):
    command = (
        "train -m dataset=table dataset.path=log.csv dataset.target=target model=linear "
        "dataset.noise=1 out=sweep"
    )
    FIELD.sample(200, seed=0).to_csv("log.csv", index=False)
    for words, news in [("seed=0", "0 reused, 1 to"), ("seed=0,1", "1 reused, 1 to")]:
        assert run(f"{command} {words}") == 0
        assert news in capsys.readouterr().out
    FIELD.sample(200, seed=1).to_csv("log.csv", index=False)
    assert run(f"{command} seed=0") == 0
    assert "0 reused, 1 to" in capsys.readouterr().out
    assert budgetfx.load("sweep").summary["runs"] == 1
    assert budgetfx.report("sweep").summary["varied"] == ["data_hash", "seed"]


def test_failure_is_named_before_the_next_job_starts(capsys):
    composed = Request("train", ["model=linear", "dataset.rows=2,200"]).jobs(sweep=True)
    jobs = [(job.label, resolved(job)) for job in composed]
    sweep = Sweep("train", jobs, Path("sweep"))

    def launch(task, count):
        Path("sweep/.launcher").mkdir(parents=True)
        task(0, None)
        for _ in range(600):
            if "failed: dataset.rows=2" in capsys.readouterr().err:
                return task(1, None)
            time.sleep(0.05)

    assert sweep.run(launch).summary["runs"] == 1
    assert list(sweep.failures) == ["dataset.rows=2"]


def test_neither_a_bad_setting_nor_a_crash_spoils_another_job(capsys, monkeypatch):
    def crash_at_seed_zero(order):
        from budgetfx.cli.worker import _attempt

        return os._exit(9) if order.settings["seed"] == 0 else _attempt(order)

    monkeypatch.setattr(worker, "_attempt", crash_at_seed_zero)
    assert run(f"{SWEEP} seed=0,1 budget.total=-1,5") == 1
    errors = capsys.readouterr().err
    assert "seed=0 budget.total=5: Its process died" in errors
    assert "seed=1 budget.total=-1: budget.total must be 0 or more" in errors
    assert "3 of 4 jobs failed" in errors
    assert [budgetfx.load(path).summary["seed"] for path in finished()] == [1]


@pytest.mark.parametrize(
    ("jobs", "words", "threads"), [(2, [], 4), (9, ["n_jobs=4"], 2), (9, [], 1)]
)
def test_joblib_shares_out_the_cores(jobs, words, threads, monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 8)
    monkeypatch.setattr("joblib.effective_n_jobs", lambda wanted: 8 if wanted < 0 else wanted)
    overrides = ["hydra/launcher=joblib", *(f"hydra.launcher.{word}" for word in words)]
    assert (
        Launcher(Request("train", overrides).jobs()[0].config, Path("sweep")).share(jobs)[1]
        == threads
    )


def test_job_runs_on_its_share_of_threads(monkeypatch):
    for name in worker.THREAD_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(worker, "_attempt", lambda order: os.environ["OMP_NUM_THREADS"])
    order = worker.Order("train", {}, Path(), Path(), Path("answer"))
    worker.carry_out([order], 0, threads=3)
    assert Path("answer").read_text() == "3"
    monkeypatch.setenv("MKL_NUM_THREADS", "2")
    assert set(worker.thread_limits(3).values()) == {"2"}


def test_jobs_are_told_how_many_share_the_memory(monkeypatch):
    monkeypatch.setattr(worker, "_attempt", lambda order: os.environ["BUDGETFX_JOBS_AT_ONCE"])
    worker.carry_out([worker.Order("train", {}, Path(), Path(), Path("answer"))], 0, 1, 4)
    assert Path("answer").read_text() == "4"


def test_a_job_that_submitit_loses_fails_alone(capsys, monkeypatch):
    utils = pytest.importorskip("submitit.core.utils")
    from submitit import Job

    results, lost = Job.results, []
    # Cancelling is a SIGINT, which a job ignores if the tests were started in the background.
    signal.signal(signal.SIGINT, signal.default_int_handler)

    def first_is_lost(job):
        if lost:
            return results(job)
        lost.append(job)
        job.cancel()
        raise utils.UncompletedJobError("no result")

    monkeypatch.setattr(Job, "results", first_is_lost)
    monkeypatch.setattr(Launcher, "share", lambda self, jobs: (2, 1))
    assert run(f"{SWEEP} seed=0,1,2 hydra/launcher=submitit_local") == 1
    assert "1 of 3 jobs failed" in capsys.readouterr().err
    assert len(finished()) == 2


def test_ray_runs_on_two_local_nodes(monkeypatch):
    pytest.importorskip("hydra_plugins.hydra_ray_launcher")
    with quiet_ray():
        from ray.cluster_utils import Cluster

        cluster = Cluster(True, head_node_args={"num_cpus": 1, "include_dashboard": False})
        try:
            cluster.add_node(num_cpus=1)
            cluster.wait_for_nodes()
            monkeypatch.setenv("RAY_ADDRESS", cluster.address)
            assert run(f"{SWEEP} 'seed=range(0,4)' hydra/launcher=ray") == 0
        finally:
            sys.modules["ray"].shutdown()
            cluster.shutdown()
    assert len(finished()) == 4


def test_a_worker_ends_when_its_parent_dies_but_keeps_its_id():
    """As on Windows."""
    child = (
        "import os, time; from budgetfx.cli import worker; first = os.getppid();"
        "os.getppid = lambda: first; worker._follow_parent(); print(flush=True); time.sleep(100)"
    )
    parent = "import subprocess, sys; subprocess.run([sys.executable, '-c', sys.argv[1]])"
    with subprocess.Popen([sys.executable, "-c", parent, child], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.kill()
        process.wait()
        process.communicate(timeout=60)  # the pipe closes only once the child is gone
