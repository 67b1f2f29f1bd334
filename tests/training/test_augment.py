import jax
import numpy as np

from idnt_jax.training.augment import crop_and_flip
from idnt_jax.training.batch import AXIS


def test_every_shift_and_mirror_occurs_and_nothing_else():
    image = np.arange(1, 241, dtype=np.uint8).reshape(10, 12, 2)
    padded = np.pad(image, ((4, 4), (4, 4), (0, 0)))
    crops = [padded[top : top + 10, left : left + 12] for top, left in np.ndindex(9, 9)]
    allowed = {view.tobytes() for crop in crops for view in (crop, crop[:, ::-1])}
    augment = jax.jit(jax.vmap(lambda x: crop_and_flip(jax.random.key(0), x, 4), axis_name=AXIS))
    found = np.asarray(augment(np.broadcast_to(image, (2, 1500, *image.shape))))
    assert {view.tobytes() for view in found.reshape(-1, *image.shape)} == allowed
    assert (found[0] != found[1]).any(), "each device has draws of its own"
