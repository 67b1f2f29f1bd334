"""The versions and devices that a run used."""

import platform
from importlib import metadata
from typing import Any

import jax

PACKAGES = ("idnt-jax", "jax", "flax", "optax", "orbax-checkpoint", "numpy")


def describe_environment() -> dict[str, Any]:
    versions = {name: metadata.version(name) for name in PACKAGES}
    device = {
        "platform": jax.default_backend(),
        "kind": jax.devices()[0].device_kind,
        "count": jax.device_count(),
        "hosts": jax.process_count(),
    }
    return {"versions": {"python": platform.python_version()} | versions, "device": device}
