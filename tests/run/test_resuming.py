import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from idnt_jax import load
from idnt_jax.cli import main
from idnt_jax.errors import IdntError, InputError
from idnt_jax.methods.paper import recipe as idnt
from idnt_jax.reproduction.runner import run_experiment
from idnt_jax.reproduction.specification import Experiment
from idnt_jax.run.resuming import OtherRunError, claim, discard_checkpoints, open_journal
from idnt_jax.training import checkpoints
from idnt_jax.training.loop import Trainer
from tests.storage.bucket import mock_bucket
from tests.training import toys

CONFIG = {"seed": 0, "sizes": {"hidden": (8, 8)}}
#: Written by release 0.1 from simulated annotators. Users have such folders, so never remake them.
SAMPLES = Path(__file__).parents[1] / "promises/samples"
OTHER = CONFIG | {"seed": 1}


@pytest.fixture(autouse=True)
def save_everything(monkeypatch):
    monkeypatch.setenv("IDNT_CHECKPOINT_SECONDS", "0")


def begin(folder, config=CONFIG):
    open_journal(folder, config, "").remember("first", lambda: np.arange(3))


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_another_configuration_is_refused_and_nothing_changes(tmp_path):
    begin(tmp_path)
    before = files(tmp_path)
    with pytest.raises(OtherRunError, match=r"seed was 0, now 1.*Move on\."):
        open_journal(tmp_path, OTHER, "Move on.")
    assert files(tmp_path) == before
    assert open_journal(tmp_path, CONFIG | {"a later setting": 1}, "").resumed


def test_a_run_that_saved_nothing_leaves_nothing_and_blocks_nothing(tmp_path, monkeypatch):
    def full(path, tree):
        raise OSError(28, "No space left on device")

    open_journal(tmp_path / "run", CONFIG, "")
    with monkeypatch.context() as patch, pytest.raises(IdntError, match="No space"):
        patch.setattr(checkpoints, "write_checkpoint", full)
        begin(tmp_path / "run")
    assert not list(tmp_path.iterdir())
    claim(tmp_path / "run", CONFIG, "")  # as if killed during its first save
    begin(tmp_path / "run", OTHER)
    assert open_journal(tmp_path / "run", OTHER, "").resumed


def test_of_two_runs_in_one_folder_the_later_to_save_stops(tmp_path):
    slower = open_journal(tmp_path, OTHER, "")
    begin(tmp_path)
    with pytest.raises(OtherRunError):
        slower.remember("first", dict)
    assert open_journal(tmp_path, CONFIG, "").finished["first"].tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("mine.txt", "", "other files"),
        ("config.json", '{"model_type": "bert"}', "not a run's configuration"),
        ("config.json", '{"format_version": 2}', "newer idnt-jax"),
    ],
)
def test_a_folder_that_is_not_ours_is_refused(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        open_journal(tmp_path, CONFIG, "")


def test_checkpoints_in_a_bucket_resume_and_pass_over_a_broken_upload(monkeypatch):
    bucket, run = mock_bucket(monkeypatch), "gs://bucket/run"
    journal = open_journal(run, CONFIG, "")
    for name in "abc":
        journal.remember(name, lambda: np.arange(3))
    assert journal.checkpoints.numbers() == [2, 3]
    assert list(open_journal(run, CONFIG, "").finished) == ["a", "b", "c"]
    del bucket.store["/bucket/run/checkpoints/3/arrays/manifest.ocdbt"]
    with pytest.warns(UserWarning, match="gs://bucket/run/checkpoints/3 is damaged"):
        assert list(open_journal(run, CONFIG, "").finished) == ["a", "b"]
    discard_checkpoints(run)
    assert not bucket.store


@pytest.fixture
def annotations(tmp_path):
    rows = (f"{item},{who},{(item + (who == 'c')) % 3}" for item in range(9) for who in "abc")
    (tmp_path / "crowd.csv").write_text("\n".join(["item,annotator,label", *rows]))
    return str(tmp_path / "crowd.csv")


def test_correct_discards_another_runs_checkpoints_only_with_overwrite(
    tmp_path, annotations, capsys
):
    begin(tmp_path / "out.unfinished", {"method": "idnt"})
    command = ["correct", annotations, "--out", str(tmp_path / "out")]
    assert main(command) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert main([*command, "--overwrite"]) == 0
    assert sorted(entry.name for entry in tmp_path.iterdir()) == ["crowd.csv", "out"]


def test_correct_leaves_nothing_after_bad_input(tmp_path, annotations, capsys):
    assert main(["correct", annotations, "--method", "idnt", "--out", str(tmp_path / "out")]) == 1
    assert "needs features" in capsys.readouterr().err
    assert [entry.name for entry in tmp_path.iterdir()] == ["crowd.csv"]


def test_correct_reads_and_writes_a_bucket(monkeypatch, annotations, capsys):
    bucket = mock_bucket(monkeypatch)
    command = ["correct", "gs://bucket/in/crowd.csv", "--out", "gs://bucket/run"]
    assert main(command) == 1
    assert "gs://bucket/in/crowd.csv does not exist" in capsys.readouterr().err
    bucket.pipe_file("/bucket/in/crowd.csv", Path(annotations).read_bytes())
    assert main(command) == 0
    assert len(load("gs://bucket/run").labels) == 9


def test_a_checkpoint_of_format_1_resumes(tmp_path):
    """It is `idnt` on the toy problem, stopped after the first epoch of correction."""
    folder = shutil.copytree(SAMPLES / "checkpoint-v1", tmp_path / "run")
    journal = open_journal(folder, {"method": "idnt", "seed": 3}, "")
    before = list(journal.history)
    assert (before[-1]["stage"], before[-1]["epoch"]) == ("correction", 1)
    with pytest.warns(UserWarning, match="'transition, pruned', 'likelihood'.* 'correction'"):
        fit = idnt.fit(toys.toy_problem(), Trainer(3, journal))
    kept = [row for row in journal.history if row in before]
    assert kept == [row for row in before if row["stage"] == "warm-up"]
    # The toy has too few mistakes for terms in x, so only the correction is trained again.
    again = [(row["stage"], row["epoch"]) for row in journal.history if row not in kept]
    assert again == [("correction", 1), ("correction", 2)]
    assert np.mean(fit.log_posterior.argmax(1) == toys.blobs(150)[1]) > 0.8  # chance is a third


def test_an_experiment_of_format_1_opens_and_is_left_alone(tmp_path):
    folder = shutil.copytree(SAMPLES / "experiment-v1", tmp_path / "run")
    experiment, before = Experiment("digits", "low", "idnt", "smoke", train_items=60), files(folder)
    assert run_experiment(experiment, folder) == json.loads(before[folder / "metrics.json"])
    with pytest.raises(OtherRunError, match="noise was low, now mid"):
        run_experiment(replace(experiment, noise="mid"), folder)
    with pytest.raises(OtherRunError, match="batch_size was absent, now 8"):
        run_experiment(replace(experiment, changes=(("batch_size", 8),)), folder)
    assert files(folder) == before
    assert list(load(folder).labels["label"].astype(int)) == list(
        pd.read_csv(folder / "labels.csv")["label"]
    )
