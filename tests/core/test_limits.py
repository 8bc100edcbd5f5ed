import tracemalloc

import numpy as np
import pandas as pd
import pytest

from budgetfx.core import limits
from budgetfx.core.errors import LimitError
from budgetfx.datasets.bags import BagTable
from budgetfx.datasets.table import Table
from budgetfx.files.tables import read_table


@pytest.mark.parametrize(("rows", "columns"), [(10**7, 12), (1000, 30_000)])
def test_real_use_fits_in_8_gb_but_not_both_at_once(rows, columns, monkeypatch):
    monkeypatch.setattr(limits, "available_memory", lambda: 8 * 10**9)
    limits.require_table(rows, columns, "The table")
    with pytest.raises(LimitError, match=r"needs about .* 8\.0 GB are free"):
        limits.require_table(rows * 10, columns * 3, "The table")


def test_the_stated_limits_hold():
    with pytest.raises(LimitError, match="100,001 columns"):
        limits.require_table(1, limits.MAX_COLUMNS + 1, "The table")


@pytest.mark.parametrize("controller", limits.CGROUP_FILES)
@pytest.mark.parametrize("limited", [".", "slurm/job_7"])
def test_a_limit_at_any_depth_counts_and_is_shared(controller, limited, tmp_path, monkeypatch):
    limit, use, cache = limits.CGROUP_FILES[controller]
    for group in (".", "slurm/job_7", "slurm/job_7/step_0"):
        (folder := tmp_path / controller / group).mkdir(parents=True, exist_ok=True)
        (folder / limit).write_text("1000\n" if group == limited else "max\n")
        (folder / use).write_text("500\n")
        (folder / "memory.stat").write_text(f"anon 400\n{cache} 100\n")
    (tmp_path / "own").write_text(f"3:cpu:/other\n0:{controller}:/slurm/job_7/step_0\n")
    monkeypatch.setattr(limits, "CGROUP", tmp_path)
    monkeypatch.setattr(limits, "OWN_CGROUPS", tmp_path / "own")
    assert limits.available_memory() == 600
    monkeypatch.setenv(limits.JOBS_AT_ONCE, "3")
    assert limits.available_memory() == 200


@pytest.mark.parametrize("name", ["log.csv", "log.csv.gz", "log.parquet"])
def test_a_file_is_refused_before_it_is_parsed(name, tmp_path, monkeypatch):
    frame = pd.DataFrame(np.random.default_rng(0).random((5000, 4)), columns=list("abcd"))
    getattr(frame, "to_parquet" if "parquet" in name else "to_csv")(tmp_path / name, index=False)
    monkeypatch.setattr(limits, "available_memory", lambda: 100_000)
    monkeypatch.delattr(pd, "read_csv")
    with pytest.raises(LimitError, match="x 4 columns"):
        read_table(tmp_path / name)


@pytest.mark.parametrize("kind", [Table, BagTable])
def test_memory_is_linear_in_rows_and_within_the_estimate(kind):
    def peak(rows):
        frame = pd.DataFrame(np.random.default_rng(0).random((rows, 12))).add_prefix("s")
        frame = frame.assign(id=np.arange(rows) // 50, y=np.sin(np.arange(rows) // 50))
        dataset = kind(frame, target="y", **({"bag": "id"} if kind is BagTable else {}))
        tracemalloc.start()
        dataset.load(0)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    small, large = peak(20_000), peak(200_000)
    assert large < 11 * small
    assert large < 200_000 * 12 * limits.BYTES_PER_CELL
