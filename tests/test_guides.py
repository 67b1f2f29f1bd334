"""The commands of the README and the guides, as typed. Those that install are left out."""

import re
import runpy
import shlex
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from idnt_jax import cli
from idnt_jax.commands.common import run_guarded
from idnt_jax.datasets.messages import write_messages

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.S)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    typed = (shlex.split(line, comments=True) for line in lines)
    return [words for words in typed if words[0] == "idnt" or words[1].startswith("experiments/")]


@pytest.fixture
def follow(tmp_path, monkeypatch):
    """Run a page's commands. Those that download or train a network are only parsed."""
    monkeypatch.chdir(tmp_path)

    def run(page):
        for program, *words in commands(page):
            costly = words == ["demo"] or "--texts" in words or program == "python"
            for module in ("cli", "reproduction.script"):
                runner = (lambda *_: 0) if costly else run_guarded
                monkeypatch.setattr(f"idnt_jax.{module}.run_guarded", runner)
            if program == "idnt":
                assert cli.main(words) == 0, words
                continue
            monkeypatch.setattr(sys, "argv", words)
            with pytest.raises(SystemExit, match=r"^0$"):
                runpy.run_path(str(ROOT / words[0]), run_name="__main__")

    return run


@pytest.mark.slow
def test_the_readme(follow):
    follow("README.md")
    exec(*blocks("README.md", "python"), {})
    assert Path("run/labels.csv").read_text() == Path("run-from-python/labels.csv").read_text()


@pytest.mark.slow
def test_the_labelling_guide(follow):
    follow("docs/guide-labelling.md")
    exported = pd.read_csv("labelled.csv", index_col="item")
    known = pd.concat(pd.read_csv(f"sample/{name}.csv") for name in ("audit", "decisions"))
    assert exported.loc[known["item"], "label"].tolist() == known["label"].tolist()
    assert exported["text"].notna().all()
    assert "On 50 audited items" in Path("run/report.html").read_text()
    true = write_messages(1, 600, np.random.default_rng(0))["label"].value_counts(normalize=True)
    billing = pd.read_csv("run/classes.csv", index_col="class").loc["billing"]
    assert 0.05 < billing.share_low < true["billing"] < billing.share_high < 0.3
    recommended = pd.read_csv("with-models/teams.csv").query("recommended")
    assert recommended.policy.tolist() == ["models first, then the others"]
    assert len(pd.read_csv("week2/labels.csv")) == 600
    assert "2, this one" in Path("week2/report.html").read_text()


@pytest.mark.slow
def test_the_research_guide(follow, monkeypatch):
    script, method = blocks("docs/guide-research.md", "python")
    Path("mine.py").write_text(method)
    monkeypatch.setattr(sys, "path", list(sys.path))
    follow("docs/guide-research.md")
    table = pd.read_csv("runs/paper/smoke/table1.csv").query("quantity == 'test_accuracy'")
    assert table.method.tolist() == ["idnt", "mv", "mine:smoothed"]
    assert (table.seeds == 3).all() and (table["mean"] > 50).all()
    assert Path("runs/paper/smoke/table1.md").read_text("utf-8").count("| yes |") == 1
    exec(script, names := {})
    data = names["data"]
    assert names["tau"].shape == (len(data.test_x), 5, 10, 10)
    assert (names["result"].predict(data.test_x)["label"] == data.test_truth).mean() > 0.9


def test_the_sample_replaces_no_file_unasked(tmp_path, capsys):
    (tmp_path / "audit.csv").write_text("mine")
    assert cli.main(["demo", "--sample", str(tmp_path)]) == 1
    assert "audit.csv exists" in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
