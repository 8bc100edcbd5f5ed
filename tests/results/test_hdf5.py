import h5py
import numpy as np
import pandas as pd
import pytest

from budgetfx.core.errors import ResultError
from budgetfx.core.saved import SavedModel
from budgetfx.results import hdf5


def written(result, folder):
    path = folder / "results.h5"
    path.write_bytes(hdf5.encode(result))
    return path


def test_tables_come_back_with_their_names_order_and_types(make_result, tmp_path):
    awkward = pd.DataFrame(
        {
            "z/a": [1, 2],
            ".": [0.5, np.nan],
            "Température %2F": ["été", "雨"],
            "flag": [True, False],
            "blank": ["", ""],
        }
    )
    result = make_result(tables={"awkward": awkward, "empty": awkward.iloc[:0, :2]}, notes=("Hé.",))
    loaded = hdf5.read(written(result, tmp_path))
    assert list(loaded.tables) == list(result.tables)
    for name, table in result.tables.items():
        pd.testing.assert_frame_equal(loaded.tables[name], table)
    assert (loaded.summary, loaded.config, loaded.notes) == (
        result.summary,
        result.config,
        ("Hé.",),
    )


def test_model_comes_back_as_plain_arrays(make_result, tmp_path):
    arrays = {"a/b": np.ones((2, 3), "float32"), "scalar": np.array(2.5), "text": np.array(["é"])}
    result = make_result(model=SavedModel("mlp", {"max": np.inf, "n": np.int64(3)}, arrays))
    model = hdf5.read(written(result, tmp_path)).model
    assert (model.kind, model.meta) == ("mlp", {"max": np.inf, "n": 3})
    for name, array in arrays.items():
        np.testing.assert_array_equal(model.arrays[name], array, strict=True)


def test_plain_h5py_can_read_a_table(make_result, tmp_path):
    with h5py.File(written(make_result(), tmp_path)) as file:
        assert file.attrs["format_version"] == 2
        assert list(file["tables/plan/context"].asstr()) == ["north", "south"]
        assert list(file["tables/plan/units"]) == [1, 2]


def test_newer_format_asks_for_an_upgrade(make_result, tmp_path):
    path = written(make_result(), tmp_path)
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 3
    with pytest.raises(ResultError, match=r"format 3, from a newer budgetfx.*upgrade"):
        hdf5.read(path)


@pytest.mark.parametrize("kept", [0, 0.1, 0.9])
def test_cut_file_is_called_damaged(make_result, tmp_path, kept):
    path = written(make_result(), tmp_path)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(ResultError, match="damaged"):
        hdf5.read(path)


@pytest.mark.parametrize("content", [np.float64(2 / 3).tobytes(), b"north", b'"loss": 0.5'])
def test_one_flipped_bit_in_the_contents_is_noticed(make_result, tmp_path, content):
    path = written(make_result(), tmp_path)
    raw = bytearray(path.read_bytes())
    raw[raw.index(content) + len(content) - 1] ^= 1
    path.write_bytes(raw)
    with pytest.raises(ResultError, match="damaged"):
        hdf5.read(path)
