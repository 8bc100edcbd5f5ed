"""Accuracy beside a grid-searched peer, coverage by bag size, and memory at five million items."""

import argparse
import resource
import subprocess
import sys
import tempfile
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from budgetfx.core.saved import NORMAL_90
from budgetfx.datasets.bags import BagTable
from budgetfx.datasets.entropy import Entropy
from budgetfx.experiments.regress import regress
from budgetfx.kernels.inputs import Samples
from budgetfx.regression.embedding import Embedding, resolve_model
from budgetfx.regression.estimators.bags import BagRegressor
from budgetfx.regression.folds import Task, deal, kernel_method
from budgetfx.regression.settings import Regress, SetKernel
from scripts.common import public_file
from scripts.kernel_studies import peer_search, spread_bags

SIZES = (5, 20, 100, 1000)


def datasets() -> dict[str, Any]:
    pupils, labels = public_file("bags/MathAchieve.csv"), public_file("bags/MathAchSchool.csv")
    schools = BagTable(pupils, bag="School", labels=labels, target="PRACAD")
    musk = BagTable(public_file("bags/clean1.data"), header=False, bag="1", target="169")
    return {
        "entropy": Entropy(),
        "entropy, seed 7": Entropy(seed=7),
        "PRACAD": schools,
        "Sector": replace(schools, target="Sector"),
        "Musk": replace(musk, task="classification"),
    }


def accuracy() -> None:
    for name, dataset in datasets().items():
        result = regress(dataset, regress=Regress(sizes=False))
        table = result.tables["compare"].set_index("method")
        figures = table["accuracy"] if "accuracy" in table else np.sqrt(table["loss"])
        print(name, figures.round(3).to_dict(), "coverage", result.summary.get("coverage"))


def peer() -> None:
    """The peer's kernel is scaled by all bags, which can only help it."""
    warnings.filterwarnings("ignore", "Singular matrix")  # at the peer's least penalty
    for name, dataset in datasets().items():
        data = dataset.read()
        bags, classes = Samples.pooled(data.bags), data.loss.classes
        task, labels = Task(bags, data.bags.targets, classes, 0, "cpu"), data.bags.targets[:, -1]
        model, embedding = resolve_model(None, bags), Embedding.fit(bags, SetKernel(), 0)
        grams = embedding.grams(bags, embedding.widths(model)[:8])
        method, errors = kernel_method(task, model), np.zeros((2, len(bags)))
        for fold in deal(task, model, folds=5, repeats=2):
            index, predict = peer_search(grams, labels, fold.train)
            gram = grams[index]
            theirs = predict(gram[np.ix_(fold.test, fold.train)], np.diagonal(gram)[fold.test])
            wrong = np.abs([method(fold).mean[:, -1], theirs] - labels[fold.test])
            errors[:, fold.test] += (wrong > 0.5 if classes else wrong**2) / 2
        print(
            f"{name}: {'error rate' if classes else 'squared error'} {errors[0].mean():.4g}, "
            f"peer {errors[1].mean():.4g}, paired SE {pd.Series(errors[0] - errors[1]).sem():.2g}"
        )


def coverage() -> None:
    def covered(model: BagRegressor, size: int, seed: int) -> float:
        bags, labels = spread_bags([size] * 500, 2, seed)
        mean, std = model.predict(bags, return_std=True)
        return float(np.mean(np.abs(mean - labels) <= NORMAL_90 * std))

    def fitted(sizes: list[int], seed: int) -> BagRegressor:
        return BagRegressor(model="fourier").fit(*spread_bags(sizes, 2, seed))

    for seed in range(3):
        mixed = fitted([*SIZES] * 100, seed)
        print("mixed sizes", {size: covered(mixed, size, 100 + seed) for size in SIZES})
        print("one size", {n: covered(fitted([n] * 400, seed), n, 100 + seed) for n in SIZES})


def write_bags(path: Path) -> None:
    """Write a part at a time, because a child process's peak memory starts from its parent's."""

    def part(number: int) -> pa.Table:
        bags, labels = spread_bags([1000] * 100, 16, seed=number)
        frame, bag = pd.DataFrame(np.concatenate(bags)).add_prefix("x"), np.arange(100).repeat(1000)
        return pa.Table.from_pandas(frame.assign(bag=100 * number + bag, y=labels[bag]))

    with pq.ParquetWriter(path, part(0).schema) as writer:
        for number in range(50):
            writer.write_table(part(number))


def memory() -> None:
    """Run the whole verb from the shell on a Parquet file of 5,000 bags x 1,000 items x 16."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "bags.parquet")
        write_bags(path)
        settings = [
            f"dataset.path={path}",
            "dataset.bag=bag",
            "dataset.target=y",
            f"out={folder}/run",
        ]
        command = [sys.executable, "-m", "budgetfx", "regress", "dataset=bags", *settings]
        subprocess.run(command, check=True)
    print(f"peak memory {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6:.2f} GB")


def main() -> None:
    checks = {check.__name__: check for check in (accuracy, peer, coverage, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=checks)
    only = parser.parse_args().only
    for name in [only] if only else checks:
        print(f"\n{name}")
        checks[name]()


if __name__ == "__main__":
    main()
