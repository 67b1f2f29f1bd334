from functools import cache
from pathlib import Path

import flax.linen as nn
import jax
import numpy as np
import pytest

import idnt_jax as idnt
from idnt_jax.methods.registry import find_method
from idnt_jax.run import transitions
from tests.crowds import blobs

RELEASE = Path(__file__).parents[1] / "promises/samples/release-1"
#: Enough wrong answers for idnt-cf to fit its instance terms.
DATA = blobs(600, annotators=4, per_item=4, spread=0.7)
X = DATA.x
#: A wrong answer is the next class where the last feature is positive, and else the one before.
LURE = (DATA.truth + np.where(X[:, -1] > 0, 1, 2)) % 3
WRONG = (DATA.answers >= 0) & (DATA.answers != DATA.truth[:, None])
ANSWERS = np.where(WRONG, LURE[:, None], DATA.answers)


class Own(nn.Module):
    @nn.compact
    def __call__(self, x, train=False):
        return nn.tanh(nn.BatchNorm(not train, momentum=0.5)(nn.Dense(8)(x)))


def quick(**transition):
    rate = {"learning_rate": 0.02}
    transition |= {"map_epochs": 6, "tuning_epochs": 3, "width": 4, "optimizer": rate}
    return idnt.Settings(optimizer=rate, epochs=6, batch_size=32, transition=transition)


RUNS = {
    "own trunk": ("idnt", Own(), quick(frozen_trunk=False)),
    "frozen trunk": ("idnt", Own(), quick()),
    "idnt-cf": (
        "idnt-cf",
        None,
        idnt.Settings(epochs=2, batch_size=16, cross_fitting={"folds": 2}),
    ),
}


@cache
def run(name):
    """The result, and the fit that it came from."""
    (method, backbone, settings), fits = RUNS[name], []

    def recorded(problem, trainer):
        fits.append(find_method(method)[1](problem, trainer))
        return fits[0]

    recorded.__name__ = method
    return idnt.fit(ANSWERS, X, method=recorded, backbone=backbone, settings=settings), fits[0]


def used_by(fit, n_items=600):
    rows, annotators = np.indices((n_items, 4)).reshape(2, -1)
    return np.exp(fit.log_transition(rows, annotators)).reshape(n_items, 4, 3, 3)


@pytest.mark.parametrize("name", ["own trunk", "frozen trunk"])
@pytest.mark.slow
def test_it_is_the_tau_that_idnt_used(name):
    result, fit = run(name)
    tau = result.transition(X)
    np.testing.assert_allclose(tau, used_by(fit), atol=1e-5)
    assert tau.std(0).max() > 0.01


@pytest.mark.slow
def test_idnt_cfs_tau_follows_the_item_and_leaves_the_accuracy_alone():
    result, fit = run("idnt-cf")
    tau = result.transition(X)
    assert result.summary["method_facts"]["instance_weight"] > 0.5
    np.testing.assert_allclose(tau, used_by(fit), atol=1e-5)
    np.testing.assert_allclose(tau.sum(3), 1, atol=1e-5)
    assert np.einsum("nrkk->nrk", tau).std(0).max() < 1e-5
    for k in range(3):
        own = DATA.truth == k
        assert np.corrcoef(tau[own, 0, k, (k + 1) % 3], X[own, -1])[0, 1] > 0.7


@pytest.mark.parametrize("name", RUNS)
def test_it_is_saved_and_needs_no_code(name, tmp_path, monkeypatch):
    monkeypatch.setattr("idnt_jax.report.page.render_page", lambda *_, **__: "")
    result, backbone = run(name)[0], RUNS[name][1]
    result.save(tmp_path / "first")
    idnt.load(tmp_path / "first").save(tmp_path / "again")
    for given in {None, backbone}:
        loaded = idnt.load(tmp_path / "again", backbone=given)
        np.testing.assert_allclose(loaded.transition(X), result.transition(X), atol=1e-5)
        for name in ("transition_model", "classifier"):
            (gradient, value), (expected, same) = (
                gradient_of(getattr(r, name)) for r in (loaded, result)
            )
            np.testing.assert_allclose(value, same, atol=1e-5)
            np.testing.assert_allclose(gradient, expected, atol=1e-4)
        np.testing.assert_allclose(
            *(r.transition(X[:2], draws=2) for r in (loaded, result)), atol=1e-4
        )


def test_a_backbone_without_a_gradient_in_x_is_saved(tmp_path):
    class Shrinking(nn.Module):
        def __call__(self, x):
            return jax.lax.while_loop(lambda own: abs(own).max() > 9, lambda own: own / 2, x)

    result = idnt.fit(
        ANSWERS, X, method="mv", backbone=Shrinking(), settings=idnt.Settings(epochs=1)
    )
    result.save(tmp_path / "run")
    np.testing.assert_allclose(
        idnt.load(tmp_path / "run").predict_proba(X), result.predict_proba(X), atol=1e-5
    )


def gradient_of(part):
    def first(x):
        value = part.apply(part.params, x)
        return value.ravel()[1], value

    return jax.jit(jax.grad(first, has_aux=True))(X[:3])


@pytest.mark.parametrize("name", RUNS)
def test_the_open_models_give_what_the_result_does_and_have_gradients(name):
    result = run(name)[0]
    tau, h = result.transition_model, result.classifier
    for part, expected in ((tau, result.transition(X[:3])), (h, result.predict_proba(X[:3]))):
        gradient, value = gradient_of(part)
        np.testing.assert_allclose(value, expected, atol=1e-5)
        with pytest.raises(AssertionError, match="shape"):
            part.apply(part.params, X[:, :1])
        assert np.abs(gradient[0]).max() > 0 and not gradient[1:].any()
    gradient = jax.jit(jax.grad(tau.log_posterior))(tau.params)
    assert jax.tree.structure(gradient) == jax.tree.structure(tau.inclusion)
    assert all(np.isfinite(own).all() for own in jax.tree.leaves(gradient))
    by_weight = jax.grad(lambda params: h.apply(params, X[:1])[0, 0])(h.params)
    assert any(own.any() for own in jax.tree.leaves(by_weight))


def test_some_annotators_and_small_blocks_give_the_same_numbers(monkeypatch):
    result = run("idnt-cf")[0]
    whole = result.transition(X)[:5]
    monkeypatch.setattr("idnt_jax.methods.transition.model.BLOCK_CELLS", 20)
    some = result.transition(X[:5], annotators=[3, "0", 1])
    np.testing.assert_allclose(some, whole[:, [3, 0, 1]], atol=1e-6)
    np.testing.assert_allclose(result.transition(X[:5], annotators=2), whole[:, [2]], atol=1e-6)


def test_what_cannot_be_given_is_refused(monkeypatch):
    result = run("idnt-cf")[0]
    for call, message in [
        (lambda: result.transition(), "depends on the item"),
        (lambda: result.transition(X, annotators=[0, 9]), "annotator '9'"),
        (lambda: result.transition(X, annotators=[]), "empty"),
        (lambda: result.transition(X, draws=0), "from 1 up"),
        (lambda: result.transition(X, by="law"), "no groups"),
        (lambda: idnt.fit(ANSWERS).classifier, "no classifier"),
        (lambda: idnt.load(RELEASE.parent / "runs-v2/idnt").transition_model, "fit the run again"),
        (lambda: result.transition(X[:, :3]), "3"),
        (lambda: result.plot("transition", 0), "needs an annotator, and features"),
    ]:
        with pytest.raises(idnt.InputError, match=message):
            call()
    with pytest.raises(idnt.InputError, match=r"takes 400,000\.0 GB"):
        transitions._check_room(1_000_000, 10_000, 100)
    monkeypatch.setattr(transitions, "_memory", lambda: 50_000)
    with pytest.raises(idnt.InputError, match=r"600 items, 4 annotators.*name some annotators"):
        result.transition(X)
    assert result.transition(X, annotators=[1]).shape == (600, 1, 3, 3)


@pytest.mark.filterwarnings("error")
def test_without_instance_terms_every_item_has_the_plain_tau(monkeypatch):
    settings = idnt.Settings(
        epochs=2, batch_size=16, cross_fitting={"folds": 2, "instance_terms": False}
    )
    monkeypatch.setitem(RUNS, "plain", ("idnt-cf", None, settings))
    result, fit = run("plain")
    np.testing.assert_allclose(result.transition(X[:3]), used_by(fit, 3), atol=1e-6)
    np.testing.assert_allclose(result.transition(), used_by(fit, 1), atol=1e-6)


def test_a_new_batch_keeps_its_own_order_of_annotators():
    result = idnt.fit(DATA.annotations())
    batch = result.correct(DATA.annotations().query("annotator > 'w1'"))
    np.testing.assert_array_equal(batch.transition(), result.transition()[:, 2:])


def test_a_method_without_tau_says_so():
    with pytest.warns(UserWarning, match="The method mv keeps no τ") as caught:
        tau = idnt.fit(DATA.answers, method="mv").transition()
    assert caught[0].filename == __file__
    assert np.einsum("nrkk->r", tau).argmax() == 3


@pytest.mark.parametrize("method", ["idnt", "idnt-cf"])
def test_a_run_of_format_1_gives_what_it_has_and_says_so(method, tmp_path, monkeypatch):
    monkeypatch.setattr("idnt_jax.report.page.render_page", lambda *_, **__: "")
    idnt.load(RELEASE / method).save(tmp_path / "again")
    for result in map(idnt.load, (RELEASE / method, tmp_path / "again")):
        with pytest.warns(UserWarning, match="did not keep τ.*same for every item"):
            tau = result.transition(RELEASE / "features.csv")
        assert tau.shape[:2] == (60, len(result.annotators))
        assert (tau == tau[0]).all()
        np.testing.assert_allclose(tau.sum(3), 1, atol=1e-5)


def test_the_figure_has_a_column_of_mistakes_for_each_item():
    result = run("idnt-cf")[0]
    classes = result.predict_proba(X).argmax(1)
    right = result.transition(X)[np.arange(len(X)), 1, classes, classes]
    drawn = result.plot("transition", 1, features=X).axes[1].images[0].get_array()
    assert drawn.shape == (3, len(X))
    np.testing.assert_allclose(drawn.sum(0), 1 - right[np.argsort(classes)], atol=1e-5)
