"""Auditing and deciding in headless Chromium, through to the command that takes the files."""

import json
import shlex
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from idnt_jax import cli
from idnt_jax.crowd import MISSING
from idnt_jax.readers.gold import read_gold
from idnt_jax.readers.tables.spreadsheet import unescape, write_csv

pytestmark = pytest.mark.slow
AWKWARD_IDS = [
    "007",
    "7",
    "=1+1",
    "'=1+1",
    "-3",
    "@x",
    'a "b", c',
    "two\nlines",
    "</script>",
    "猫;",
]
AWKWARD_CLASSES = ['=HYPERLINK("x")', 'yes, "quite"', "<b>né</b>\nor so"]


def current(tab, desk):
    return tab.text_content(f"#{desk} .id")


def visit(tab, view):
    tab.click(f'nav a[href="#/{view}"]')
    tab.wait_for_selector(f"#{view}")


def press(tab, *keys):
    for key in keys:
        tab.keyboard.press(key)


def save(tab, folder):
    """Save every file that the page offers. Gives their paths, and the command."""
    visit(tab, "save")
    paths = []
    for button in tab.locator("#save .files button").all():
        with tab.expect_download() as download:
            button.click()
        paths.append(folder / download.value.suggested_filename)
        download.value.save_as(paths[-1])
    return paths, tab.text_content("#command")


def answers_in(path, crowd):
    codes = read_gold(path, crowd)[1]
    return {int(item): int(codes[item]) for item in np.flatnonzero(codes != MISSING)}


@pytest.fixture(scope="module")
def findings(simulate):
    return simulate([0.9, 0.6, 0.6, 0.7], n_items=120)[0]


def test_two_rounds_through_the_command(tab, simulate, tmp_path, monkeypatch):
    simulated, truth = simulate([0.85, 0.6, 0.6, 0.7], n_items=150)
    crowd, classes = simulated.crowd, np.array(['=cat, "big"', "<b>dog</b>", "émeu"])
    ids = np.array([f"={n}" if n % 2 else f"{n:04}" for n in range(150)])
    export = {"item": ids[crowd.item], "annotator": crowd.annotator, "label": classes[crowd.label]}
    monkeypatch.chdir(tmp_path)
    write_csv(pd.DataFrame(export), "my export.csv")
    right = dict(zip(ids, classes[truth], strict=True))

    def work(desk, count):
        visit(tab, desk)
        names, done = tab.locator(f"#{desk} .options bdi").all_text_contents(), []
        for _ in range(count):
            done.append(current(tab, desk))
            press(tab, str(names.index(right[done[-1]]) + 1))
        return done

    def run_again():
        program, *words = shlex.split(save(tab, tmp_path)[1])
        assert (program, cli.main(words)) == ("idnt", 0)
        tab.reload()
        assert tab.is_hidden("#unsaved")
        summary = json.loads((tmp_path / "run/summary.json").read_text())
        return summary["n_gold"], summary["n_decided"]

    assert cli.main(["correct", "my export.csv", "--out", "run", "--method", "mv"]) == 0
    tab.goto((tmp_path / "run/report.html").as_uri())
    settled = work("audit", 20) + work("decide", 3)
    assert run_again() == (20, 3)
    settled += work("decide", 2)
    assert run_again() == (20, 5)
    settled += work("audit", 2)
    assert run_again() == (22, 5)

    labels = pd.read_csv("run/labels.csv", dtype=str).apply(unescape).set_index("item")
    assert labels.loc[settled, "label"].tolist() == [right[item] for item in settled]


def test_awkward_names_come_back_and_are_no_formulas(tab, show, simulate, renamed, tmp_path):
    findings = renamed(
        simulate([0.7] * 3, n_items=10)[0], items=AWKWARD_IDS, classes=AWKWARD_CLASSES
    )
    show(findings, "audit")
    for place, item in enumerate(findings.audit):
        assert current(tab, "audit") == AWKWARD_IDS[item]
        press(tab, str(place % 3 + 1))
    assert "Every item" in tab.inner_text("#audit .finished")
    (path,), arguments = save(tab, tmp_path)
    assert arguments == f'gold="{path.name}"'
    assert answers_in(path, findings.crowd) == {
        item: n % 3 for n, item in enumerate(findings.audit)
    }
    cells = pd.read_csv(path, dtype=str).to_numpy().ravel()
    assert not [cell for cell in cells if cell.startswith(("=", "@"))]


def test_the_audit_is_blind(tab, show, findings):
    fields = pd.DataFrame({"source": [f"site-{n}" for n in range(120)]})
    fields["predicted"] = np.array(["x", "y", "z"])[findings.label]
    fields["score"] = findings.confidence
    findings = replace(findings, crowd=replace(findings.crowd, fields=fields))
    show(findings, "audit")
    seen = tab.inner_html("#audit")
    assert "site-" in seen
    crowd = findings.crowd
    others = replace(
        crowd, label=(crowd.label + 1) % 3, fields=fields.assign(predicted="w", score=0.5)
    )
    show(replace(findings, crowd=others, log_posterior=findings.log_posterior[::-1]), "audit")
    press(tab, "Enter")
    assert tab.inner_html("#audit") == seen

    doubtful = np.flatnonzero(~findings.accepted)
    show(findings, f"decide?row={np.intersect1d(findings.audit, doubtful)[0]}")
    assert (
        tab.inner_text("#decide .count")
        == f"0 of {len(np.setdiff1d(doubtful, findings.audit))} done"
    )
    assert int(current(tab, "decide")) not in findings.audit
    assert "predicted" in tab.inner_text("#decide .subject")


def test_answers_can_be_undone_and_survive_a_reload(tab, show, findings, tmp_path):
    show(findings, "decide")
    first, second, third, fourth = [i for i in findings.review.item if i not in findings.audit][:4]
    assert tab.locator("#decide .evidence .chip").count() == 3
    press(tab, "Enter")
    tab.click("#decide .options button:nth-child(3)")
    press(tab, "ArrowLeft", "0", "1")
    tab.reload()
    assert current(tab, "decide") == str(fourth)
    press(tab, "Backspace")
    assert current(tab, "decide") == str(third)
    tab.click("#decide [data-do=undo]")
    assert current(tab, "decide") == str(second)
    tab.keyboard.down("2")
    tab.keyboard.down("2")  # held down, so it must not answer the next item
    tab.keyboard.up("2")
    press(tab, "Control+z", "ArrowRight", "1", "ArrowLeft", "Delete")
    (path,), _ = save(tab, tmp_path)
    assert answers_in(path, findings.crowd) == {first: findings.label[first], second: 2}


def test_many_classes_are_found_by_typing(tab, show, simulate, renamed, tmp_path):
    findings = simulate([0.7] * 3, n_items=60, n_classes=1000)[0]
    findings = renamed(findings, classes=[f"kind {999 - n}" for n in range(1000)])
    show(findings, "audit")
    press(tab, "Enter", *"kind 12", "Enter", *"998x", "Enter", "Backspace", "Enter")
    press(tab, "Backspace", *"77", "ArrowDown", "Enter")
    (path,), _ = save(tab, tmp_path)
    chosen = answers_in(path, findings.crowd)
    names = [findings.crowd.classes[chosen[item]] for item in findings.audit[: len(chosen)]]
    assert names == ["kind 12", "kind 998", "kind 778"]


def test_work_belongs_to_one_folder_and_outlives_its_report(tab, show, findings, simulate, renamed):
    show(findings, "audit")
    press(tab, "0", "1")
    show(findings, "audit", name="another.html")
    assert tab.is_hidden("#unsaved")
    show(renamed(findings, items=np.arange(120) + 1), "audit")
    assert tab.is_hidden("#unsaved")

    show(simulate([0.9] * 5, n_items=120, per_item=4)[0], "audit")
    assert tab.inner_text("#audit .count") == "2 of 50 done"
    assert "2 answers from an earlier report" in tab.inner_text("#restored")
    press(tab, "2")
    tab.click("#discard")
    assert tab.inner_text("#audit .count") == "1 of 50 done"


def test_gold_that_was_taken_for_decisions_is_not_lost(tab, show, findings, tmp_path):
    decided = np.arange(120) < 4
    findings = replace(findings, gold=np.where(decided, 1, MISSING), decided=decided)
    show(findings, "audit", command=["correct", "a.csv", "--gold=picked.csv", "--out", "run"])
    press(tab, "0")
    (gold, decisions), command = save(tab, tmp_path)
    assert command.endswith(f"--overwrite --gold {gold.name} --decisions {decisions.name}")
    assert "picked" not in command
    assert answers_in(decisions, findings.crowd) == dict.fromkeys(range(4), 1)


def test_without_storage_the_page_works_and_says_so(tab, show, findings, tmp_path):
    tab.add_init_script("""if (location.href.includes("private.html")) {
        Object.defineProperty(window, "localStorage", { get() { throw new Error("refused"); } });
    }""")
    show(findings, "audit", name="private.html")
    assert tab.is_visible("#no-storage")
    press(tab, "2")
    (path,), _ = save(tab, tmp_path)
    assert answers_in(path, findings.crowd) == {findings.audit[0]: 2}
