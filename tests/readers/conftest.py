import json

import pytest


@pytest.fixture
def save(tmp_path):
    """Write text, bytes, or anything else as JSON, and return the file's path."""

    def write(content, name="file.csv"):
        if not isinstance(content, str | bytes):
            content = json.dumps(content)
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write
