import json
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import budgetfx
from budgetfx.cli.main import main

LOG = "~/my logs (é)/a=b.csv"
TRAIN = f"train dataset=table 'dataset.path={LOG}' 'dataset.target=CO(GT)' dataset.noise=1 "
TRAIN += "model=linear"


@pytest.fixture
def log(tmp_path, monkeypatch):
    """A simulated log in which only the sensor called =1+1 tells anything about the target."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr("budgetfx.display.canvas.draw", lambda figures, result: {})
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 3)), columns=["=1+1", "b", "c"])
    frame["CO(GT)"] = 3 * frame["=1+1"] + np.random.default_rng(1).normal(size=400)
    path = Path(LOG).expanduser()
    path.parent.mkdir()
    frame.to_csv(path, index=False)
    return path


def run(command):
    return main(shlex.split(command))


def imported_by(command):
    script = (
        "import sys; from budgetfx.cli.main import main; assert not main(); print(*sys.modules)"
    )
    words = [sys.executable, "-c", script, *shlex.split(command)]
    return set(subprocess.check_output(words, text=True).splitlines()[-1].split())


def test_help_imports_no_library():
    assert not {"torch", "numpy", "hydra"} & imported_by("--help")


@pytest.mark.parametrize("command", ["regress --help", TRAIN])
def test_torch_and_sklearn_are_imported_only_where_needed(log, command):
    assert not {"torch", "sklearn"} & imported_by(command)


def test_help_of_a_verb_shows_keys_with_defaults(capsys):
    assert run("match dataset=table --help") == 0
    shown = capsys.readouterr().out
    assert f"  total: {budgetfx.Budget().total}  # " in shown
    assert "  reconstruct: false" in shown
    assert "  points: " in shown


def test_shell_shows_and_saves_what_python_returns(log, capsys):
    assert run(f"{TRAIN} out=~/run") == 0
    shown = capsys.readouterr().out
    result = budgetfx.train(
        budgetfx.Table(pd.read_csv(log), target="CO(GT)", noise=1), model=budgetfx.Linear()
    )
    assert list(result.plan["units"]) == [10, 0, 0]
    pd.testing.assert_frame_equal(budgetfx.load("run").plan, result.plan)
    summary = json.loads(Path("run/summary.json").read_text())
    assert summary["loss"] == pytest.approx(result.summary["loss"])
    for text in (f"{summary['loss']:.4g} ± ", f"{summary['uniform_loss']:.4g}", "assumed noise 1"):
        assert text in shown
    assert str(Path("run/report.html")) in shown


def test_saved_plan_can_be_scored_and_the_run_applied(log):
    assert run(f"{TRAIN} out=run") == 0
    assert run(f"{TRAIN} budget=fixed budget.plan=run/plan.csv out=fixed") == 0
    assert budgetfx.load("fixed").summary["loss"] == budgetfx.load("run").summary["loss"]
    assert run(f"predict run=run 'data={LOG}' out=new") == 0
    predicted = pd.read_csv("new/predictions.csv")["prediction"]
    assert predicted.corr(pd.read_csv(log)["=1+1"]) == pytest.approx(1)


def test_finished_run_is_reused_or_refused_before_any_computing(log, capsys, monkeypatch):
    Path("plan.csv").write_text("context,units\nb,10\n")
    command = f"{TRAIN} budget=fixed budget.plan=plan.csv out=run"
    assert run(command) == 0
    monkeypatch.setattr("budgetfx.experiments.train.Study", pytest.fail)
    assert run(f"{command} budget.total=10") == 0
    assert "reused" in capsys.readouterr().out
    assert run(f"{command} seed=1") == 1
    assert "another seed" in capsys.readouterr().err
    for changed in (Path("plan.csv"), log):
        before = changed.read_text()
        changed.write_text(before.replace("1", "0"))
        assert run(command) == 1
        assert "other data" in capsys.readouterr().err
        changed.write_text(before)
    assert run(f"{command} out=.") == 1
    assert "plan.csv would be overwritten" in capsys.readouterr().err


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_is_drawn_only_on_a_terminal(log, capsys, monkeypatch, is_terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    assert run(f"{TRAIN} model=mlp budget=uniform optimizer.max_steps=5") == 0
    assert ("step/s" in capsys.readouterr().err) == is_terminal


def test_runs_without_an_out_never_collide(log):
    assert run("contexts") == run("contexts") == 0
    assert len(list(Path("outputs").glob("*/contexts.csv"))) == 2


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("dataset.path=nope.csv", "nope.csv"),
        ("dataset.target=CO(G)", "Did you mean 'CO(GT)'"),
        ("budget.total=-1", "budget.total must be 0 or more"),
        ("model=mlp optimizer=sgd optimizer.lr=1e9", "diverged"),
        ("hydra/launcher=joblib", "add -m"),
        ("-m hydra/launcher=joblb", "Did you mean 'joblib'"),
        ("-m seed=0,1 dataset.path=nope.csv", "nope.csv"),
        ("missing.yaml", "Cannot read missing.yaml"),
    ],
)
def test_error_is_one_line_and_leaves_nothing(log, capsys, words, cause):
    assert run(f"{TRAIN} out=run {words}") == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not Path("run").exists()


def test_interruption_is_one_line_and_leaves_nothing(log, capsys, monkeypatch):
    def interrupt(descriptor):
        raise KeyboardInterrupt

    monkeypatch.setattr("os.fsync", interrupt)
    assert run("contexts out=run") == 130
    assert len(capsys.readouterr().err.splitlines()) == 1
    assert not Path("run").exists()


def test_shell_reuses_the_same_job_saved_from_python(log, capsys):
    table, budget = budgetfx.Table(LOG, target="CO(GT)", noise=1), budgetfx.Budget(total=20)
    budgetfx.save(budgetfx.train(table, model=budgetfx.Linear(), budget=budget), "run")
    assert run(f"{TRAIN} budget.total=20 hydra.run.dir=run") == 0
    assert "reused" in capsys.readouterr().out


def test_hydras_sweep_folder_stands_in_for_out(log):
    assert run(f"{TRAIN} -m seed=0 'hydra.sweep.dir=~/é (1)'") == 0
    assert budgetfx.load("é (1)").summary["runs"] == 1
