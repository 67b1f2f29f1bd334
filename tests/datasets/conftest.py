"""Keeps every data-set test away from the publishers' servers and the user's own data."""

import pytest


@pytest.fixture(autouse=True)
def no_downloads(monkeypatch, tmp_path):
    monkeypatch.setenv("IDNT_NO_DOWNLOAD", "1")
    monkeypatch.setenv("IDNT_DATA_DIR", str(tmp_path))
    monkeypatch.delenv("IDNT_DATA_MIRROR", raising=False)
