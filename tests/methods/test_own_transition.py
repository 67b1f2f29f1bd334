"""A method of one's own, with its own τ(x) or its own posterior."""

import flax.linen as nn
import jax
import numpy as np
import pytest

import idnt_jax as idnt
from tests.methods.test_contract import blobs

QUICK = idnt.Settings(epochs=2)


class Tilted(nn.Module):
    net: nn.Module

    @nn.compact
    def log_transition(self, x, annotator):
        skill = nn.Dense(4)(x)[np.arange(len(x)), annotator]
        return (2 + skill)[:, None, None] * np.eye(3)

    def __call__(self, batch):
        given = batch.annotations
        tau = jax.nn.softmax(self.log_transition(batch.x[given.row], given.annotator))
        classes = jax.nn.softmax(self.net(batch.x, train=True))[given.row]
        chance = (classes * tau[np.arange(len(tau)), :, given.label]).sum(1)
        return idnt.batch_mean(-jax.numpy.log(chance), given.weight)


def tilted(problem, trainer):
    return idnt.train_classifier(problem, trainer, Tilted(problem.net))


def test_its_tau_gives_the_posterior_and_outlives_its_code(tmp_path, monkeypatch):
    crowd, x, *_ = blobs()
    result = idnt.fit(crowd, x, method=tilted, settings=QUICK)
    tau, scores = result.transition(x), np.log(result.predict_proba(x))
    np.add.at(scores, crowd.item, np.log(tau[crowd.item, crowd.annotator, :, crowd.label]))
    posterior = result.probabilities.iloc[:, 1:]
    np.testing.assert_allclose(posterior, jax.nn.softmax(scores), atol=1e-4)
    assert tau.std(0).min() > 0.01

    result.save(tmp_path / "run")
    idnt.load(tmp_path / "run").save(tmp_path / "again")
    np.testing.assert_allclose(idnt.load(tmp_path / "again").transition(x), tau, atol=1e-5)
    monkeypatch.setattr(jax.export, "deserialize", None)  # as when the program is too old
    with pytest.raises(idnt.InputError, match="objective="):
        idnt.load(tmp_path / "again").transition(x[:3])
    opened = idnt.load(tmp_path / "again", objective=Tilted)
    np.testing.assert_allclose(opened.transition(x), tau, atol=1e-5)


def test_a_posterior_of_its_own_is_checked_and_delivered():
    crowd, x, truth, *_ = blobs()

    def fit(posterior):
        def method(problem, trainer):
            return tilted(problem, trainer).with_posterior(posterior)

        return idnt.fit(crowd, x, method=method, settings=QUICK)

    labels = fit(1 + 7 * np.eye(3)[2 - truth]).labels
    assert (labels.label == 2 - truth).all() and np.allclose(labels.confidence, 0.8)
    with pytest.raises(idnt.InputError, match="values from -1 to"):
        fit(-np.eye(3)[truth])
