"""Looking around the page, in headless Chromium."""

import re
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from idnt_jax.crowd import MISSING, Grouping
from idnt_jax.findings.orders import UNEVEN_CLASSES
from idnt_jax.methods.transition.aptitude import Aptitude
from idnt_jax.report import assets, listing, questions
from idnt_jax.report.facts import facts
from idnt_jax.report.verdict import verdict
from tests.report.driving import current, found, open_item, press, visit

pytestmark = pytest.mark.slow
VIEWS = ("overview", "audit", "decide", "items", "annotators", "classes", "model", "save")


def column(tab, place):
    cells = f"#annotators .rows > tbody:visible > tr:first-child > td:nth-child({place})"
    return [text.strip() for text in tab.locator(cells).all_text_contents()]


def test_annotators_sort_and_lead_to_their_answers(tab, show, marked_up):
    show(marked_up, "annotators")
    row = tab.locator("#annotators .rows > tbody", has_text='w5"')
    row.locator("button").click()
    counts = sorted(marked_up.annotator_scores.n_annotations)
    for expected in (counts, counts[::-1]):
        tab.click("#annotators th:nth-child(2)[data-sort]")
        assert [int(text) for text in column(tab, 2)] == expected
    assert row.locator(".matrix").is_visible()
    assert tab.locator("#annotators .matrix:visible").count() == 1
    tab.fill("#annotators input", 'W5"')
    assert len(column(tab, 1)) == 1

    row.get_by_text("only those that differ").click()
    tab.wait_for_selector("#items")
    crowd = marked_up.crowd
    assert found(tab) == np.sum(
        (crowd.annotator == 5) & (crowd.label != marked_up.label[crowd.item])
    )


def test_items_are_searched_filtered_and_decided(tab, show, simulate):
    texts = [f"Crème {'brûlée' if n % 10 else 'fraîche'}" for n in range(300)]
    findings, _ = simulate([0.95, 0.5, 0.5, 0.6], texts=texts)
    show(findings, "items")
    assert found(tab) == 300
    tab.click("#items .unfold")
    assert tab.locator("#items tbody tr").count() == 100
    tab.select_option("[name=status]", "changed")
    assert found(tab) == findings.changed.sum() > 0
    tab.select_option("[name=status]", "accepted")
    tab.select_option("[name=label]", "0")
    tab.fill("[name=words]", "fraiche creme")
    wanted = findings.accepted & (findings.label == 0) & (np.arange(300) % 10 == 0)
    assert found(tab) == wanted.sum() > 0

    name = tab.inner_text("#items tbody a")
    tab.click("#items tbody a")
    tab.wait_for_selector("#item")
    assert current(tab, "item") == name
    press(tab, "2", "Escape")
    tab.wait_for_selector("#items")
    assert "decided" in tab.inner_text("#items tbody tr")
    tab.fill("[name=words]", "fraiche")
    assert found(tab) == wanted.sum() - 1


@pytest.mark.parametrize("way_back", ["link", "history"])
def test_leaving_an_item_returns_to_the_same_search_and_place(tab, show, findings, way_back):
    show(findings, "items?order=row")
    tab.click("#items .unfold")
    link = tab.locator("#items tbody a").nth(70)
    link.scroll_into_view_if_needed()
    place = link.bounding_box()
    link.click()
    tab.wait_for_selector("#item")
    tab.click("#item .headline a") if way_back == "link" else tab.go_back()
    tab.wait_for_selector("#items")
    assert link.bounding_box() == place
    assert tab.evaluate("document.activeElement.textContent") == "70"


def test_an_item_opens_with_all_its_voters_even_if_it_is_gold(tab, show, findings_of):
    show(findings_of([[1] * 30, [0] * 30], np.eye(2), gold=np.array([1, MISSING])), "items")
    open_item(tab, 0)
    tab.reload()
    assert tab.locator("#item .evidence .chip").count() == 30


def test_a_picture_is_enlarged_and_keys_do_not_answer_behind_it(tab, show, findings_of, tmp_path):
    Image.new("RGB", (1500, 1000)).save(tmp_path / "photo.png")
    show(findings_of([[0]], [[0, 1]], images=[tmp_path / "photo.png"]), "audit")
    small = tab.locator("#audit img").bounding_box()
    tab.click("#audit img")
    assert tab.locator("#enlarged img").bounding_box()["height"] > 2 * small["height"]
    assert tab.evaluate("document.querySelector('#enlarged img').naturalWidth") == 768
    press(tab, "1", "Escape")
    assert tab.is_hidden("#enlarged")
    assert tab.is_hidden("#unsaved")


def test_search_says_when_it_saw_only_part_of_a_text(tab, show, findings_of):
    texts = ["short", "hay " * listing.TEXT_LENGTHS[0] + "needle"]
    show(findings_of([[0], [1]], np.eye(2), texts=texts), "items")
    assert tab.inner_text(".found") == "2 items"
    tab.fill("[name=words]", "needle")
    assert "only the beginning of 1 long text" in tab.inner_text(".found")
    open_item(tab, "hay")
    assert "only the beginning" in tab.inner_text("#item .subject")


@pytest.fixture(scope="module")
def audited(findings):
    gold = np.where(np.arange(120) < 30, findings.label, MISSING)
    return replace(findings, gold=gold, accuracy_interval=(0.708, 0.892))


def test_a_question_leads_to_the_list_of_what_is_audited(tab, show, findings, audited, tmp_path):
    runs = {"tone": audited, "topic": findings}
    listed = {
        name: questions.main_facts(facts(run)) | {"folder": name} for name, run in runs.items()
    }
    (tmp_path / "report.html").write_text(questions.render({"questions": listed, "skipped": {}}))
    (tmp_path / "topic").mkdir()
    show(findings, "overview", name="topic/report.html", among_questions=True)
    tab.get_by_text("All questions").click()
    tab.wait_for_url((tmp_path / "report.html").as_uri())
    cells = tab.locator("tbody td:first-of-type").all_inner_texts()
    assert cells == ["70–90% right\n30 audited", "Not audited"]


def test_how_sure_the_run_is_comes_first_and_in_annotators_too(tab, show, findings, audited):
    for run in (findings, audited):
        show(run, "overview")
        assert tab.inner_text("#overview p") == verdict(run, facts(run)).certainty
        visit(tab, "annotators")
        assert ("Not yet audited" in tab.inner_text("#annotators")) == (run is findings)


def test_the_buy_card_cautions_and_advises_against_orders_that_gain_nothing(
    tab, show, findings, findings_of
):
    answers = np.tile([0, 0, MISSING], (60, 1))
    answers[:30] = answers[:30, ::-1]
    show(findings_of(answers, [[9, 0]] * 60, budget=10, notes=(UNEVEN_CLASSES,)), "overview")
    assert "Do not buy" in tab.inner_text("#buy")
    assert UNEVEN_CLASSES in tab.inner_text("#buy")
    assert tab.text_content("#overview").count(UNEVEN_CLASSES) == 1

    generous = replace(findings, budget=120)
    worthwhile = generous.orders.n_worthwhile
    assert (
        generous.orders.gain[:worthwhile].mean() > 0.01 > generous.orders.gain[worthwhile:].mean()
    )
    show(generous, "overview")
    assert f"only the first {worthwhile} orders" in tab.inner_text("#buy")
    show(replace(findings, budget=3), "overview")
    assert tab.locator("#buy .callout").count() == 0


def test_the_same_answers_come_with_their_evidence_and_accuse_nobody(tab, show, findings_of):
    rng = np.random.default_rng(0)
    truth, guesses = rng.integers(3, size=(2, 300))
    honest = np.where(rng.random((300, 6)) < 0.8, truth[:, None], rng.integers(3, size=(300, 6)))
    copy = np.where(np.arange(300) < 280, guesses, MISSING)
    show(findings_of(np.c_[honest, guesses, copy], 9 * np.eye(3)[truth]), "annotators")
    assert "same answer as 7 on 280 of the 280 items" in tab.text_content("#annotators")
    badges = tab.locator("#annotators .badge.warn").all_inner_texts()
    assert sorted(badges) == ["same answers as 6", "same answers as 7"]
    open_item(tab, 0)
    assert "cop" not in tab.inner_text("#item .evidence")


def test_markup_stays_text_and_nothing_scrolls_sideways(tab, show, marked_up):
    show(marked_up, "overview")
    tab.set_viewport_size({"width": 360, "height": 700})
    for view in VIEWS:
        visit(tab, view)
        if view in ("audit", "decide"):
            assert tab.inner_text(f"#{view} .text") == marked_up.texts[0]
            assert tab.locator(f"#{view} .options bdi").all_inner_texts() == list(
                marked_up.crowd.classes
            )
            tab.keyboard.press("3")
        if view == "annotators":
            tab.click("button.open")
        assert tab.evaluate("document.documentElement.scrollWidth") <= 360, view
    open_item(tab, 7)
    assert tab.evaluate("document.documentElement.scrollWidth") <= 360
    assert tab.title() == "Label report: 400 items"
    assert tab.locator("img").count() == 0


def test_the_browser_understands_every_style(tab):
    """The linter checks only the syntax of styles, and a browser drops a misspelt one silently."""
    declarations = re.findall(
        r"^ +([\w-]+):\s([^;{!]+)(?:!important)?;", assets.style(), re.MULTILINE
    )
    unknown = tab.evaluate(
        "all => all.filter((one) => !CSS.supports(...one))", [*map(list, declarations)]
    )
    assert len(declarations) > 100
    assert unknown == []


def test_an_annotator_who_varies_is_shown_with_their_best_and_worst_items(tab, show, findings):
    group = np.arange(120, dtype=np.int32) % 2
    by_group = np.zeros((4, 3))
    by_group[1, :2] = 2, -2
    aptitude = Aptitude(np.zeros((120, 0)), group, np.zeros(4), np.zeros((4, 0)), by_group)
    crowd = replace(
        findings.crowd, by=Grouping("topic", np.array(["<b>law", "maths"], object), group)
    )
    texts = [f"<i>{('law', 'maths')[own]} question" for own in group]
    show(replace(findings, crowd=crowd, aptitude=aptitude, texts=texts), "annotators")
    row = tab.locator("#annotators .rows > tbody", has=tab.locator(".badge", has_text="varies"))
    assert row.locator("button").inner_text() == "1"
    row.locator("button").click()
    best, worst = row.locator(".examples > div").all()
    assert "88% right" in best.inner_text() and "12% right" in worst.inner_text()
    assert best.locator("a").all_inner_texts() == ["<i>law question"] * 3
    assert worst.locator("a").all_inner_texts() == ["<i>maths question"] * 3
    assert "<b>law" in row.locator(".groups").inner_text()
    worst.locator("a").first.click()
    tab.wait_for_selector("#item")
    assert int(current(tab, "item")) not in findings.audit
