"""What the reproduction scripts share: running jobs on every core, and saving figures."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
from joblib import Parallel, delayed, parallel_config
from matplotlib.figure import Figure

from budgetfx import Budget, Table, Tao
from budgetfx.core.problem import Dataset
from budgetfx.display.canvas import WIDTH, png, style
from budgetfx.experiments.study import Study
from budgetfx.learners.setup import Setup

FIGURES = Path(__file__).parent.parent / "docs" / "figures"
OUTPUTS = Path(__file__).parent.parent / "outputs"


def on_every_core(job: Callable[..., Any], arguments: Iterable[tuple[Any, ...]]) -> list[Any]:
    with parallel_config("loky", inner_max_num_threads=1):
        return list(Parallel(n_jobs=-1)(delayed(job)(*one) for one in arguments))


def run_named(*checks: Callable[[], None]) -> None:
    """Run the checks that the command line names, or else all."""
    for check in checks:
        if check.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            check()


def keep(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """Save the rows behind a figure."""
    OUTPUTS.mkdir(exist_ok=True)
    table.to_csv(OUTPUTS / f"{name}.csv", index=False)
    return table


def show(title: str, table: pd.DataFrame | pd.Series) -> None:
    print(f"\n{title}\n{table.to_string(float_format='{:.4g}'.format)}", flush=True)


@contextmanager
def panels(name: str, count: int = 1, height: float = 3.1, **options: Any) -> Iterator[Any]:
    """Yield axes side by side, and then write docs/figures/NAME.png."""
    with style():
        figure = Figure(figsize=(WIDTH, height), layout="constrained")
        yield figure.subplots(1, count, **options)
        FIGURES.mkdir(exist_ok=True)
        (FIGURES / f"{name}.png").write_bytes(png(figure))


def extra_costs(table: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """Across problems: the median, the mean with cut-off cases at the cap, and how many are."""
    return table.groupby(by, sort=False).agg(
        loss=("loss", "mean"),
        median=("extra_cost", "median"),
        mean=("extra_cost", "mean"),
        mean_se=("extra_cost", "sem"),
        cut_off=("cut_off", lambda marks: int((marks.fillna("") != "").sum())),
    )


def public_file(name: str) -> Path:
    path = Path(os.environ.get("BUDGETFX_DATA", "")) / name
    if not path.exists():
        raise SystemExit(f"This needs {name} under the folder that BUDGETFX_DATA names.")
    return path


def wind(**settings: Any) -> Table:
    return Table(
        public_file("tables/wind.data"), ignore=["Yr", "Mo", "Dy"], **{"noise": 1} | settings
    )


def every_site() -> dict[str, list[Dataset]]:
    """Each TAO buoy and each wind station as the target of the others."""
    stations = [context.name for context in wind(reconstruct=True).load(0).contexts]
    return {
        "tao": [Tao(target=buoy) for buoy in Tao().buoy_names()],
        "wind": [wind(target=station) for station in stations],
    }


def study_of(
    dataset: Dataset, model: Any = None, seed: int = 0, folds: int = 1, **budget: Any
) -> Study:
    return Study(dataset, model, Budget(**budget), Setup(seed=seed, folds=folds))
