import json
import sys

import matplotlib.image
import pandas as pd
import pytest

from idnt_jax.errors import DivergenceError
from idnt_jax.methods.registry import METHODS
from idnt_jax.reproduction import runner
from idnt_jax.reproduction.paper import plan
from idnt_jax.reproduction.paper.command import main
from idnt_jax.reproduction.paper.figures import draw
from idnt_jax.reproduction.paper.published import published

MNIST = ["--datasets", "mnist", "--noise", "high"]


def fabricate(experiment, folder):
    """A finished run whose numbers follow from its seed and its number of annotators."""
    seed, count, modelled = (
        experiment.seed,
        experiment.annotators,
        experiment.method not in ("em", "clean"),
    )
    larger = ("batch_size", 64) in experiment.changes
    metrics = {
        "test_accuracy": 0.9 + seed / 50 - count / 1000 - larger / 10,
        # The larger batch looks worse on the test items, and better on held-out labels.
        "held_out_accuracy": dict(experiment.changes).get("batch_size", 0) / 1000,
        "constant_error_by_annotator": [0.5] * count,
        "label_accuracy": 0.8 + seed / 100,
        "transition_error_by_annotator": [r / 100 + seed / 10 for r in range(count)]
        if modelled
        else None,
    }
    history = "stage,epoch\nfit,1\n"
    if modelled:
        history = (
            "stage,epoch,accepted,accepted_accuracy\nwarm-up,1,,\nround 1,1,0,0\n"
            f"round 2,1,{100 + 20 * seed},0.9\nround 2,2,200,0.95\nfinal,1,,\n"
        )
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "history.csv").write_text(history)
    (folder / "metrics.json").write_text(json.dumps(metrics))
    return metrics


@pytest.fixture
def trained(monkeypatch):
    """The experiments that the command has asked for. Nothing is really trained."""
    asked = []

    def run_experiment(experiment, folder, data_dir):
        asked.append(experiment)
        return fabricate(experiment, folder)

    monkeypatch.setattr(runner, "run_experiment", run_experiment)
    return asked


@pytest.fixture
def reproduce(tmp_path):
    def run(*args, methods=("idnt",), seeds="01", preset="cpu"):
        chosen = ["--methods", *methods, "--seeds", *seeds, "--preset", preset]
        return main([*map(str, args), *chosen, "--out", str(tmp_path / "out")])

    return run


@pytest.fixture
def reports(tmp_path):
    return tmp_path / "out" / "cpu"


def table_folder(path, content="item,annotator,label\n"):
    path.mkdir(parents=True)
    (path / "annotations.csv").write_text(content)
    return path


def test_the_paper_has_a_value_for_every_cell_of_its_tables():
    later = {"idnt-cf", "madl", "annot-mix"}
    for name, cells in {"table1": 16 * 8, "table2": 16 * 3, "table3": 15 * 3}.items():
        runs = plan.runs_for(plan.TARGETS[name], plan.Choices("paper", seeds=[0]))
        assert sum(published(run) is not None for run in runs) == cells
        assert {run.experiment.method for run in runs if not published(run)} <= later


def test_results_share_runs_and_finished_runs_are_skipped(trained, reproduce):
    assert reproduce("table1", "table2", *MNIST) == 0
    assert [experiment.seed for experiment in trained] == [0, 1]
    assert reproduce("table2", *MNIST, seeds="012") == 0
    assert [experiment.seed for experiment in trained] == [0, 1, 2]


def test_every_planned_run_has_its_own_folder_and_clean_is_trained_once():
    batches = plan.batches(plan.TARGETS.values(), plan.Choices("paper", seeds=[0]))
    runs = [run for batch in batches for run in batch]
    assert len({run.folder for run in runs}) == len(runs)
    assert sum(run.experiment.method == "clean" for run in runs) == 5
    assert {run.experiment.method for run in runs} == set(METHODS)


def test_a_table_has_mean_sd_seeds_and_the_papers_values(trained, reproduce, reports):
    assert reproduce("table2", "--noise", "mid", methods=["idnt", "idnt-cf", "em"]) == 0
    page = (reports / "table2.md").read_text("utf-8")
    assert "| `idnt` | 90.50 ± 1.41 (2) | 98.98 ± 0.11 | 80.50 ± 0.71 (2) |" in page
    assert "| `idnt-cf` | 90.50 ± 1.41 (2) | – |" in page
    assert "75.84 ± 0.97 †" in page
    assert "misprint" in page
    assert "Preset cpu. 6 of 6 runs" in page
    table = pd.read_csv(reports / "table2.csv").set_index(["method", "quantity"])
    assert table.loc[("idnt", "test_accuracy"), "sd"] == pytest.approx(2**0.5)
    assert table.loc[("idnt", "test_accuracy"), "paper_mean"] == 98.98
    assert pd.isna(table.loc[("idnt", "label_accuracy"), "paper_mean"])


def test_the_caption_gives_the_baselines_settings(trained, reproduce, reports):
    def page(*flags, **choices):
        assert reproduce("table2", "--noise", "mid", *flags, **choices) == 0
        return (reports / "table2.md").read_text("utf-8")

    assert "authors' settings" not in page(methods=["idnt"])
    assert page(methods=["em"]).endswith("docs/baselines.md lists.\n")


def test_held_out_labels_choose_among_the_settings_of_a_sweep(trained, reproduce, reports):
    for flags in (["batch_size=32,64"], ["batch_size=64", "--set", "batch_size=32"]):
        assert reproduce("table2", *MNIST, "--set", *flags, "--set", "epochs=9") == 0
        page = (reports / "table2.md").read_text("utf-8")
        assert len(trained) == 4 and "| `idnt` | 80.50 ± 1.41 (2) |" in page
        assert "`batch_size=64 epochs=9` | 6.40 | yes |" in page
        assert "`batch_size=32 epochs=9` | 3.20 |  |" in page


def test_an_own_method_alone_gets_its_arguments_and_an_edit_makes_new_runs(
    trained, reproduce, tmp_path, monkeypatch
):
    monkeypatch.setattr(sys, "path", list(sys.path))
    file = tmp_path / "idea.py"
    for text in ("", "", "# edited"):
        file.write_text(f"def mine(problem, trainer, rate=1): ...\n{text}")
        flags = "table2", *MNIST, "--set", "method.rate=2"
        assert reproduce(*flags, methods=[f"{file}:mine", "mv"], seeds="0") == 0
    assert [experiment.changes for experiment in trained] == [(), *[(("method.rate", 2),)] * 2]


@pytest.mark.parametrize(
    ("method", "change", "cause"),
    [
        ("nowhere:mine", "epochs=9", "cannot be imported"),
        ("json:mine", "epochs=9", "no function 'mine'"),
        ("mv", "method.rate=1", "method.rate"),
        ("mv", "epoch=9", "no setting 'epoch'"),
    ],
)
def test_a_mistyped_method_or_setting_trains_nothing(
    method, change, cause, trained, reproduce, capsys
):
    assert reproduce("table2", *MNIST, "--set", change, methods=[method]) == 1
    assert cause in capsys.readouterr().err and not trained


def test_table3_varies_the_schedule_of_idnt_alone(trained, reproduce, reports):
    assert reproduce("table3", "--noise", "high", methods=["idnt", "em"], seeds="0") == 0
    assert len({experiment.threshold_schedule for experiment in trained}) == len(trained) == 15
    assert "| 20 | 200 | 89.50 (1) | 49.44 ± 1.30 |" in (reports / "table3.md").read_text("utf-8")


def test_the_papers_labelme_stands_only_beside_labelme(trained, reproduce, reports, tmp_path):
    labelme, music = (table_folder(tmp_path / name) for name in ("labelme", "music"))
    assert reproduce("table1", "--datasets", labelme, music) == 0
    assert len(trained) == 4
    first, second = (reports / "table1.md").read_text("utf-8").split("## music")
    assert "84.85 ± 0.27" in first
    assert "VGG-16" in first
    assert "Paper" not in second
    assert reproduce("table1", "--datasets", "labelme", "--data-dir", music) == 0
    assert len(trained) == 4
    assert "Paper" not in (reports / "table1.md").read_text("utf-8")


def test_other_tables_under_the_same_name_are_other_runs(trained, reproduce, tmp_path):
    for parent in "ab":
        folder = table_folder(tmp_path / parent / "crowd", parent)
        assert reproduce("table1", "--datasets", folder, seeds="0") == 0
    assert len(trained) == 2


def test_the_one_crowd_of_clean_gives_no_yardstick_to_the_others(trained, reproduce, reports):
    narrowed = "--datasets", "mnist", "--noise", "high", "--annotators", 3
    assert reproduce("transition-error", *narrowed, methods=["idnt", "clean"], seeds="0") == 0
    assert pd.read_csv(reports / "transition-error.csv")["annotator"].tolist() == [1, 2, 3] * 2


def test_figures_and_their_numbers(trained, reproduce, tmp_path):
    results = ["transition-error", "annotators", "accepted"]
    narrowed = [*MNIST, "--annotators", 5, 10, "--train-items", 500]
    assert reproduce(*results, *narrowed, methods=["idnt", "em"]) == 0
    assert len(trained) == 8
    reports = tmp_path / "out" / "cpu-500-items"
    for name in results:
        assert matplotlib.image.imread(reports / f"{name}-mnist.png").std() > 0
        assert "at most 500 training items" in (reports / f"{name}.md").read_text("utf-8")
    assert "no such quantity: `em`" in (reports / "accepted.md").read_text("utf-8")

    errors = pd.read_csv(reports / "transition-error.csv").query("annotators == 5")
    assert errors["mean"].tolist() == pytest.approx([0.05, 0.06, 0.07, 0.08, 0.09] + [0.5] * 5)
    assert errors["method"].tolist()[4:6] == ["idnt", "constant matrices"]
    figure = draw(pd.read_csv(reports / "accepted.csv"), "epoch", "MNIST", "Preset cpu")
    accuracy, number = (axes.lines[0].get_xydata().tolist() for axes in figure.axes)
    assert accuracy == [[3, 90], [4, 95]]
    assert number == [[2, 0], [3, 110], [4, 200]]
    assert "Preset cpu. Mean ± sd of 2 seeds" in figure.get_suptitle()


def test_accepted_labels_line_up_by_the_classifiers_epoch(monkeypatch, reproduce, reports):
    stages = {
        "idnt": ["warm-up,", "warm-up,", "transition,", '"transition, pruned",', "correction,3"],
        "idnt-cf": ["round 1,1", "instance terms,", '"instance terms, pruned",', "round 2,2"],
        "geocrowdnet-f": ["training,", "training,2", "training,3"],
    }

    def run_experiment(experiment, folder, data_dir):
        metrics = fabricate(experiment, folder)
        rows = "".join(f"{row},1\n" for row in stages[experiment.method])
        (folder / "history.csv").write_text(f"stage,accepted,accepted_accuracy\n{rows}")
        return metrics

    monkeypatch.setattr(runner, "run_experiment", run_experiment)
    assert reproduce("accepted", *MNIST, methods=stages, seeds="0") == 0
    points = pd.read_csv(reports / "accepted.csv").query("quantity == 'accepted'")
    epochs = points.groupby("method")["epoch"].agg(list).to_dict()
    assert epochs == {"idnt": [3], "idnt-cf": [1, 2], "geocrowdnet-f": [2, 3]}
    assert points["mean"].tolist() == points["epoch"].tolist()


@pytest.mark.parametrize("error", [DivergenceError("not finite"), RuntimeError("not finite")])
def test_a_failed_run_does_not_lose_the_others(monkeypatch, reproduce, reports, capsys, error):
    def run_experiment(experiment, folder, data_dir):
        if experiment.seed == 0:
            raise error
        return fabricate(experiment, folder)

    monkeypatch.setattr(runner, "run_experiment", run_experiment)
    assert reproduce("table2", *MNIST) == 1
    assert "seed=0: not finite" in capsys.readouterr().err
    page = (reports / "table2.md").read_text("utf-8")
    assert "91.50 (1)" in page
    assert "1 of 2 runs" in page


def test_an_interrupt_stops_everything(monkeypatch, reproduce):
    asked = []

    def run_experiment(experiment, folder, data_dir):
        asked.append(experiment)
        raise KeyboardInterrupt

    monkeypatch.setattr(runner, "run_experiment", run_experiment)
    assert reproduce("table2", *MNIST) == 130
    assert len(asked) == 1


def test_a_dry_run_lists_and_writes_nothing(trained, reproduce, tmp_path, capsys):
    assert reproduce("table2", *MNIST, "--dry-run") == 0
    assert capsys.readouterr().out.count("to do") == 2
    assert not trained
    assert not (tmp_path / "out").exists()


def test_commands_with_other_methods_add_up(trained, reproduce, reports):
    for method in ("idnt", "em"):
        assert reproduce("table2", *MNIST, methods=[method]) == 0
    assert set(pd.read_csv(reports / "table2.csv")["method"]) == {"idnt", "em"}
    assert reproduce("table2", *MNIST, "--report-only", methods=["em", "gce"]) == 0
    assert set(pd.read_csv(reports / "table2.csv")["method"]) == {"em"}
    assert len(trained) == 4


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["table2", "--report-only"], "holds none of these runs"),
        (["table1", "--datasets", "./absent"], "not a folder with an annotations.csv"),
        (["annotators", "--datasets", "labelme"], "leave no run"),
    ],
)
def test_bad_choices_are_explained(trained, reproduce, capsys, args, message):
    assert reproduce(*args) == 1
    assert message in capsys.readouterr().err


@pytest.mark.slow
def test_a_real_run(reproduce, tmp_path):
    small = ["--datasets", "digits", "--noise", "low", "--train-items", 600]
    assert reproduce("table2", "accepted", *small, seeds="0", preset="smoke") == 0
    reports = tmp_path / "out" / "smoke-600-items"
    assert pd.read_csv(reports / "table2.csv")["mean"].min() > 50
    assert pd.read_csv(reports / "accepted.csv")["epoch"].unique().tolist() == list(range(11, 21))
