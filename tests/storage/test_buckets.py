"""A bucket that says no, played by a server on this machine to an anonymous client."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from etils.epath import backend, gpath

import idnt_jax as idnt
from idnt_jax.cli import main


@pytest.fixture(params=[401, 403])
def refusing(request, monkeypatch):
    class Refusal(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(request.param)
            self.end_headers()
            self.wfile.write(json.dumps({"error": {"message": "Not for you."}}).encode())

        def log_message(self, *_):
            pass

    client = pytest.importorskip("gcsfs.core").GCSFileSystem
    with HTTPServer(("127.0.0.1", 0), Refusal) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        bucket = client(token="anon", endpoint_url=address, skip_instance_cache=True)
        monkeypatch.setattr(gpath, "_is_tf_installed", lambda: False)
        monkeypatch.setattr(type(backend.fsspec_backend), "_get_filesystem", lambda *_: bucket)
        yield
        server.shutdown()


def test_a_refusal_names_the_path_and_the_cause(refusing, tmp_path, capsys):
    (crowd := tmp_path / "crowd.csv").write_text("item,annotator,label\n1,a,x\n1,b,y\n2,a,y\n")
    for source, out in ((crowd, "gs://bucket/run"), ("gs://bucket/crowd.csv", tmp_path / "run")):
        assert main(["correct", str(source), "--out", str(out)]) == 1
        error = capsys.readouterr().err
        assert "refused gs://bucket/" in error and "Not for you" in error
    for read in (idnt.load, lambda folder: idnt.load_dataset("mnist", folder)):
        with pytest.raises(idnt.IdntError, match="refused gs://bucket/"):
            read("gs://bucket/run")
