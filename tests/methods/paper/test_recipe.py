from dataclasses import replace

import jax
import numpy as np
import pytest
from scipy.special import log_softmax
from scipy.stats import norm

from idnt_jax.core.priors import SpikeAndSlab
from idnt_jax.crowd import Crowd
from idnt_jax.methods.ensemble import log_probs
from idnt_jax.methods.paper import recipe as idnt
from idnt_jax.methods.paper.anchors import error_rate, select_anchors
from idnt_jax.methods.paper.published import TransitionPosterior
from idnt_jax.methods.problem import Problem
from idnt_jax.methods.settings import Settings, TransitionSettings
from idnt_jax.nets.transition import TransitionNetwork
from idnt_jax.training.batch import AXIS, Annotations, Batch
from idnt_jax.training.inputs import Inputs
from idnt_jax.training.loop import Trainer
from idnt_jax.training.stage import Optimizer
from tests.crowds import blobs

#: A spike wide enough to prune a good share of a network this small.
PRIOR = SpikeAndSlab(inclusion=0.1, spike_variance=1e-3)
SETTINGS = Settings(
    Optimizer(learning_rate=1e-2),
    12,
    6,
    transition=TransitionSettings(
        20, 10, Optimizer(weight_decay=0.0), False, 64, prior=PRIOR, anneal=False
    ),
)


@pytest.fixture(scope="module")
def run():
    data = blobs()
    problem = Problem(data.crowd, Inputs.standardised(data.x), settings=SETTINGS)
    trainer = Trainer()
    return data, problem, trainer, idnt.fit(problem, trainer)


def test_it_runs_every_step_and_improves_on_the_vote(run):
    data, problem, trainer, fit = run
    stages = list(dict.fromkeys(row["stage"] for row in trainer.history))
    assert stages == ["warm-up", "transition", "transition, pruned", "correction"]
    vote = (problem.majority == data.truth).mean()
    assert (fit.log_posterior.argmax(1) == data.truth).mean() > vote + 0.15
    assert fit.facts["estimated_error_rate"] == pytest.approx(1 - data.accuracy.mean(), abs=0.1)


def test_pruned_weights_stay_zero_while_the_others_move(run):
    finished = run[2].journal.finished
    before, after = (
        np.concatenate([w.ravel() for w in jax.tree.leaves(finished[name][0]["params"]["psi"])])
        for name in ("transition", "transition, pruned")
    )
    slab, spike = 0.1 * norm.pdf(before, 0, 0.5**0.5), 0.9 * norm.pdf(before, 0, 1e-3**0.5)
    pruned = slab < spike
    assert 0.1 < pruned.mean() < 0.9
    assert (after[pruned] == 0).all()
    assert (after[~pruned] != before[~pruned]).mean() > 0.99
    assert run[3].facts["kept_weights"] == pytest.approx(1 - pruned.mean())


def test_each_classifier_is_fed_what_the_other_accepted(run):
    _, problem, trainer, _ = run
    warmed, likelihood = (trainer.journal.finished[name] for name in ("warm-up", "likelihood"))
    feeds = idnt.correction_stage(problem, warmed, likelihood, 0.2).feed(0, warmed)
    assert not np.array_equal(feeds[0].rows, feeds[1].rows)
    for feed, teacher in zip(feeds, warmed[::-1], strict=True):
        scores = log_probs(problem.net, teacher, problem.inputs) + likelihood
        second, best = np.sort(scores)[:, -2:].T
        accepted = np.intersect1d(np.flatnonzero(best - second > np.log(8)), problem.train_rows)
        np.testing.assert_array_equal(feed.rows, accepted)
        np.testing.assert_array_equal(feed.targets["label"][accepted], scores.argmax(1)[accepted])


def test_the_cached_likelihood_is_that_of_the_transition_model(run):
    _, problem, trainer, fit = run
    crowd, expected = problem.crowd, np.zeros((300, 3))
    tables = fit.log_transition(crowd.item, crowd.annotator)
    np.add.at(expected, crowd.item, tables[np.arange(len(tables)), :, crowd.label])
    np.testing.assert_allclose(trainer.journal.finished["likelihood"], expected, atol=1e-4)


def test_an_epoch_that_accepts_nothing_is_survived(run):
    _, problem, trainer, _ = run
    strict = replace(SETTINGS.transition, threshold_start=1e30, threshold_end=1e30)
    problem = replace(problem, settings=replace(SETTINGS, transition=strict))
    warmed = trainer.journal.finished["warm-up"]
    after = Trainer().run(idnt.correction_stage(problem, warmed, np.zeros((300, 3), "f4"), 0.2))
    jax.tree.map(np.testing.assert_array_equal, after, warmed)


def test_the_training_loss_is_the_mean_likelihood_plus_the_prior_over_all_anchors():
    random = np.random.default_rng(0)
    x, classes = random.normal(size=(4, 5)).astype("f4"), np.array([0, 2, 1, 1])
    given = Annotations(
        *np.array([[0, 0, 2, 0], [1, 0, 1, 0], [2, 0, 1, 0]]), np.array([1.0, 1, 1, 0])
    )
    context = {"anchors": np.float32(50), "spike": np.bool_(False)}
    batch = Batch(x, np.array([1.0, 1, 1, 0]), {"class": classes}, given, context)
    module = TransitionPosterior(TransitionNetwork(None, 4), 2, 3, PRIOR)
    dense = {
        name: {"kernel": random.normal(size=(5, 4)), "bias": random.normal(size=4)}
        for name in ("psi1", "psi2")
    }
    params = {"psi": dense, "A": random.normal(size=(2, 3, 4)), "B": random.normal(size=(3, 3, 4))}
    variables = {"params": params}
    loss = jax.jit(jax.vmap(lambda _: module.apply(variables, batch), axis_name=AXIS))(np.zeros(1))

    psi1, psi2 = (np.maximum(x @ layer["kernel"] + layer["bias"], 0) for layer in dense.values())
    by_class = np.einsum("ilq,iq->il", params["B"][classes], psi2)
    likelihood = sum(
        log_softmax(params["A"][r] @ psi1[i] + by_class[i])[label]
        for i, r, label in [(0, 1, 2), (0, 0, 0), (2, 1, 1)]
    )
    prior = sum(norm.logpdf(w, 0, 0.5**0.5).sum() for w in jax.tree.leaves(params))
    assert loss[0] == pytest.approx(-likelihood / 3 - prior / 50, rel=1e-4)


def test_every_class_keeps_its_most_confident_items_as_anchors():
    first = np.array([0.95, 0.9, 0.8, 0.55, 0.45, 0.4, 0.42])
    chosen = select_anchors(np.log(np.stack([first, 1 - first], 1)), threshold=0.7, share=1 / 3)
    assert chosen.tolist() == [True, True, True, False, False, True, False]


def test_the_error_rate_counts_the_anchors_annotations_only():
    crowd = Crowd.from_matrix(np.array([[0, 1, 0], [1, -1, -1], [0, 0, 0]]))
    assert error_rate(crowd, np.array([0, 1]), np.array([0, 1, 1])) == 0.25


def test_equation_3_opens_with_its_anchors_and_its_pruning(run):
    _, problem, _, fit = run
    tau, crowd = fit.transition, problem.crowd.take(fit.transition.anchors)
    assert len(tau.anchors) == fit.facts["anchors"]
    classes = tau.data.log_prior.argmax(1)[crowd.item]
    x = problem.inputs.read(tau.anchors)

    def likelihood(params):
        return np.log(tau.apply(params, x)[crowd.item, crowd.annotator, classes, crowd.label]).sum()

    weights = tau.params["psi2"]["class"]
    halved = tau.params | {"psi2": {"class": weights / 2}}
    change = likelihood(halved) - likelihood(tau.params) + 0.75 * np.square(weights).sum()
    assert tau.log_posterior(halved) - tau.log_posterior(tau.params) == pytest.approx(
        change, abs=0.05
    )
    kernel, chances = (own["psi"]["psi1"]["kernel"] for own in (tau.params, tau.inclusion))
    assert (np.asarray(chances)[kernel == 0] < 0.5).all() and (chances > 0.5).any()
