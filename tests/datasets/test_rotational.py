import numpy as np
import pytest
from scipy.ndimage import rotate

from budgetfx import RotationalDigits, RotationalMnist
from budgetfx.core.errors import SettingError
from budgetfx.datasets.rotational import TurnedDigits


def test_items_are_the_image_turned_by_the_label():
    image = np.zeros((16, 16), dtype=np.uint8)
    image[3:12, 6:9], image[3:5, 6:13] = 255, 255
    draws = TurnedDigits([image[None]] * 10, np.zeros(10), 16).draw(5, 0)
    for angle, item in zip(draws.targets[:, 0], draws.items(0, 0, 1), strict=True):
        peer = rotate(image / 255, np.degrees(angle), reshape=False, order=1)
        assert item.reshape(16, 16) == pytest.approx(peer, abs=1e-4)


def test_blanks_follow_the_probabilities_and_angles_are_uniform():
    chances = np.linspace(0, 1, 10)
    draws = RotationalDigits(sparsity=list(chances)).load(0).train.draw(3000, 0)
    blank = [1 - draws.items(digit, 0, 2).any(axis=2).mean() for digit in range(10)]
    assert blank == pytest.approx(chances, abs=0.03)
    assert draws.targets.var() == pytest.approx(np.pi**2 / 12, rel=0.05)
    assert (draws.items(3, 1, 2) == draws.items(3, 0, 4)[:, 1:2]).all()


def test_splits_share_no_image(public_data):
    public_data("mnist")
    problem = RotationalMnist().load(0)
    splits = problem.train, problem.validation, problem.test
    images = [{image.tobytes() for digit in split.images for image in digit} for split in splits]
    assert [len(part) for part in images] == [50_000, 10_000, 10_000]
    assert len(set.union(*images)) == 70_000


@pytest.mark.parametrize("sparsity", ["heavy", [0.5] * 9, [2] * 10])
def test_bad_sparsity_is_refused(sparsity):
    with pytest.raises(SettingError, match="ten probabilities"):
        RotationalDigits(sparsity=sparsity).load(0)
