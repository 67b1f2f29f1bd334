"""The conversions between float32 and bfloat16, against JAX's own."""

import jax
import jax.numpy as jnp
import numpy as np

from idnt_jax.nets.cpu_convolution.rounding import processor_has_bfloat16, rounded, widened


def test_every_bfloat16_value_widens_exactly_and_comes_back():
    bits = np.arange(1 << 16, dtype=np.uint16)
    wide = np.asarray(widened(jnp.asarray(bits.view(jnp.bfloat16))))
    np.testing.assert_array_equal(wide, bits.view(jnp.bfloat16).astype(np.float32))
    np.testing.assert_array_equal(np.asarray(rounded(wide, jnp.bfloat16)).view(np.uint16), bits)


def test_rounding_takes_the_nearest_value_and_keeps_what_is_not_finite():
    rng = np.random.default_rng(0)
    x = (rng.standard_normal(10_000) * 10.0 ** rng.integers(-20, 20, 10_000)).astype(np.float32)
    ours, nearest = np.asarray(rounded(x, jnp.bfloat16)), x.astype(jnp.bfloat16)
    np.testing.assert_array_equal(*(np.abs(y.astype(np.float32) - x) for y in (ours, nearest)))
    diverged = np.uint32([0x7F800000, 0xFF800000, 0x7FC00000, 0xFFFFFFFF]).view(np.float32)
    np.testing.assert_array_equal(
        widened(rounded(diverged, jnp.bfloat16)), [np.inf, -np.inf, np.nan, np.nan]
    )


def test_float16_is_widened_too_or_its_sums_would_overflow():
    assert widened(jnp.float16(300)) ** 2 == 90_000


def test_gradients_pass_through():
    assert jax.grad(lambda x: widened(rounded(x, jnp.bfloat16)) ** 2)(1.5) == 3


def test_the_processor_is_known_by_its_flags(tmp_path):
    description = tmp_path / "cpuinfo"
    assert not processor_has_bfloat16(description)
    for flags, has in (("avx2 avx512f", False), ("avx512f avx512_bf16 amx_bf16", True)):
        description.write_text(f"processor\t: 0\nflags\t\t: {flags}\n")
        assert processor_has_bfloat16(description) == has
