"""Two processes on loopback stand in for two hosts. Nothing here lets JAX look for a cluster."""

import json
import signal
import socket

import numpy as np
import pandas as pd
import pytest

from idnt_jax.cli import main
from tests.training import toys
from tests.training.commands import Command


def host_flags():
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"127.0.0.1:{server.getsockname()[1]}"
    flags = ["--distributed", "--coordinator", address, "--hosts", 2, "--host-index"]
    return [[*flags, index] for index in range(2)]


def assert_stopped_by_the_loss_of_a_host(process):
    """A collective may fail, or wait until JAX misses the heartbeats, by where the other died."""
    try:
        output = process.communicate(timeout=600)[0]
    finally:
        process.kill()
    endings = {1: "Lost touch with another host", -signal.SIGABRT: "stopped sending heartbeats"}
    assert process.returncode in endings, output
    assert endings[process.returncode] in output
    assert "Traceback" not in output


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--coordinator 127.0.0.1:8476 --hosts 2 --host-index 0", "with --distributed"),
        ("--distributed --coordinator 127.0.0.1:8476 --hosts 2", "go together"),
        ("--distributed --coordinator 127.0.0.1 --hosts 2 --host-index 0", "HOST:PORT"),
        ("--distributed --coordinator 127.0.0.1:8476 --hosts 2 --host-index 2", "counts from 0"),
        ("--distributed --coordinator 127.0.0.1:{taken} --hosts 2 --host-index 0", "free port"),
        ("--distributed", "found no cluster"),
    ],
)
def test_bad_flags_are_explained(flags, message, capsys, monkeypatch):
    def no_cluster(**options):
        raise ValueError("coordinator_address should be defined.")

    monkeypatch.setattr("jax.distributed.initialize", no_cluster)
    with socket.create_server(("127.0.0.1", 0)) as server:
        flags = flags.format(taken=server.getsockname()[1]).split()
        assert main(["correct", "crowd.csv", "--out", "run", *flags]) == 1
    assert message in capsys.readouterr().err


@pytest.mark.slow
def test_two_hosts_of_two_devices_match_one_device(tmp_path):
    hosts = [toys.launch("-m", toys.__name__, tmp_path, *own, devices=2) for own in host_flags()]
    assert [toys.finish(host) for host in hosts] == ["", ""]
    first, second = (dict(np.load(tmp_path / f"host{index}.npz")) for index in range(2))
    toys.assert_identical(first, second)
    assert first.pop("devices") == 4
    toys.assert_close(first, toys.train_toys())


@pytest.mark.slow
def test_after_a_host_is_killed_a_restart_resumes_on_two_hosts_or_one(tmp_path):
    experiment = Command.experiment(tmp_path)
    first, second = (experiment.start(*own, devices=2) for own in host_flags())
    try:
        experiment.wait_for_checkpoints(first, 4)
    finally:
        second.kill()
        second.communicate()
    assert_stopped_by_the_loss_of_a_host(first)
    assert not experiment.is_finished()
    experiment.damage_newest_checkpoint()
    alone = experiment.copy_to(tmp_path / "alone")

    # The second host is given a folder of its own, to show that it neither reads nor writes one.
    flags = host_flags()
    hosts = [
        experiment.start(*flags[0], devices=2),
        experiment.start(*flags[1], "--out", tmp_path / "unused", devices=2),
    ]
    first, second = map(toys.finish, hosts)
    assert "is damaged" in first
    assert "Resuming" in first
    assert second == ""
    assert not (tmp_path / "unused").exists()

    toys.finish(alone.start(devices=4))
    for run, count in ((experiment, 2), (alone, 1)):
        metrics = json.loads((run.out / "metrics.json").read_text())
        assert (metrics["resumed"], metrics["device"]["hosts"]) == (True, count)
    losses = [pd.read_csv(run.out / "history.csv")["loss"] for run in (experiment, alone)]
    np.testing.assert_allclose(*losses, rtol=1e-3)


@pytest.mark.slow
def test_correct_is_written_once_and_an_error_on_one_host_stops_both(tmp_path):
    def run(status, both=(), second=()):
        flags = host_flags()
        hosts = [plain.start(*flags[0], *both), plain.start(*flags[1], *both, *second)]
        return [toys.finish(host, status) for host in hosts]

    plain = Command.correct(tmp_path, features=False)
    first, second = run(1, second=["--gold", tmp_path / "absent.csv"])
    assert "Lost touch with another host" in first
    assert "absent.csv" in second
    assert all("disagree" in output for output in run(1, second=["--seed", 1]))
    assert not list(tmp_path.glob("*run*"))

    plain.out.mkdir()
    (plain.out / "summary.json").write_text('{"format_version": 1}')
    assert all("already holds a run" in output for output in run(1))
    first, second = run(0, both=["--overwrite"])
    assert "report.html" in first
    assert second == ""
    assert json.loads((plain.out / "summary.json").read_text())["device"]["hosts"] == 2
    assert list(tmp_path.glob("*run*")) == [plain.out]
