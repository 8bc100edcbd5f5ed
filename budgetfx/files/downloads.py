"""Public data: found under BUDGETFX_DATA, or downloaded once, checked and cached."""

import gzip
import os
import time
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np

from budgetfx.core.arrays import Array
from budgetfx.core.errors import DataError

TIMEOUT, PAUSES = 30, (0, 1, 3)  # seconds: of silence, and before each try


@dataclass(frozen=True)
class Published:
    """A file at its publisher."""

    name: str  # its place under BUDGETFX_DATA and in the cache
    sha256: str
    mirrors: tuple[str, ...]  # addresses of folders that hold it


_MNIST_MIRRORS = (
    "https://ossci-datasets.s3.amazonaws.com/mnist/",
    "https://storage.googleapis.com/cvdf-datasets/mnist/",
)
MNIST = {
    "train_images": Published(
        "mnist/train-images-idx3-ubyte.gz",
        "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
        _MNIST_MIRRORS,
    ),
    "train_labels": Published(
        "mnist/train-labels-idx1-ubyte.gz",
        "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
        _MNIST_MIRRORS,
    ),
    "test_images": Published(
        "mnist/t10k-images-idx3-ubyte.gz",
        "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
        _MNIST_MIRRORS,
    ),
    "test_labels": Published(
        "mnist/t10k-labels-idx1-ubyte.gz",
        "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
        _MNIST_MIRRORS,
    ),
}
TAO = Published(
    "tao/tao-all2.dat.gz",
    "1ca3a350933970da1ac842f8af68ae78799a3ac5a0ace26c8d4aa9f4bf6b05fb",
    ("https://archive.ics.uci.edu/ml/machine-learning-databases/el_nino-mld/",),
)


def fetch(file: Published) -> Path:
    """Return the path of a checked copy. BUDGETFX_DATA is only ever read."""
    import pooch

    if folder := os.environ.get("BUDGETFX_DATA"):
        local = Path(folder).expanduser() / file.name
        if local.is_file():
            if pooch.file_hash(str(local)) != file.sha256:
                raise DataError(f"{local} is not the published file; replace or remove it.")
            return local

    cache = Path(os.environ.get("BUDGETFX_CACHE") or pooch.os_cache("budgetfx")).expanduser()
    place, passing = cache / file.name, False  # whether the last fault may pass
    downloader = pooch.HTTPDownloader(timeout=TIMEOUT)
    for mirror, pause in product(file.mirrors, PAUSES):
        if pause and not passing:
            continue
        time.sleep(pause)
        try:
            address = mirror + place.name
            return Path(
                pooch.retrieve(
                    address, file.sha256, place.name, place.parent, downloader=downloader
                )
            )
        except OSError as error:
            status = getattr(getattr(error, "response", None), "status_code", None)
            cause = f"HTTP {status}" if status else error.strerror or type(error).__name__
            passing = status is None or status in (408, 429) or status >= 500
        except ValueError:
            cause, passing = "its hash is not the published one", False
    raise DataError(
        f"Could not download {file.mirrors[-1]}{place.name} ({cause}). "
        f"Save it as {file.name} in a folder, and set BUDGETFX_DATA to that folder."
    )


def mnist() -> dict[str, Array]:
    """Return uint8 arrays: images (count x 28 x 28) and labels, for train and test."""
    return {part: _read_idx(fetch(file)) for part, file in MNIST.items()}


def _read_idx(path: Path) -> Array:
    content = gzip.decompress(path.read_bytes())
    dimensions = content[3]
    shape = np.frombuffer(content, ">u4", count=dimensions, offset=4)
    return np.frombuffer(content, np.uint8, offset=4 + 4 * dimensions).reshape(shape).copy()
