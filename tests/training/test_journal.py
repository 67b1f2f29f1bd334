import copy
import threading
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from idnt_jax.errors import IdntError, InputError
from idnt_jax.methods.changes import changed
from idnt_jax.methods.registry import find_method
from idnt_jax.training import journal as journal_module
from idnt_jax.training.checkpoints import Checkpoints
from idnt_jax.training.journal import Journal
from idnt_jax.training.loop import Trainer
from tests.training.toys import assert_identical, toy_problem


class Recorder:
    """Checkpoints in memory, every one of which is kept."""

    def __init__(self):
        self.saved = []

    def save(self, tree):
        self.saved.append(copy.deepcopy(tree))

    def restore(self):
        return None


@pytest.mark.parametrize("method", ["idnt", "idnt-cf"])
@pytest.mark.slow
def test_a_run_stopped_in_or_after_any_stage_resumes_to_the_same_bits(
    method, tmp_path, monkeypatch
):
    monkeypatch.setattr("idnt_jax.methods.transition.fitting.MIN_MISTAKES", 0)
    # The toy's mistakes do not depend on the item, so only such a prior keeps terms to tune.
    problem = toy_problem()
    settings = changed(problem.settings, {"transition.prior.inclusion": 0.999999})

    def run(journal):
        fit = find_method(method)[1](replace(problem, settings=settings), Trainer(3, journal))
        history = [row | {"seconds": 0} for row in journal.history]
        return fit.log_posterior, [list(c.members) for c in fit.classifier.committees], history

    recorder = Recorder()
    expected = run(Journal(recorder, 0))
    stages = dict.fromkeys(row["stage"] for row in expected[-1])
    assert len(stages) >= 4
    assert any(stage.endswith("pruned") for stage in stages)
    for stage in stages:
        during = next(tree for tree in recorder.saved if stage in tree["unfinished"])
        after = next(tree for tree in recorder.saved if stage in tree["finished"])
        for tree in (during, after):
            Checkpoints(tmp_path).save(tree)
            journal = Journal(Checkpoints(tmp_path), np.inf)
            assert_identical(run(journal), expected)
            assert journal.history[: len(tree["history"])] == tree["history"], "nothing is redone"


@pytest.mark.parametrize("seed", range(20))
def test_a_crash_costs_at_most_an_epoch_or_thirty_seconds(monkeypatch, seed):
    clock, random = SimpleNamespace(now=0.0), np.random.default_rng(seed)
    monkeypatch.delenv("IDNT_CHECKPOINT_SECONDS", raising=False)
    monkeypatch.setattr(journal_module, "time", SimpleNamespace(monotonic=lambda: clock.now))
    recorder = Recorder()
    journal = Journal(recorder)
    for stage in "abcdef":
        seconds = int(random.choice([1, 3, 11, 13, 23, 29, 100]))
        for _ in range(random.integers(1, 12)):
            for _ in range(seconds):
                clock.now += 1
                journal.secure_results()
            safe = recorder.saved[-1]["history"][-1]["at"] if recorder.saved else 0
            assert clock.now - safe <= max(seconds, 30)
            journal.history.append({"at": clock.now})
            journal.end_epoch(stage, seconds, dict)
        journal.remember(stage, dict)
    assert len(recorder.saved) <= clock.now / 10


def test_training_goes_on_during_a_save_whose_failure_still_stops_the_run():
    trained = threading.Event()

    def save(tree):
        assert trained.wait(60)
        raise IdntError("full")

    journal = Journal(SimpleNamespace(save=save, restore=dict), 0)
    with pytest.raises(IdntError, match="full"), journal.stage("toy"):
        journal.end_epoch("toy", 0, dict)
        trained.set()


@pytest.mark.parametrize("text", ["soon", "-1", "nan"])
def test_a_bad_interval_is_explained(monkeypatch, text):
    monkeypatch.setenv("IDNT_CHECKPOINT_SECONDS", text)
    with pytest.raises(InputError, match="IDNT_CHECKPOINT_SECONDS"):
        Journal()
