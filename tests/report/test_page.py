import re
from dataclasses import replace
from html.parser import HTMLParser

import pytest
from PIL import Image

from idnt_jax.findings.guarantee import choose_threshold
from idnt_jax.report import page
from idnt_jax.report.facts import plain_words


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


@pytest.mark.parametrize(("render", "n_scripts"), [(page.render_page, 1), (page.render_summary, 0)])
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
    assert parsed.tags.count("img") == 1
    addresses = [value for name, value in parsed.attributes if name in ("src", "href")]
    assert all(address.startswith(("#", "data:")) for address in addresses)
    assert not re.search(r"https?:|url\(|@import", html)
    assert str(tmp_path) not in html


def test_capped_tables_say_so(simulate, monkeypatch):
    findings, _ = simulate([0.95, 0.5, 0.5, 0.6] * 3)
    for cap in ("MAX_REVIEW_ROWS", "MAX_CHANGED_ROWS", "MAX_ANNOTATOR_ROWS", "MAX_CLASSES"):
        monkeypatch.setattr(page, cap, 2)
    html = page.render_page(findings)
    assert f"first 2 of the {(~findings.accepted).sum()} that are not accepted" in html
    assert f"first 2 of {findings.changed.sum()}; labels.csv" in html
    assert "Shown: 2 of 12" in html
    assert "2 of 3 classes" in html
    assert html.count('class="item"') == 4


def test_a_guarantee_is_drawn_beside_the_estimate(simulate):
    findings, truth = simulate([0.9] * 5, n_items=600)
    right = findings.label == truth
    guarantee = choose_threshold(findings.margin[:200], right[:200], findings.margin, 0.9)
    findings = replace(findings, guarantee=guarantee, threshold=guarantee.threshold)
    text = Parsed(page.render_page(findings)).text
    assert all(words in text for words in (guarantee.sentence, "measured on gold", "target"))


def test_a_long_or_broken_text_still_gives_a_small_utf8_page(findings_of):
    findings = findings_of([[0]], [[0, 9]], texts=["half \ud83d " + "word " * 100_000])
    assert len(page.render_page(findings).encode()) < 50_000


@pytest.mark.filterwarnings("error")
def test_awkward_findings_give_a_whole_page(awkward):
    html = page.render_page(awkward)
    assert html.count("<section") == 7
    assert not re.search(r"\b(nan|inf|None)\b|np\.", html)
