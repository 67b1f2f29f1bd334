import json
from dataclasses import asdict, replace

import jax
import numpy as np
import pandas as pd
import pytest

import idnt_jax as idnt
from idnt_jax.datasets import registry
from idnt_jax.datasets.dataset import Dataset
from idnt_jax.datasets.simulate import simulate_annotators
from idnt_jax.methods.problem import Problem
from idnt_jax.methods.registry import find_method
from idnt_jax.methods.settings import Settings
from idnt_jax.methods.supervised import supervised_stage
from idnt_jax.nets.lenet import LeNet5
from idnt_jax.nets.resnet import resnet34
from idnt_jax.nets.small_cnn import SmallCNN
from idnt_jax.reproduction import preparation, presets, runner, scoring, script
from idnt_jax.reproduction.preparation import adjusted
from idnt_jax.reproduction.presets import Preset, find_preset
from idnt_jax.reproduction.runner import run_experiment
from idnt_jax.reproduction.specification import PRESETS, Experiment
from idnt_jax.training.inputs import Inputs
from idnt_jax.training.loop import Trainer
from tests.crowds import blobs


@pytest.mark.slow
def test_a_script_says_what_auto_took_and_writes_its_results(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert script.main("digits", True, None, ["--noise=mid", "--epochs=30"]) == 0
    assert "Preset cpu (chosen by auto)" in capsys.readouterr().err
    (out,) = (tmp_path / "runs").iterdir()
    metrics, truth = (
        json.loads((out / "metrics.json").read_text()),
        registry.load_dataset("digits").train_truth,
    )
    labels = pd.read_csv(out / "labels.csv")
    assert metrics["label_accuracy"] == (labels.label == truth).mean()
    assert metrics["label_accuracy"] > metrics["majority_accuracy"] + 0.05
    assert metrics["accepted_fraction"] == labels.accepted.mean()
    assert metrics["accepted_accuracy"] == (labels.label == truth)[labels.accepted].mean()
    assert 0.1 < metrics["constant_transition_error"] < 0.5
    assert metrics["versions"]["jax"] == jax.__version__
    assert (metrics["config"]["method"], metrics["device"]["platform"]) == ("idnt", "cpu")
    assert (pd.read_csv(out / "history.csv").stage == "correction").sum() == 24
    assert len(idnt.load(out).labels) == len(truth)


@pytest.mark.parametrize("method", ["idnt", "idnt-cf"])
def test_shuffling_the_truth_changes_no_trained_parameter(method, tmp_path, monkeypatch):
    data = blobs()
    honest = Dataset(
        "blobs", data.x, data.truth, data.test_x, data.test_truth, tuple("abc"), data.crowd
    )
    shuffle = np.random.default_rng(0).permutation
    shuffled = replace(honest, train_truth=shuffle(data.truth), test_truth=shuffle(data.test_truth))
    scores, models = [], []
    for name, dataset in (("honest", honest), ("shuffled", shuffled)):
        monkeypatch.setitem(registry.LOADERS, "blobs", lambda _, dataset=dataset: dataset)
        metrics = run_experiment(
            Experiment("blobs", method=method, preset="smoke"), tmp_path / name
        )
        scores.append(metrics["label_accuracy"])
        models.append(dict(np.load(tmp_path / name / "model/model.npz")))
    assert scores[0] > 0.7 > 0.5 > scores[1]
    assert any(array.shape == (8, 128) for array in models[0].values())  # a hidden layer
    jax.tree.map(np.testing.assert_array_equal, *models)


def test_a_finished_run_does_not_answer_for_other_annotations(tmp_path, monkeypatch):
    data = blobs()
    first = Dataset(
        "blobs", data.x, data.truth, data.test_x, data.test_truth, tuple("abc"), data.crowd
    )
    experiment = Experiment("blobs", method="mv", preset="smoke")
    monkeypatch.setitem(registry.LOADERS, "blobs", lambda _: first)
    assert run_experiment(experiment, tmp_path) == json.loads(
        (tmp_path / "metrics.json").read_text()
    )
    monkeypatch.setitem(
        registry.LOADERS, "blobs", lambda _: replace(first, crowd=blobs(seed=1).crowd)
    )
    with pytest.raises(idnt.InputError, match=r"data\.labels"):
        run_experiment(experiment, tmp_path)


@pytest.mark.slow
def test_an_interrupted_run_resumes_with_the_choices_that_it_began_with(tmp_path, monkeypatch):
    x, truth = (
        np.random.default_rng(0).integers(256, size=(40, 4, 4, 3), dtype="u1"),
        np.arange(40) % 2,
    )
    data = Dataset("tiles", x, truth, x, truth, ("a", "b"))
    experiment = Experiment("tiles", "low", "mv", "cpu")
    monkeypatch.setitem(registry.LOADERS, "tiles", lambda _: data)
    monkeypatch.setenv("IDNT_CHECKPOINT_SECONDS", "0")
    with monkeypatch.context() as earlier:
        earlier.setattr(runner, "find_preset", lambda *_: Preset(LeNet5(), Settings(epochs=2)))
        earlier.setattr(runner, "score", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            run_experiment(experiment, tmp_path)
    saved = json.loads((tmp_path / "config.json").read_text())
    del saved["config"]["settings"]["shift"], saved["config"]["backbone_fields"]  # as in version 1
    (tmp_path / "config.json").write_text(json.dumps(saved))
    metrics = run_experiment(experiment, tmp_path)
    assert (metrics["resumed"], metrics["config"]["network"]["class"]) == (True, "LeNet5")
    assert metrics["config"]["settings"] == asdict(Settings(epochs=2))


def test_set_changes_a_run_and_its_folder_and_is_recorded(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*changes, out=()):
        flags = ["--method=mv", "--train-items=60", *(f"--set={c}" for c in changes), *out]
        return script.main("digits", True, None, flags)

    changes = ["optimizer.kind=sgd", "optimizer.learning_rate=1e-2", "epochs=2", "augment=False"]
    assert run(*changes) == run(*reversed(changes)) == 0
    (out,) = (tmp_path / "runs").iterdir()
    assert out.name.endswith("epochs=2-set.optimizer.kind=sgd-set.optimizer.learning_rate=0.01")
    config = json.loads((out / "metrics.json").read_text())["config"]
    assert config["given_settings"]["optimizer.learning_rate"] == 0.01
    assert config["settings"]["optimizer"]["kind"] == "sgd"
    assert len(pd.read_csv(out / "history.csv")) == config["settings"]["epochs"] == 2
    for other, message in [
        (changes[1:], "optimizer.kind was sgd, now absent"),
        ([*changes, "batch_size=8"], "batch_size was absent, now 8"),
        (["batchsize=8"], "The nearest are: batch_size."),
        (["batch_size=many"], "whole number from 1 up, not 'many'"),
    ]:
        assert run(*other, out=[f"--out={out}"]) == 1
        assert message in capsys.readouterr().err
    with pytest.raises(SystemExit):
        run("epochs")
    assert "is not KEY=VALUE" in capsys.readouterr().err


def test_the_constant_yardstick_is_the_error_of_the_mean_true_matrix():
    experiment, data = Experiment("digits", "high", "mv"), registry.load_dataset("digits")
    prepared = preparation.prepare(experiment, Preset(None, Settings()), data, False)
    truth, rows = prepared.data.train_truth, prepared.problem.validation_rows
    true = pd.DataFrame(prepared.simulation.true_rows(2, np.arange(len(truth))))
    gaps = (true - true.groupby(truth).transform("mean")).abs().max(axis=1)
    assert scoring._constant_errors(prepared)[2] == pytest.approx(gaps[rows].mean(), abs=1e-5)


def test_many_changes_still_give_a_name_that_a_folder_can_have():
    many = [("transition.optimizer.learning_rate", 0.5)] * 9
    names = {script.folder_name(Experiment("digits", changes=(*many, ("z", n)))) for n in (1, 2)}
    assert len(names) == 2
    assert max(map(len, names)) <= 255


def test_without_data_it_says_which_file_to_put_where(tmp_path, capsys):
    out = tmp_path / "run"
    assert script.main("cifar10", True, None, [f"--data-dir={tmp_path}", f"--out={out}"]) == 1
    error = capsys.readouterr().err
    assert "cifar-10-binary.tar.gz" in error
    assert str(tmp_path) in error
    assert not out.exists()


@pytest.mark.parametrize("preset", PRESETS[1:])
@pytest.mark.parametrize(("dataset", "shape"), [("mnist", (28, 28, 1)), ("cifar100", (32, 32, 3))])
def test_every_preset_leaves_epochs_for_correction(preset, dataset, shape):
    settings = find_preset(preset, dataset, shape).settings
    assert 0 < settings.warm_up_epochs < settings.epochs


@pytest.mark.parametrize(("native", "dtype"), [(True, "bfloat16"), (False, "float32")])
def test_the_fast_network_takes_bfloat16_where_the_processor_has_it(native, dtype, monkeypatch):
    def chosen(**flags):
        return adjusted(find_preset("cpu", "cifar10", (32, 32, 3)), Experiment("cifar10", **flags))

    monkeypatch.setattr(preparation, "processor_has_bfloat16", lambda: native)
    began = chosen()
    assert began.backbone.dtype == dtype
    assert chosen(bfloat16=False).backbone.dtype == "float32"
    assert chosen(network="resnet18").backbone.dtype == "float32"
    # A run that moves to the other kind of processor keeps its type.
    monkeypatch.setattr(preparation, "processor_has_bfloat16", lambda: not native)
    assert presets.as_recorded(chosen(), presets.recorded(began)) == began


def test_another_network_keeps_the_rest_of_the_preset():
    best = find_preset("best", "cifar10", (32, 32, 3))
    small = adjusted(best, Experiment("cifar10", network="small-cnn"))
    assert small == replace(best, backbone=SmallCNN(dtype="bfloat16"))
    deep = adjusted(best, Experiment("cifar10", network="resnet34", bfloat16=False))
    assert deep.backbone == resnet34()
    with pytest.raises(idnt.InputError, match="for images"):
        adjusted(find_preset("cpu", "digits", (64,)), Experiment("digits", network="lenet5"))


@pytest.mark.slow
def test_the_smoke_preset_learns_the_real_cifar10(real_images, tmp_path):
    assert (
        script.main(
            "cifar10",
            True,
            None,
            ["--preset=smoke", f"--data-dir={real_images}", f"--out={tmp_path}"],
        )
        == 0
    )
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert metrics["majority_accuracy"] == pytest.approx(0.806, abs=0.02)
    assert metrics["test_accuracy"] > 0.45
    assert metrics["accepted_accuracy"] > metrics["majority_accuracy"]


@pytest.mark.slow
@pytest.mark.parametrize(("dataset", "blocks"), [("cifar10", 8), ("cifar100", 16)])
def test_the_paper_presets_build_their_resnets_and_take_real_steps(real_images, dataset, blocks):
    data = registry.load_dataset(dataset, real_images)
    x, truth = data.train_x[:9], data.train_truth[:9]
    preset = find_preset("paper", dataset, x.shape[1:])
    crowd = simulate_annotators(x, truth, len(data.classes), "low").crowd
    settings = replace(preset.settings, batch_size=8, epochs=3)
    problem, trainer = Problem(crowd, Inputs.standardised(x), preset.backbone, settings), Trainer()
    (variables,) = trainer.run(supervised_stage(problem, "warm-up", validate=None))
    kernels = [w for w in jax.tree.leaves(variables["params"]) if w.shape[:2] == (3, 3)]
    assert len(kernels) == 1 + 2 * blocks
    assert trainer.history[-1]["loss"] < trainer.history[0]["loss"]


@pytest.mark.slow
def test_every_stage_of_the_paper_preset_runs_on_a_narrow_resnet(real_images):
    data = registry.load_dataset("cifar10", real_images)
    x, preset = data.train_x[:150], find_preset("paper", "cifar10", (32, 32, 3))
    crowd = simulate_annotators(x, data.train_truth[:150], 10, "low").crowd
    transition = replace(
        preset.settings.transition, map_epochs=2, tuning_epochs=1, threshold_start=1.0
    )
    settings = replace(preset.settings, epochs=2, warm_up_epochs=1, transition=transition)
    problem = Problem(
        crowd, Inputs.standardised(x), preset.backbone.clone(blocks=(1, 1), width=4), settings
    )
    trainer = Trainer()
    fit = find_method("idnt")[1](problem, trainer)
    assert trainer.history[-1]["accepted"] > 0
    assert 0.5 < fit.facts["kept_weights"] < 1
    np.testing.assert_allclose(np.exp(fit.log_posterior).sum(1), 1, atol=1e-4)
