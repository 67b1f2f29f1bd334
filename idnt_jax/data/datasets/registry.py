"""An import path of the first release."""

from idnt_jax.datasets.registry import load_dataset

__all__ = ["load_dataset"]
