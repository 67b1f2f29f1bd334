"""MaDL and Annot-Mix, against their formulas written out for one annotation at a time."""

import flax.linen as nn
import jax
import numpy as np
import pytest
from scipy.stats import gamma

from idnt_jax.methods.baselines import annot_mix, embedded, madl
from idnt_jax.methods.defaults import MUON
from idnt_jax.methods.problem import Problem
from idnt_jax.methods.settings import Settings
from idnt_jax.nets.classifier import Classifier
from idnt_jax.nets.mlp import MLP
from idnt_jax.training.inputs import Inputs
from idnt_jax.training.optimizers import ADAM_SHARE
from tests.methods.baselines.harness import CROWD, OTHER_LOGITS, K, R, _on_axis, batch, softmax

NET, X, KEY = Classifier(MLP(hidden=()), K), OTHER_LOGITS, jax.random.key(0)


def loss_of(objective):
    """Random parameters, and the loss under them."""
    variables, random = _on_axis(objective.init, KEY, batch()), np.random.default_rng(1)
    variables["params"] = jax.tree.map(
        lambda own: np.float32(own + random.normal(0, 0.2, own.shape)), variables["params"]
    )

    def loss(variables):
        return objective.apply(variables, batch(), rngs={"dropout": KEY}, mutable="batch_stats")[0]

    return variables["params"], _on_axis(loss, variables)


def linear(layer, x):
    return x @ layer["weights"] + layer["bias"]


def normalised(layer, x):
    return (x - x.mean(0)) / np.sqrt(x.var(0) + 1e-5) * layer["scale"] + layer["bias"]


def answers(p, x, hidden):
    f = softmax(x @ p["net"]["head"]["kernel"] + p["net"]["head"]["bias"])
    logits = hidden @ p["confusions"]["Linear_0"]["weights"]
    tables = softmax(logits.reshape(-1, K, K) + p["confusions"]["bias"])
    return np.array([own @ table for own, table in zip(f, tables, strict=True)])


def test_madl_weighs_each_answer_by_how_unlike_the_others_its_annotator_is():
    p, loss = loss_of(madl.MaDL(NET, R, K, width=4))
    people, x = p["people"] + p["offset"], X[CROWD.item]
    person, item = people[CROWD.annotator], linear(p["embed_item"], x)
    products = [[(np.outer(v, v) * w).sum() for w in p["products"]] for v in person + item]
    hidden = normalised(p["norms_0"], linear(p["wide"], np.c_[person, item, products])).clip(0)
    hidden = (normalised(p["norms_1"], linear(p["narrow"], hidden)) + person).clip(0)
    given = answers(p, x, hidden)[np.arange(len(x)), CROWD.label]
    density = [np.exp(-p["bandwidth"] * np.square(people - own).sum(1)).sum() for own in people]
    weight = R * (1 / np.array(density)) / (1 / np.array(density)).sum()
    prior = gamma.logpdf(p["bandwidth"], 1.25, scale=4)
    assert loss == pytest.approx(-(weight[CROWD.annotator] * np.log(given)).mean() - prior, 1e-4)


def test_annot_mix_blends_items_annotators_and_answers_alike(monkeypatch):
    m, pairs = CROWD.n_annotations, annot_mix.pairing(KEY, batch().annotations.weight)
    monkeypatch.setattr(annot_mix, "pairing", lambda *_: pairs)
    monkeypatch.setattr(nn.Dropout, "__call__", lambda self, x, deterministic: x)
    own, partner, share = (np.asarray(part)[:m] for part in pairs)
    assert own.tolist() == sorted(partner) == list(range(m)) and (pairs[1] < m).all()

    def mixed(values):
        return share[:, None] * values + (1 - share[:, None]) * values[partner]

    p, loss = loss_of(annot_mix.AnnotMix(NET, R, K, most_labels=3, width=4))
    x, person = mixed(X[CROWD.item]), mixed(np.eye(R)[CROWD.annotator]) @ p["people"] + p["offset"]
    hidden = normalised(p["norm"], linear(p["hidden"], np.c_[linear(p["embed_item"], x), person]))
    fit = mixed(np.eye(K)[CROWD.label]) * np.log(answers(p, x, hidden.clip(0)))
    assert loss == pytest.approx(-fit.sum() / m, 1e-4)


@pytest.mark.parametrize("objective", [madl.MaDL(NET, R, K), annot_mix.AnnotMix(NET, R, K, 3)])
def test_a_slower_pace_stores_the_same_annotators_on_a_larger_scale(objective):
    usual, slow = (
        _on_axis(objective.clone(pace=p).init, KEY, batch())["params"] for p in (1, 0.25)
    )
    scaled = jax.tree.map(lambda own: 4 * own, usual) | {"net": usual["net"]}
    jax.tree.map(np.testing.assert_allclose, slow, scaled)
    tables = [
        own.apply(
            _on_axis(own.init, KEY, batch()), X, np.arange(len(X)) % R, method="log_transition"
        )
        for own in (objective, objective.clone(pace=0.25))
    ]
    np.testing.assert_allclose(*tables, atol=1e-5)


def test_beside_muon_the_annotators_move_at_their_authors_rate(monkeypatch):
    monkeypatch.setattr(embedded, "train_classifier", lambda problem, trainer, own: own.pace)
    inputs = Inputs.standardised(X)
    muon, adam = (
        madl.fit(Problem(CROWD, inputs, MLP(), s), None) for s in (Settings(MUON), Settings())
    )
    assert (muon * ADAM_SHARE * MUON.learning_rate, adam) == pytest.approx((1e-3, 1))
