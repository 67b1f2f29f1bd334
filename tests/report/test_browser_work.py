"""Auditing and deciding in headless Chromium, through to the command that takes the files."""

import json
import shlex
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import idnt_jax as idnt
from idnt_jax import cli
from idnt_jax.crowd import MISSING, WITHDRAWN
from idnt_jax.readers.items.gold import read_gold
from idnt_jax.readers.tables.spreadsheet import unescape, write_csv
from idnt_jax.report.page import render_page
from tests.report.driving import current, found, open_item, press, rows_of, save, visit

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


def answers_in(path, crowd):
    codes = read_gold(path, crowd)[1]
    return {int(item): int(codes[item]) for item in np.flatnonzero(codes != MISSING)}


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

    for item in (settled.pop(20), settled.pop(0)):
        open_item(tab, item)
        press(tab, "Delete")
    assert run_again() == (21, 4)

    labels = pd.read_csv("run/labels.csv", dtype=str).apply(unescape).set_index("item")
    assert labels.loc[settled, "label"].tolist() == [right[item] for item in settled]


def test_a_question_from_python_gives_arguments_for_all(tab, findings, tmp_path, monkeypatch):
    crowd = findings.crowd
    table = pd.DataFrame({"item": crowd.item, "annotator": crowd.annotator, "label": crowd.label})
    table = pd.concat([table.assign(question=question) for question in ("tone", "topic")])
    monkeypatch.chdir(tmp_path)
    idnt.fit_questions(table, method="mv", decisions={"topic": {5: 1}}).save("my run")
    tab.goto((tmp_path / "my run/tone/report.html").as_uri() + "#/decide")
    press(tab, "0", "1")
    arguments = eval(f"dict({save(tab, tmp_path)[1]})")
    results = idnt.fit_questions(table, method="mv", **arguments)
    assert [result.summary["n_decided"] for result in results.values()] == [2, 1]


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
    assert arguments == f'gold="{path.name}", earlier="{tmp_path}"'
    assert answers_in(path, findings.crowd) == {
        item: n % 3 for n, item in enumerate(findings.audit)
    }
    cells = pd.read_csv(path, dtype=str).to_numpy().ravel()
    assert not [cell for cell in cells if cell.startswith(("=", "@"))]


def test_the_audit_is_blind_and_answerable(tab, show, findings, renamed):
    classes = np.array(["not relevant at all", "relevant in some way", "just what was asked"])
    fields = pd.DataFrame({"query": ["red shoes", "desk lamp"] * 60})
    fields["page"] = [f"All about thing {n}" for n in range(120)]
    fields["model_prediction"] = classes[findings.label]
    fields["p"] = findings.confidence
    findings = renamed(findings, classes=classes)
    findings = replace(findings, crowd=replace(findings.crowd, fields=fields))
    show(findings, "audit")
    seen, first = tab.inner_html("#audit .bench"), findings.audit[0]
    assert tab.locator("#audit dd").all_inner_texts() == fields.iloc[first, :2].tolist()
    assert tab.locator("#audit .concealed bdi").all_inner_texts() == ["model_prediction", "p"]
    tab.get_by_text("Show model_prediction").click()
    assert tab.locator("#audit dd").all_inner_texts() == fields.iloc[first, :3].tolist()

    crowd = findings.crowd
    others = fields.assign(model_prediction=classes[(findings.label + 1) % 3], p=0.5)
    others = replace(crowd, label=(crowd.label + 1) % 3, fields=others)
    show(replace(findings, crowd=others, log_posterior=findings.log_posterior[::-1]), "audit")
    assert tab.inner_html("#audit .bench") == seen
    visit(tab, "decide")
    assert "model_prediction" in tab.inner_text("#decide dl:not(.free)")


def test_items_are_held_back_only_while_an_audit_is_under_way(tab, show, findings):
    findings = replace(findings, gold=np.where(np.arange(120) < 50, findings.label, MISSING))
    doubtful = np.flatnonzero(~findings.accepted)

    def on_show():
        visit(tab, "decide")
        n_to_decide = int(tab.inner_text("#decide .count").split()[2])
        visit(tab, "items")
        return found(tab), n_to_decide, tab.is_visible("#items .blind")

    show(findings, "audit")
    assert on_show() == (120, len(doubtful), False)
    visit(tab, "audit")
    press(tab, "0")
    n_others = len(np.setdiff1d(doubtful, findings.audit))
    assert on_show() == (71, n_others, True)
    tab.evaluate(f"location.hash = '#/item/{findings.audit[5]}'")
    tab.wait_for_url("**/items")
    assert tab.inner_text("#item .evidence") == ""
    visit(tab, "audit")
    press(tab, *"0" * 49)
    assert on_show() == (120, n_others, False)


def test_an_item_that_was_decided_leaves_the_audit(tab, show, findings):
    show(findings, f"item/{findings.audit[0]}")
    press(tab, "1")
    visit(tab, "audit")
    assert current(tab, "audit") == str(findings.audit[1])
    assert tab.inner_text("#audit .count") == "0 of 49 done"


def test_earlier_answers_are_changed_or_taken_back_in_their_own_files(
    tab, show, findings, tmp_path
):
    settled = np.full((2, 120), MISSING)
    settled[0, [100, 101, 102, 105]], settled[1, [103, 104, 105]] = 0, 1
    findings = replace(findings, gold=settled.max(0), settled=settled, decided=settled[1] == 1)
    show(findings, "items", command=["correct", "a.csv", "--gold=old.csv", "--fresh", "--out", "r"])
    for item, key in {100: "2", 101: "Delete", 103: "2", 104: "Delete", 105: "Delete"}.items():
        open_item(tab, item)
        assert tab.inner_text("#item .chosen bdi") == str(findings.gold[item])
        press(tab, key)
    tab.reload()
    (gold, decisions), command = save(tab, tmp_path)
    assert rows_of(gold) == {"100": "2", "101": WITHDRAWN}
    assert rows_of(decisions) == {"103": "2", "104": WITHDRAWN, "105": WITHDRAWN}
    files = f"--gold {gold.name} --decisions {decisions.name}"
    assert command == f"idnt correct a.csv --out r --overwrite {files}"


def test_answers_can_be_undone_and_survive_a_reload(tab, show, findings, tmp_path):
    show(findings, "decide")
    first, second, third, fourth = findings.review.item[:4]
    assert tab.locator("#decide .evidence .chip").count() == 3
    press(tab, str(findings.label[first]))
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


@pytest.mark.parametrize("n_items", [120, 130])
def test_a_tab_from_the_last_round_sees_that_it_is_out_of_date(
    tab, show, findings, simulate, tmp_path, n_items
):
    show(findings, "audit")
    press(tab, "0")
    newer = simulate([0.9] * 5, n_items=n_items)[0]
    (tmp_path / "report.html").write_text(render_page(newer), encoding="utf-8")
    with tab.context.new_page() as new_tab:
        new_tab.goto(tab.url)
        press(new_tab, "1", "1")
        n_answers = new_tab.inner_text("#unsaved")
        tab.wait_for_selector("#outdated")
        assert tab.is_hidden("#discard")
        press(tab, "2", "Control+z")
        (path,), _ = save(tab, tmp_path)
        assert rows_of(path) == {str(findings.audit[0]): "0"}
        tab.click("#outdated button")
        tab.wait_for_selector(f"#unsaved:text-is('{n_answers}')")
        assert tab.is_hidden("#outdated")
        assert new_tab.is_hidden("#outdated")


def test_an_answer_that_reached_the_run_is_not_offered_again(tab, show, findings):
    show(findings, "audit")
    press(tab, "0")
    for label in (0, 1):  # The second is a correction that was made in a file.
        gold = np.where(np.arange(120) == findings.audit[0], label, MISSING)
        show(replace(findings, gold=gold), "audit")
        assert tab.is_hidden("#unsaved")


def test_without_storage_the_page_works_and_says_so(tab, show, findings, tmp_path):
    tab.add_init_script("""if (location.href.includes("private.html")) {
        Object.defineProperty(window, "localStorage", { get() { throw new Error("refused"); } });
    }""")
    show(findings, "audit", name="private.html")
    assert tab.is_visible("#no-storage")
    press(tab, "2")
    (path,), _ = save(tab, tmp_path)
    assert answers_in(path, findings.crowd) == {findings.audit[0]: 2}
