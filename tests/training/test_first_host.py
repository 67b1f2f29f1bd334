import numpy as np
import pytest

from idnt_jax.training import hosts


@pytest.mark.parametrize(
    ("backend", "names", "first"),
    [("tpu", ["w-2", "w-0", "w-1"], 1), ("tpu", ["w-1", "w-2", "w-0"], 2), ("gpu", ["b", "a"], 0)],
)
def test_on_a_pod_one_machine_keeps_the_files_whatever_its_index(
    backend, names, first, monkeypatch
):
    def gather(own):
        rows = [np.frombuffer(name.encode().ljust(len(own)), np.uint8) for name in names[1:]]
        return np.stack([own, *rows])

    monkeypatch.setattr("jax.default_backend", lambda: backend)
    monkeypatch.setattr("socket.gethostname", lambda: names[0])
    monkeypatch.setattr(hosts.multihost_utils, "process_allgather", gather)
    assert hosts.first_host.__wrapped__() == first
