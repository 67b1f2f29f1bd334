import numpy as np
import pandas as pd
import pytest

from idnt_jax.readers.tables.spreadsheet import write_csv
from idnt_jax.report import tables

ALL_TABLES = (
    tables.labels_table,
    tables.probabilities_table,
    tables.annotators_table,
    tables.review_table,
)


def test_labels_follow_the_posterior_and_the_votes(findings_of, renamed):
    answers = [[0, 0, 1], [0, 1, -1], [0, 1, -1], [-1, -1, -1], [2, 2, 2]]
    posterior = [[0.02, 0.96, 0.02], [0.6, 0.3, 0.1], [0.3, 0.6, 0.1], [0.1, 0.1, 0.8]]
    findings = findings_of(answers, np.log([*posterior, [0.01, 0.09, 0.9]]))
    table = tables.labels_table(renamed(findings, items=list("vwxyz"), classes=["a", "b", "NA"]))
    assert table.fillna("").to_dict("list") == {
        "item": list("vwxyz"),
        "label": ["b", "a", "b", "NA", "NA"],
        "confidence": pytest.approx([0.96, 0.6, 0.6, 0.8, 0.9]),
        "accepted": [True, False, False, False, False],
        "log_ratio": pytest.approx(np.log([48, 2, 2, 8, 10])),
        "majority_label": ["a", "a", "b", "", "NA"],
        "changed": [True, False, False, False, False],
        "n_annotations": [3, 2, 2, 0, 3],
    }


def test_whole_number_classes_stay_whole_beside_an_unlabelled_item(findings_of, tmp_path):
    write_csv(tables.labels_table(findings_of([[1], [-1]], [[0, 9], [9, 0]])), tmp_path / "l.csv")
    written = pd.read_csv(tmp_path / "l.csv", dtype=str, keep_default_na=False)
    assert written["majority_label"].tolist() == ["1", ""]
    assert written["accepted"].tolist() == ["true", "true"]


def test_a_class_may_be_called_item(findings_of, renamed, tmp_path):
    findings = renamed(findings_of([[0]], [[0, 0]]), items=["007"], classes=["item", "=1+1"])
    write_csv(tables.probabilities_table(findings), tmp_path / "p.csv")
    assert (tmp_path / "p.csv").read_text().split() == ["item,item,'=1+1", "007,0.5,0.5"]


def test_commonest_confusion_reads_from_truth_to_answer(findings_of, renamed):
    findings = findings_of([[0, 1], [0, 1], [1, 0], [1, 1]], 30 * np.eye(2)[[0, 0, 1, 1]])
    table = tables.annotators_table(renamed(findings, classes=["cat", "dog"]))
    assert table["commonest_confusion"].fillna("").tolist() == ["", "cat → dog"]
    assert table["accuracy"].tolist() == pytest.approx([1, 0.25])


@pytest.mark.filterwarnings("error")
def test_awkward_findings_give_finite_tables(awkward, tmp_path):
    for make in ALL_TABLES:
        write_csv(make(awkward), tmp_path / "table.csv")
        numbers = pd.read_csv(tmp_path / "table.csv").select_dtypes("number")
        may_be_empty = ["majority_label", "annotator", "accuracy", "commonest_confusion", "copies"]
        assert np.isfinite(numbers.drop(columns=may_be_empty, errors="ignore")).all(axis=None)
