import jax
import numpy as np
import pytest
from scipy.fft import dctn

from idnt_jax.methods.defaults import default_settings
from idnt_jax.nets.classifier import Classifier
from idnt_jax.nets.fast import FEATURE_SCALE, WHITENING_FLOOR, FastNet
from idnt_jax.nets.mlp import MLP
from idnt_jax.reproduction.presets import find_preset


@pytest.mark.parametrize("plain", [False, True])
def test_the_first_layer_is_each_patchs_cosine_transform_in_both_signs(plain):
    x, net = np.random.default_rng(0).normal(size=(2, 3, 4, 3)), FastNet(widths=(), plain=plain)
    padded = np.pad(x, ((0, 0), (0, 1), (0, 1), (0, 0)), "edge")
    patches = np.lib.stride_tricks.sliding_window_view(padded, (2, 2), (1, 2)).swapaxes(3, 5)
    components = dctn(patches, axes=(3, 4, 5), norm="ortho").reshape(2, -1, 12)
    expected = np.concatenate([components, -components], 2).max(1).clip(0)
    features, _ = jax.jit(net.init_with_output)(jax.random.key(0), x)
    np.testing.assert_allclose(
        features, expected * FEATURE_SCALE / np.sqrt(1 + WHITENING_FLOOR), atol=1e-6
    )


def test_a_mirrored_classifier_averages_both_views_except_in_training():
    x, plain = np.random.default_rng(0).normal(size=(2, 3, 4, 1)), Classifier(MLP(hidden=()), 3)
    variables, mirrored = plain.init(jax.random.key(0), x), plain.clone(mirrored=True)
    views = [plain.apply(variables, view) for view in (x, x[:, :, ::-1])]
    np.testing.assert_allclose(mirrored.apply(variables, x), np.mean(views, 0), atol=1e-6)
    np.testing.assert_array_equal(mirrored.apply(variables, x, train=True), views[0])


def test_the_network_brings_the_settings_of_the_cifar_preset():
    preset = find_preset("cpu", "cifar10", (32, 32, 3))
    ours = default_settings(preset.backbone, 50_000)
    assert (ours.optimizer, ours.transition) == (
        preset.settings.optimizer,
        preset.settings.transition,
    )
    assert (ours.optimizer.kind, default_settings(None, 50_000).optimizer.kind) == ("muon", "adam")
