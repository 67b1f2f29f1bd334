from dataclasses import replace

import pytest

from idnt_jax.core.priors import SpikeAndSlab
from idnt_jax.methods.settings import BaselineSettings, Settings
from idnt_jax.reproduction.presets import find_preset
from idnt_jax.reproduction.specification import PRESETS
from idnt_jax.run.settings import completed

IMAGES = {"mnist": (28, 28, 1), "cifar10": (32, 32, 3), "cifar100": (32, 32, 3)}


@pytest.mark.parametrize(("dataset", "shape"), [*IMAGES.items(), ("labelme", (8192,))])
def test_the_paper_presets_keep_the_prior_and_the_epoch_of_the_authors_code(dataset, shape):
    transition = find_preset("paper", dataset, shape).settings.transition
    assert transition.prior == SpikeAndSlab(5e-9, 2e-7, 0.5) and not transition.anneal
    assert not transition.frozen_trunk and transition.width == 64
    assert transition.best_epoch == (dataset != "labelme")


@pytest.mark.parametrize(
    ("preset", "method", "changes", "width"),
    [
        ("paper", "idnt", {}, 64),
        ("paper", "idnt-cf", {}, 16),
        ("paper", "idnt", {"transition.frozen_trunk": True}, 16),
        ("cpu", "idnt", {"transition.frozen_trunk": False}, 64),
    ],
)
def test_the_transition_models_defaults_suit_the_form_that_trains(preset, method, changes, width):
    defaults = find_preset(preset, "mnist", IMAGES["mnist"]).settings
    transition = completed(defaults, changes, method).transition
    assert transition.width == width and (transition.optimizer.learning_rate < 0.01) == (
        width == 64
    )


def test_fit_and_the_other_presets_anneal():
    others = [find_preset(name, *pair) for name in PRESETS[2:] for pair in IMAGES.items()]
    others.append(find_preset("cpu", "labelme", (512,)))
    assert all(preset.settings.transition.anneal for preset in others)
    assert Settings.for_size(1000).transition.anneal


@pytest.mark.parametrize("preset", ["paper", "cpu", "smoke"])
def test_baselines_get_their_authors_settings_for_the_data_set(preset):
    def own(dataset, shape):
        return find_preset(preset, dataset, shape).settings.baselines

    assert [own(*pair).geocrowdnet_penalty for pair in IMAGES.items()] == [0.001, 0.01, 0.01]
    assert [200 * own(*pair).disagreement_delay for pair in IMAGES.items()] == [0, 20, 5]
    assert own("cifar10n", (32, 32, 3)).maxmig_floor == 1e-4
    assert own("labelme", (512,)).geocrowdnet_penalty == 0.2
    assert own("labelme", (512,)).geocrowdnet_w_optimizer.learning_rate == 0.01
    # Folders of tables: Music, and one that no authors have seen.
    music = own("Music", (124,))
    assert (music.conal_width, music.conal_unit_items, music.embedded_epochs) == (80, False, 50)
    assert (own("cifar10", (32, 32, 3)).embedded_optimizer is None) == (preset != "paper")
    assert own("mnist", (28, 28, 1)).embedded_optimizer.kind == "radam"
    assert own("birds", (512,)) == BaselineSettings()


@pytest.mark.parametrize(
    ("method", "own"),
    [("madl", "embedded_optimizer"), ("geocrowdnet-w", "geocrowdnet_w_optimizer")],
)
def test_a_change_to_the_shared_optimiser_reaches_the_authors_own(method, own):
    defaults = find_preset("cpu", "labelme", (512,)).settings
    changes = {"optimizer.learning_rate": 0.5}
    before, after = (
        getattr(s.baselines, own) for s in (defaults, completed(defaults, changes, method))
    )
    assert after == replace(before, learning_rate=0.5)
    changes[f"baselines.{own}.learning_rate"] = 0.25
    assert getattr(completed(defaults, changes, method).baselines, own).learning_rate == 0.25
    assert getattr(completed(Settings(), {"optimizer.kind": "sgd"}, method).baselines, own) is None


def test_a_change_to_the_shared_budget_reaches_the_authors_own():
    defaults = find_preset("cpu", "music", (124,)).settings
    own = completed(defaults, {"epochs": 7, "batch_size": 9}, "annot-mix").baselines
    assert (own.embedded_epochs, own.embedded_batch_size) == (7, 9)
