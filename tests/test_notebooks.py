import ast
import json
import os
import sys
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from nbclient import NotebookClient

import idnt_jax

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"


def read(name):
    return nbformat.read(NOTEBOOKS / f"{name}.ipynb", as_version=4)


@pytest.fixture
def execute(tmp_path, monkeypatch):
    """Run a notebook in `tmp_path` with other parameters, then `checks` as one more cell."""
    # A kernel of this interpreter, whichever kernels the user has installed.
    kernel = tmp_path / "jupyter" / "kernels" / "under-test"
    kernel.mkdir(parents=True)
    argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    (kernel / "kernel.json").write_text(json.dumps({"argv": argv, "language": "python"}))
    monkeypatch.setenv("JUPYTER_PATH", os.fspath(tmp_path / "jupyter"))
    monkeypatch.delenv("MPLBACKEND", raising=False)

    def run(name, checks, **parameters):
        notebook = read(name)
        (cell,) = (cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ()))
        for key, value in parameters.items():
            assert f"{key} = " in cell.source
            cell.source += f"\n{key} = {value!r}"
        notebook.cells.append(nbformat.v4.new_code_cell(checks))
        NotebookClient(notebook, kernel_name="under-test", timeout=600).execute(cwd=tmp_path)
        return [output for cell in notebook.cells for output in cell.get("outputs", ())]

    return run


def count_figures(outputs):
    return sum("image/png" in output.get("data", {}) for output in outputs)


@pytest.mark.parametrize("name", sorted(path.stem for path in NOTEBOOKS.glob("*.ipynb")))
def test_notebooks_have_no_outputs_and_use_only_public_names(name):
    code = [cell for cell in read(name).cells if cell.cell_type == "code"]
    assert not any(cell.outputs or cell.execution_count for cell in code)
    lines = [line for cell in code for line in cell.source.splitlines() if not line.startswith("%")]
    source = "\n".join(lines)
    assert "from idnt_jax" not in source
    assert "import idnt_jax." not in source
    used = {
        node.attr
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "idnt_jax"
    }
    assert "fit" in used
    assert used <= set(idnt_jax.__all__)


@pytest.mark.slow
def test_correcting_the_demo_crowd(execute, tmp_path):
    checks = "assert right['label'].mean() > right['vote'].mean() + 0.15"
    assert count_figures(execute("correct_your_crowd", checks, DEMO_ITEMS=500)) == 3
    assert len(pd.read_csv(tmp_path / "runs/my-crowd/labels.csv")) == 500


@pytest.mark.slow
def test_correcting_a_file_of_ones_own(execute, tmp_path):
    rows = [
        (f"photo {item}", f"simulated-{who}", ["cat", "dog"][(item + (item % 7 == who)) % 2])
        for item in range(60)
        for who in range(3)
    ]
    pd.DataFrame(rows, columns=["task", "worker", "answer"]).to_csv(
        tmp_path / "mine.csv", index=False
    )
    execute("correct_your_crowd", "assert truth is None", ANNOTATIONS="mine.csv")
    labels = pd.read_csv(tmp_path / "runs/my-crowd/labels.csv", index_col="item")["label"]
    assert labels[[f"photo {item}" for item in range(60)]].tolist() == ["cat", "dog"] * 30


@pytest.mark.slow
def test_studying_the_transition_model(execute):
    checks = """
sparse, dense = scores["sparse prior"], scores["dense prior"]
assert sparse["transition error"] < scores["confusion matrices"]["transition error"]
assert sparse["weights kept"] < dense["weights kept"]
assert all(len(epochs[name]) == len(results[name].history) > 0 for name in variants)
"""
    assert count_figures(execute("transition_study", checks)) == 2


@pytest.mark.slow
def test_sampling_the_posterior(execute):
    checks = """
assert sensitivity[2] > 5 * sensitivity[:2].max()
assert divergent.mean() < 0.1
assert np.abs(draws["NUTS"].mean(0) - draws["Laplace"].mean(0)).mean() < 0.05
assert 0.4 < np.median(draws["NUTS"].std(0) / draws["Laplace"].std(0)) < 2.5
"""
    assert count_figures(execute("posterior", checks)) == 1


@pytest.mark.slow
def test_composing_the_pure_functions(execute):
    checks = """
assert ((inclusion > 0.5) == (true["scale"] > 0)).all()
assert (curves["accepted and wrong"] < curves["upper bound on accepted and wrong"]).all()
for name in results:
    assert scores[name]["label accuracy"] > scores["given labels"]["label accuracy"] + 0.05
"""
    outputs = execute("pure_functions", checks, N_ITEMS=1500, STEPS=300, N_DIGITS=500)
    assert count_figures(outputs) == 1
