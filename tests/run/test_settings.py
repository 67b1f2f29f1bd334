import json
from dataclasses import fields, replace
from pathlib import Path

import flax.linen as nn
import numpy as np
import optax
import pytest

import idnt_jax as idnt
from idnt_jax.methods import settings as complete
from idnt_jax.methods.changes import flattened
from idnt_jax.run.resuming import OtherRunError
from idnt_jax.run.settings import changes_in, completed
from idnt_jax.training.loop import Trainer
from idnt_jax.training.probe import probe, same_updates
from idnt_jax.training.stage import Optimizer
from tests.crowds import blobs

DATA = blobs(120)
#: It moves nothing, which shows wherever it is in use.
STILL = optax.set_to_zero()


def fit(method, settings, **more):
    return idnt.fit(DATA.crowd, DATA.x, method=method, settings=settings, **more)


def complete_for(n_items, settings, method="idnt"):
    return completed(complete.Settings.for_size(n_items), changes_in(settings), method)


def test_every_setting_can_be_given():
    assert [f.name for f in fields(idnt.Settings)] == [f.name for f in fields(complete.Settings)]


def test_the_manual_names_every_setting():
    page = (Path(__file__).parents[2] / "docs/settings.md").read_text()
    names = {name for key in flattened(complete.Settings()) for name in key.split(".")}
    assert {name for name in names if f"`{name}`" not in page} == set()


def test_what_is_left_out_keeps_the_default_for_the_size():
    large = complete.Settings.for_size(200_000)
    given = idnt.Settings(transition={"prior": idnt.SpikeAndSlab(0.1), "optimizer.kind": "sgd"})
    transition = replace(
        large.transition,
        prior=idnt.SpikeAndSlab(0.1),
        optimizer=replace(large.transition.optimizer, kind="sgd"),
    )
    found = complete_for(200_000, replace(given, batch_size=np.int64(512)))
    assert found == replace(large, batch_size=512, transition=transition)
    assert type(found.batch_size) is int
    assert complete_for(200_000, idnt.Settings(epochs=100)) == replace(large, epochs=100)
    assert complete_for(100, idnt.Settings(epochs=10)).warm_up_epochs == 5


def test_an_optional_optimiser_can_be_described_and_taken_away():
    key = "baselines.geocrowdnet_w_optimizer"
    described = completed(complete.Settings(), {f"{key}.kind": "sgd"}, "geocrowdnet-w")
    assert described.baselines.geocrowdnet_w_optimizer == Optimizer("sgd")
    assert completed(described, {key: None}, "geocrowdnet-w") == complete.Settings()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"epochs": 0}, "epochs is a whole number from 1 up, not 0"),
        ({"batch_size": 12.5}, "batch_size is a whole number"),
        ({"batch_size": True}, "batch_size is a whole number"),
        ({"augment": "yes"}, "augment is true or false"),
        ({"validation_fraction": 1}, "between 0 and 1"),
        ({"epochs": 5, "warm_up_epochs": 5}, r"epochs \(5\) includes warm_up_epochs \(5\)"),
        ({"optimizer": optax.adam}, r"such as optax.adam\(1e-3\)"),
        ({"optimizer": "adam"}, "optimizer.kind"),
        ({"optimizer": {"kind": "lion"}}, "one of adam, adamw, radam, sgd"),
        ({"optimizer": {"learning_rate": np.nan}}, "above 0"),
        ({"optimizer": {"learning_rate": optax.constant_schedule(1)}}, "A schedule goes inside"),
        ({"transition": 3}, "transition is a group"),
        ({"transition": {"inclusion": 0.1}}, "nearest are: transition.prior.inclusion"),
        ({"transition": {"prior": {"spike_variance": 1}}}, "smaller than slab_variance"),
        ({"transition": {"optimizer": STILL, "optimizer.cosine": True}}, "is an Optax optimiser"),
        ({"cross_fitting": {"folds": 1}}, "from 2 up"),
        ({"cross_fitting": {"xyz": 1}}, "Choose from: cross_fitting.folds"),
    ],
)
def test_a_bad_setting_is_refused_at_once(given, message):
    with pytest.raises(idnt.InputError, match=message):
        idnt.Settings(**given)


@pytest.mark.parametrize(
    ("method", "given", "message"),
    [
        ("idnt", {"epochs": 1}, "includes warm_up_epochs"),
        ("bltm", {"warm_up_epochs": 100}, "includes warm_up_epochs"),
        ("mv", {"augment": True}, "these items are features"),
        ("idnt-cf", {"epochs": 2, "cross_fitting": {"rounds": 3}}, "too few"),
        ("idnt-cf", {"epochs": 6, "cross_fitting": {"round_epochs": 3}}, "only one of the two"),
    ],
)
def test_a_setting_that_does_not_suit_the_run_is_refused(method, given, message):
    with pytest.raises(idnt.InputError, match=message):
        fit(method, idnt.Settings(**given))


def test_other_kinds_of_argument_are_refused():
    with pytest.raises(idnt.InputError, match=r"takes an idnt_jax\.Settings"):
        fit("mv", {"epochs": 3})
    with pytest.raises(idnt.InputError, match="callback is a function"):
        fit("mv", None, callback=[])


@pytest.mark.slow
def test_idnt_takes_an_optax_schedule_and_reports_each_epoch():
    schedule, rows = optax.cosine_decay_schedule(0.03, 20), []
    settings = idnt.Settings(
        optimizer=optax.adamw(schedule), epochs=30, warm_up_epochs=10, batch_size=512
    )
    result = fit("idnt", settings, callback=rows.append)
    assert [row["loss"] for row in rows] == result.history.loss.tolist()
    stages = result.history.groupby("stage").size()
    assert (stages["warm-up"], stages["correction"]) == (10, 20)
    assert np.mean(result.predict_proba(DATA.test_x).argmax(1) == DATA.test_truth) > 0.8


def test_the_default_methods_networks_take_the_optimiser_epochs_and_batch_size(monkeypatch):
    stages, run = [], Trainer.run
    monkeypatch.setattr(
        Trainer, "run", lambda self, stage: stages.append(stage) or run(self, stage)
    )
    groups = {"folds": 2, "instance_terms": False}
    settings = idnt.Settings(optimizer=STILL, epochs=7, batch_size=16, cross_fitting=groups)
    history = fit("idnt-cf", settings).history.dropna(subset="validation_loss")
    assert {(stage.optimizer, stage.batch_size) for stage in stages} == {(STILL, 16)}
    assert history.groupby("stage").size().tolist() == [2, 2, 3]
    assert (history.groupby("stage").validation_loss.nunique() == 1).all()


def test_the_default_method_keeps_the_rest_of_its_own_optimiser():
    given = idnt.Settings(optimizer={"learning_rate": 0.5}, epochs=2)
    found = complete_for(100, given, "idnt-cf").cross_fitting
    assert found.optimizer == replace(complete.CrossFitting().optimizer, learning_rate=0.5)
    assert (found.rounds, found.round_epochs) == (2, 1)
    own = replace(given, cross_fitting={"optimizer": STILL})
    assert complete_for(100, own, "idnt-cf").cross_fitting.optimizer is STILL


def test_without_features_the_callback_follows_em():
    rows = []
    history = idnt.fit(DATA.crowd, callback=rows.append).history
    assert rows and rows == history.to_dict("records")


def test_an_optimiser_that_needs_the_loss_trains():
    history = fit(
        "mbem", idnt.Settings(optimizer=optax.polyak_sgd(0.05), epochs=6, batch_size=16)
    ).history
    assert history.loss.iloc[-1] < 0.8 * history.loss.iloc[0]


@pytest.mark.slow
def test_a_run_resumes_only_with_the_settings_that_it_was_given(tmp_path, monkeypatch):
    monkeypatch.setenv("IDNT_CHECKPOINT_SECONDS", "0")
    monkeypatch.setattr("idnt_jax.training.probe.MIN_DOUBLINGS", 10)

    def given(drop=500):
        rate = optax.piecewise_constant_schedule(0.1, {drop: 0.1})
        return idnt.Settings(optimizer=optax.noisy_sgd(rate, key=0), epochs=3, batch_size=128)

    def stop(row):
        raise KeyboardInterrupt

    settings, rows = given(), []
    with pytest.raises(KeyboardInterrupt):
        fit("mv", settings, checkpoints=tmp_path, callback=stop)
    saved = json.loads((tmp_path / "config.json").read_text())["config"]["given_settings"]
    assert (saved["epochs"], saved["batch_size"]) == (3, 128)
    for other, message in [
        (given(drop=510), "optimizer makes other updates"),
        (replace(settings, epochs=4), "epochs was 3, now 4"),
        (replace(settings, batch_size=None), "batch_size was 128, now absent"),
        (replace(settings, augment=False), "augment was absent, now False"),
        (replace(settings, optimizer=None), "optimizer was an Optax optimiser, now absent"),
    ]:
        with pytest.raises(OtherRunError, match=message):
            fit("mv", other, checkpoints=tmp_path)
    resumed = fit("mv", given(), checkpoints=tmp_path, callback=rows.append)
    assert [row["epoch"] for row in rows] == [2, 3]
    assert resumed.history.loss.tolist() == fit("mv", settings).history.loss.tolist()


def test_an_optimiser_for_one_networks_parameters_is_recognised_too(tmp_path, monkeypatch):
    monkeypatch.setenv("IDNT_CHECKPOINT_SECONDS", "0")

    def run(rate):
        mask = {"net": {"backbone": {"kernel": False, "bias": False}, "head": True}}
        settings = idnt.Settings(optimizer=optax.masked(optax.sgd(rate), mask), epochs=1)
        return fit("mv", settings, backbone=nn.Dense(2), checkpoints=tmp_path).history

    assert run(0.1).equals(run(0.1))
    with pytest.raises(OtherRunError, match="optimizer was an Optax optimiser with checksum"):
        run(0.2)


def test_the_probe_tells_optimisers_apart_but_not_their_rounding():
    first = probe(optax.adamw(1e-3), 1)
    assert same_updates(first, probe(optax.inject_hyperparams(optax.adamw)(1e-3), 100_000))
    for other in (
        optax.adam(1e-3),
        optax.adamw(optax.piecewise_constant_schedule(1e-3, {65_000: 0.1})),
        optax.adamw(1e-3, b2=0.99),
        optax.adamw(1e-3, eps=1e-7),
        optax.chain(optax.clip_by_global_norm(10), optax.adamw(1e-3)),
    ):
        assert not same_updates(first, probe(other, 1))
    late = optax.adamw(optax.piecewise_constant_schedule(1e-3, {90_000: 0.1}))
    assert not same_updates(probe(late, 100_000), probe(optax.adamw(1e-3), 100_000))
