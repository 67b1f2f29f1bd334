import jax
import numpy as np
import pandas as pd
import pytest

from idnt_jax.core.aggregation import dawid_skene
from idnt_jax.core.counts import confusion_counts

N, R, K = 150, 6, 3


def simulated_crowd(seed):
    """Annotators of mixed skill. The last item and the last annotator have no labels."""
    rng = np.random.default_rng(seed)
    truth = rng.choice(K, N, p=[0.5, 0.3, 0.2])
    item, annotator = np.nonzero(rng.random((N - 1, R - 1)) < 0.8)
    chosen = np.sort(rng.choice(len(item), 550, replace=False))
    item, annotator = item[chosen], annotator[chosen]
    knows = rng.random(len(item)) < np.linspace(0.1, 0.9, R - 1)[annotator]
    return item, annotator, np.where(knows, truth[item], rng.integers(K, size=len(item)))


def fit(annotations, iterations, tolerance=0.0, pseudo_count=1e-10):
    return jax.device_get(dawid_skene(*annotations, N, R, K, iterations, tolerance, pseudo_count))


def loop_counts(posterior, annotations):
    counts = np.zeros((R, K, K))
    for item, annotator, label in zip(*annotations, strict=True):
        counts[annotator, :, label] += posterior[item]
    return counts


def numpy_em(annotations, iterations, pseudo_count):
    item, _, label = annotations
    joint = np.full((N, K), 1e-300)
    np.add.at(joint, (item, label), 1)
    for _ in range(iterations):
        posterior = joint / joint.sum(1, keepdims=True)
        prior = posterior[np.unique(item)].mean(0)
        confusion = loop_counts(posterior, annotations) + pseudo_count
        confusion /= confusion.sum(2, keepdims=True)
        joint = np.tile(prior, (N, 1))
        for i, r, y in zip(*annotations, strict=True):
            joint[i] *= confusion[r, :, y]
    return joint / joint.sum(1, keepdims=True), confusion, prior, np.log(joint.sum(1)).sum()


def test_confusion_counts_equal_a_loop():
    annotations = simulated_crowd(0)
    posterior = np.random.default_rng(0).dirichlet(np.ones(K), N)
    counts = confusion_counts(posterior, *annotations, R)
    np.testing.assert_allclose(counts, loop_counts(posterior, annotations), rtol=1e-5)


def test_chunks_and_narrow_codes_lose_no_annotation():
    rng = np.random.default_rng(0)
    item = np.sort(rng.integers(50, size=9000))
    annotator, label = rng.integers(100, size=(2, 9000), dtype=np.int8)
    posterior, expected = rng.random((50, 100)), np.zeros((100, 100, 100))
    np.add.at(expected, (annotator, slice(None), label), posterior[item])
    counts = confusion_counts(posterior, item, annotator, label, 100)
    np.testing.assert_allclose(counts, expected, rtol=1e-5)


@pytest.mark.parametrize(("iterations", "pseudo_count"), [(1, 1e-10), (12, 1e-10), (5, 0.5)])
def test_em_equals_its_numpy_twin(iterations, pseudo_count):
    annotations = simulated_crowd(1)
    *expected, log_likelihood = numpy_em(annotations, iterations, pseudo_count)
    result = fit(annotations, iterations, pseudo_count=pseudo_count)
    assert result.iterations == iterations
    assert result.log_likelihood == pytest.approx(log_likelihood, rel=1e-5)
    for log_actual, probabilities in zip(result[:3], expected, strict=True):
        np.testing.assert_allclose(np.exp(log_actual), probabilities, atol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_without_smoothing_the_likelihood_never_falls(seed):
    annotations = simulated_crowd(seed)
    path = [fit(annotations, n, pseudo_count=0.0).log_likelihood for n in range(1, 25)]
    assert np.diff(path).min() > -1e-3 and path[-1] > path[0] + 1


def test_it_stops_at_the_first_small_gain():
    annotations = simulated_crowd(2)
    rounds = int(fit(annotations, 100, tolerance=1e-4).iterations)
    gains = np.diff([fit(annotations, n).log_likelihood for n in range(1, rounds + 1)])
    assert gains[-1] < 1e-4 * len(annotations[0]) <= gains[:-1].min()


def test_with_one_label_per_item_the_result_is_that_label():
    rng = np.random.default_rng(0)
    label = rng.integers(K, size=N)
    result = fit((np.arange(N), rng.integers(R, size=N), label), 100)
    np.testing.assert_array_equal(result.log_posterior.argmax(1), label)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["dog", "music"])
def test_it_agrees_with_crowd_kit(real_data, name):
    peer = pytest.importorskip("crowdkit.aggregation")
    table = pd.read_csv(real_data / "crowds" / name / "annotations.csv")
    codes = table[["item", "annotator", "label"]].apply(lambda column: column.factorize()[0])
    codes = codes.sort_values("item")
    expected = peer.DawidSkene().fit_predict(codes.set_axis(["task", "worker", "label"], axis=1))
    result = dawid_skene(*codes.to_numpy().T, *codes.nunique())
    assert np.mean(result.log_posterior.argmax(1) == expected.sort_index().to_numpy()) >= 0.99
