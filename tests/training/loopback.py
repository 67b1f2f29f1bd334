"""Run a script, or `-m` and a module, as a host whose CPU collectives listen on loopback only.

JAX would listen on whatever this machine's name resolves to, and has no setting for it.
"""

import runpy
import sys

import jax
from jax._src import distributed, xla_bridge
from jax._src.lib import _jax


def cpu_client():
    client = distributed.global_state.client
    return xla_bridge.make_cpu_client(_jax.make_gloo_tcp_collectives(client, hostname="127.0.0.1"))


def initialize_on_loopback(*arguments, initialize=jax.distributed.initialize, **options):
    assert options["cluster_detection_method"] == "deactivate"
    assert options["coordinator_bind_address"].startswith("127.0.0.1:")
    initialize(*arguments, **options)
    xla_bridge.register_backend_factory("cpu", cpu_client, priority=0, fail_quietly=False)


if __name__ == "__main__":
    jax.distributed.initialize = initialize_on_loopback
    is_module = sys.argv[1] == "-m"
    del sys.argv[: 1 + is_module]
    (runpy.run_module if is_module else runpy.run_path)(sys.argv[0], run_name="__main__")
