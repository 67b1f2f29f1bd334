import json

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from flax import nnx
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import idnt_jax as idnt
from tests.crowds import NAMES, blobs

DATA = blobs()


@pytest.fixture(scope="module")
def result():
    return idnt.fit(DATA.annotations(), DATA.features().iloc[::-1])


def accuracy(result, data=DATA):
    return (result.labels.set_index("item").label[data.ids] == NAMES[data.truth]).mean()


def test_every_public_name_resolves():
    assert all(getattr(idnt, name).__name__ == name for name in idnt.__all__)


def test_features_join_by_id_and_the_classifier_generalises(result):
    assert accuracy(result) > 0.93
    assert (
        result.classes[result.predict_proba(DATA.test_x).argmax(1)] == NAMES[DATA.test_truth]
    ).mean() > 0.9
    np.testing.assert_allclose(result.annotators.accuracy, DATA.accuracy, atol=0.12)
    assert 0 <= result.summary["bounds"]["lower"] <= result.summary["bounds"]["upper"] <= 1


def test_the_order_of_rows_and_the_units_of_features_change_nothing(result):
    features = DATA.features()
    features["f0"] *= 1024
    other = idnt.fit(DATA.annotations().sample(frac=1, random_state=0), features)
    ours, theirs = (r.probabilities.set_index("item").sort_index() for r in (result, other))
    pd.testing.assert_frame_equal(ours, theirs, atol=1e-3)


def test_a_saved_run_opens_whole_and_holds_no_pickle(result, tmp_path):
    result.save(tmp_path / "run")
    loaded = idnt.load(tmp_path / "run")
    np.testing.assert_array_equal(
        loaded.predict_proba(DATA.test_x), result.predict_proba(DATA.test_x)
    )
    for table in ("labels", "probabilities", "annotators", "review", "history"):
        pd.testing.assert_frame_equal(getattr(loaded, table), getattr(result, table))
    assert loaded.summary == json.loads((tmp_path / "run/summary.json").read_text())
    for path in (tmp_path / "run/model").iterdir():
        assert path.suffix in (".json", ".npz")
        if path.suffix == ".npz":
            assert all(a.dtype.kind in "biuf" for a in np.load(path, allow_pickle=False).values())
    with pytest.raises(idnt.InputError, match="already holds a run"):
        result.save(tmp_path / "run")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("model.npz", "", "model.npz is damaged"),
        ("findings.json", "{", "findings.json is damaged"),
        ("model.json", '{"format_version": 99}', "Upgrade"),
    ],
)
def test_a_damaged_or_newer_model_is_refused_by_name(result, tmp_path, name, content, message):
    result.save(tmp_path / "run")
    (tmp_path / "run/model" / name).write_text(content)
    with pytest.raises(idnt.InputError, match=message):
        idnt.load(tmp_path / "run")


def test_a_new_batch_is_corrected_with_unseen_annotators(result):
    batch = blobs(seed=1)
    table = batch.annotations().replace({"w0": "newcomer", "ant": " Ant"})
    corrected = result.correct(table, batch.features())
    assert accuracy(corrected, batch) > 0.93
    assert corrected.history.empty
    assert corrected.annotators.set_index("annotator").accuracy["newcomer"] < 0.7
    # The saved record settles a disagreement that this batch alone could not.
    tie = pd.DataFrame({"item": "x", "annotator": ["w0", "w5"], "label": ["ant", "cat"]})
    assert result.correct(tie).labels.label.tolist() == ["cat"]
    with pytest.raises(idnt.InputError, match=r"'catt' is not one of the classes. Is it 'cat'"):
        result.correct(tie.replace({"cat": "catt"}))


def test_a_named_item_column_also_joins_the_gold():
    numbers = {name: i for i, name in enumerate(DATA.ids)}
    table, gold = (
        t.assign(sku=t.item.map(numbers)).drop(columns="item")
        for t in (DATA.annotations(), DATA.gold(np.arange(5, 9)))
    )
    result = idnt.fit(idnt.read_annotations(table, item="sku"), gold=gold.assign(shelf=1))
    assert result.summary["n_gold"] == 4


def test_prediction_matches_columns_by_name(result):
    features = DATA.features()
    pd.testing.assert_frame_equal(result.predict(features.iloc[:, ::-1]), result.predict(features))
    with pytest.raises(idnt.InputError, match="f3"):
        result.predict(features.drop(columns="f3"))
    with pytest.raises(idnt.InputError, match="8"):
        result.predict_proba(DATA.x[:, :5])


class Normalised(nn.Module):
    widths: list

    @nn.compact
    def __call__(self, x, training):
        x = nn.BatchNorm(use_running_average=not training, momentum=0.9)(
            nn.Dense(self.widths[0])(x)
        )
        return nn.Dropout(0.1, deterministic=not training)(nn.tanh(x))


class Modern(nnx.Module):
    def __init__(self):
        rngs = nnx.Rngs(0)
        self.dense, self.norm = (
            nnx.Linear(8, 16, rngs=rngs),
            nnx.BatchNorm(16, momentum=0.9, rngs=rngs),
        )
        self.dropout = nnx.Dropout(0.1, rngs=rngs)

    def __call__(self, x):
        return self.dropout(nnx.relu(self.norm(self.dense(x))))


@pytest.mark.parametrize("make", [lambda: Normalised([16]), Modern])
def test_any_flax_module_is_a_backbone_and_loads_with_or_without_its_code(make, tmp_path):
    fitted = idnt.fit(DATA.answers, DATA.x, backbone=make(), method="mv")
    expected = fitted.predict_proba(DATA.test_x)
    assert (expected.argmax(1) == DATA.test_truth).mean() > 0.85
    fitted.save(tmp_path / "run")
    idnt.load(tmp_path / "run").save(tmp_path / "again")
    for backbone in (None, make()):
        loaded = idnt.load(tmp_path / "again", backbone=backbone)
        np.testing.assert_allclose(loaded.predict_proba(DATA.test_x), expected, atol=1e-6)


class Exploding(nn.Module):
    @nn.compact
    def __call__(self, x):
        return jnp.log(nn.Dense(4)(x))


def test_a_loss_that_diverges_is_reported():
    with pytest.raises(idnt.DivergenceError, match="epoch 1 of the stage 'round 1'"):
        idnt.fit(DATA.answers, DATA.x, backbone=Exploding())


def test_the_estimator_clones_and_works_in_a_pipeline():
    pipeline = clone(make_pipeline(StandardScaler(), idnt.CrowdClassifier(seed=1)))
    pipeline.fit(DATA.x, np.where(DATA.answers < 0, np.nan, DATA.answers * 10))
    assert pipeline.classes_.tolist() == [0, 10, 20]
    assert pipeline.score(DATA.test_x, DATA.test_truth * 10) > 0.9
    assert (pipeline[-1].labels_ == DATA.truth * 10).mean() > 0.93
    agreement = pipeline.score(DATA.x, np.where(DATA.answers < 0, -1, DATA.answers * 10))
    assert agreement == pytest.approx(DATA.accuracy.mean(), abs=0.08)


def broken(row, column, value):
    features = DATA.features()
    features.loc[row, column] = value
    return features


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"features": DATA.features()[3:]}, r"\b3\b.*item0000"),
        ({"features": broken(7, "f2", np.nan)}, "f2"),
        ({"features": broken(7, "f2", np.inf)}, "f2"),
        ({"crowd": DATA.annotations().assign(label="ant")}, "two classes"),
        ({"crowd": DATA.annotations()[:0]}, "no annotations|empty|no rows"),
        ({"crowd": DATA.answers[:5], "features": DATA.x[:5]}, "Only 5 items"),
        ({"method": "crowdlayer"}, "needs features"),
        ({"method": "vote"}, "no method 'vote'"),
        ({"threshold": 0.9}, "at least 1"),
        ({"target_precision": 95}, "between 0 and 1"),
        ({"features": DATA.x, "texts": ["a"]}, "not features and texts"),
        ({"features": DATA.x, "backbone": nn.Dense}, "instance of a Flax module"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(idnt.InputError, match=message):
        idnt.fit(**{"crowd": DATA.annotations()} | arguments)


def test_a_new_batch_may_hold_the_classes_in_other_proportions():
    first, batch = (blobs(n=1500, classes=2, per_item=3, shares=[p, 1 - p]) for p in (0.95, 0.2))
    corrected = idnt.fit(first.annotations()).correct(batch.annotations())
    assert accuracy(corrected, batch) > (batch.crowd.majority_vote() == batch.truth).mean()


def test_a_new_batch_keeps_classes_that_differ_only_in_case():
    crowd = idnt.read_annotations(DATA.annotations().replace({"bee": "Ant"}), exact_labels=True)
    assert set(idnt.fit(crowd).correct(crowd).labels.label) == {"Ant", "ant", "cat"}
