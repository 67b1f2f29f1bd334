"""What the baselines do around their losses."""

import re
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import idnt_jax as idnt
from idnt_jax.crowd import MISSING, Crowd
from idnt_jax.methods.baselines import aggregated, coteaching, mbem
from idnt_jax.methods.baselines.tables import PACE
from idnt_jax.methods.problem import Problem
from idnt_jax.methods.registry import METHODS, find_method
from idnt_jax.methods.settings import BaselineSettings, Settings
from idnt_jax.methods.supervised import CrossEntropy
from idnt_jax.training.inputs import Inputs
from idnt_jax.training.journal import Journal
from idnt_jax.training.loop import Trainer
from tests.methods.baselines.harness import ANSWERS, CROWD, LABELS, K, softmax
from tests.methods.test_contract import BACKBONE, SETTINGS, Saves, blobs, run


def test_with_perfect_annotators_the_majority_trains_as_the_truth_does():
    crowd, x, truth, *_ = blobs()
    perfect = replace(crowd, label=truth[crowd.item].astype(np.int32))
    problem = Problem(perfect, Inputs.standardised(x), BACKBONE, SETTINGS)
    gold = np.where(crowd.labels_per_item > 0, truth, MISSING).astype(np.int32)
    fits = (
        aggregated.fit_majority(problem, Trainer()),
        aggregated.fit_clean(replace(problem, gold=gold), Trainer()),
    )
    jax.tree.map(assert_array_equal, *(fit.classifier.committees[0].members for fit in fits))


def test_clean_refuses_items_without_a_true_class():
    with pytest.raises(idnt.InputError, match="184 labelled items have none"):
        aggregated.fit_clean(run("mv").problem, Trainer())


def test_the_vote_ignores_missing_answers_and_breaks_ties_evenly():
    crowd = Crowd.from_matrix(np.array([[0, 1, -1, -1], [2, -1, -1, -1], [1, 1, -1, -1]]))
    winners = []
    for seed in range(200):
        problem = Problem(crowd, seed=seed)
        fit = aggregated.fit_majority(problem, Trainer())
        assert_array_equal(fit.log_posterior.argmax(1), problem.majority)
        winners.append(problem.majority[0])
    assert fit.classifier is None and 0.4 < np.mean(winners) < 0.6
    assert_allclose(np.exp(fit.log_posterior[1:]).max(1), [1.1 / 1.3, 2.1 / 2.3], atol=1e-4)


def test_em_leaves_single_labels_alone_even_from_annotators_seen_once():
    labels = np.array([0] * 8 + [1, 2])
    crowd = Crowd.from_matrix(np.where(np.eye(10, dtype=bool), labels, MISSING))
    fit = aggregated.fit_dawid_skene(Problem(crowd), Trainer())
    assert fit.classifier is None and (fit.log_posterior.argmax(1) == labels).all()


def test_gold_shows_em_that_a_majority_is_wrong():
    truth = np.arange(40) % 2
    crowd = Crowd.from_matrix(np.stack([truth, 1 - truth, 1 - truth], axis=1))
    gold = np.where(np.arange(40) < 24, truth, MISSING)
    fit = aggregated.fit_dawid_skene(Problem(crowd, gold=gold), Trainer())
    assert_array_equal(fit.log_posterior.argmax(1), truth)


def test_mbem_counts_the_empirical_confusions(monkeypatch):
    monkeypatch.setattr(mbem, "PSEUDO_COUNT", 1e-10)
    tables = np.exp(mbem.log_confusions(CROWD, LABELS))
    for annotator, k in np.ndindex(4, K):
        answers = ANSWERS[k == LABELS, annotator]
        counts = np.bincount(answers[answers != MISSING], minlength=K)
        expected = counts / counts.sum() if counts.any() else 1 / K
        assert_allclose(tables[annotator, k], expected, atol=1e-6)


def test_with_one_label_mbem_trains_on_a_column_of_the_confusion_matrix():
    crowd = blobs(3, 1)[0]
    tables = softmax(np.random.default_rng(0).normal(size=(4, 3, 3)))
    columns = tables[crowd.annotator, :, crowd.label]
    labels = mbem.soft_labels(Problem(crowd), np.log(tables))[crowd.item]
    assert_allclose(labels, columns / columns.sum(1, keepdims=True), atol=1e-6)


@pytest.mark.parametrize(("drop_epoch", "scaled"), [(6, 3), (None, None)])
def test_each_of_mbems_trainings_gets_the_drop_in_the_rate(drop_epoch, scaled):
    stages = []

    class Watched(Trainer):
        def run(self, stage):
            stages.append((stage.epochs, stage.optimizer))
            return super().run(stage)

    optimizer = replace(SETTINGS.optimizer, drop_epoch=drop_epoch)
    settings = replace(SETTINGS, optimizer=optimizer, epochs=12)
    mbem.fit(replace(run("mv").problem, settings=settings), Watched())
    assert stages == [(6, replace(optimizer, drop_epoch=scaled))] * 2


def last_stage(name, **own):
    """The last stage that the method trains under these settings of its own."""
    stages, whole = [], run(name)

    class Watched(Trainer):
        def run(self, stage):
            stages.append(stage)
            return super().run(stage)

    # Every stage is found finished, so nothing trains.
    trainer = Watched(0, Journal(Saves([whole.saves[-1]]), interval=np.inf))
    settings = replace(SETTINGS, baselines=BaselineSettings(**own))
    find_method(name)[1](replace(whole.problem, settings=settings), trainer)
    return stages[-1]


@pytest.mark.parametrize("name", ["geocrowdnet-f", "geocrowdnet-w", "tracereg"])
def test_geocrowdnets_penalty_is_set_for_geocrowdnet_alone(name):
    strength = last_stage(name, geocrowdnet_penalty=0.2).objective.strength
    assert strength == (0.01 if name == "tracereg" else 0.2)


def test_geocrowdnet_w_can_have_an_optimiser_of_its_own():
    own = replace(SETTINGS.optimizer, learning_rate=0.5)
    for given, expected in ((own, (own, 1)), (None, (SETTINGS.optimizer, PACE))):
        stage = last_stage("geocrowdnet-w", geocrowdnet_w_optimizer=given)
        assert (stage.optimizer, stage.objective.pace) == expected


def test_bltms_last_stage_moves_the_whole_classifier_at_its_authors_rate():
    finished = run("bltm").saves[-1]["finished"]
    before, after = (finished[name][0]["params"]["net"] for name in ("warm-up", "fine-tuning"))
    moves = jax.tree.leaves(jax.tree.map(lambda a, b: np.abs(a - b).max(), before, after))
    steps = 6 * 6
    assert 0 < min(moves) <= max(moves) < 2 * steps * 5e-7


def test_maxmig_starts_from_its_floor():
    tables = last_stage("maxmig", maxmig_floor=2.0).start[0]["params"]["tables"]
    assert_allclose((np.exp(PACE * tables) - 2).sum(2), 1, atol=1e-5)


def test_conal_takes_its_gate_from_the_settings():
    objective = last_stage("conal", conal_unit_items=False).objective
    assert (objective.width, objective.unit_items) == (20, False)


@pytest.mark.parametrize(("delay", "plain_epochs"), [(None, 4), (0.0, 0), (0.1, 2)])
def test_coteaching_plus_turns_to_disagreement_after_its_delay(delay, plain_epochs):
    stage = last_stage("coteaching-plus", disagreement_delay=delay)
    learners = run("coteaching-plus").saves[-1]["finished"]["training"]
    found = [stage.feed(epoch, learners)[0].context["disagreement"] for epoch in range(6)]
    assert found == [epoch >= plain_epochs for epoch in range(6)]


def test_coteaching_trains_two_networks_and_finds_the_noise_rate():
    fit, history = run("coteaching").fit, run("coteaching").history
    first, second = (m["params"]["net"]["backbone"] for m in fit.classifier.committees[0].members)
    assert np.abs(first["Dense_0"]["kernel"] - second["Dense_0"]["kernel"]).mean() > 0.1
    assert history[0]["drop_rate"] == 0 < history[-1]["drop_rate"] < coteaching.MAX_NOISE_RATE


@pytest.mark.parametrize(
    "name", sorted(set(list(METHODS)[4:]) - {"gce", "coteaching", "coteaching-plus"})
)
def test_a_model_too_large_for_memory_is_refused(name):
    crowd, x, *_ = blobs()
    huge = replace(crowd, annotators=np.arange(1000), classes=np.arange(2000))
    with pytest.raises(idnt.InputError, match="the limit is 100,000,000"):
        find_method(name)[1](Problem(huge, Inputs.standardised(x)), Trainer())


@pytest.mark.parametrize("labels", [np.zeros(7), np.full(200, 3), np.full((200, 3), np.nan)])
def test_train_classifier_refuses_labels_that_do_not_fit(labels):
    problem = run("mv").problem
    with pytest.raises(idnt.InputError, match="class code from 0 to 2"):
        idnt.train_classifier(problem, Trainer(), CrossEntropy(problem.net), labels)


def test_a_second_call_of_train_classifier_trains_again_and_resumes():
    problem, saves = run("mv").problem, Saves()

    def twice(journal):
        trainer, objective = Trainer(0, journal), CrossEntropy(problem.net)
        first = idnt.train_classifier(problem, trainer, objective).log_posterior
        shifted = (first.argmax(1) + 1) % 3
        second = idnt.train_classifier(problem, trainer, objective, shifted).log_posterior
        assert np.mean(second.argmax(1) == shifted) > 0.9
        return [first, second], [(row["stage"], row["loss"]) for row in trainer.history]

    posteriors, history = twice(Journal(saves, interval=0))
    assert [stage for stage, _ in history] == ["training"] * 12 + ["training 2"] * 12
    # Within the first call, between the two, within the second, and after it.
    between = next(save for save in saves if "prediction" in save["finished"])
    for save in (saves[5], between, saves[-6], saves[-1]):
        resumed = twice(Journal(Saves([save]), interval=np.inf))
        assert_array_equal(resumed[0], posteriors)
        assert resumed[1] == history


@pytest.mark.slow
def test_the_examples_in_the_manual_learn(monkeypatch):
    monkeypatch.setattr(Settings, "for_size", lambda n_items: replace(SETTINGS, epochs=4))
    page = (Path(__file__).parents[3] / "docs" / "writing-a-method.md").read_text()
    crowd, x, truth, *_ = blobs()
    names = {"crowd": crowd, "features": x, "__name__": __name__}
    blocks = re.findall(r"```python\n(.*?)```", page.split("## A loop of your own")[0], re.S)
    assert len(blocks) == 5
    for block in blocks:
        exec(block, names)
        assert np.mean(names.pop("result").labels["label"].to_numpy() == truth) > 0.85
