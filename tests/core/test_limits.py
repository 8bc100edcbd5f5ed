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


def test_a_containers_limit_counts(tmp_path, monkeypatch):
    (tmp_path / "memory.max").write_text("1000\n")
    monkeypatch.setattr(limits, "CGROUP", tmp_path)
    assert limits.available_memory() == 0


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
