from dataclasses import replace

import jax
import numpy as np
import pytest
from scipy.special import softmax

from idnt_jax.crowd import Crowd
from idnt_jax.methods.ensemble import log_probs
from idnt_jax.methods.paper import recipe
from idnt_jax.methods.problem import Problem
from idnt_jax.methods.settings import Settings, TransitionSettings
from idnt_jax.training.inputs import Inputs
from idnt_jax.training.loop import Trainer
from idnt_jax.training.stage import Optimizer
from tests.crowds import blobs


class Watched(Trainer):
    def run(self, stage):
        self.stages = getattr(self, "stages", {}) | {stage.name: stage}
        return super().run(stage)


@pytest.fixture(scope="module")
def run():
    """One label each. Every annotator has a wrong answer of their own for each class."""
    data, random = blobs(3000), np.random.default_rng(1)
    who = random.integers(2, size=3000)
    answers = np.full((3000, 2), -1)
    answers[np.arange(3000), who] = (data.truth + (random.random(3000) < 0.4) * (1 + who)) % 3
    optimizer = Optimizer(learning_rate=1e-2, linear=True)
    settings = Settings(optimizer, 9, 4, transition=TransitionSettings(3, 1, rounds=2))
    problem = Problem(Crowd.from_matrix(answers, 3), Inputs.standardised(data.x), None, settings)
    trainer = Watched()
    return data, problem, trainer, recipe.fit(problem, trainer)


def test_it_learns_whose_mistakes_are_which_and_corrects_them(run):
    data, problem, _, fit = run
    assert (problem.majority == data.truth).mean() < 0.65
    assert (fit.log_posterior.argmax(1) == data.truth).mean() > 0.85
    for annotator in (0, 1):
        tau = np.exp(fit.log_transition(problem.all_rows, np.full(3000, annotator))).mean(0)
        expected = 0.6 * np.eye(3) + 0.4 * np.roll(np.eye(3), 1 + annotator, axis=1)
        np.testing.assert_allclose(tau, expected, atol=0.15)


def likelihood_of(fit):
    return fit.log_posterior - fit.log_prior


def test_each_learner_gets_what_the_other_accepted_and_else_the_likelihood(run):
    _, problem, trainer, fit = run
    stage, likelihood = trainer.stages["correction 2"], likelihood_of(fit)
    feeds = stage.feed(0, stage.start)
    assert not np.array_equal(*(feed.targets["likelihood"] for feed in feeds))
    for feed, teacher in zip(feeds, stage.start[::-1], strict=True):
        scores = log_probs(problem.net, teacher, problem.inputs) + likelihood
        second, best = np.sort(scores)[:, -2:].T
        accepted = best - second > np.log(feed.log["threshold"])
        assert 0.05 < accepted.mean() < 0.95
        expected = np.where(accepted[:, None], np.eye(3)[scores.argmax(1)], softmax(likelihood, 1))
        np.testing.assert_allclose(np.exp(feed.targets["likelihood"]), expected, atol=1e-5)
        np.testing.assert_array_equal(feed.rows, problem.train_rows)


def test_the_stages_share_one_schedule(run):
    stages = (run[2].stages[name] for name in ("warm-up", "correction 1", "correction 2"))
    places = [(stage.first_epoch, stage.epochs, stage.later_epochs) for stage in stages]
    assert places == [(0, 4, 5), (4, 3, 2), (7, 2, 0)]


def test_a_resumed_run_ends_the_same(run):
    _, problem, trainer, fit = run
    resumed, finished = Trainer(), list(trainer.journal.finished.items())
    resumed.journal.finished = dict(finished[: list(dict(finished)).index("priors 2") + 1])
    np.testing.assert_array_equal(recipe.fit(problem, resumed).log_posterior, fit.log_posterior)


def test_gold_is_never_overruled(run):
    data, problem, *_ = run
    gold = np.where(np.arange(3000) < 5, (data.truth + 1) % 3, -1)
    recipe.fit(replace(problem, gold=gold), trainer := Watched())
    for feed in trainer.stages["correction 2"].feed(0, []):
        np.testing.assert_allclose(
            np.exp(feed.targets["likelihood"][:5]), jax.nn.one_hot(gold[:5], 3), atol=1e-6
        )
