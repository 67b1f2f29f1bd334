"""An import path of the first release."""

from idnt_jax.datasets.table_folder import load_table_folder

__all__ = ["load_table_folder"]
