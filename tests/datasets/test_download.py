import hashlib
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from idnt_jax.datasets import download, mnist
from idnt_jax.datasets.registry import load_dataset
from idnt_jax.errors import InputError
from tests.datasets import samples

ARCHIVE = "cifar-10-binary.tar.gz"


class Mirror(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path[1:])
        content = self.server.files.get(self.path[1:])
        self.send_response(404 if content is None else 200)
        self.send_header("Content-Length", str(len(content or b"") + self.server.bytes_withheld))
        self.end_headers()
        self.wfile.write(content or b"")

    def log_message(self, *_):
        pass


def allow_downloads_from(port, monkeypatch):
    monkeypatch.setenv("IDNT_DATA_MIRROR", f"http://127.0.0.1:{port}/")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("IDNT_NO_DOWNLOAD")


@pytest.fixture
def mirror(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.files, server.requests, server.bytes_withheld = {}, [], 0
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        allow_downloads_from(server.server_port, monkeypatch)
        yield server
        server.shutdown()


def test_only_missing_files_are_downloaded_and_only_once(mirror, monkeypatch, tmp_path):
    mirror.files = samples.mnist()
    remote = [
        download.RemoteFile(file.url, hashlib.sha256(mirror.files[file.name]).hexdigest())
        for file in mnist.FILES
    ]
    monkeypatch.setattr(mnist, "FILES", remote)
    present, *missing = mirror.files
    samples.write(tmp_path / "mnist", {present: mirror.files[present]})
    for _ in range(2):
        np.testing.assert_array_equal(load_dataset("mnist").train_truth, samples.LABELS[:10])
    assert mirror.requests == missing
    assert {path.name for path in (tmp_path / "mnist").iterdir()} == set(mirror.files)


@pytest.mark.parametrize(
    ("files", "withheld", "cause"),
    [
        ({ARCHIVE: b"other content"}, 0, "does not have the published SHA-256"),
        ({ARCHIVE: b"half"}, 4, "broke off"),
        ({}, 0, "HTTP 404"),
    ],
)
def test_a_failed_download_leaves_nothing(mirror, tmp_path, files, withheld, cause):
    mirror.files, mirror.bytes_withheld = files, withheld
    with pytest.raises(InputError, match=cause) as error:
        load_dataset("cifar10")
    assert f"~kriz/{ARCHIVE}\n    as {tmp_path / ARCHIVE}" in str(error.value)
    assert list(tmp_path.iterdir()) == []


def test_a_download_without_a_checksum_says_so(mirror):
    mirror.files = {"deep_LabelMe.tar.gz": samples.tar(samples.labelme(np.zeros((3, 2), int)))}
    assert "not verified" in load_dataset("labelme").warnings[0]


def test_downloads_can_be_forbidden(mirror, monkeypatch):
    monkeypatch.setenv("IDNT_NO_DOWNLOAD", "1")
    with pytest.raises(InputError, match="IDNT_NO_DOWNLOAD") as error:
        load_dataset("mnist")
    assert all(file.url in str(error.value) for file in mnist.FILES)
    assert mirror.requests == []


@pytest.mark.parametrize(("listens", "cause"), [(False, "no connection"), (True, "no answer")])
def test_an_unreachable_server_is_given_up_on(monkeypatch, listens, cause):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        if listens:
            silent.listen()
            monkeypatch.setattr(download, "SECONDS_TO_ANSWER", 0.05)
        allow_downloads_from(silent.getsockname()[1], monkeypatch)
        with pytest.raises(InputError, match=cause):
            load_dataset("cifar100")
