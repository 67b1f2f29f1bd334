import numpy as np
import pandas as pd
import pytest

from idnt_jax import InputError, read_annotations
from idnt_jax.readers.ordering import scale_note, with_order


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


def test_classes_that_look_like_a_scale_get_a_note_that_names_the_flag():
    assert "--ordered" in scale_note(crowd_of(1, 2, 3))[0]
    assert '--order "Low,Medium,High"' in scale_note(crowd_of("High", "Low", "Medium"))[0]
    for crowd in (
        crowd_of(0, 1),
        crowd_of("ant", "bee", "low"),
        with_order(crowd_of(1, 2, 3), True),
    ):
        assert scale_note(crowd) == ()
