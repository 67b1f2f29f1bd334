"""Looking around the page, in headless Chromium."""

import re

import numpy as np
import pytest

from idnt_jax.report import assets

pytestmark = pytest.mark.slow
VIEWS = ("overview", "audit", "decide", "items", "annotators", "classes", "model", "save")


def visit(tab, view):
    tab.click(f'nav a[href="#/{view}"]')
    tab.wait_for_selector(f"#{view}")


def column(tab, place):
    cells = f"#annotators .rows > tbody:visible > tr:first-child > td:nth-child({place})"
    return [text.strip() for text in tab.locator(cells).all_text_contents()]


def found(tab):
    return int(tab.inner_text(".found").split()[0])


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
    tab.click("#items .blind button")
    crowd = marked_up.crowd
    assert found(tab) == np.sum(
        (crowd.annotator == 5) & (crowd.label != marked_up.label[crowd.item])
    )


def test_items_are_searched_filtered_and_decided(tab, show, simulate):
    texts = [f"Crème {'brûlée' if n % 10 else 'fraîche'}" for n in range(300)]
    findings, _ = simulate([0.95, 0.5, 0.5, 0.6], texts=texts)
    listed = ~np.isin(np.arange(300), findings.audit)
    show(findings, "items")
    assert found(tab) == 250
    tab.click("#items .unfold")
    assert tab.locator("#items tbody tr").count() == 100
    tab.select_option("[name=status]", "changed")
    assert found(tab) == np.sum(listed & findings.changed) > 0
    tab.select_option("[name=status]", "accepted")
    tab.select_option("[name=label]", "0")
    tab.fill("[name=words]", "fraiche creme")
    wanted = listed & findings.accepted & (findings.label == 0) & (np.arange(300) % 10 == 0)
    assert found(tab) == wanted.sum() > 0

    name = tab.inner_text("#items tbody a")
    tab.click("#items tbody a")
    assert tab.inner_text("#decide .id") == name
    tab.keyboard.press("2")
    visit(tab, "items")
    assert found(tab) == wanted.sum() - 1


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
