"""The library leaves its caller's process as it is. Run as a program, this is such a caller."""

import json
import logging
import os
import signal
import sys
import warnings
from pathlib import Path

import jax
import numpy as np
import pytest
from flax import nnx

import idnt_jax as idnt
from idnt_jax.methods.settings import Settings
from idnt_jax.training import allocator
from tests.training import toys


def process_state():
    return {
        "jax": dict(jax.config.values),
        "environment": dict(os.environ),
        "hooks": (sys.unraisablehook, sys.excepthook, signal.getsignal(signal.SIGINT)),
        "warnings": (list(warnings.filters), warnings.formatwarning),
        "logging": [
            (log.level, list(log.handlers), list(log.filters))
            for log in (logging.root, logging.getLogger("absl"))
        ],
        "numpy": (np.geterr(), np.random.get_state()[1].tolist()),  # noqa: NPY002
    }


def use_the_library(folder):
    """Print what has changed after a run on images, which saves and restores checkpoints."""
    # What other libraries do when they are imported is not ours to prevent.
    import matplotlib.figure  # noqa: F401
    import orbax.checkpoint  # noqa: F401
    import scipy.stats  # noqa: F401
    import threadpoolctl  # noqa: F401

    Settings.for_size = lambda _: toys.toy_problem().settings
    allocator.ctypes = None  # so that a call to the C allocator fails
    x, _, crowd = toys.blobs(40, width=16)
    images = x.reshape(-1, 4, 4, 1)
    jax.devices()
    before = process_state()
    for _ in range(2):
        options = {"method": "mv", "backbone": toys.Normalised()}
        result = idnt.fit(crowd, images, checkpoints=folder / "checkpoints", **options)
    result.save(folder / "run")
    loaded = idnt.load(folder / "run")
    loaded.predict(images)
    loaded.correct(crowd, images)
    print(
        json.dumps({k: str((before[k], v)) for k, v in process_state().items() if v != before[k]})
    )


@pytest.mark.slow
def test_fit_save_load_and_predict_change_nothing_in_the_process(tmp_path):
    caller = toys.launch("-m", "tests.test_process", tmp_path, IDNT_CHECKPOINT_SECONDS=0)
    assert json.loads(toys.finish(caller)) == {}
    assert any((tmp_path / "checkpoints/checkpoints").iterdir())


def test_a_command_enables_the_cache_without_importing_jax(tmp_path):
    crowd = toys.ROOT / "tests/promises/samples/release-1/crowd.csv"
    program = (
        f"import sys; from idnt_jax.cli import main; main(['inspect', {str(crowd)!r}]);"
        "assert 'jax' not in sys.modules; import jax; print(jax.config.jax_compilation_cache_dir)"
    )
    output = toys.finish(toys.launch("-c", program, IDNT_CACHE_DIR=tmp_path))
    assert output.splitlines()[-1] == str(tmp_path / "compiled")


def test_a_command_keeps_quiet_about_the_tasks_that_orbax_abandons():
    """After one array of a damaged checkpoint has failed, the others are left like this."""
    program = """
import argparse, asyncio
from idnt_jax.commands.common import run_guarded
def abandon(_):
    asyncio.new_event_loop().create_future().set_exception(ValueError("DATA_LOSS"))
raise SystemExit(run_guarded(abandon, argparse.Namespace()))
"""
    assert toys.finish(toys.launch("-c", program)) == ""


@pytest.fixture
def x64():
    jax.config.update("jax_enable_x64", True)
    yield
    jax.config.update("jax_enable_x64", False)


@pytest.mark.parametrize("method", ["idnt-cf", "idnt", "crowdlayer"])
@pytest.mark.slow
def test_64_bit_mode_fits_saves_loads_and_predicts_alike(method, tmp_path, monkeypatch, request):
    monkeypatch.setattr(Settings, "for_size", lambda _: toys.toy_problem().settings)
    monkeypatch.setattr("idnt_jax.report.page.render_page", lambda *_, **__: "")
    x, _, crowd = toys.blobs(60)
    expected = idnt.fit(crowd, x, method=method).predict_proba(x)
    request.getfixturevalue("x64")
    idnt.fit(crowd, x, method=method).save(tmp_path / "run")
    np.testing.assert_allclose(idnt.load(tmp_path / "run").predict_proba(x), expected, atol=1e-3)
    assert jax.numpy.ones(1).dtype == np.float64


class Projection(nnx.Module):
    def __init__(self):
        self.weights = nnx.Param(jax.numpy.eye(4))

    def __call__(self, x):
        return x @ self.weights[...]


@pytest.mark.filterwarnings("ignore:Explicitly requested dtype float64")
def test_a_backbone_with_64_bit_weights_trains_and_is_saved(x64, tmp_path, monkeypatch):
    monkeypatch.setattr(Settings, "for_size", lambda _: toys.toy_problem().settings)
    monkeypatch.setattr("idnt_jax.report.page.render_page", lambda *_, **__: "")
    x, truth, crowd = toys.blobs(60)
    idnt.fit(crowd, x, method="mv", backbone=Projection()).save(tmp_path / "run")
    assert np.mean(idnt.load(tmp_path / "run").predict_proba(x).argmax(1) == truth) > 0.7


if __name__ == "__main__":
    use_the_library(Path(sys.argv[1]))
