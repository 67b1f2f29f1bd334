import numpy as np
import pytest
from scipy import stats

from idnt_jax.datasets.simulate import NOISE_RATES, simulate_annotators
from idnt_jax.errors import InputError


def images(n, n_classes=4):
    rng = np.random.default_rng(0)
    return rng.integers(256, size=(n, 4, 4, 1), dtype=np.uint8), rng.integers(n_classes, size=n)


@pytest.mark.parametrize(("noise", "expected"), [("low", 0.194), ("mid", 0.372), ("high", 0.506)])
def test_error_rates_are_the_means_of_the_truncated_normals(noise, expected):
    x, truth = images(20_000)
    crowd = simulate_annotators(x, truth, 4, noise, labels_per_item=5).crowd
    wrong = crowd.label != truth[crowd.item]
    assert wrong.mean() == pytest.approx(expected, abs=0.005)
    for annotator, rate in enumerate(NOISE_RATES[noise]):
        mean = stats.truncnorm.mean(-rate / 0.1, (0.6 - rate) / 0.1, rate, 0.1)
        assert wrong[crowd.annotator == annotator].mean() == pytest.approx(mean, abs=0.012)


def test_labels_follow_the_true_rows():
    x, truth = images(20_000)
    simulation = simulate_annotators(x / 255, truth, 4, "high", n_annotators=1)
    rows = simulation.true_rows(0, np.arange(len(x)))
    assert rows.dtype == np.float32
    np.testing.assert_allclose(rows.sum(1), 1, atol=1e-6)
    given = np.eye(4)[simulation.crowd.label]
    for low in np.arange(0, 0.6, 0.1):
        cells = (rows >= low) & (rows < low + 0.1)
        assert given[cells].mean() == pytest.approx(rows[cells].mean(), abs=0.02)


def test_a_true_row_does_not_depend_on_which_others_are_asked_for():
    x, truth = images(200)
    simulation = simulate_annotators(x / 255, truth, 4, "mid")
    some = np.array([150, 3, 3, 77])
    everything = simulation.true_rows(2, np.arange(200))
    np.testing.assert_allclose(simulation.true_rows(2, some), everything[some], atol=1e-6)
    assert simulation.true_rows(2, some[:0]).shape == (0, 4)
    with pytest.raises(IndexError):
        simulation.true_rows(-1, some)


def test_on_raw_images_the_wrong_answer_is_nearly_fixed_by_image_and_annotator():
    x, truth = images(500)
    simulation = simulate_annotators(x, truth, 4, "mid")
    first, second = (
        simulation.true_rows(r, np.arange(500)) * (1 - np.eye(4)[truth]) for r in (0, 1)
    )
    assert (first.max(1) / first.sum(1)).mean() > 0.99
    assert (first.argmax(1) != second.argmax(1)).mean() > 0.3


@pytest.mark.parametrize("n_annotators", [5, 10, 30, 100])
def test_rates_keep_their_proportions(n_annotators):
    rates = simulate_annotators(*images(10), 4, "low", n_annotators).rates
    np.testing.assert_array_equal(rates, np.repeat(NOISE_RATES["low"], n_annotators // 5))


def test_every_pair_of_different_annotators_is_equally_likely():
    crowd = simulate_annotators(*images(6_000), 4, "low", 4, labels_per_item=2).crowd
    pairs, counts = np.unique(crowd.annotator.reshape(-1, 2), axis=0, return_counts=True)
    assert len(pairs) == 6
    assert (pairs[:, 0] < pairs[:, 1]).all()
    assert stats.chisquare(counts).pvalue > 0.01


def test_the_seed_decides_the_labels():
    first, again, other = (
        simulate_annotators(*images(100), 4, "high", seed=seed).crowd.label for seed in (1, 1, 2)
    )
    np.testing.assert_array_equal(first, again)
    assert (first != other).any()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"noise": "loud"}, "low, mid, high"),
        ({"n_annotators": 0}, "at least 1 annotator"),
        ({"labels_per_item": 6}, "Labels per item"),
        ({"seed": -1}, "seed"),
        ({"n_classes": 2}, "from 0 to 1"),
        ({"truth": np.zeros(3, int)}, "shape"),
        ({"x": np.full((20, 2), np.nan)}, "NaN"),
    ],
)
def test_bad_arguments_are_refused(change, message):
    x, truth = images(20)
    with pytest.raises(InputError, match=message):
        simulate_annotators(**{"x": x, "truth": truth, "n_classes": 4, "noise": "low"} | change)


@pytest.mark.parametrize(("noise", "wrong"), [("low", 0.194), ("high", 0.506)])
def test_experts_know_one_side_of_a_hyperplane_and_guess_on_the_other(noise, wrong):
    from sklearn.svm import LinearSVC

    random = np.random.default_rng(0)
    x, truth, rows = random.normal(size=(4000, 3)), random.integers(5, size=4000), np.arange(4000)
    simulation = simulate_annotators(x, truth, 5, noise, labels_per_item=5, kind="experts")
    true = np.stack([simulation.true_rows(r, rows) for r in range(5)], 1)
    np.testing.assert_allclose(true.sum(2), 1, atol=1e-6)
    right, was_right = true[rows, :, truth], simulation.crowd.label.reshape(-1, 5) == truth[:, None]
    assert set(right.astype(float).round(4).ravel()) == {0.2, 0.95}
    assert 1 - was_right.mean() == pytest.approx(wrong, abs=0.015)
    assert was_right[right > 0.5].mean() == pytest.approx(0.95, abs=0.01)
    assert LinearSVC(C=100).fit(x, right[:, 2] > 0.5).score(x, right[:, 2] > 0.5) > 0.99
    assert (right[:, 2] != right[:, 3]).mean() > 0.05
    with pytest.raises(InputError, match="paper, experts"):
        simulate_annotators(x, truth, 5, noise, kind="expert")
