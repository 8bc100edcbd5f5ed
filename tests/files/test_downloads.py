import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest

from budgetfx.core.errors import DataError
from budgetfx.files.downloads import Published, fetch, mnist

CONTENT = b"published"


@pytest.fixture
def published(tmp_path, monkeypatch):
    """Serve good/ and bad/ on loopback; return a function from mirrors to a file there."""
    for mirror, content in (("good", CONTENT), ("bad", b"altered")):
        (tmp_path / mirror).mkdir()
        (tmp_path / mirror / "file.bin").write_bytes(content)
    monkeypatch.delenv("BUDGETFX_DATA", raising=False)
    monkeypatch.setenv("BUDGETFX_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("budgetfx.files.downloads.PAUSES", (0, 0.01, 0.01))
    faults = [503, 429]

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            if "/busy/" in self.path and faults:
                return self.send_error(faults.pop())
            self.path = self.path.replace("/busy/", "/good/")
            return super().do_GET()

    handler = partial(Handler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield lambda *mirrors: Published(
            "set/file.bin",
            hashlib.sha256(CONTENT).hexdigest(),
            tuple(f"http://127.0.0.1:{server.server_port}/{mirror}/" for mirror in mirrors),
        )
        server.shutdown()


def test_mirrors_are_tried_in_turn_and_the_file_is_cached(published):
    path = fetch(published("absent", "bad", "good"))
    assert path.read_bytes() == CONTENT
    assert fetch(published("absent")) == path


def test_a_busy_server_is_asked_again_and_a_refusal_gives_its_status(published):
    with pytest.raises(DataError, match="HTTP 404"):
        fetch(published("absent"))
    assert fetch(published("busy")).read_bytes() == CONTENT


def test_an_altered_download_is_refused_and_not_kept(published, tmp_path):
    with pytest.raises(DataError, match=r"hash .* BUDGETFX_DATA"):
        fetch(published("bad"))
    assert not list((tmp_path / "cache" / "set").iterdir())


def test_the_data_folder_comes_first_and_is_checked(published, tmp_path, monkeypatch):
    monkeypatch.setenv("BUDGETFX_DATA", str(tmp_path))
    local = (tmp_path / "good").rename(tmp_path / "set") / "file.bin"
    assert fetch(published("absent")) == local
    local.write_bytes(b"altered")
    with pytest.raises(DataError, match="not the published file"):
        fetch(published("absent"))


def test_mnist_is_decoded(public_data):
    public_data("mnist/train-images-idx3-ubyte.gz")
    arrays = mnist()
    assert arrays["test_images"].shape == (10_000, 28, 28)
    assert arrays["train_labels"][:5].tolist() == [5, 0, 4, 1, 9]
    assert np.mean(arrays["train_images"]) / 255 == pytest.approx(0.1307, abs=1e-4)
