"""A class that a batch or a gold label is the first to name."""

import numpy as np
import pandas as pd
import pytest

import idnt_jax as idnt
from idnt_jax.readers.items.new_classes import with_classes
from tests.crowds import NAMES, blobs, ratings

DATA, LATER = blobs(), blobs(classes=4, per_item=3, seed=1)
BATCH = LATER.annotations().assign(item=lambda table: "later-" + table.item)


@pytest.mark.parametrize("with_features", [False, True])
def test_a_batch_brings_a_class_that_the_chain_then_keeps(tmp_path, with_features):
    quick = idnt.Settings(epochs=2, cross_fitting={"folds": 2, "instance_terms": False})
    x, later_x = DATA.features(), LATER.features().assign(item=lambda table: "later-" + table.item)
    x, later_x = (x, later_x) if with_features else (None, None)
    first = idnt.fit(DATA.annotations(), x, gold=DATA.gold(np.arange(40)), settings=quick)
    first.correct(BATCH, later_x).save(tmp_path / "run")
    second = idnt.load(tmp_path / "run")
    assert "Took in 'dog' as a new class" in repr(second)
    assert (second.labels.label == NAMES[LATER.truth])[LATER.truth == 3].mean() > 0.7
    third = second.correct(DATA.annotations(), x)
    assert third.classes.tolist() == ["ant", "bee", "cat", "dog"] and "Took in" not in repr(third)
    np.testing.assert_allclose(second.transition()[..., :3, :3], first.transition())
    if with_features:
        np.testing.assert_allclose(second.predict_proba(x)[:, :3], first.predict_proba(x))


def test_gold_alone_may_name_a_class():
    gold = DATA.gold(np.arange(40))
    gold.loc[:2, "label"] = "fox"
    result = idnt.fit(DATA.annotations(), gold=gold, decisions={"item0100": "Fox"})
    assert result.classes.tolist() == ["ant", "bee", "cat", "fox"]
    assert result.labels.label[[0, 1, 2, 100]].tolist() == ["fox"] * 4


def test_a_new_rating_takes_its_place_on_the_scale():
    crowd = ratings()[0]
    table = pd.DataFrame({"item": crowd.item, "annotator": crowd.annotator, "label": crowd.label})
    gold = [pd.DataFrame({"item": [0], "label": [5]}), pd.DataFrame({"item": [1], "label": [0]})]
    first = idnt.fit(table.query("label > 0"), ordered=True)
    for result in (
        first.correct(table),
        idnt.fit(table.query("label > 0"), gold=gold, ordered=True),
    ):
        assert [int(name) for name in result.classes] == list(range(7))
    assert result.labels.set_index("item").label[[0, 1]].astype(int).tolist() == [5, 0]


@pytest.mark.parametrize(
    ("name", "taken_in"),
    [(name, False) for name in ("postive", "posit", "negatives", "very postive", "levle 1", "kat")]
    + [(name, True) for name in ("neutral", "very negative", "not positive", "level 2")]
    + [(name, True) for name in ("bobcat", "ant")],
)
def test_a_near_spelling_is_refused(name, taken_in):
    known = ["positive", "negative", "very positive", "level 1", "cat"]
    crowd = idnt.read_annotations(
        pd.DataFrame({"item": range(5), "annotator": "a", "label": known})
    )
    if taken_in:
        assert name in with_classes(crowd, [name], 0.1, str).classes
    else:
        with pytest.raises(idnt.InputError, match="Is it"):
            with_classes(crowd, [name], 0.1, str)


def test_another_set_of_names_is_refused():
    with pytest.raises(idnt.InputError, match="The classes are"):
        idnt.fit(DATA.annotations()).correct(BATCH.replace({"ant": "x", "bee": "y"}))


def test_two_spellings_of_a_new_class_are_refused():
    with pytest.raises(idnt.InputError, match="Is it 'fish'"):
        idnt.fit(
            DATA.annotations(),
            gold=DATA.gold(np.arange(5)).assign(label=[*NAMES[:3], "fish", "fsih"]),
        )


def test_a_row_that_is_left_out_brings_no_class():
    with pytest.raises(idnt.InputError, match="no annotator used 'fox'"):
        idnt.fit(DATA.annotations(), gold={"item0000": "ant", "stranger": "fox"})


@pytest.mark.parametrize("shift", [1, -1])
def test_gold_that_is_numbered_from_another_start_is_refused(shift):
    table = DATA.annotations().replace(dict(zip(NAMES, "23456", strict=False)))
    gold = DATA.gold(np.arange(40)).assign(label=DATA.truth[:40] + 2 + shift)
    with pytest.raises(idnt.InputError, match="Number the classes alike"):
        idnt.fit(table, gold=gold)


def test_a_scale_takes_in_only_its_own_steps_and_keeps_its_direction():
    crowd = ratings()[0]
    table = pd.DataFrame({"item": crowd.item, "annotator": crowd.annotator, "label": crowd.label})
    first = idnt.fit(table.query("label > 0"), ordered=[6, 5, 4, 3, 2, 1])
    assert [int(name) for name in first.correct(table).classes] == [6, 5, 4, 3, 2, 1, 0]
    for slip in (55, 2.5):
        with pytest.raises(idnt.InputError, match="no step of the scale"):
            idnt.fit(table, ordered=True, gold={0: 3, 1: slip})
