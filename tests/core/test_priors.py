from dataclasses import FrozenInstanceError, asdict

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.stats import norm

from idnt_jax.core import priors
from idnt_jax.errors import InputError

WEIGHTS = np.array([0, 1e-4, -1e-3, 3.2e-3, -3.3e-3, 0.05, -0.3, 1, 40])
PRIORS = [priors.SpikeAndSlab(), priors.SpikeAndSlab(0.2, 0.01, 2.0)]


@pytest.mark.parametrize("prior", PRIORS)
def test_the_density_and_the_inclusion_probability_match_scipy(prior):
    slab = np.log(prior.inclusion) + norm.logpdf(WEIGHTS, scale=prior.slab_variance**0.5)
    spike = np.log1p(-prior.inclusion) + norm.logpdf(WEIGHTS, scale=prior.spike_variance**0.5)
    mixture = np.logaddexp(slab, spike)
    density = priors.spike_and_slab_log_density(WEIGHTS, prior)
    np.testing.assert_allclose(density, mixture, rtol=1e-5, atol=1e-5)
    inclusion = priors.inclusion_probability(WEIGHTS, prior)
    np.testing.assert_allclose(inclusion, np.exp(slab - mixture), rtol=1e-4)


def test_the_gradient_is_finite_and_passes_from_the_spike_to_the_slab():
    weights = np.concatenate([[0], np.logspace(-12, 18, 301)])
    gradient = jax.jit(jax.vmap(jax.grad(priors.spike_and_slab_log_density)))(weights)
    gradient = np.asarray(gradient)
    assert np.isfinite(gradient).all()
    small, large = weights < 1e-3, weights > 1e-2
    np.testing.assert_allclose(gradient[small], -weights[small] / 2e-7, rtol=1e-4)
    np.testing.assert_allclose(gradient[large], -weights[large] / 0.5, rtol=1e-4)


@pytest.mark.parametrize("prior", PRIORS)
def test_the_mask_changes_at_the_cutoff(prior):
    def slab_over_spike(weight):
        slab, spike = norm.logpdf(weight, 0, np.sqrt([prior.slab_variance, prior.spike_variance]))
        return slab - spike + np.log(prior.inclusion / (1 - prior.inclusion))

    weights = brentq(slab_over_spike, 0, 10) * np.array([0, 0.999, -0.999, 1.001, -1.001])
    assert priors.pruning_mask({"w": weights}, prior)["w"].tolist() == [0, 0, 0, 1, 1]


def test_pruned_weights_are_zero_and_get_no_gradient():
    tree, kept = {"layer": {"w": WEIGHTS}}, np.abs(WEIGHTS) > 0.0032545
    mask = priors.pruning_mask(tree)
    np.testing.assert_allclose(priors.apply_mask(tree, mask)["layer"]["w"], WEIGHTS * kept)
    gradient = jax.grad(lambda tree: priors.apply_mask(tree, mask)["layer"]["w"].sum())(tree)
    np.testing.assert_array_equal(gradient["layer"]["w"], kept)


@pytest.mark.parametrize(
    "field", [{"inclusion": 0}, {"inclusion": 1}, {"spike_variance": 0}, {"slab_variance": 1e-9}]
)
def test_an_impossible_prior_is_refused(field):
    with pytest.raises(InputError, match=next(iter(field))):
        priors.SpikeAndSlab(**field)


def test_the_gradient_by_the_priors_fields_matches_finite_differences():
    weights, fields = WEIGHTS[:-1], asdict(PRIORS[1])

    def exact(inclusion, spike_variance, slab_variance):
        spike, slab = (norm.pdf(weights, 0, v**0.5) for v in (spike_variance, slab_variance))
        return np.log(inclusion * slab + (1 - inclusion) * spike).sum()

    def density(prior):
        return priors.spike_and_slab_log_density(weights, prior).sum()

    gradient = jax.jit(jax.grad(density))(PRIORS[1])
    for name, value in fields.items():
        above, below = (exact(**fields | {name: value + step}) for step in (1e-6, -1e-6))
        assert getattr(gradient, name) == pytest.approx((above - below) / 2e-6, rel=1e-3)


def test_a_prior_can_be_built_from_traced_values_and_mapped_over():
    inclusions = np.array([1e-9, 1e-3, 0.5], np.float32)

    def probability(inclusion):
        return priors.inclusion_probability(WEIGHTS, priors.SpikeAndSlab(inclusion))

    expected = [probability(inclusion) for inclusion in inclusions]
    np.testing.assert_allclose(jax.jit(jax.vmap(probability))(inclusions), expected, rtol=1e-4)
    stacked = jax.vmap(priors.SpikeAndSlab)(inclusions)
    mapped = jax.vmap(priors.inclusion_probability, (None, 0))(WEIGHTS, stacked)
    np.testing.assert_allclose(mapped, expected, rtol=1e-4)


def test_concrete_values_are_checked_in_arrays_and_beside_traced_ones():
    with pytest.raises(InputError, match="inclusion"):
        priors.SpikeAndSlab(jnp.array([0.5, np.nan]))
    with pytest.raises(InputError, match="spike_variance"):
        jax.jit(lambda inclusion: priors.SpikeAndSlab(inclusion, 0.7))(0.1)


def test_a_concrete_prior_is_a_frozen_hashable_record_of_numbers():
    prior = priors.SpikeAndSlab(jnp.float32(0.25), np.float32(0.5), 2)
    assert repr(asdict(prior)) == "{'inclusion': 0.25, 'spike_variance': 0.5, 'slab_variance': 2.0}"
    assert len({prior, priors.SpikeAndSlab(0.25, 0.5, 2.0), jax.jit(lambda x: x)(prior)}) == 1
    assert prior != priors.SpikeAndSlab()
    with pytest.raises(FrozenInstanceError):
        prior.inclusion = 0.1


def test_an_inclusion_too_small_for_float32_keeps_the_density_finite():
    assert np.isfinite(priors.spike_and_slab_log_density(WEIGHTS, priors.SpikeAndSlab(1e-60))).all()
