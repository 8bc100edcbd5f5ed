import errno
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import h5py
import pandas as pd
import pytest

from budgetfx.core.errors import ResultError
from budgetfx.experiments.stored import load
from budgetfx.results.store import save

pytestmark = pytest.mark.usefixtures("no_plots")
FILES = {"plan.csv", "report.html", "results.h5", "summary.json"}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_every_file_agrees_with_the_result(make_result, tmp_path):
    result = make_result()
    save(result, tmp_path / "run")
    assert set(contents(tmp_path / "run")) == FILES
    pd.testing.assert_frame_equal(load(tmp_path / "run").plan, result.plan)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "run/plan.csv"), result.plan)
    assert json.loads((tmp_path / "run/summary.json").read_text())["loss"] == 0.5


def test_saving_the_same_result_again_changes_nothing(make_result, tmp_path):
    save(make_result(summary={"seconds": 1}), tmp_path)
    before = contents(tmp_path)
    save(make_result(summary={"seconds": 2}), tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"config": {"dataset": {"name": "table"}, "seed": 1}}, r"another seed \(0\)"),
        ({"data_hash": "other"}, "on other data"),
        ({"version": "9.0"}, "from budgetfx"),
        ({"verb": "match"}, "of `train`"),
        ({"tables": {}}, "other figures"),
    ],
)
def test_finished_run_is_never_overwritten(make_result, tmp_path, change, cause):
    save(make_result(), tmp_path)
    before = contents(tmp_path)
    with pytest.raises(ResultError, match=cause):
        save(replace(make_result(), **change), tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["plan.csv", "summary.json"])
def test_file_of_the_user_is_never_overwritten(make_result, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(ResultError, match=f"{name} would be overwritten"):
        save(make_result(), tmp_path)
    assert (tmp_path / name).read_text() == "mine"
    assert not (tmp_path / "results.h5").exists()


def test_full_disk_leaves_nothing(make_result, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(ResultError, match="No space left"):
        save(make_result(), tmp_path / "run")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("stop_at", ["plan.csv", "results.h5"])
def test_interrupted_run_is_unfinished_and_can_be_replaced(make_result, tmp_path, stop_at):
    rename = Path.replace

    def interrupted(path, target):
        if path.name == stop_at:
            raise KeyboardInterrupt
        return rename(path, target)

    (tmp_path / "mine.txt").write_text("mine")
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", interrupted)
        save(make_result(tables={"stale": pd.DataFrame({"a": [1]})}), tmp_path)
    with pytest.raises(ResultError, match="no finished run"):
        load(tmp_path)
    save(make_result(["east"]), tmp_path)
    assert set(contents(tmp_path)) == FILES | {"mine.txt"}
    assert list(load(tmp_path).plan["context"]) == ["east"]


def test_of_jobs_that_race_for_a_folder_exactly_one_wins(make_result, tmp_path):
    def attempt(name):
        try:
            save(make_result([name], data_hash=name), tmp_path)
        except ResultError:
            return None
        return name

    with ThreadPoolExecutor(4) as pool:
        (winner,) = filter(None, pool.map(attempt, "abcd"))
    assert load(tmp_path).data_hash == pd.read_csv(tmp_path / "plan.csv")["context"][0] == winner


@pytest.mark.parametrize(("step", "calls"), [("fsync", 2), ("replace", 1), ("replace", 4)])
def test_a_kill_while_writing_loses_nothing(step, calls, make_result, tmp_path):
    save(make_result(), tmp_path / "earlier")
    (tmp_path / "run").mkdir()
    (tmp_path / "run/mine.txt").write_text("mine")
    before = contents(tmp_path / "earlier")
    script = f"""
import dataclasses, itertools, os, signal
from budgetfx.results.store import read_run, save
real, count = os.{step}, itertools.count(1)
os.{step} = lambda *a: os.kill(os.getpid(), 9) if next(count) == {calls} else real(*a)
run = read_run("earlier")
save(dataclasses.replace(run, tables=dict.fromkeys("ab", run.plan)), "run")
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == -9
    with pytest.raises(ResultError, match="no finished run"):
        load(tmp_path / "run")
    save(make_result(), tmp_path / "run")
    assert set(contents(tmp_path / "run")) == FILES | {"mine.txt"}
    assert contents(tmp_path / "earlier") == before


def test_a_disk_without_locks_keeps_the_run(make_result, tmp_path, monkeypatch):
    def no_locks(*_):
        raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK))

    monkeypatch.setattr("fcntl.flock", no_locks)
    monkeypatch.setattr("budgetfx.results.store.LOCK_SECONDS", 0.1)
    save(make_result(), tmp_path)
    assert set(contents(tmp_path)) == FILES


def test_a_run_loads_while_h5py_has_it_open(make_result, tmp_path):
    save(make_result(), tmp_path)
    with h5py.File(tmp_path / "results.h5"):
        assert load(tmp_path).summary["loss"] == 0.5
