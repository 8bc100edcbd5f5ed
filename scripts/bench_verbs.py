"""Each verb from the shell and from Python, with peak memory, and growth at ten times the size."""

import json
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from budgetfx import SensorField
from tests.simulated.worlds import long_table, spread_bags

IMPORTS = "import pandas, scipy.linalg, h5py"
# A child's peak memory starts from its parent's, so a small process in between does the measuring.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def run(folder: Path, name: str, *arguments: str) -> dict[str, Any]:
    """The shell's time includes imports and the report; Python's is the verb's function alone."""
    out = folder / str(len(list(folder.iterdir())))
    started = time.perf_counter()
    command = [str(Path(sys.executable).with_name("budgetfx")), *arguments, f"out={out}"]
    peak = subprocess.check_output([sys.executable, "-c", MEASURE, *command], cwd=folder)
    seconds = time.perf_counter() - started
    return {
        "job": name,
        "shell_seconds": seconds,
        "verb_seconds": json.loads((out / "summary.json").read_text()).get("seconds"),
        "peak_mb": int(peak) // 1024,
        "out": out,
    }


def start_up() -> Iterator[dict[str, Any]]:
    """Small jobs beside the imports that any such program pays for; the best of seven turns."""
    budgetfx, seconds = str(Path(sys.executable).with_name("budgetfx")), defaultdict(list)
    for _ in range(7):
        with tempfile.TemporaryDirectory() as folder:
            SensorField().sample(5, 0).to_csv(Path(folder, "few.csv"), index=False)
            for name, command in {
                "imports": [sys.executable, "-c", IMPORTS],
                "train, linear": [budgetfx, "train", "model=linear", "out=run"],
                "predict, 5 rows": [budgetfx, "predict", "run=run", "data=few.csv"],
            }.items():
                started = time.perf_counter()
                subprocess.run(command, cwd=folder, capture_output=True, check=True)
                seconds[name].append(time.perf_counter() - started)
    peer = {"peer": IMPORTS, "peer_seconds": min(seconds.pop("imports"))}
    return ({"work": name, "ours_seconds": min(own), **peer} for name, own in seconds.items())


def rows() -> Iterator[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for verb in ("train", "compare", "match", "regress"):
            yield run(folder, f"{verb}, defaults", verb)
        yield run(folder, "train, rotational MNIST", "train", "dataset=rotational_mnist")

        for size in (100_000, 1_000_000):
            SensorField(field_seed=5).sample(size, 0).to_parquet(folder / "log.parquet")
            table = (
                "dataset=table",
                "dataset.path=log.parquet",
                "dataset.target=target",
                "dataset.noise=1",
            )
            yield run(folder, f"match, linear, {size:,} rows", "match", *table, "model=linear")
            yield run(folder, f"train, linear, {size:,} rows", "train", *table, "model=linear")
            yield (trained := run(folder, f"train, MLP, {size:,} rows", "train", *table))
            arguments = "predict", f"run={trained['out']}", "data=log.parquet"
            yield run(folder, f"predict, MLP, {size:,} rows", *arguments)
        for size in (3_000, 30_000):
            wide = pd.DataFrame(np.random.default_rng(0).normal(size=(500, size))).add_prefix("x")
            wide.assign(target=wide["x0"] - wide["x1"]).to_parquet(folder / "log.parquet")
            yield run(folder, f"train, 500 rows x {size:,} columns", "train", *table)
        for size in (1_000, 10_000):
            long_table(spread_bags(size, 5, size=25)).to_parquet(folder / "bags.parquet")
            bags = (
                "dataset=bags",
                "dataset.path=bags.parquet",
                "dataset.bag=bag",
                "dataset.target=y",
            )
            items = f"{100 * size:,} items"
            yield run(folder, f"train, bags, {items}", "train", *bags, "dataset.context=stratum")
            yield run(folder, f"regress, Fourier, {items}", "regress", *bags, "model=fourier")
