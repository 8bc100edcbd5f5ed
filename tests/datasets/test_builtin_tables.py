import subprocess
import sys

import numpy as np
import pytest

from budgetfx.core.errors import DataError
from budgetfx.datasets.sensor_field import SensorField
from budgetfx.datasets.tao import Tao


def test_fresh_rows_come_from_the_same_field():
    first, second = (SensorField().sample(20_000, seed) for seed in (1, 2))
    other = SensorField(field_seed=1).sample(20_000, 1)
    assert abs(first.target.corr(second.target)) < 0.05
    assert np.abs(first.corr() - second.corr()).max().max() < 0.06
    assert np.abs(first.corr() - other.corr()).max().max() > 0.3


def test_near_sensors_are_more_alike():
    problem = SensorField().load(0)
    places = np.array([context.position for context in problem.contexts])
    distances = np.linalg.norm(places[:, None] - places, axis=-1)
    expected = np.exp(-distances / 0.9)
    np.testing.assert_allclose(np.corrcoef(problem.train.inputs.T), expected, atol=0.12)


def test_no_dataset_imports_torch():
    code = (
        "import sys; from budgetfx import BagTable, RotationalMnist, Table, Tao, Tensors;"
        "sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


class TestTao:
    @pytest.fixture(autouse=True)
    def published(self, public_data):
        public_data("tao/tao-all2.dat.gz")

    def test_twelve_buoys_share_1470_days(self):
        frame = Tao().frame()
        assert frame.shape == (1470, 12)
        assert frame.notna().all().all()
        assert len(Tao(buoys=78).buoy_names()) == 78

    def test_the_first_row_of_the_file_is_where_it_belongs(self):
        frame = Tao(
            buoys=["0N110W", "0N140W"], variables=["sst", "air_temp"], complete=False
        ).frame()
        assert frame.loc["1980-03-07", ["0N110W_sst", "0N110W_air_temp"]].tolist() == [26.24, 26.14]

    def test_a_buoy_is_one_context_and_the_target_buoy_is_none(self):
        problem = Tao(target="2n165e", variables=["sst", "humidity"]).load(0)
        contexts = {context.name: context for context in problem.contexts}
        assert problem.outputs == ("2N165E_sst",)
        assert set(Tao().buoy_names()) - set(contexts) == {"2N165E"}
        assert contexts["5S110W"].columns == ("5S110W_sst", "5S110W_humidity")
        assert contexts["5S110W"].position == pytest.approx((-5, -110), abs=0.5)

    def test_reconstruction_predicts_every_buoy(self):
        assert list(Tao(reconstruct=True).load(0).outputs) == Tao().buoy_names()

    def test_an_unknown_buoy_gets_a_suggestion(self):
        with pytest.raises(DataError, match="Did you mean '0N140W'"):
            Tao(target="0N140WW").load(0)
