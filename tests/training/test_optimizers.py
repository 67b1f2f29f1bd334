import jax
import numpy as np
import optax

from idnt_jax.training.optimizers import transformation


def test_muon_orthogonalises_and_rescales_convolutions_and_leaves_the_rest_to_adam():
    random = np.random.default_rng(0)
    shapes = {"conv": {"kernel": (3, 3, 2, 4), "bias": (4,)}, "head": {"kernel": (4, 3)}}
    params, gradients = (
        {
            layer: {name: random.standard_normal(shape, np.float32) for name, shape in own.items()}
            for layer, own in shapes.items()
        }
        for _ in range(2)
    )
    muon = transformation("muon")
    state = muon.init(params)._replace(hyperparams={"learning_rate": 0.1, "weight_decay": 0.0})
    moved = optax.apply_updates(params, jax.jit(muon.update)(gradients, state, params)[0])

    # Newton-Schulz is an odd polynomial in the singular values.
    left, values, right = np.linalg.svd(gradients["conv"]["kernel"].reshape(18, 4), False)
    values /= np.linalg.norm(values)
    for _ in range(3):
        values = 3.4445 * values - 4.7750 * values**3 + 2.0315 * values**5
    kernel = params["conv"]["kernel"].reshape(18, 4)
    expected = 2 * kernel / np.linalg.norm(kernel) - 0.1 * left * values @ right
    np.testing.assert_allclose(moved["conv"]["kernel"].reshape(18, 4), expected, atol=1e-5)
    for layer, name in (("conv", "bias"), ("head", "kernel")):
        expected = params[layer][name] - 0.02 * np.sign(gradients[layer][name])
        np.testing.assert_allclose(moved[layer][name], expected, atol=1e-5)
