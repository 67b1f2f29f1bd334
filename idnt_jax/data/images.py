"""An import path of the first release."""

from idnt_jax.readers.images import find_images

__all__ = ["find_images"]
