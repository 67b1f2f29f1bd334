import shutil

import pytest

from idnt_jax.report.page import render_page
from tests.posteriors import *  # noqa: F403

# Without these Chromium itself calls out as it starts.
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def chromium():
    playwright = pytest.importorskip("playwright.sync_api")
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program, args=QUIET)
        yield browser.new_context(has_touch=True).new_page()


@pytest.fixture(scope="module")
def findings(simulate):
    return simulate([0.9, 0.6, 0.6, 0.7], n_items=120)[0]


@pytest.fixture
def tab(chromium):
    """Whatever a test does in it must cause no error, and no request beyond the report."""
    problems = []
    listeners = {
        "request": lambda sent: sent.url.startswith("file:") or problems.append(sent.url),
        "pageerror": lambda error: problems.append(error),
        # A request that the page's own policy blocks shows up here instead.
        "console": lambda message: problems.append(message.text),
    }
    for event, listener in listeners.items():
        chromium.on(event, listener)
    chromium.set_viewport_size({"width": 1100, "height": 800})
    yield chromium
    for event, listener in listeners.items():
        chromium.remove_listener(event, listener)
    assert problems == []


@pytest.fixture
def show(tab, tmp_path):
    """Write the report of some findings and open one of its views."""

    def write_and_open(findings, view, name="report.html", **options):
        (tmp_path / name).write_text(render_page(findings, **options), encoding="utf-8")
        tab.goto("about:blank")  # or else the same address would not load again
        tab.goto(f"{(tmp_path / name).as_uri()}#/{view}")

    return write_and_open
