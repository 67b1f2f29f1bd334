import json
import re
import subprocess
import sys

import pandas as pd
import pytest

from idnt_jax.cli import main
from tests.crowds import NAMES, blobs

DATA = blobs()
OUTPUTS = {
    "idnt-files.json",
    "labels.csv",
    "probabilities.csv",
    "annotators.csv",
    "review.csv",
    "audit.csv",
    "classes.csv",
    "summary.json",
    "report.html",
    "reading.json",
    "model",
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    DATA.annotations().to_csv("a.csv", index=False)
    DATA.features().to_csv("f.csv.gz", index=False)
    return tmp_path


def idnt(line):
    return main(line.split())


def test_correct_predict_and_correct_again_with_the_model(folder):
    assert idnt("correct a.csv --features f.csv.gz --threshold 5 --out run") == 0
    assert {path.name for path in (folder / "run").iterdir()} == OUTPUTS
    assert {path.name for path in folder.iterdir()} == {"a.csv", "f.csv.gz", "run"}
    labels = pd.read_csv("run/labels.csv")
    assert list(labels) == [
        "item",
        "label",
        "confidence",
        "accepted",
        "log_ratio",
        "majority_label",
        "changed",
        "n_annotations",
    ]
    assert (labels.label == NAMES[DATA.truth]).mean() > 0.93
    assert (labels.accepted == (labels.log_ratio > 1.6094379)).all()

    assert idnt("predict run --features f.csv.gz --out p.csv") == 0
    predicted = pd.read_csv("p.csv")
    assert list(predicted) == ["item", "label", "confidence"]
    assert (predicted.label == NAMES[DATA.truth]).mean() > 0.9
    assert idnt("predict run --features f.csv.gz --out p.csv") == 1
    pd.read_csv("f.csv.gz").assign(remark="fine").to_csv("remarks.csv", index=False)
    with pytest.warns(UserWarning, match="remark"):
        assert idnt("predict run --features remarks.csv --out q.csv") == 0
    assert pd.read_csv("q.csv").equals(predicted)

    batch = blobs(seed=1)
    batch.annotations().to_csv("b.csv", index=False)
    batch.features().to_parquet("b.parquet")
    assert idnt("correct b.csv --features b.parquet --model run --out next") == 0
    assert (pd.read_csv("next/labels.csv").label == NAMES[batch.truth]).mean() > 0.93


def test_a_run_is_replaced_only_when_asked(folder, capsys):
    assert idnt("correct a.csv --out run") == 0
    (folder / "run/mine.txt").write_text("keep me")
    assert idnt("correct a.csv --out run --seed 1") == 1
    assert "--overwrite" in capsys.readouterr().err
    assert json.loads((folder / "run/summary.json").read_text())["seed"] == 0
    assert idnt("correct a.csv --out run --seed 1 --overwrite") == 0
    assert json.loads((folder / "run/summary.json").read_text())["seed"] == 1
    assert (folder / "run/mine.txt").read_text() == "keep me"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("correct missing.csv --out run", "missing.csv"),
        ("correct a.csv --features missing.csv --out run", "missing.csv"),
        ("correct a.csv --method gce --out run", "needs features"),
        ("correct a.csv --features f.csv.gz --method clean --out run", "gold|true"),
        ("correct a.csv --model nowhere --out run", "nowhere does not exist"),
        ("correct a.csv --out a.csv", "is a file"),
        ("predict . --features f.csv.gz --out run", "no model"),
    ],
)
def test_an_error_is_one_message_and_leaves_nothing(folder, capsys, line, message):
    assert idnt(line) == 1
    error = capsys.readouterr().err
    assert error.startswith("Error: ")
    assert re.search(message, error)
    assert {path.name for path in folder.iterdir()} == {"a.csv", "f.csv.gz"}


@pytest.mark.slow
def test_the_demo_improves_on_the_vote(folder, capsys):
    assert idnt("demo --out demo") == 0
    printed = capsys.readouterr().out
    before, after = (
        float(re.search(rf"{w} correction.*?([\d.]+)%", printed)[1]) for w in ("before", "after")
    )
    assert after > before + 20
    assert (folder / "demo/report.html").exists()


@pytest.mark.parametrize(("line", "absent"), [("--help", "numpy"), ("inspect a.csv", "jax")])
def test_quick_commands_do_not_import_the_heavy_libraries(folder, line, absent):
    command = [sys.executable, "-X", "importtime", "-m", "idnt_jax.cli", *line.split()]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert re.search(r"\| +argparse$", imported, re.M)
    assert not re.search(rf"\| +{absent}$", imported, re.M)


def test_overwrite_spares_the_inputs_and_folders_that_are_not_runs(folder, capsys):
    assert idnt("correct a.csv --out run") == 0
    assert idnt("correct a.csv --gold run/review.csv --out run --overwrite") == 1
    assert idnt("predict run --features a.csv --out a.csv --overwrite") == 1
    assert capsys.readouterr().err.count("is an input") == 2
    (folder / "run/summary.json").write_text("{}")
    assert idnt("correct a.csv --out run --overwrite") == 1
    assert "other files and no run" in capsys.readouterr().err
