"""Join a command's processes through `jax.distributed`, and stop them all when one fails."""

import os
import re
import socket
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

import jax
from jax.experimental import multihost_utils

from idnt_jax.errors import InputError
from idnt_jax.training import step
from idnt_jax.training.hosts import first_host

#: JAX ends every host this long after one falls silent. Its default is 100.
HEARTBEAT_SECONDS = 20
LOST = (
    "Error: Lost touch with another host, whose own output may say why. "
    "The same command on every host resumes."
)
#: JAX aborts the other hosts when the first exits, so it leaves them this long to report.
LINGER_SECONDS = 2.0


class Cluster:
    """This process's place among the hosts. With no address, JAX detects the cluster."""

    def __init__(self, address: str | None, count: int | None, index: int | None) -> None:
        # That service swallows SIGTERM, and a run is safe to stop at any moment without it.
        jax.config.update("jax_enable_preemption_service", False)
        if address is None:
            _detect()
        else:
            _connect(address, count, index)
        self.index = jax.process_index()
        if len({len(jax.local_devices(host)) for host in range(jax.process_count())}) > 1:
            self.abandon("Error: Every host needs the same number of devices.", 1)
        # The first collective of each kind allows only seconds for all to arrive, so both the
        # steps' and the messages' precede any reading.
        with _muted_stdout():
            multihost_utils.sync_global_devices("joined")
            first_host()
            step.meet()  # last, since only this waits for every device to have connected

    def leave(self) -> None:
        """Wait for the other hosts to finish too."""
        multihost_utils.sync_global_devices("finished")
        jax.distributed.shutdown()

    def explain(self, error: Exception) -> str:
        """Plain words for a broken connection, and the traceback for anything else."""
        broken = re.search("Gloo|NCCL|UNAVAILABLE", str(error))
        return LOST if broken else "".join(traceback.format_exception(error))

    def abandon(self, message: str, status: int) -> NoReturn:
        """Exit at once, which stops the others. An ordinary exit would wait minutes for them."""
        print(message, file=sys.stderr, flush=True)
        time.sleep(LINGER_SECONDS if self.index == 0 else 0)
        os._exit(status)


@contextmanager
def _muted_stdout() -> Iterator[None]:
    """The CPU's collectives announce every connection there."""
    sys.stdout.flush()
    kept, nowhere = os.dup(1), os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)
    try:
        yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)
        os.close(nowhere)


def _detect() -> None:
    try:
        jax.distributed.initialize(heartbeat_timeout_seconds=HEARTBEAT_SECONDS)
    except ValueError as error:
        raise InputError(
            f"--distributed found no cluster to join ({error}) Outside Cloud TPU, Slurm and Open "
            "MPI, add --coordinator HOST:PORT --hosts N --host-index I."
        ) from error


def _connect(address: str, count: int | None, index: int | None) -> None:
    host, _, port = address.rpartition(":")
    try:
        family, *_, where = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)[0]
        if index == 0:  # JAX crashes on an address that it cannot listen on
            socket.create_server(where, family=family).close()
    except OSError as error:
        raise InputError(
            f"--coordinator {address} must be an address of host 0 and a free port: "
            f"{error.strerror}."
        ) from error
    jax.distributed.initialize(
        address,
        count,
        index,
        cluster_detection_method="deactivate",
        coordinator_bind_address=address,
        heartbeat_timeout_seconds=HEARTBEAT_SECONDS,
    )
