"""Fixtures shared by every test, and the switches that keep tests off the network."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

os.environ.setdefault("JAX_PLATFORMS", "cpu")
os.environ["IDNT_NO_DOWNLOAD"] = "1"
# Compiled steps and features are shared by the tests, and stay out of the user's own cache.
os.environ.setdefault("IDNT_CACHE_DIR", str(Path(__file__).parents[1] / ".pytest_cache" / "idnt"))


def pytest_configure():
    """Make the settings that a command would, for speed."""
    import jax  # noqa: F401  # or the cache would be set in the environment, for children too

    from idnt_jax.training.allocator import keep_large_buffers
    from idnt_jax.training.compilation import enable_compilation_cache

    enable_compilation_cache()
    keep_large_buffers()


@pytest.fixture(autouse=True)
def own_hooks(monkeypatch):
    """A command that runs in this process must not take pytest's hook from later tests."""
    monkeypatch.setattr(sys, "unraisablehook", sys.unraisablehook)


@pytest.fixture(scope="session")
def real_data():
    """The folder of real crowds, exports and packed images named by IDNT_TEST_DATA."""
    folder = os.environ.get("IDNT_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("IDNT_TEST_DATA does not name the folder of real test data")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def real_images(real_data, tmp_path_factory):
    """A data directory with the image sets laid out as their publishers' archives extract."""
    if folder := os.environ.get("IDNT_TEST_IMAGES"):
        return Path(folder)
    folder = tmp_path_factory.mktemp("images")
    subprocess.run([sys.executable, real_data / "unpack", folder], check=True)
    return folder
