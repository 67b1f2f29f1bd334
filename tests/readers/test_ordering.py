from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from idnt_jax import InputError, read_annotations
from idnt_jax.crowd import Crowd
from idnt_jax.readers.ordering import with_order


def crowd_of(*labels):
    return read_annotations(
        pd.DataFrame({"item": range(len(labels)), "annotator": "a", "label": labels})
    )


@pytest.mark.parametrize(
    ("labels", "ordered", "classes", "scale"),
    [
        (["10", "-2", "1.5"], True, ["-2", "1.5", "10"], [-2, 1.5, 10]),
        (["high", "low", "mid"], ["Low", " mid", "high"], ["low", "mid", "high"], [1, 2, 3]),
        (["high", "low"], ["low", "mid", "high"], ["low", "mid", "high"], [1, 2, 3]),
        ([1, 3, 5], [5, 3, 1], [5, 3, 1], [5, 3, 1]),
    ],
)
def test_classes_are_put_in_order_and_every_answer_keeps_its_name(labels, ordered, classes, scale):
    crowd = with_order(crowd_of(*labels), ordered)
    assert (crowd.classes.tolist(), crowd.scale.tolist()) == (classes, scale)
    assert crowd.classes[crowd.label].tolist() == labels
    assert (np.diff(crowd.places) > 0).all()


@pytest.mark.parametrize(
    ("ordered", "message"),
    [
        (True, "numbers, unlike 'high'.*--order low"),
        (["low", "high"], "leaves out 'mid'"),
        (["low", "medium", "high"], "leaves out 'mid'"),
        (["low", "mid", "LOW", "high"], "names 'low' twice"),
        (["low", "", "mid", "high"], "empty name"),
    ],
)
def test_a_bad_order_is_explained(ordered, message):
    with pytest.raises(InputError, match=message):
        with_order(crowd_of("low", "mid", "high"), ordered)


def is_scale(answers, classes=None):
    crowd = Crowd.from_matrix(answers.astype(int))
    crowd = crowd if classes is None else replace(crowd, classes=np.array(classes, object))
    return with_order(crowd, None).scale is not None


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("k", [3, 4, 6, 101])
def test_the_answers_say_whether_numbers_are_a_scale(k, seed):
    random = np.random.default_rng(seed)
    truth, erring = random.integers(k, size=(600, 1)), random.random((600, 3)) < 0.3
    rated = np.rint(truth + random.normal(0, k / 7, (600, 3))).clip(0, k - 1)
    guesses = random.integers(k, size=(600, 3))
    assert is_scale(rated)
    assert k == 3 or is_scale(np.where(erring, guesses, rated))
    assert not is_scale(np.where(erring, guesses, truth))
    assert k > 100 or not is_scale(np.where(erring, (truth + 1) % k, truth))
    if k in (4, 6):  # breeds that come in pairs
        assert not is_scale(np.where(random.random((600, 3)) < 0.1, guesses, truth ^ erring))


def test_words_are_put_in_order_only_if_they_are_a_scales():
    random = np.random.default_rng(0)
    rated = np.rint(random.integers(3, size=(300, 1)) + random.normal(0, 0.4, (300, 3))).clip(0, 2)
    crowd = Crowd.from_matrix(np.array([1, 2, 0])[rated.astype(int)])
    named = with_order(replace(crowd, classes=np.array(["High", "Low", "Medium"], object)), None)
    assert named.classes.tolist() == ["Low", "Medium", "High"]
    assert not is_scale(rated, ["ant", "bee", "low"])
