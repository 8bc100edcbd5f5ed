"""Jobs on users' own kinds of data, at a usual size and ten times it. All inputs are simulated."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from budgetfx import SensorField
from scripts.bench_kernels import Row
from scripts.bench_verbs import run

Job = Callable[[Path, int], Row]
CATALOGUE = "instrument,cost,error,shared,availability\nfine,10,0.5,0,0.98\ncheap,1,3,0.3,0.8\n"


def _run_on(folder: Path, name: str, verb: str, frame: pd.DataFrame, keys: str, *more: str) -> Row:
    frame.to_csv(folder / "data.csv", index=False, float_format="%.4f")
    settings = (f"dataset.{key}" for key in f"path=data.csv {keys}".split())
    return run(folder, name, verb, *more, *settings)


def _linear(folder: Path, name: str, frame: pd.DataFrame, keys: str, total: int = 10) -> Row:
    more = "dataset=table", "model=linear", f"budget.total={total}"
    return _run_on(folder, name, "train", frame, keys, *more)


def _field(rows: int, sensors: int = 12, seed: int = 0) -> pd.DataFrame:
    return SensorField(sensors=sensors, field_seed=9).sample(rows, seed)


def long_log(folder: Path, steps: int) -> Row:
    wide = _field(steps).assign(time=pd.date_range("2020", periods=steps, freq="10min"))
    log = wide.melt("time", var_name="site").sample(frac=0.9, random_state=0)
    return _linear(folder, "long log, 10% holes: times", log, "site=site target=target noise=1")


def memory(folder: Path, rows: int) -> Row:
    keys = "target=target noise=1 memory=8 persistence=0.5"
    return _linear(folder, "memory of 8: rows", _field(rows), keys)


def catalogue(folder: Path, sites: int) -> Row:
    (folder / "catalogue.csv").write_text(CATALOGUE)
    keys = "target=target instruments=catalogue.csv"
    return _linear(folder, "two instruments that fail: sites", _field(5_000, sites), keys, 50)


def new_sites(folder: Path, count: int) -> Row:
    rng = np.random.default_rng(0)
    sites = pd.DataFrame(rng.uniform(40, 45, (40 + count, 2)), columns=["latitude", "longitude"])
    sites["site"] = sites.index.map("s{}".format)
    sites.to_csv(folder / "sites.csv", index=False)
    places = sites.iloc[:40, :2].to_numpy()
    covariance = np.exp(-np.linalg.norm(places[:, None] - places, axis=2) / 3)
    log = pd.DataFrame(rng.multivariate_normal(np.zeros(40), covariance, 1_000)).add_prefix("s")
    keys = "reconstruct=true noise=0.1 positions=sites.csv"
    return _linear(folder, "new sites: candidates", log, keys)


def drift(folder: Path, rows: int) -> Row:
    trained = _linear(folder, "", _field(rows), "target=target noise=0.01")
    _field(rows // 10, seed=1).to_csv(folder / "new.csv", index=False)
    return run(folder, "drift: rows of the log", "drift", f"run={trained['out']}", "data=new.csv")


def noise(folder: Path, steps: int) -> Row:
    rng = np.random.default_rng(0)
    step, unit = np.divmod(np.arange(20 * steps), 20)
    truth = rng.gamma(4, 5, steps)[step]
    log = pd.DataFrame(
        {
            "time": pd.date_range("2020", periods=steps, freq="min")[step],
            "unit": unit,
            "kind": unit % 4,
            "truth": truth,
            "value": truth + rng.normal(size=steps)[step] + rng.normal(0, 1 + unit % 4),
        }
    )
    keys = "time=time unit=unit value=value instrument=kind reference=truth"
    return _run_on(folder, "noise of 20 units: times", "noise", log, keys)


def _people(count: int, areas: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    area, stratum = rng.integers(areas, size=count), rng.integers(6, size=count)
    income = rng.normal(size=areas)[area] + rng.normal(stratum, 1 + stratum)
    return pd.DataFrame({"area": area, "stratum": stratum, "income": income})


def domains(folder: Path, areas: int) -> Row:
    keys = "context=[area,stratum] domain=area target=income population=true"
    more = "dataset=bags", f"budget.total={200 * areas}"
    people = _people(2_000 * areas, areas)
    return _run_on(folder, "one population: domains of 2,000", "train", people, keys, *more)


def areas(folder: Path, count: int) -> Row:
    keys = "bag=area context=stratum target=income features=income aggregate=mean population=true"
    people = _people(100 * count, count)
    return _run_on(folder, "means of areas: areas of 100", "train", people, keys, "dataset=bags")


def judges(folder: Path, cases: int) -> Row:
    rng = np.random.default_rng(0)
    ratings = {"gold": (gold := rng.normal(size=cases))}
    for spread, judge in enumerate("abcde", 1):
        view = gold + rng.normal(0, 0.5, cases)
        ratings |= {f"{judge}{n}": view + rng.normal(0, spread / 2, cases) for n in range(1, 5)}
    wide = pd.DataFrame(ratings)
    return _run_on(folder, "five judges: cases", "train", wide, "target=gold", "dataset=replicates")


SIZES: dict[Job, int] = {
    long_log: 10_000,
    memory: 10_000,
    catalogue: 12,
    new_sites: 200,
    drift: 10_000,
    noise: 5_000,
    domains: 10,
    areas: 200,
    judges: 1_000,
}


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        for job, usual in SIZES.items():
            for size in (usual, 10 * usual):
                yield {"size": size, **job(Path(name), size)}
