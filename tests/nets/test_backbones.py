"""The convolutional backbones."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from idnt_jax.nets.fast import FastNet
from idnt_jax.nets.lenet import LeNet5
from idnt_jax.nets.resnet import ResNet, resnet18, resnet34
from idnt_jax.nets.small_cnn import SmallCNN

NARROW = [
    LeNet5(),
    SmallCNN(widths=(16, 8), hidden=8),
    ResNet(blocks=(1, 1), width=8),
    FastNet(widths=(8,)),
]
each_backbone = pytest.mark.parametrize("net", NARROW, ids=lambda net: type(net).__name__)


def shapes(net, image, **options):
    """The output and the variables, without computing either."""
    x = jax.ShapeDtypeStruct((2, *image), jnp.float32)
    return jax.eval_shape(lambda x: net.init_with_output(jax.random.key(0), x, **options), x)


def random_inputs(net, *batch):
    rng = np.random.default_rng(0)

    def draw(leaf):
        if leaf.ndim == 1:
            return rng.uniform(0.5, 1, leaf.shape).astype(np.float32)
        return rng.normal(0, np.prod(leaf.shape[:-1]) ** -0.5, leaf.shape).astype(np.float32)

    image = (13, 14, 3)
    variables = jax.tree.map(draw, shapes(net, image)[1])
    return variables, rng.standard_normal((*batch, *image), dtype=np.float32)


def train_and_infer(net, variables, shards):
    """Gradients, new statistics and features in training, then features in inference."""

    def loss(params, x):
        features, statistics = net.apply(
            {**variables, "params": params}, x, train=True, mutable="batch_stats"
        )
        return jnp.sin(features).sum(), (statistics, features)

    def run(x):
        return *jax.grad(loss, has_aux=True)(variables["params"], x), net.apply(variables, x)

    return jax.pmap(run, "batch")(shards)


@each_backbone
def test_tuned_path_matches_plain_in_training_and_inference(net):
    inputs = random_inputs(net, 1, 4)
    ours, reference = (train_and_infer(net.clone(plain=p), *inputs) for p in (False, True))
    for a, b in zip(jax.tree.leaves(ours), jax.tree.leaves(reference), strict=True):
        np.testing.assert_allclose(a, b, atol=5e-4 * np.abs(b).max())


def test_batch_statistics_span_the_named_axis():
    net = NARROW[1]
    variables, x = random_inputs(net, 4)

    @jax.jit
    def features(shards):
        def train(x):
            return net.apply(variables, x, train=True, mutable="batch_stats")[0]

        return jax.vmap(train, axis_name="batch")(shards).reshape(4, -1)

    np.testing.assert_allclose(
        features(x.reshape(2, 2, *x.shape[1:])), features(x[None]), atol=1e-4
    )


@each_backbone
def test_tiny_images_give_the_same_shapes_on_both_paths(net):
    assert shapes(net, (8, 3, 1)) == shapes(net.clone(plain=True), (8, 3, 1))


@pytest.mark.parametrize("plain", [False, True])
def test_bfloat16_keeps_variables_and_features_in_float32(plain):
    net = NARROW[1].clone(dtype="bfloat16", plain=plain)
    assert {leaf.dtype.name for leaf in jax.tree.leaves(shapes(net, (8, 8, 3)))} == {"float32"}
    inputs = random_inputs(net, 2)
    rounded, exact = (jax.jit(n.apply)(*inputs) for n in (net, NARROW[1]))
    assert 0 < np.abs(rounded - exact).max() < 0.05 * np.abs(exact).max()


@pytest.mark.parametrize(
    ("net", "image", "features", "parameters"),
    [
        # The usual counts for these networks, less their ten-class heads.
        (LeNet5(), (28, 28, 1), 84, 61_706 - 850),
        (resnet18(plain=True), (32, 32, 3), 512, 11_173_962 - 5_130),
        (resnet34(plain=True), (32, 32, 3), 512, 21_282_122 - 5_130),
    ],
)
def test_standard_sizes(net, image, features, parameters):
    output, variables = shapes(net, image)
    assert output.shape == (2, features)
    assert sum(leaf.size for leaf in jax.tree.leaves(variables["params"])) == parameters
