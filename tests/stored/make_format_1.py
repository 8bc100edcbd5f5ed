"""Made the files in format_1/, with budgetfx 0.1.0 (commit 364c4b4). All data are simulated.

Run it only with that release: the files show what its users hold.
"""

import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import budgetfx as bfx
from budgetfx.cli.main import main
from budgetfx.online.oracles import logistic_by_quadrature

HERE = Path(__file__).with_name("format_1")


def write_data(rng):
    wide = pd.DataFrame(rng.normal(20, 3, (400, 3)).round(2), columns=["a", "b", "c"])
    wide["y"] = (2 * wide.a - wide.b + 0.2 * (wide.a - 20) ** 2 + rng.normal(size=400)).round(2)
    wide["kind"] = np.where(wide.y > 21, "high", "low")
    wide.loc[3::20, "b"] = -200
    long = wide.drop(columns="kind").set_index(pd.date_range("2024-01-01", periods=400, name="t"))
    long = long.melt(var_name="site", ignore_index=False).reset_index().sort_values("t")
    spread = rng.uniform(0.5, 2, 1100).round(3).repeat(6)
    bags = pd.DataFrame({"bag": np.arange(6600) // 6, "stratum": np.tile(["u", "v"], 3300)})
    bags["x"], bags["y"] = (spread * rng.normal(1, 1, 6600)).round(3), spread
    bags["colour"] = rng.choice(["red", "blue"], 6600)
    bags["kind"] = np.where(spread > 1.2, "wide", "narrow")
    bags.loc[4::50, "x"] = np.nan
    beliefs = pd.DataFrame({"x_mean": rng.uniform(-2, 2, 30), "x_var": rng.uniform(0.1, 2, 30)})
    beliefs["y"] = np.cos(beliefs.x_mean) * np.exp(-beliefs.x_var / 2)
    new = {"wide": wide[:6], "long": long[:24], "bags": bags[:24], "beliefs": beliefs[:4]}
    for name, frame in new.items():
        frame.to_csv(HERE / f"{name}.csv", index=False)
    return wide, long, bags, beliefs


def runs(wide, long, bags, beliefs):
    """Yield each run's name, its result, and the file to predict from."""
    table, linear = bfx.Table(wide, target="y"), bfx.Linear()
    short = bfx.Optimizer(max_steps=200)
    yield "linear", bfx.train(table, model=linear), "wide"
    yield "mlp", bfx.train(table, model=bfx.MLP(width=8), optimizer=short), "wide"
    classes = bfx.Table(wide, target="kind", ignore="y")
    yield "logistic", bfx.train(classes, model=linear, optimizer=short), "wide"
    log = bfx.Table(long, site="site", time="t", target="y")
    yield "long_log", bfx.train(log, model=linear, repeats=2), "long"
    methods = bfx.Compare(methods=["l2", "bayesopt"])
    few = bfx.Budget(trials=3)
    yield "compare", bfx.compare(table, model=linear, compare=methods, budget=few), "wide"
    yield "match", bfx.match(table, model=linear, match=bfx.Match(methods=[], loss=30)), "wide"
    yield "contexts", bfx.contexts(table), None

    def survey(count, target="y"):
        keys = {"bag": "bag", "context": "stratum", "features": ["x", "colour"]}
        return bfx.BagTable(bags[: 6 * count], target=target, **keys)

    small, four = bfx.SetNetwork(width=8, head_width=8, encoder_steps=200), bfx.Budget(total=4)
    yield "set_network", bfx.train(survey(80), model=small, budget=four), "bags"
    fourier = bfx.Fourier(features=16, outer_features=16, outer="gaussian")
    yield "embedding", bfx.train(survey(80), model=fourier, budget=four), "bags"
    yield "embedding_classes", bfx.train(survey(80, "kind"), model=fourier, budget=four), "bags"
    once = bfx.Regress(repeats=1, folds=2)
    yield "set_kernel", bfx.regress(survey(30), regress=once), "bags"
    yield "set_kernel_classes", bfx.regress(survey(30, "kind"), regress=once), "bags"
    yield "fourier_ridge", bfx.regress(survey(30), model=fourier, regress=once), "bags"
    quick = bfx.Regress(repeats=1, folds=2, sizes=False)
    yield "fourier_streamed", bfx.regress(survey(1100), model=fourier, regress=quick), "bags"
    gaussians = bfx.Gaussians(beliefs, target="y")
    yield "gaussian_ridge", bfx.regress(gaussians, model=fourier, regress=once), "beliefs"


def save_kjit(rng):
    settings = {"first_batch": 10, "features": 20, "outer_features": 60, "threshold": -4}
    link = bfx.KJIT(logistic_by_quadrature, to=0, **settings)
    for mean in rng.normal(size=40):
        link(bfx.Gaussian(mean, 1.0), bfx.Beta(2, 1))
    link.save(HERE / "kjit.npz")
    answers = [link(bfx.Gaussian(mean, 1.0), bfx.Beta(2, 1)) for mean in (0.1, -0.4, 6.0)]
    return {"answers": [[one.mean, one.variance] for one in answers], "queries": link.queries}


if __name__ == "__main__":
    rng, expected, work = np.random.default_rng(0), {}, Path(tempfile.mkdtemp())

    def keep(name, file, data=None):
        shutil.copy(file, HERE / f"{name}.h5")
        run = bfx.load(file)
        shapes = {key: list(table.shape) for key, table in run.tables.items()}
        expected[name] = {"verb": run.verb, "loss": run.summary.get("loss"), "tables": shapes}
        if data:
            predicted = bfx.predict(run, HERE / f"{data}.csv").tables["predictions"]
            expected[name] |= {"data": f"{data}.csv", "predictions": predicted.to_dict("list")}

    for name, result, data in runs(*write_data(rng)):
        bfx.save(result, work / name)
        keep(name, work / name / "results.h5", data)
    bfx.save(bfx.predict(bfx.load(work / "linear"), pd.read_csv(HERE / "wide.csv")), work / "new")
    keep("predict", work / "new" / "results.h5")
    sweep = "train -m model=linear dataset.sensors=3 dataset.rows=200 budget.total=2,6 seed=0,1"
    main([*sweep.split(), f"out={work / 'sweep'}"])
    keep("sweep", work / "sweep" / "merged.h5")
    lines = [f"{json.dumps(name)}: {json.dumps(facts)}" for name, facts in expected.items()]
    (HERE / "runs.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    (HERE / "kjit.json").write_text(json.dumps(save_kjit(rng)) + "\n")
