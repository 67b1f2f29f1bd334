"""The name -> method table. It holds paths, so listing the names imports nothing."""

from __future__ import annotations

import pkgutil
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeAlias

from idnt_jax.errors import InputError

if TYPE_CHECKING:
    from idnt_jax.methods.problem import Fit, Problem
    from idnt_jax.training.loop import Trainer

Method: TypeAlias = "Callable[[Problem, Trainer], Fit]"

METHODS = {
    "idnt": "paper.recipe:fit",
    "idnt-cf": "cross_fitted.recipe:fit",
    "clean": "baselines.aggregated:fit_clean",
    "mv": "baselines.aggregated:fit_majority",
    "em": "baselines.aggregated:fit_dawid_skene",
    "doctornet": "baselines.doctornet:fit",
    "gce": "baselines.gce:fit",
    "coteaching": "baselines.coteaching:fit",
    "coteaching-plus": "baselines.coteaching:fit_plus",
    "bltm": "baselines.bltm:fit",
    "mbem": "baselines.mbem:fit",
    "crowdlayer": "baselines.crowdlayer:fit",
    "tracereg": "baselines.coupled:fit_tracereg",
    "maxmig": "baselines.maxmig:fit",
    "conal": "baselines.conal:fit",
    "geocrowdnet-f": "baselines.coupled:fit_geocrowdnet_f",
    "geocrowdnet-w": "baselines.coupled:fit_geocrowdnet_w",
    "madl": "baselines.madl:fit",
    "annot-mix": "baselines.annot_mix:fit",
}


def find_method(method: str | Method) -> tuple[str, Method]:
    """The name and the function of a method given as either."""
    if callable(method):
        return getattr(method, "__name__", "custom"), method
    if method not in METHODS:
        raise InputError(f"There is no method {method!r}. Choose from: {', '.join(METHODS)}.")
    return method, pkgutil.resolve_name(f"idnt_jax.methods.{METHODS[method]}")
