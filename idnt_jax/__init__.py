"""Correct crowdsourced labels with an instance-dependent noise transition model.

Only the names in `__all__` are public. Each is imported on first use, so that reading a table does
not wait for JAX.

Signatures give the shapes of arrays: N items in a crowd, n items in a call, B in a batch, R
annotators and K classes. The examples in the docstrings go on from this one.

Example:
    >>> import jax, jax.numpy as jnp, numpy as np
    >>> import idnt_jax as idnt
    >>> truth = np.arange(90) % 3
    >>> x = 5 * np.eye(3)[truth] + np.random.default_rng(0).normal(size=(90, 3))
    >>> crowd = idnt.simulate_annotators(x, truth, 3, "low", labels_per_item=3).crowd
    >>> quick = idnt.Settings(epochs=1, cross_fitting={"folds": 2, "instance_terms": False})
    >>> result = idnt.fit(crowd, x, settings=quick)
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from idnt_jax.core.bounds import lower_bound as lower_bound
    from idnt_jax.core.bounds import plug_in_upper_bound as plug_in_upper_bound
    from idnt_jax.core.bounds import risk_bounds as risk_bounds
    from idnt_jax.core.bounds import upper_bound as upper_bound
    from idnt_jax.core.distances import hellinger_distance as hellinger_distance
    from idnt_jax.core.distances import transition_error as transition_error
    from idnt_jax.core.lrt import bulk_test as bulk_test
    from idnt_jax.core.lrt import margin_test as margin_test
    from idnt_jax.core.lrt import pairwise_test as pairwise_test
    from idnt_jax.core.lrt import threshold_schedule as threshold_schedule
    from idnt_jax.core.posterior import log_posterior as log_posterior
    from idnt_jax.core.priors import SpikeAndSlab as SpikeAndSlab
    from idnt_jax.core.priors import inclusion_probability as inclusion_probability
    from idnt_jax.core.priors import spike_and_slab_log_density as spike_and_slab_log_density
    from idnt_jax.core.transition import transition_log_probs as transition_log_probs
    from idnt_jax.core.transition import transition_probs as transition_probs
    from idnt_jax.crowd import Crowd as Crowd
    from idnt_jax.datasets.registry import load_dataset as load_dataset
    from idnt_jax.datasets.simulate import simulate_annotators as simulate_annotators
    from idnt_jax.errors import DivergenceError as DivergenceError
    from idnt_jax.errors import IdntError as IdntError
    from idnt_jax.errors import InputError as InputError
    from idnt_jax.methods.custom import train_classifier as train_classifier
    from idnt_jax.readers.annotations import read_annotations as read_annotations
    from idnt_jax.readers.annotations import read_questions as read_questions
    from idnt_jax.run.api import fit as fit
    from idnt_jax.run.api import load as load
    from idnt_jax.run.estimator import CrowdClassifier as CrowdClassifier
    from idnt_jax.run.questions import fit_questions as fit_questions
    from idnt_jax.run.questions import load_questions as load_questions
    from idnt_jax.run.result import Result as Result
    from idnt_jax.run.settings import Settings as Settings
    from idnt_jax.training.batch import batch_mean as batch_mean
    from idnt_jax.training.step import TrainState as TrainState
    from idnt_jax.training.step import train_step as train_step

_PUBLIC = {
    "run.api": ("fit", "load"),
    "run.questions": ("fit_questions", "load_questions"),
    "run.result": ("Result",),
    "run.settings": ("Settings",),
    "run.estimator": ("CrowdClassifier",),
    "errors": ("IdntError", "InputError", "DivergenceError"),
    "readers.annotations": ("read_annotations", "read_questions"),
    "crowd": ("Crowd",),
    "datasets.registry": ("load_dataset",),
    "datasets.simulate": ("simulate_annotators",),
    "core.transition": ("transition_probs", "transition_log_probs"),
    "core.priors": ("SpikeAndSlab", "spike_and_slab_log_density", "inclusion_probability"),
    "core.posterior": ("log_posterior",),
    "core.lrt": ("pairwise_test", "bulk_test", "margin_test", "threshold_schedule"),
    "core.bounds": ("risk_bounds", "upper_bound", "lower_bound", "plug_in_upper_bound"),
    "core.distances": ("hellinger_distance", "transition_error"),
    "methods.custom": ("train_classifier",),
    "training.batch": ("batch_mean",),
    "training.step": ("TrainState", "train_step"),
}
_HOMES = {name: module for module, names in _PUBLIC.items() for name in names}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
