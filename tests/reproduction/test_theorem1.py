import numpy as np
import pandas as pd
import pytest

from idnt_jax.reproduction.theorem1 import simulation
from idnt_jax.reproduction.theorem1.command import main


def test_a_small_run_shows_the_gain_from_the_spike_and_the_cost_of_pseudo_anchors(tmp_path):
    main(["--anchors", "1000", "--seeds", "1", "--out", str(tmp_path)])
    fits = pd.read_csv(tmp_path / "theorem1.csv").set_index(["prior", "delta"])
    slab, published = fits.loc[simulation.SLAB, 0.0], fits.loc[simulation.PUBLISHED, 0.0]
    assert published.kept > 0.9 * slab.kept
    for name in (simulation.SCALED, simulation.ANNEALED):
        assert fits.loc[name, 0.0].hellinger < 0.8 * slab.hellinger
        assert fits.loc[name, 0.0].kept < slab.kept / 4
    annealed = fits.loc[simulation.ANNEALED].hellinger
    assert annealed[0.0] < annealed[0.2]
    assert (tmp_path / "theorem1.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("delta", [0.0, 0.2])
def test_a_share_delta_of_pseudo_anchors_belongs_to_another_class(delta):
    rng = np.random.default_rng(0)
    truth = simulation.true_model(rng)
    always_right = truth.class_weights.at[..., -1].multiply(50)
    anchors = simulation.draw_anchors(rng, truth._replace(class_weights=always_right), 2000, delta)
    assert np.mean(anchors.answers[:, 0] != anchors.classes) == pytest.approx(delta, abs=0.03)


def test_no_seeds_is_refused(capsys):
    with pytest.raises(SystemExit):
        main(["--seeds", "0"])
    assert "at least 1" in capsys.readouterr().err
