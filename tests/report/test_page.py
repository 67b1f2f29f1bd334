import json
import re
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from idnt_jax.crowd import MISSING
from idnt_jax.findings.guarantee import choose_threshold
from idnt_jax.report import assets, listing, page
from idnt_jax.report.facts import plain_words
from idnt_jax.report.rerun import next_commands


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes += attrs

    def handle_data(self, data):
        self.text += data


def data_of(html):
    return json.loads(re.search('type="application/json">(.*?)</script>', html)[1])


@pytest.mark.parametrize(("render", "n_scripts"), [(page.render_page, 2), (page.render_summary, 0)])
def test_markup_stays_text(marked_up, render, n_scripts):
    parsed = Parsed(render(marked_up))
    assert (parsed.tags.count("script"), parsed.tags.count("img")) == (n_scripts, 0)
    assert "onerror" not in dict(parsed.attributes)
    assert all(sentence in parsed.text for sentence in (*plain_words(marked_up), *marked_up.notes))


def test_images_are_embedded_and_nothing_is_linked(findings_of, tmp_path):
    Image.new("RGBA", (900, 300)).save(tmp_path / "clear.png")
    (tmp_path / "broken.png").write_text("not an image")
    images = [tmp_path / name for name in ("clear.png", "broken.png", "absent.png")]
    html = page.render_page(findings_of([[0]] * 3, [[0, 9]] * 3, images=images))
    parsed = Parsed(html)
    assert sum(bool(item["image"]) for item in data_of(html)["items"]) == 1
    addresses = [value for name, value in parsed.attributes if name in ("src", "href")]
    assert all(address.startswith(("#", "data:")) for address in addresses)
    assert not re.search(r"https?:|url\(|@import", html)
    assert str(tmp_path) not in html


@pytest.mark.parametrize(("cap", "value"), [("MAX_ITEMS", 170), ("MAX_CHARACTERS", 10_000)])
def test_a_capped_page_says_so_and_keeps_all_earlier_answers(simulate, monkeypatch, cap, value):
    findings, truth = simulate([0.95, 0.5, 0.5, 0.6] * 3)
    findings = replace(findings, gold=np.where(np.arange(300) < 100, truth, MISSING))
    for name in ("MAX_ANNOTATOR_ROWS", "MAX_CLASSES", "MAX_CLASS_ROWS"):
        monkeypatch.setattr(page, name, 2)
    for name, limit in {cap: value, "MAX_QUEUE": 5, "FIRST_IN_QUEUE": 5}.items():
        monkeypatch.setattr(listing, name, limit)
    html = page.render_page(findings)
    data = data_of(html)
    assert 150 <= len(data["items"]) <= 170
    assert f"holds {len(data['items'])} of the 300 items" in html
    assert f"first 5 of {(~findings.accepted).sum()}; review.csv" in html
    assert all(words in html for words in ("Shown: 2 of 12", "2 of 3 classes", "2 commonest of 3"))
    assert [data["items"][place]["row"] for place in data["audit"]] == findings.audit.tolist()
    assert {item["row"] for item in data["items"]} >= set(range(100))
    assert data["gold"] == [[str(item), truth[item]] for item in range(100)]


def test_a_guarantee_is_drawn_beside_the_estimate(simulate):
    findings, truth = simulate([0.9] * 5, n_items=600)
    right = findings.label == truth
    guarantee = choose_threshold(findings.margin[:200], right[:200], findings.margin, 0.9)
    findings = replace(findings, guarantee=guarantee, threshold=guarantee.threshold)
    text = Parsed(page.render_page(findings)).text
    assert all(words in text for words in (guarantee.sentence, "measured on gold", "target"))


def test_a_long_or_broken_text_still_gives_a_small_utf8_page(findings_of):
    findings = findings_of([[0]], [[0, 9]], texts=["half \ud83d " + "word " * 100_000])
    assert len(page.render_page(findings).encode()) < 100_000


@pytest.mark.filterwarnings("error")
def test_awkward_findings_give_a_whole_page(awkward):
    html = page.render_page(awkward)
    assert html.count("<section") == 10
    assert not re.search(r"\b(nan|inf|None)\b|np\.", html)


def test_every_script_and_style_is_in_the_page():
    folder = Path(assets.__file__).parent
    assert {path.stem for path in folder.glob("scripts/*.js")} == set(assets.SCRIPTS)
    assert {path.stem for path in folder.glob("styles/*.css")} == set(assets.STYLES)


def test_the_next_command_keeps_all_but_the_answers():
    words = ["correct", "my a.csv", "--gol=g 1.csv", "--out", "r", "--gold", "2.csv", "--overwrite"]
    assert next_commands([*words, "--missing=", "--fr", "--dec", "d.csv", "--order", "a,b"]) == {
        "base": "idnt correct 'my a.csv' --missing= --order a,b --out r --overwrite",
        "export": "idnt export r --out labelled.csv",
    }


def test_the_page_says_which_question_to_answer(findings_of):
    findings = findings_of([[0]], [[0, 9]])
    tagged = replace(findings, crowd=replace(findings.crowd, question="topics", tag="<b>sport"))
    assert "Does the tag “<b>sport” apply?" in Parsed(page.render_page(tagged)).text
