import json
import shutil
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

import idnt_jax
from idnt_jax.cli import main
from tests.crowds import NAMES, blobs

DATA = blobs()
TEXTS = ["=1+1", 'say "no",\nthen 猫', "007"]


def idnt(*words):
    return main([str(word) for word in words])


def read(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A run whose input has gone."""
    folder = tmp_path_factory.mktemp("export")
    rows = DATA.annotations().set_axis(["item", "annotator", "answer"], axis=1)
    number = rows["item"].factorize()[0]
    rows = rows.assign(
        text=[TEXTS[n % 3] for n in number], year=2000 + number, confidence=number % 2
    )
    rows.assign(seconds=range(len(rows))).to_csv(folder / "a.csv", index=False)
    assert idnt("correct", folder / "a.csv", "--out", folder / "run") == 0
    (folder / "a.csv").unlink()
    return folder / "run"


READERS = {
    "csv": lambda path: pd.read_csv(path).replace("'=1+1", "=1+1"),
    "xlsx": lambda path: pd.read_excel(path, engine="calamine"),
    "parquet": pd.read_parquet,
    "jsonl": lambda path: pd.DataFrame(map(json.loads, path.read_text("utf-8").splitlines())),
}


@pytest.mark.parametrize("ending", READERS)
def test_an_export_has_the_items_own_columns_and_ours(run, tmp_path, ending):
    path = tmp_path / f"out.{ending}"
    assert idnt("export", run, "--out", path) == 0
    table, labels = READERS[ending](path), pd.read_csv(run / "labels.csv")
    ours = ["label", "confidence", "accepted"]
    assert list(table) == ["item", "text", "year", "confidence_original", *ours]
    assert table["text"][:3].tolist() == TEXTS and table["year"][:2].tolist() == [2000, 2001]
    for name in ("item", "label", "accepted"):
        assert table[name].astype(str).tolist() == labels[name].astype(str).tolist()
    assert table["confidence"].tolist() == pytest.approx(labels["confidence"].tolist(), abs=1e-6)
    if ending == "xlsx":
        assert openpyxl.load_workbook(path).active["B2"].data_type == "s"


def test_label_studio_tasks_come_back_under_the_same_ids(run, tmp_path):
    path = tmp_path / "tasks.json"
    assert idnt("export", run, "--out", path) == 0
    tasks, review = json.loads(path.read_text("utf-8")), read(run / "review.csv")
    choice = {"from_name": "kind", "type": "choices", "value": {"choices": ["x"]}}
    path.write_text(
        json.dumps([t | {"annotations": [{"completed_by": 1, "result": [choice]}]} for t in tasks])
    )
    doubtful = review["item"][review["accepted"] == "false"]
    assert len(doubtful) and set(idnt_jax.read_annotations(path).items) == set(doubtful)


def test_an_export_replaces_nothing_unasked(run, tmp_path, capsys):
    (tmp_path / "mine.csv").write_text("mine")
    for words, message in (
        ([tmp_path / "mine.csv"], "--overwrite"),
        ([run / "labels.csv", "--overwrite"], "own files"),
        ([tmp_path / "out.txt"], "--format"),
    ):
        assert idnt("export", run, "--out", *words) == 1
        assert message in capsys.readouterr().err
    assert (tmp_path / "mine.csv").read_text() == "mine"


def test_a_run_of_the_first_release_exports_what_it_has(tmp_path):
    sample = Path(__file__).parents[1] / "promises/samples/release-1/idnt-cf"
    with pytest.warns(UserWarning, match="without the columns of your file"):
        assert idnt("export", sample, "--out", tmp_path / "out.csv") == 0
    assert list(read(tmp_path / "out.csv")) == ["item", "label", "confidence", "accepted"]


@pytest.fixture(scope="module")
def tagged(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tags")
    rows = DATA.annotations()
    tags = dict(zip(NAMES, ["<b>/small", "<b>/small|round", "round"], strict=False))
    rows.assign(label=rows["label"].map(tags).fillna("")).to_csv(folder / "a.csv", index=False)
    items = rows["item"].unique()[:2]
    pd.DataFrame({"item": items, "question": "round", "label": "false"}).to_csv(
        folder / "d.csv", index=False
    )
    assert (
        idnt("correct", folder / "a.csv", "--decisions", folder / "d.csv", "--out", folder / "run")
        == 0
    )
    return folder


@pytest.mark.slow
def test_each_question_is_a_run_and_one_summary_leads_to_all(tagged):
    summary = json.loads((tagged / "run/summary.json").read_text())["questions"]
    page, labels = (tagged / "run/report.html").read_text("utf-8"), read(tagged / "run/labels.csv")
    assert list(summary) == ["<b>/small", "round"] and "<b>" not in page
    for question, own in summary.items():
        assert f'href="{own["folder"]}/report.html"' in page
        result = idnt_jax.load(tagged / "run" / own["folder"])
        assert labels["label"][labels["question"] == question].tolist() == list(
            result.labels["label"]
        )
        assert result.summary["n_decided"] == 2 * (question == "round")


@pytest.mark.slow
def test_tags_are_exported_as_a_list(tagged, tmp_path):
    assert idnt("export", tagged / "run", "--out", tmp_path / "out.jsonl") == 0
    table = READERS["jsonl"](tmp_path / "out.jsonl")
    assert ["round" in tags for tags in table["label"]] == (table["round_label"] == "true").tolist()
    assert table["accepted"].equals(table["round_accepted"] & table["<b>/small_accepted"])


@pytest.mark.slow
def test_a_filled_audit_goes_to_its_question_and_is_kept(tagged, tmp_path, capsys):
    run = shutil.copytree(tagged / "run", tmp_path / "run")
    audit = read(run / "round/audit.csv")[:3].assign(label="true")
    audit.to_csv(run / "round/audit.csv", index=False)
    audit.to_csv(tmp_path / "unmarked.csv", index=False)
    again = ["correct", tagged / "a.csv", "--out", run, "--overwrite", "--gold"]
    assert idnt(*again, tmp_path / "unmarked.csv") == 1
    assert "does not say which question" in capsys.readouterr().err
    with pytest.warns(UserWarning, match="holds your work"):
        assert idnt(*again, run / "round/audit.csv") == 0
    assert [r.summary["n_gold"] for r in idnt_jax.load_questions(run).values()] == [0, 3]
    assert read(run / "round/audit.csv").equals(audit)


@pytest.mark.slow
def test_a_model_of_several_questions_corrects_all_or_one(tagged, tmp_path):
    words = ["correct", tagged / "a.csv", "--model", tagged / "run", "--out"]
    assert idnt(*words, tmp_path / "all") == 0
    assert idnt(*words, tmp_path / "one", "--label", "label", "--label=round") == 0
    assert read(tmp_path / "all/round/labels.csv").equals(read(tmp_path / "one/labels.csv"))
    assert idnt(*words, tmp_path / "one", "--overwrite") == 1


@pytest.mark.slow
def test_no_command_replaces_work_in_a_questions_folder(tagged, tmp_path, capsys):
    run = shutil.copytree(tagged / "run", tmp_path / "run")
    again = ["correct", tagged / "a.csv", "--overwrite", "--decisions"]
    one, other = ["--label=round", "--out", run / "round"], ["--label=<b>/small", "--out"]
    for words, message in (
        ([*again, run / "round/review.csv", "--out", run], "is an input"),
        ([*again, run / "labels.csv", *one], "is an input"),
        ([*again, run / "round/audit.csv", *other, tmp_path / "new"], "question 'round'"),
        ([*again, tagged / "d.csv", *other, run / "round"], "question 'round'"),
        (["inspect", tagged / "a.csv", "--out", run / "round/audit.csv"], "own files"),
    ):
        assert idnt(*words) == 1
        assert message in capsys.readouterr().err


@pytest.mark.slow
def test_a_questions_page_shows_a_command_for_its_own_folder(tagged):
    for own in ("round", "b-small"):
        page = (tagged / "run" / own / "report.html").read_text("utf-8")
        assert f"--out {tagged / 'run' / own} " in page and str(tagged / "d.csv") not in page


@pytest.mark.slow
def test_running_one_question_again_renews_the_overview(tagged, tmp_path):
    run = shutil.copytree(tagged / "run", tmp_path / "run")
    read(tagged / "d.csv").assign(label="yes").to_csv(tmp_path / "d.csv", index=False)
    words = ["correct", tagged / "a.csv", "--decisions", tmp_path / "d.csv", "--label=round"]
    assert idnt(*words, "--out", run / "round", "--overwrite") == 0
    labels = read(run / "labels.csv")
    assert labels["label"][labels["question"] == "round"][:2].tolist() == ["true", "true"]
    small = "question != 'round'"
    assert labels.query(small).equals(read(tagged / "run/labels.csv").query(small))
    shutil.rmtree(run / "b-small")
    with pytest.warns(UserWarning, match="out of date"):
        assert idnt(*words, "--out", run / "round", "--overwrite") == 0


@pytest.mark.slow
def test_a_model_knows_what_it_skipped_and_the_notes_are_shown(tagged, tmp_path, capsys):
    rows = read(tagged / "a.csv")
    rows.assign(label=(rows["label"] + "|seen").str.strip("|")).to_csv(
        tmp_path / "a.csv", index=False
    )
    words = ["correct", tmp_path / "a.csv", "--tags=|", "--out"]
    assert idnt(*words, tmp_path / "run") == 0
    capsys.readouterr()
    assert idnt(*words, tmp_path / "new", "--model", tmp_path / "run", "--budget", 5) == 0
    for text in (capsys.readouterr().out, (tmp_path / "new/report.html").read_text("utf-8")):
        assert text.count("so it was not fitted") == text.count("come from a saved model") == 1
        assert "10 orders in all" in text


@pytest.mark.slow
def test_inspect_writes_a_question_column_that_reads_back(tagged, tmp_path):
    assert idnt("inspect", tagged / "a.csv", "--out", tmp_path / "long.csv") == 0
    crowds = idnt_jax.read_questions(tmp_path / "long.csv")
    assert [c.n_annotations for c in crowds.values()] == [len(DATA.annotations())] * 2


@pytest.mark.slow
def test_a_rare_tag_is_not_taken_for_the_team_that_labelled_it(real_data):
    folder = real_data / "crowds/medical_relations"
    crowd = idnt_jax.read_annotations(folder / "annotations.csv", label="location")
    truth = read(folder / "truth.csv").set_index("item")["label"].str.contains("location")
    found = idnt_jax.fit(crowd).labels.set_index("item")["label"] == "true"
    assert (found == truth[found.index]).mean() > 0.96
