"""Image augmentation on the device."""

import jax
import jax.numpy as jnp

from idnt_jax.training.batch import AXIS


def crop_and_flip(key: jax.Array, images: jax.Array, shift: int) -> jax.Array:
    """Move each image [B, H, W, C] by up to `shift` pixels, filling with black, and mirror half.

    The draws are made for the whole batch, so the number of devices does not change them.
    """
    count, span = len(images), 2 * shift + 1
    draws = jax.random.randint(key, (jax.lax.axis_size(AXIS), count), 0, 2 * span * span)
    draws = draws[jax.lax.axis_index(AXIS)]
    padded = jnp.pad(images, ((0, 0), (shift, shift), (shift, shift), (0, 0)))

    def one(image: jax.Array, draw: jax.Array) -> jax.Array:
        corner = (draw % span, draw // span % span, 0)
        crop = jax.lax.dynamic_slice(image, corner, images.shape[1:])
        return jnp.where(draw >= span * span, crop[:, ::-1], crop)

    return jax.vmap(one)(padded, draws)
