import inspect
from pathlib import Path

import hydra
import pytest
import yaml
from omegaconf import OmegaConf

import budgetfx
from budgetfx.allocation.allocator import METHODS
from budgetfx.cli.compose import Request, conf, resolved
from budgetfx.cli.main import main
from budgetfx.cli.schema import build_arguments
from budgetfx.core.errors import SettingError
from budgetfx.core.nesting import dotted, nested
from budgetfx.experiments.job import as_config
from budgetfx.experiments.verbs import VERBS

AWKWARD = [
    "CO(GT)",
    "wind speed",
    "Température",
    "a=b",
    "~/logs",
    "1e3",
    "007",
    "null",
    "nan",
    "NO",
    "it's #1 & more",
    "Temp [C]",
    "a, b",
    "${price}",
    r"C:\logs\new",
]


CONF = Path(__file__).parents[2] / "conf"


def resolve(*words, verb="train", **where):
    return dotted(resolved(Request(verb, words, **where).jobs()[0], complete=False))


def sweep(*words):
    return [dotted(resolved(job)) for job in Request("train", words).jobs(sweep=True)]


def printed(capsys, *words):
    assert main(words) == 0
    return capsys.readouterr().out


def defaults_of(owner):
    return {name: as_config(value) for name, value in vars(owner()).items()}


@pytest.mark.parametrize("path", sorted(CONF.glob("[dmlbo]*/*.yaml")), ids=lambda path: path.stem)
def test_group_file_holds_the_python_defaults_with_comments(path):
    listed, group = yaml.safe_load(text := path.read_text()), path.parent.name
    assert all("#" in line for line in text.splitlines()[:1] + text.splitlines()[2:])
    if group in ("budget", "optimizer"):
        own = defaults_of(getattr(budgetfx, group.capitalize()))
        assert listed.pop("method" if group == "budget" else "name") == path.stem
        assert listed == {key: own[key] for key in listed}
    elif target := listed.pop("_target_"):
        owner = getattr(budgetfx, target.removeprefix("budgetfx."))
        assert (owner.name, listed) == (path.stem, defaults_of(owner))


@pytest.mark.parametrize("verb", ["train", "compare", "match", "regress", "contexts"])
def test_verb_file_holds_the_python_defaults(verb):
    with conf():
        listed = OmegaConf.to_container(hydra.compose(verb))
    for name, parameter in inspect.signature(getattr(budgetfx, verb)).parameters.items():
        if name not in ("dataset", "model", "loss", "budget", "progress"):
            assert listed[name] == as_config(parameter.default)


def test_every_allocator_has_its_file():
    assert {job["budget.method"] for job in sweep("budget=glob(*)")} == set(METHODS)


def test_experiment_is_a_starting_point():
    settings = resolve("experiment=mnist_severe", "budget.total=20", verb="match")
    assert settings["dataset._target_"] == "budgetfx.RotationalMnist"
    assert (settings["dataset.sparsity"], settings["budget.total"]) == ("severe", 20)


@pytest.mark.parametrize("defaults", ["train\n  - override dataset: mine", "dataset: mine"])
def test_users_own_folder_of_configs_and_groups(defaults, tmp_path):
    (tmp_path / "dataset").mkdir()
    (tmp_path / "dataset/mine.yaml").write_text("defaults: [table]\ntarget: y\nsplit: random\n")
    (tmp_path / "base.yaml").write_text("budget: {total: 7}\nseed: 1\nlogs: /logs\n")
    (tmp_path / "job.yaml").write_text(
        f"defaults:\n  - base\n  - {defaults}\n  - _self_\nseed: 2\ndataset.path: ${{logs}}/a.csv\n"
    )
    settings = resolve("~dataset.split", folders=[tmp_path], name="job")
    arguments = build_arguments("train", nested(settings))
    assert arguments["dataset"] == budgetfx.Table("/logs/a.csv", target="y")
    assert (arguments["budget"].total, arguments["seed"]) == (7, 2)
    assert resolve("dataset=mine", folders=[tmp_path])["dataset.split"] == "random"


def test_cfg_shows_each_job_of_a_sweep_resolved(capsys):
    text = printed(capsys, "train", "seed=1,2", "out=a${seed}", "--cfg", "job", "-m", "--resolve")
    assert [job["out"] for job in yaml.safe_load_all(text)] == ["a1", "a2"]


def test_hydra_answers_info_and_completion(capsys, monkeypatch):
    assert "dataset/tao" in printed(capsys, "train", "dataset=tao", "--info", "defaults")
    assert "complete -o" in printed(capsys, "-sc", "install=bash")
    for line, offered in (("tr", "train"), ("match dataset=table dataset.ta", "dataset.target=")):
        monkeypatch.setenv("COMP_LINE", f"budgetfx {line}")
        assert offered in printed(capsys, "-sc", "query=bash").split()


def test_sorted_range_keeps_its_values():
    totals = [job["budget.total"] for job in sweep("budget.total=sort(range(1.3,0,-0.5))")]
    assert totals == pytest.approx([0.3, 0.8, 1.3])


@pytest.mark.parametrize("name", AWKWARD)
def test_names_arrive_as_typed_and_survive_a_job_file(name, tmp_path, capsys):
    settings = resolve("dataset=table", f"dataset.target={name}")
    assert settings["dataset.target"] == name
    (tmp_path / "job.yaml").write_text(
        printed(capsys, "train", "dataset=table", f"dataset.target={name}", "--cfg"),
        encoding="utf-8",
    )
    assert resolve(str(tmp_path / "job.yaml")) == settings


@pytest.mark.parametrize(
    ("word", "value"),
    [
        (
            "dataset.ignore=[Yr, CO(GT),Temp [C],'a,b',it's]",
            ["Yr", "CO(GT)", "Temp [C]", "a,b", "it's"],
        ),
        ("dataset.ignore=[]", []),
        ("dataset.ignore='[C]'", "[C]"),
        ("dataset.missing=[-200,ERR]", [-200, "ERR"]),
        ("dataset.contexts=null", None),
        ("dataset.path=~/my data (2024)/a=b.csv", "~/my data (2024)/a=b.csv"),
        ("dataset.header=False", False),
        ("optimizer.max_steps=1e3", 1000),
        ("budget.total=1e9", 1e9),
        ("out=runs/seed-${seed}", "runs/seed-0"),
    ],
)
def test_value_takes_the_type_of_its_setting(word, value):
    assert resolve("dataset=table", word)[word.partition("=")[0]] == value


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("budget.totl=3", r"Did you mean budget\.total\?"),
        ("total=3", r"Did you mean budget\.total\?"),
        ("+budget.extra=3", "not a setting"),
        ("datset=tao", r"Did you mean dataset\?"),
        ("dataset=toa", "Did you mean 'tao'"),
        ("dataset.path=x", "not a setting of dataset=sensor_field"),
        ("model.width=3", "model=mlp"),
        ("seed=1.5", "whole number"),
        ("budget.total=10,20", "add -m"),
    ],
)
def test_mistake_is_named_with_its_remedy(word, message):
    with pytest.raises(SettingError, match=message):
        resolve(word)


def test_job_file_holds_a_whole_job_and_the_command_line_wins(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOGS", "/logs")
    Path("job.yaml").write_text(
        "dataset:\n  name: table\n  path: ${oc.env:LOGS}/air.csv\n  target: NO\n"
        "  ignore: [1e3, 010]\nmodel: linear\nbudget: paper\nbudget.total: 1e2\nseed: 3\n",
        encoding="utf-8-sig",
    )
    settings = resolve("seed=4", "job.yaml")
    wanted = {
        "dataset.path": "/logs/air.csv",
        "dataset.target": "NO",
        "dataset.ignore": ["1e3", "010"],
        "model._target_": "budgetfx.Linear",
        "budget.method": "paper",
        "budget.total": 100,
        "seed": 4,
    }
    assert {key: settings[key] for key in wanted} == wanted


@pytest.mark.parametrize("verb", VERBS)
def test_printed_defaults_are_a_valid_job_file(verb, tmp_path, capsys):
    (tmp_path / "job.yml").write_text(printed(capsys, verb, "--cfg"))
    assert resolve(str(tmp_path / "job.yml"), verb=verb) == resolve(verb=verb)


def test_sweep_is_the_product_of_its_values():
    jobs = sweep("dataset=table", "dataset.target=CO(GT),[a,b]", "seed=range(0,2)")
    assert [(job["dataset.target"], job["seed"]) for job in jobs] == [
        ("CO(GT)", 0),
        ("CO(GT)", 1),
        (["a", "b"], 0),
        (["a", "b"], 1),
    ]
