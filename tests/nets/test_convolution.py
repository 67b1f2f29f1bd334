"""The tuned convolution, with its windows and pooling, against XLA's own."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from idnt_jax.nets.convolution import Conv

QUICK_COMPILE = {"xla_backend_optimization_level": 0}


def convolve(tuned, kernel, x, padded=True, **options):
    layer = Conv(kernel.shape[3], len(kernel), tuned=tuned, **options)
    axes = (3, 1, 2, 0) if tuned else (0, 1, 2, 3)
    return layer.apply({"params": {"kernel": kernel}}, x.transpose(axes), padded).transpose(axes)


def output_and_gradients(tuned, kernel, x, **options):
    y, pull_back = jax.vjp(lambda *args: convolve(tuned, *args, **options), kernel, x)
    return y, *pull_back(jnp.cos(jnp.arange(y.size, dtype=y.dtype)).reshape(y.shape))


def assert_paths_agree(kernel, x, transform=lambda f: f, tolerance=2e-5, **options):
    def run(tuned):
        function = transform(lambda *args: output_and_gradients(tuned, *args, **options))
        return jax.jit(function, compiler_options=QUICK_COMPILE)(kernel, x)

    for ours, reference in zip(run(True), run(False), strict=True):
        assert ours.shape == reference.shape
        np.testing.assert_allclose(ours, reference, atol=tolerance * np.abs(reference).max())


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, dtype=np.float32)


@pytest.mark.parametrize(
    ("image", "size", "options"),
    [
        pytest.param((11, 8, 3), 5, {"pool": True, "padded": False}, id="direct-unpadded"),
        pytest.param((7, 8, 16), 3, {"stride": 2}, id="strided"),
        pytest.param((9, 6, 16), 3, {}, id="winograd"),
        pytest.param((13, 7, 16), 3, {"pool": True, "padded": False}, id="winograd-unpadded"),
        pytest.param((6, 6, 2), 1, {"stride": 2}, id="pixels-that-no-window-reads"),
        pytest.param((1, 3, 16), 3, {"pool": True}, id="too-small-to-pool"),
    ],
)
def test_output_and_gradients_match(image, size, options):
    assert_paths_agree(normal(size, size, image[2], 5), normal(3, *image), **options)


@pytest.mark.parametrize(("kernel", "image"), [((5, 5, 6, 5), (11, 8)), ((3, 3, 16, 40), (19, 6))])
def test_the_larger_tiles_match_too(kernel, image):
    # Their transforms magnify a rounding error about 55 and 30 times, and a 4×4 tile's 5 times.
    assert_paths_agree(normal(*kernel), normal(3, *image, kernel[2]), tolerance=1e-4, pool=True)


def test_paths_match_under_vmap():
    assert_paths_agree(normal(2, 3, 3, 16, 4), normal(2, 3, 6, 5, 16), jax.vmap, pool=True)


def test_a_tied_pool_sends_its_gradient_to_one_pixel():
    x = np.random.default_rng(0).integers(0, 2, (4, 6, 6, 1)).astype(np.float32)
    assert_paths_agree(np.ones((3, 3, 1, 2), np.float32), x, pool=True)


@pytest.mark.parametrize("stride", [1, 2], ids=["winograd", "direct"])
def test_bfloat16_stays_near_float32_and_reaches_the_products(stride):
    kernel, x = normal(3, 3, 32, 8), normal(4, 8, 8, 32).astype(jnp.bfloat16)

    def run(x, tuned=True):
        y, pull_back = jax.vjp(lambda *args: convolve(tuned, *args, stride=stride), kernel, x)
        return y, *pull_back(normal(*y.shape).astype(y.dtype))

    lowered = jax.jit(run).lower(x)
    rough, exact = lowered.compile()(x), run(x.astype(np.float32), tuned=False)
    assert [value.dtype for value in rough] == [jnp.bfloat16, jnp.float32, jnp.bfloat16]
    for ours, reference in zip(rough, exact, strict=True):
        error = np.linalg.norm(ours.astype(np.float32) - reference) / np.linalg.norm(reference)
        assert error < 0.03
    # XLA's fast kernel is for bfloat16 operands with a float32 result, and for nothing else.
    products = re.findall(r"dot_general.*: \(.*xbf16>\) -> .*x(\w+)>", lowered.as_text())
    assert products == ["f32"] * 3
