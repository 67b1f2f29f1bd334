import json
import shutil
from pathlib import Path

import matplotlib.image
import pytest

from idnt_jax.reproduction import runner
from idnt_jax.reproduction.paper import plan
from idnt_jax.reproduction.paper.command import main
from idnt_jax.reproduction.paper.page import Page
from tests.reproduction.test_reproduce import fabricate

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture
def page(tmp_path):
    return tmp_path / "notes.md"


@pytest.fixture
def reproduce(tmp_path, page, monkeypatch):
    """Each command has a new --out, as on another machine. `em` scores a point more than others."""

    def run_experiment(experiment, folder, data_dir):
        metrics = fabricate(experiment, folder)
        if experiment.method == "em":
            file = folder / "metrics.json"
            file.write_text(file.read_text().replace(str(metrics["test_accuracy"]), "0.905"))
        return metrics

    monkeypatch.setattr(runner, "run_experiment", run_experiment)

    def run(line):
        shutil.rmtree(tmp_path / "out", ignore_errors=True)
        fixed = ["--preset", "cpu", "--out", str(tmp_path / "out"), "--page", str(page)]
        return main([*line.split(), *fixed])

    return run


def marked(*parts):
    return "Before.\n" + "".join(f"<!-- {part} -->\nold\n<!-- end -->\nMine.\n" for part in parts)


def test_commands_add_up_to_a_table_without_gaps(page, reproduce):
    page.write_text(marked("table2 cpu mnist", "table2 paper mnist"))
    assert reproduce("table2 --methods idnt em --noise mid --seeds 0") == 0
    assert reproduce("table2 --methods idnt --noise low --seeds 0 1") == 0
    text = page.read_text("utf-8")
    assert "| MNIST, low | `idnt` | 90.50±1.41 (99.13) / 80.50±0.71 |" in text
    assert "| MNIST, mid | `em` | 90.50 (75.84†) / 80.00 |" in text
    assert "Ahead of `idnt` on MNIST, mid: `em`.\n" in text
    assert text.startswith("Before.\n") and text.count("Mine.") == 2 and "old" not in text
    assert text.count("have not been made") == 1

    assert reproduce("table2 --methods em --noise low --seeds 0") == 0
    assert "| Method | MNIST, low | MNIST, mid |" in page.read_text("utf-8")


def test_other_crowds_subsets_and_settings_stay_out_of_a_table(page, reproduce):
    page.write_text(marked("table2 cpu mnist high", "settings cpu mnist", "annotators cpu mnist"))
    for flags in ("--annotators 5 30", "--train-items 99", "--set batch_size=64", "--noise low"):
        usual = "--datasets mnist --methods idnt --seeds 0 --noise high --annotators 5"
        assert reproduce(f"annotators {usual} {flags}") == 0
    table, settings, figure = page.read_text("utf-8").split("Mine.")[:3]
    assert "| `idnt` | 89.50 (98.80) / 80.00 |\n\n<!-- end" in table
    assert "| `idnt` | 0.020 | 0.500 | 89.50 | 80.00 |" in settings and "low" not in settings
    assert "| `idnt batch_size=64` | 0.020 | 0.500 | 79.50 | 80.00 |" in settings
    assert "(figures/annotators-mnist.png)" in figure
    assert matplotlib.image.imread(page.parent / "figures/annotators-mnist.png").std() > 0


def test_tiny_settings_stay_apart(page, reproduce):
    page.write_text(marked("settings cpu mnist"))
    sweep = "--set optimizer.weight_decay=1e-6,3e-6"
    assert reproduce(f"table2 --methods idnt --noise low --seeds 0 {sweep}") == 0
    assert all(f"weight_decay={n}e-06`" in page.read_text("utf-8") for n in (1, 3))


def test_an_own_method_has_its_chosen_arguments_and_only_its_present_code(
    page, reproduce, monkeypatch
):
    def run_experiment(experiment, folder, data_dir):
        weight = dict(experiment.changes)["method.weight"]
        metrics = fabricate(experiment, folder)
        metrics |= {"test_accuracy": 1 - weight / 10, "held_out_accuracy": weight / 10}
        (folder / "metrics.json").write_text(json.dumps(metrics))
        return metrics

    monkeypatch.setattr(runner, "run_experiment", run_experiment)
    monkeypatch.chdir(page.parent)
    monkeypatch.syspath_prepend(page.parent)
    Path("idea.py").write_text("def mine(problem, trainer, weight=0): ...\n")
    page.write_text(marked("table2 cpu mnist"))
    command = "table2 --methods idea.py:mine --noise low --set method.weight=1,2 --seeds"
    assert reproduce(f"{command} 0 1") == 0
    assert "| `idea.py:mine` | 80.00±0.00 / 80.50±0.71 |" in page.read_text("utf-8")

    monkeypatch.setattr(plan, "code_of", lambda name: "edited")
    assert reproduce(f"{command} 0") == 0
    assert "| `idea.py:mine` | 80.00 / 80.00 |" in page.read_text("utf-8")


def test_a_mistake_in_the_page_or_its_record_comes_before_training(page, reproduce, capsys):
    page.write_text("<!-- table2 cpu mnist -->\nText that has no end mark.\n<!-- other -->")
    assert reproduce("table2 --seeds 0") == 1
    assert "no page with a part" in capsys.readouterr().err
    page.write_text(marked("table2 cpu mnist"))
    page.with_suffix(".jsonl").write_text("{}\n")
    assert reproduce("table2 --seeds 0") == 1
    assert "line 1, is damaged" in capsys.readouterr().err
    assert not (page.parent / "out").exists()


def test_the_manuals_results_are_those_of_its_record(tmp_path):
    for name in ("results.md", "results.jsonl"):
        shutil.copy(DOCS / name, tmp_path)
    Page(tmp_path / "results.md").write()
    assert (tmp_path / "results.md").read_text("utf-8") == (DOCS / "results.md").read_text("utf-8")
    assert all((DOCS / "figures" / own.name).exists() for own in tmp_path.glob("figures/*"))
