"""The CPU's batch normalisation, against Flax's."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from idnt_jax.nets.cpu_convolution.normalisation import BatchNorm


@pytest.mark.parametrize(
    ("shape", "options", "tolerance"),
    [
        ((3, 4, 4, 6), {}, 1e-5),
        ((2, 3, 1, 5), {"use_scale": False, "use_bias": False, "epsilon": 0.1}, 1e-5),
        ((3, 4, 4, 6), {"dtype": "bfloat16"}, 2e-2),
    ],
)
def test_outputs_statistics_and_gradients_match_across_devices(shape, options, tolerance):
    rng = np.random.default_rng(0)
    shards = rng.normal(1, 2, (2, *shape)).astype(options.get("dtype", "float32"))
    weights = rng.normal(0.5, 1, shards.shape).astype(np.float32)

    def trained(kind):
        layer = kind(axis=0, axis_name="batch", momentum=0.6, **options)
        start = layer.init(jax.random.key(0), shards[0], True)
        variables = jax.tree.map(lambda x: x + jnp.arange(len(x)) / 2, start)

        def loss(params, x, weight):
            y, new = layer.apply({**variables, "params": params}, x, False, mutable="batch_stats")
            return (y * weight).sum(), (y, new)

        gradients = jax.vmap(jax.grad(loss, (0, 1), has_aux=True), (None, 0, 0), axis_name="batch")
        return jax.jit(gradients)(variables.get("params", {}), shards, weights)

    ours, reference = trained(BatchNorm), trained(nn.BatchNorm)
    assert jax.tree.map(jnp.result_type, ours) == jax.tree.map(jnp.result_type, reference)
    for pair in zip(jax.tree.leaves(ours), jax.tree.leaves(reference), strict=True):
        a, b = (np.asarray(x, np.float32) for x in pair)
        np.testing.assert_allclose(a, b, atol=tolerance * np.abs(b).max())
