import numpy as np
import pandas as pd
import pytest

import idnt_jax as idnt
from idnt_jax.training import hosts
from tests.crowds import blobs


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


@pytest.mark.parametrize("own", [0, 1])
def test_several_questions_are_saved_by_the_host_that_keeps_the_files(own, monkeypatch, tmp_path):
    rows = blobs().annotations()
    results = idnt.fit_questions(pd.concat([rows.assign(question=q) for q in ("size", "shape")]))
    monkeypatch.setattr(hosts, "_several", lambda: True)
    monkeypatch.setattr(hosts, "first_host", lambda: 1)
    monkeypatch.setattr("jax.process_index", lambda: own)
    results.save(tmp_path / "run")
    assert (tmp_path / "run/summary.json").exists() == (own == 1)
