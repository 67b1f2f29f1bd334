"""What a release saved opens in every later one. Never remake a sample; add one for a new format.

Each folder of samples/release-1 was written by `idnt correct crowd.csv --features features.csv`,
from the simulated crowd beside them. Those ending in .unfinished were killed in mid-training.
samples/release-2 has whole folders of format 2, also from simulated crowds: `run` had features,
gold, decisions and a budget, `next` is its next batch, and `questions` has two tags.
samples/runs-v3/settled had the same crowd, gold and decisions as `run`, and `answered` is a
second batch, with features, groups, an audit, teams and a budget.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import idnt_jax as idnt
from idnt_jax.cli import main

SAMPLES = Path(__file__).parent / "samples"
RELEASE = SAMPLES / "release-1"
FEATURES = RELEASE / "features.csv"
SECOND = SAMPLES / "release-2"
THIRD = SAMPLES / "runs-v3" / "settled"
METHODS = ["idnt-cf", "idnt", "crowdlayer"]


@pytest.mark.parametrize("network", ["default", "small_cnn", "resnet", "lenet5", "doctornet"])
def test_every_network_of_format_1_opens_and_predicts_as_it_did(network):
    folder = SAMPLES / "runs-v1" / network
    result, expected = idnt.load(folder), np.load(folder / "expected.npz")
    np.testing.assert_allclose(
        result.predict_proba(expected["x"]), expected["probabilities"], atol=1e-5
    )
    np.testing.assert_allclose(result.labels.confidence, expected["confidence"], atol=1e-6)


def test_a_calibrated_run_of_format_1_corrects_a_new_batch():
    result = idnt.load(SAMPLES / "runs-v1/default")
    assert result.summary["calibrated"]
    tie = pd.DataFrame({"item": "x", "annotator": ["w0", "w5"], "label": ["ant", "cat"]})
    assert result.correct(tie).labels.label.tolist() == ["cat"]


@pytest.mark.parametrize("method", METHODS)
def test_a_released_run_predicts_corrects_and_saves_again(method, tmp_path):
    expected = np.load(RELEASE / method / "expected.npz")
    idnt.load(RELEASE / method).save(tmp_path / "again")
    assert len(pd.read_csv(tmp_path / "again/audit.csv")) == 50
    for folder in (RELEASE / method, tmp_path / "again"):
        result = idnt.load(folder)
        np.testing.assert_allclose(result.predict_proba(FEATURES), expected["predicted"], atol=1e-5)
        np.testing.assert_allclose(result.labels.confidence, expected["confidence"], atol=1e-6)
        batch = result.correct(RELEASE / "batch.csv", FEATURES).probabilities.iloc[:, 1:]
        # The record now feeds another annotator model, so the probabilities are close, not equal.
        sure, before = expected["batch"].max(1) > 0.8, expected["batch"].argmax(1)
        assert sure.sum() >= 6
        assert (batch.to_numpy().argmax(1) == before)[sure].all()
        assert np.abs(batch.to_numpy() - expected["batch"]).mean() < 0.1


def test_a_released_run_knows_its_own_annotations_again():
    saved = idnt.load(RELEASE / "idnt-cf")
    again = saved.correct(RELEASE / "crowd.csv", FEATURES, budget=5)
    assert sum(len(batch.item) for batch in again._model.record.batches) == 120
    assert "had seen 120 annotations" in repr(again)
    assert len(again.orders) == 5


@pytest.mark.parametrize("method", METHODS[:2])
@pytest.mark.slow
def test_a_released_run_that_was_interrupted_goes_on_with_the_same_command(method, tmp_path):
    shutil.copytree(RELEASE / f"{method}.unfinished", tmp_path / "run.unfinished")
    command = f"correct {RELEASE}/crowd.csv --features {FEATURES} --method {method}"
    changed = {"idnt-cf": "'pooling, alike'", "idnt": "'transition' is done again"}[method]
    with pytest.warns(UserWarning, match=f"An earlier release began this run.*{changed}"):
        assert main([*command.split(), "--out", str(tmp_path / "run")]) == 0
    result = idnt.load(tmp_path / "run")
    whole = idnt.fit(RELEASE / "crowd.csv", FEATURES, method=method)
    # A row that was trained again would not have taken the very same time.
    assert result.history.seconds[0] == np.load(RELEASE / method / "expected.npz")["first_seconds"]
    assert (result.labels.label == whole.labels.label).mean() > 0.9
    assert not (tmp_path / "run.unfinished").exists()


@pytest.mark.parametrize("name", ["idnt", "ratings"])
def test_a_run_of_format_2_opens_whole(name):
    """`ratings` is idnt-cf on the same crowd, with its classes in order and 20 gold labels."""
    folder = SAMPLES / "runs-v2" / name
    result, expected = idnt.load(folder), np.load(folder / "expected.npz")
    np.testing.assert_allclose(result.predict_proba(FEATURES), expected["predicted"], atol=1e-5)
    np.testing.assert_allclose(result.labels.confidence, expected["confidence"], atol=1e-6)
    np.testing.assert_allclose(result.transition(FEATURES)[:5], expected["transition"], atol=1e-5)
    batch = result.correct(RELEASE / "batch.csv", FEATURES)
    assert ("expected_value" in batch.labels) == batch.summary["calibrated"] == (name == "ratings")


@pytest.mark.parametrize("name", ["run", "next", "questions/C", "questions/Java"])
def test_a_whole_folder_of_format_2_opens_as_it_was_written(name):
    folder = SECOND / name
    result = idnt.load(folder)
    tables = {"labels": result.labels, "annotators": result.annotators, "review": result.review}
    tables |= {"probabilities": result.probabilities, "classes": result.class_scores}
    tables |= {"orders": result.orders, "forecast": result.forecast} if name == "run" else {}
    for file, table in tables.items():
        written = pd.read_csv(folder / f"{file}.csv", keep_default_na=False, dtype=str)
        assert len(table) == len(written)
        if file == "annotators":  # That release's intervals were too narrow.
            low, high = (written.pop(f"accuracy_{end}").astype(float) for end in ("low", "high"))
            assert (table.accuracy_high - table.accuracy_low >= high - low).all()
        for column, cells in written.items():
            if table[column].dtype.kind == "f":
                np.testing.assert_allclose(table[column], cells.astype(float), atol=1e-5)
            else:
                assert table[column].fillna("").astype(str).str.lower().equals(cells.str.lower())
    summary = json.loads((folder / "summary.json").read_text())
    for key in ("n_gold", "n_decided", "gold_check", "calibrated", "method_facts", "notes"):
        assert result.summary[key] == summary[key]


def test_the_networks_and_the_items_own_columns_of_format_2_are_there(tmp_path):
    result, expected = idnt.load(SECOND / "run"), np.load(SECOND / "expected.npz")
    features = SECOND / "features.csv"
    np.testing.assert_allclose(result.predict_proba(features), expected["predicted"], atol=1e-5)
    np.testing.assert_allclose(result.transition(features)[:3], expected["transition"], atol=1e-5)
    assert main(["export", str(SECOND / "run"), "--out", str(tmp_path / "export.csv")]) == 0
    assert (tmp_path / "export.csv").read_text() == (SECOND / "export.csv").read_text()
    assert list(idnt.load_questions(SECOND / "questions")) == ["C++", "Java"]


def test_a_run_of_format_3_opens_with_its_transition_model_shares_and_teams():
    folder = THIRD.with_name("answered")
    result, expected = idnt.load(folder), np.load(folder / "expected.npz")
    tau = result.transition(expected["x"], by="French")
    np.testing.assert_allclose(tau, expected["transition"], atol=1e-5)
    assert np.abs(tau - result.transition(expected["x"], by="German")).max() > 0.2
    np.testing.assert_allclose(result.predict_proba(expected["x"]), expected["predicted"], 1e-4)
    for name in ("groups", "teams", "orders", "annotators_by_group"):
        written = pd.read_csv(folder / f"{name}.csv")
        pd.testing.assert_frame_equal(getattr(result, name), written, check_dtype=False, atol=1e-5)
    assert [number for number, _ in result._model.record.earlier_scores("w0")] == [1]


def given_in(result):
    return result.summary["n_gold"], result.summary["n_decided"]


def assert_decided(labels, file):
    decisions = pd.read_csv(SECOND / file).set_index("item").label
    assert labels.set_index("item").label[decisions.index].tolist() == decisions.tolist()


@pytest.mark.parametrize("run", [SECOND / "run", THIRD])
@pytest.mark.parametrize("flags", ["--out run --overwrite", "--model run --out new"])
@pytest.mark.filterwarnings("error:.*your work")
def test_a_saved_runs_gold_and_decisions_carry_over(run, flags, tmp_path, monkeypatch):
    shutil.copytree(run, tmp_path / "run")
    monkeypatch.chdir(tmp_path)
    assert main(["correct", str(SECOND / "crowd.csv"), *flags.split()]) == 0
    result = idnt.load(out := Path("new" if "new" in flags else "run"))
    assert given_in(result) == (24, 4) and result.summary["accuracy_interval"]
    assert_decided(result.labels, "decisions.csv")
    assert not list(out.glob("*-2.csv")) and not (out / "orders.csv").exists()


def test_format_2_hands_on_what_was_settled_in_earlier_batches():
    everything = pd.concat([pd.read_csv(SECOND / name) for name in ("crowd.csv", "batch.csv")])
    result = idnt.load(SECOND / "next").correct(everything)
    assert given_in(result) == (24, 6)
    assert_decided(result.labels, "decisions.csv")
    assert_decided(result.labels, "batch-decisions.csv")
    assert result.summary["accuracy_interval"] is None


@pytest.mark.filterwarnings("ignore:.*your work")
def test_the_questions_of_format_2_keep_their_work(tmp_path):
    run = shutil.copytree(SECOND / "questions", tmp_path / "run")
    for name in ("labels.csv", "C/review.csv"):
        pd.read_csv(run / name).assign(mine="seen").to_csv(run / name, index=False)
    assert main(["correct", str(SECOND / "tags.csv"), "--out", str(run), "--overwrite"]) == 0
    assert [given_in(own) for own in idnt.load_questions(run).values()] == [(24, 4)] * 2
    mine = {path.relative_to(run) for path in run.rglob("*.csv") if "seen" in path.read_text()}
    assert mine == {Path("labels-yours.csv"), Path("C/review.csv")}


def test_an_export_spares_the_annotations_of_a_run_that_does_not_know_its_inputs(tmp_path):
    for name, status in (("crowd.csv", 1), ("export.csv", 0)):
        file = shutil.copy(SECOND / name, tmp_path)
        assert main(["export", str(SECOND / "run"), "--out", file, "--overwrite"]) == status


def test_format_1_hands_on_its_gold():
    saved = idnt.load(SAMPLES / "runs-v1/default")
    again = idnt.fit(saved._findings.crowd, earlier=SAMPLES / "runs-v1/default")
    assert again.summary["n_gold"] == saved.summary["n_gold"] > 0
