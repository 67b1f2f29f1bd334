"""A run of one question or of several is replaced whole, and each folder stays its question's."""

import itertools
import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import idnt_jax as idnt
from idnt_jax.cli import main
from idnt_jax.storage import folders
from tests.crowds import blobs

ROWS = blobs(n=60, per_item=3).annotations()
pytestmark = pytest.mark.filterwarnings("ignore:.*your work")


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("idnt_jax.report.page.render_page", lambda found, *_, **__: str(found.seed))


def tagged(ant, bee, cat, week=""):
    tags = {"ant": ant, "bee": bee, "cat": cat}
    return ROWS.assign(item=week + ROWS.item, label=ROWS.label.map(tags))


def correct(table, flags):
    table.to_csv("a.csv", index=False)
    assert main(["correct", "a.csv", "--tags=|", *flags.split()]) == 0


def folders_of(run):
    questions = json.loads(Path(run, "summary.json").read_text())["questions"]
    return {question: own["folder"] for question, own in questions.items()}


def files_in(run):
    found = {path.relative_to(run): path for path in Path(run).rglob("*") if path.is_file()}
    return {str(name): path.read_bytes() for name, path in found.items() if str(name)[0] != "."}


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("kind", ["one", "several", "one of several"])
def test_a_kill_at_any_step_leaves_the_old_run_or_the_new(tmp_path, monkeypatch, kind, in_place):
    """A copy of the disk, taken before each change to it, is what a kill there would leave."""
    fit, load = (
        (idnt.fit, idnt.load) if kind == "one" else (idnt.fit_questions, idnt.load_questions)
    )
    table, own = (ROWS, ".") if kind == "one" else (tagged("C", "Java", "C|Java"), "Java")
    decision = {"item0001": "ant"} if kind == "one" else {"Java": {"item0001": "true"}}
    run, copies, numbers = tmp_path / "disk/run", [], itertools.count()
    fit(table, decisions=decision).save(run)
    mine = {
        f"{own}/audit.csv": "item,label\nitem0002,true\n",
        f"{own}/model/mine": "1",
        "mine": "2",
    }
    for name, text in (mine | {"labels.csv": "item,note\n1,mine\n"}).items():
        (run / name).write_text(text)
    old, new = files_in(run), fit(table, seed=1, earlier=run)
    new, inside = (new["Java"], "Java") if kind == "one of several" else (new, ".")
    monkeypatch.setattr(folders, "_is_fixed", lambda target: in_place)

    def watched(change):
        def call(*arguments, **options):
            copies.append(shutil.copytree(run.parent, tmp_path / str(next(numbers))) / "run")
            return change(*arguments, **options)

        return call

    with monkeypatch.context() as patch:
        for name in ("rename", "replace", "unlink", "rmdir", "link"):
            patch.setattr(os, name, watched(getattr(os, name)))
        patch.setattr(folders, "_exchanged", watched(folders._exchanged))
        new.save(run / inside, overwrite=True)
    whole = [old, files_in(run)]
    assert whole[1]["labels-yours.csv"] == old["labels.csv"]
    assert all((run / name).read_text() == text for name, text in mine.items())
    outcomes = set()
    for copy in copies:
        if not (copy / "summary.json").exists():
            load(copy)
        outcomes.add(whole.index(files_in(copy)))
    assert outcomes == {0, 1}
    for copy in np.random.default_rng(0).choice(copies, 4, replace=False):
        new.save(copy / inside, overwrite=True)
        assert files_in(copy) == whole[1]
        assert idnt.load(copy / own).summary["n_decided"] == 1
        assert not list(copy.parent.rglob(".*"))


def test_two_commands_at_once_both_keep_their_decisions():
    ROWS.to_csv("a.csv", index=False)

    def decide(number):
        result = idnt.fit("a.csv", decisions={f"item000{number}": "ant"}, seed=number)
        result.save("run", overwrite=True)

    with pytest.warns(UserWarning, match="was not given"), ThreadPoolExecutor(3) as pool:
        list(pool.map(decide, range(3)))
    summary = idnt.load("run").summary
    assert summary["n_decided"] == 3 and Path("run/report.html").read_text() == str(summary["seed"])


@pytest.mark.parametrize(
    ("first", "second"), [("C++", "C#"), ("x" * 60 + " is the later", "x" * 60 + " comes first")]
)
def test_a_questions_folder_stays_its_own(first, second):
    correct(tagged(first, "Java", f"{first}|Java"), "--out run")
    folder = folders_of("run")[first]
    (audit := Path("run", folder, "audit.csv")).write_text("item,label\nitem0001,true\n")
    correct(
        tagged(first, f"{second}|Java", "Java"), f"--out run --overwrite --fresh --gold {audit}"
    )
    assert folders_of("run")[first] == folder != folders_of("run")[second]
    n_gold = {q: own.summary["n_gold"] for q, own in idnt.load_questions("run").items()}
    assert n_gold == {first: 1, second: 0, "Java": 0}
    # It is not asked for a while, and then comes back.
    correct(tagged("", f"{second}|Java", "Java"), "--out run --overwrite")
    assert first not in folders_of("run") and not audit.with_name("labels.csv").exists()
    correct(tagged(first, f"{second}|Java", "Java"), "--out run --overwrite")
    assert idnt.load(audit.parent).summary["n_gold"] == 1
    assert audit.read_text() == "item,label\nitem0001,true\n"


def test_a_new_question_does_not_take_a_folder_of_the_users():
    correct(tagged("C", "Java", "C|Java"), "--out run")
    Path("run/notes").mkdir()
    Path("run/notes/labels.csv").write_text("mine")
    correct(tagged("C", "Java|notes", "C|Java"), "--out run --overwrite")
    assert folders_of("run")["notes"] == "notes-2"
    assert files_in("run/notes") == {"labels.csv": b"mine"}


@pytest.mark.parametrize("quiet", [("C", "Java", "C|Java"), ("C", "", "C")])
def test_a_chain_remembers_a_tag_that_nobody_used_for_a_week(quiet):
    pd.DataFrame({"item": ["item0001"], "label": "Go"}).to_csv("d.csv", index=False)
    correct(tagged("C", "Java|Go", "C|Java"), "--out week1 --decisions d.csv")
    correct(tagged(*quiet, week="2"), "--model week1 --out week2")
    assert "Go" not in folders_of("week2")
    correct(tagged("C", "Java|Go", "C|Java"), "--model week2 --out week3")
    assert [own.summary["n_decided"] for own in idnt.load_questions("week3").values()] == [1] * 3


def test_an_overwrite_with_one_of_the_questions_lets_the_others_rest():
    pd.DataFrame({"item": ["item0001"], "label": "Go"}).to_csv("d.csv", index=False)
    correct(tagged("C", "Go", "C|Go"), "--out run --decisions d.csv")
    correct(tagged("C", "", "C"), "--out run --overwrite")
    assert folders_of("run") == {"C": "C"}
    assert [idnt.load(f"run/{tag}").summary["n_decided"] for tag in ("C", "Go")] == [1, 1]


def test_a_batch_of_one_question_refuses_the_audit_of_another(capsys):
    correct(tagged("C", "Go", "C|Go"), "--out run")
    Path("run/Go/audit.csv").write_text("item,label\nitem0001,true\n")
    tagged("C", "", "C").to_csv("c.csv", index=False)
    words = "correct c.csv --tags=| --model run --gold run/Go/audit.csv --out next"
    assert main(words.split()) == 1
    assert "folder of the question 'Go'" in capsys.readouterr().err


def test_a_tag_can_be_taken_back_in_a_list_of_tags():
    table = tagged("C", "Java", "C|Java")
    given = pd.DataFrame({"item": ["item0001", "item0002"], "label": ["C", "C|Java"]})
    idnt.fit_questions(table, decisions=given).save("run")
    again = idnt.fit_questions(
        table, decisions=given.assign(label=["(withdrawn)", "C"]), earlier="run"
    )
    assert [own.summary["n_decided"] for own in again.values()] == [1, 1]
