"""No slip of the hand gives a label that nobody chose. The page's clock stands still here."""

import pytest
from PIL import Image

from tests.report.driving import current, press, rows_of, save

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", autouse=True)
def stopped_clock(chromium):
    chromium.clock.install(time=0)
    chromium.clock.pause_at(3600)


@pytest.fixture(scope="module")
def many(simulate, renamed):
    findings = simulate([0.6] * 3, n_items=120, n_classes=12)[0]
    return renamed(findings, classes=[f"kind {letter}" for letter in "abcdefghijkl"])


def middle(tab, selector):
    box = tab.locator(selector).first.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


@pytest.mark.parametrize("pointer", ["mouse", "finger"])
def test_a_double_click_or_tap_answers_one_item(tab, show, findings, many, pointer):
    hit = tab.mouse.click if pointer == "mouse" else tab.touchscreen.tap
    for name, run in {"few.html": findings, "many.html": many}.items():
        show(run, "audit", name=name)
        for n_chosen in (1, 2):
            tab.clock.run_for(600)
            place = middle(tab, "#audit .options > *")
            hit(*place)
            tab.clock.run_for(300)
            hit(*place)
            assert tab.inner_text("#unsaved") == str(n_chosen)


def test_a_double_click_that_opens_a_desk_answers_nothing(tab, show, findings):
    show(findings, "overview")
    tab.click(".next a")
    tab.wait_for_selector("#audit")
    tab.mouse.click(*middle(tab, "#audit .options > *"))
    assert tab.is_hidden("#unsaved")


def test_a_double_click_that_closes_a_picture_answers_nothing(tab, show, findings_of, tmp_path):
    Image.new("RGB", (90, 60)).save(tmp_path / "photo.png")
    show(findings_of([[0]], [[0, 1]], images=[tmp_path / "photo.png"]), "audit")
    place = middle(tab, "#audit .options > *")
    tab.click("#audit img")
    tab.clock.run_for(600)
    tab.mouse.dblclick(*place)
    assert tab.is_hidden("#enlarged")
    assert tab.is_hidden("#unsaved")


def test_typing_finds_a_class_wherever_the_focus_is(tab, show, many, tmp_path):
    show(many, "decide")
    item = current(tab, "decide")
    other = many.crowd.classes[many.label[int(item)] - 1]
    tab.click("#decide .subject")
    press(tab, *other, "Enter", "Enter")
    (path,), _ = save(tab, tmp_path)
    assert rows_of(path) == {item: other}


@pytest.mark.parametrize("link", ["#items tbody a", 'nav a[href="#/decide"]'])
def test_enter_opens_an_item_and_never_answers_it(tab, show, findings, many, link):
    for run in (findings, many):
        show(run, "items")
        tab.press(link, "Enter")
        tab.wait_for_selector(".desk:visible .evidence table")
        press(tab, "Enter")
        assert tab.is_hidden("#unsaved")
