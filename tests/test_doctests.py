"""Every public name has an example, which runs after the one in the package's docstring."""

import doctest
import inspect

import numpy as np
import pytest

import idnt_jax

METHODS = [name for name, x in vars(idnt_jax.Result).items() if inspect.isfunction(x)]
PUBLIC = {name: getattr(idnt_jax, name) for name in idnt_jax.__all__} | {
    f"Result.{name}": getattr(idnt_jax.Result, name) for name in METHODS if name[0] != "_"
}


def run_examples(name, text, names):
    """Return the names that the examples leave."""
    test, report = doctest.DocTestParser().get_doctest(text, names, name, None, 0), []
    assert test.examples, f"{name} has no example"
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
    with np.printoptions(precision=4):
        outcome = runner.run(test, out=report.append, clear_globs=False)
    assert not outcome.failed, "".join(report)
    return test.globs


@pytest.fixture(scope="module")
def shared():
    return run_examples("idnt_jax", idnt_jax.__doc__, {"__name__": __name__})


@pytest.mark.parametrize("name", PUBLIC)
def test_its_example_runs(name, shared, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_examples(name, PUBLIC[name].__doc__, shared)
