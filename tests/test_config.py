from pathlib import Path

import pytest

from budgetfx import config
from budgetfx.data.catalog import DATASETS
from budgetfx.errors import SettingError
from budgetfx.settings import METHODS, MLP, OPTIMIZERS, Budget, Optimizer
from budgetfx.shell import schema
from budgetfx.shell.verbs import VERBS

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


def resolve(*words, verb="train"):
    return config.resolve(config.parse(verb, words))


def sweep(*words):
    return [config.resolve(job) for _, job in config.expand(config.parse("train", words))]


def test_defaults_are_those_of_the_settings_classes():
    arguments = schema.arguments("train", resolve("model=mlp"))
    assert (arguments["model"], arguments["budget"]) == (MLP(), Budget())
    assert arguments["optimizer"] == Optimizer()


def test_groups_offer_everything_that_the_code_has():
    groups = config.groups("train")
    wanted = {
        "dataset": DATASETS,
        "model": schema.MODELS,
        "budget": METHODS,
        "optimizer": OPTIMIZERS,
    }
    for group, options in wanted.items():
        assert set(groups[group]) == set(options)


@pytest.mark.parametrize("group", ["dataset", "model", "budget", "optimizer"])
def test_each_option_selects_what_it_is_named_for(group):
    key = "budget.method" if group == "budget" else f"{group}.name"
    options = config.groups("train")[group]
    assert [resolve(f"{group}={option}")[key] for option in options] == options


def test_experiment_is_a_starting_point():
    settings = resolve("experiment=mnist_severe", "budget.total=20", verb="match")
    assert settings["dataset.name"] == "rotational_mnist"
    assert (settings["dataset.sparsity"], settings["budget.total"]) == ("severe", 20)


@pytest.mark.parametrize("name", AWKWARD)
def test_names_arrive_as_typed_and_survive_a_job_file(name, tmp_path):
    settings = resolve("dataset=table", f"dataset.target={name}")
    assert settings["dataset.target"] == name
    (tmp_path / "job.yaml").write_text(schema.as_yaml("train", settings), encoding="utf-8")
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
        "model.name": "linear",
        "budget.method": "paper",
        "budget.total": 100,
        "seed": 4,
    }
    assert {key: settings[key] for key in wanted} == wanted


@pytest.mark.parametrize("verb", VERBS)
def test_printed_defaults_are_a_valid_job_file(verb, tmp_path):
    (tmp_path / "job.yml").write_text(schema.as_yaml(verb, resolve(verb=verb)))
    assert resolve(str(tmp_path / "job.yml"), verb=verb) == resolve(verb=verb)


def test_sweep_is_the_product_of_its_values():
    jobs = sweep("dataset=table", "dataset.target=CO(GT),[a,b]", "seed=range(0,2)")
    assert [(job["dataset.target"], job["seed"]) for job in jobs] == [
        ("CO(GT)", 0),
        ("CO(GT)", 1),
        (["a", "b"], 0),
        (["a", "b"], 1),
    ]
