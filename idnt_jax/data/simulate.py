"""An import path of the first release."""

from idnt_jax.datasets.simulate import simulate_annotators

__all__ = ["simulate_annotators"]
