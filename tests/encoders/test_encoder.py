import json
import os
import shutil
import socket
import subprocess
import sys
import threading
from dataclasses import asdict, replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from PIL import Image

from idnt_jax.encoders import cache, dinov2, transformer
from idnt_jax.encoders.encoder import (
    EncoderSpec,
    encode_images,
    encode_texts,
    image_encoder,
    text_encoder,
)
from idnt_jax.errors import InputError

IMAGES = np.random.default_rng(0).integers(256, size=(6, 10, 14, 3), dtype=np.uint8)


@pytest.fixture
def spec(image_model):
    return image_encoder(image_model, 8)


@pytest.fixture
def batches(monkeypatch):
    """The batches that reach the image model, which now have two images each."""
    seen, forward = [], dinov2.ImageModel._forward
    monkeypatch.setattr(transformer, "batch_size", lambda _: 2)
    monkeypatch.setattr(dinov2.ImageModel, "_forward", lambda m, x: seen.append(x) or forward(m, x))
    return seen


@pytest.fixture
def paths(tmp_path):
    paths = [tmp_path / f"{n}.png" for n in range(len(IMAGES))]
    for path, image in zip(paths, IMAGES, strict=True):
        Image.fromarray(image).save(path)
    return paths


def test_files_and_arrays_give_the_same_features(spec, paths):
    features = encode_images(spec, paths)
    assert (features.shape, features.dtype) == ((6, 16), np.float32)
    np.testing.assert_array_equal(features, encode_images(spec, IMAGES))
    grey = IMAGES[..., :1]
    np.testing.assert_array_equal(encode_images(spec, grey), encode_images(spec, grey.repeat(3, 3)))
    assert encode_images(spec, []).shape == (0, 16)


def test_only_new_content_is_encoded(spec, batches):
    first = encode_images(spec, IMAGES[:4])
    second = encode_images(spec, IMAGES[[5, 3, 5, 0, 4]])
    assert len(batches) == 3
    np.testing.assert_array_equal(second[[1, 3]], first[[3, 0]])
    np.testing.assert_array_equal(second[0], second[2])


def test_a_changed_file_or_size_is_not_served_from_the_cache(spec, paths):
    before = encode_images(spec, paths[:2])
    shutil.copy(paths[1], paths[0])
    np.testing.assert_array_equal(encode_images(spec, paths[:1])[0], before[1])
    assert not np.allclose(encode_images(replace(spec, image_size=12), paths[1:2]), before[1])


def test_a_failed_run_names_the_image_and_keeps_its_work(spec, paths, batches):
    whole = paths[5].read_bytes()
    paths[5].write_bytes(whole[:200])
    with pytest.raises(InputError, match=r"5\.png cannot be read"):
        encode_images(spec, paths)
    paths[5].write_bytes(whole)
    batches.clear()
    encode_images(spec, paths)
    assert len(batches) == 2


def test_a_file_that_is_no_image_is_refused_before_any_work(spec, paths, batches):
    paths[5].write_text("<html>")
    with pytest.raises(InputError, match=r"5\.png is not an image"):
        encode_images(spec, paths)
    assert batches == []


@pytest.mark.parametrize("damage", [lambda b: b[:100], lambda b: b[:-200] + b"????" + b[-196:]])
def test_a_damaged_chunk_alone_is_recomputed(spec, batches, cache_dir, monkeypatch, damage):
    monkeypatch.setattr(cache, "ROWS_PER_CHUNK", 2)
    expected = encode_images(spec, IMAGES)
    chunk, _, _ = cache_dir.rglob("*.npz")
    chunk.write_bytes(damage(chunk.read_bytes()))
    np.testing.assert_array_equal(encode_images(spec, IMAGES), expected)
    assert len(batches) == 4


def test_an_unwritable_cache_is_only_a_warning(spec, cache_dir):
    cache_dir.write_text("a file")
    with pytest.warns(UserWarning, match="IDNT_CACHE_DIR"):
        assert np.isfinite(encode_images(spec, IMAGES)).all()


def test_a_saved_spec_accepts_a_copy_of_its_encoder_and_refuses_another(spec, tmp_path):
    copy = shutil.copytree(spec.source, tmp_path / "copy")
    saved = EncoderSpec(**json.loads(json.dumps(asdict(image_encoder(copy, 8)))))
    assert saved.key == spec.key
    weights = copy / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + bytes(4))
    assert image_encoder(copy, 8).key != spec.key
    with pytest.raises(InputError, match="its files differ"):
        encode_images(saved, IMAGES)


def test_progress_goes_to_standard_error_unless_switched_off(spec, capsys):
    encode_images(spec, IMAGES[:1], progress=False)
    assert capsys.readouterr() == ("", "")
    encode_images(spec, IMAGES)
    assert capsys.readouterr() == ("", "Encoding images: 5 of 5\n")


def test_misuse_is_explained(spec, text_model, tmp_path):
    for message, call in {
        "multiple of 4": lambda: image_encoder(spec.source, 10),
        "model_type = bert": lambda: image_encoder(text_model),
        "has no config.json": lambda: text_encoder(tmp_path),
        "neither a folder nor": lambda: text_encoder(tmp_path / "absent"),
        "must be uint8": lambda: encode_images(spec, IMAGES / 255),
        "encodes images, not texts": lambda: encode_texts(spec, ["good"]),
        "Text 2 is None": lambda: encode_texts(text_encoder(text_model), ["good", None]),
        "newer idnt-jax": lambda: encode_images(replace(spec, recipe=99), IMAGES),
    }.items():
        with pytest.raises(InputError, match=message):
            call()


def test_damaged_weights_are_named(image_model, tmp_path):
    copy = shutil.copytree(image_model, tmp_path / "copy")
    (copy / "model.safetensors").write_text("version https://git-lfs")
    with pytest.raises(InputError, match=r"model\.safetensors is damaged"):
        encode_images(image_encoder(copy), IMAGES)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(InputError, match=r"idnt-jax\[encoders\]"):
        text_encoder()


def test_an_unreachable_hub_says_how_to_use_a_folder(tmp_path):
    # In its own process, because the hub's client reads its address once, on import.
    code = "from idnt_jax.encoders.model_files import ModelFiles; ModelFiles('owner/model')"
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{closed.getsockname()[1]}"
        env = os.environ | {"HF_ENDPOINT": address, "HF_HOME": str(tmp_path), "no_proxy": "*"}
        run = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True)
    assert "hf download owner/model --local-dir" in run.stderr


def test_a_mirrors_plain_404_means_that_the_model_has_no_such_file(tmp_path):
    class Mirror(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200 if self.path.endswith("/config.json") else 404)
            for header in {"ETag": "a", "X-Repo-Commit": "a" * 40, "Content-Length": "0"}.items():
                self.send_header(*header)
            self.end_headers()

    code = "from idnt_jax.encoders.model_files import ModelFiles as M\n"
    code += "print(M('owner/model', 'a' * 40).find('absent.json'))"
    with HTTPServer(("127.0.0.1", 0), Mirror) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        env = os.environ | {"HF_ENDPOINT": address, "HF_HOME": str(tmp_path), "no_proxy": "*"}
        run = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True)
        server.shutdown()
    assert run.stdout == "None\n", run.stderr
