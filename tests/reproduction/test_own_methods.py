import pytest

from idnt_jax.errors import InputError
from idnt_jax.reproduction.own_methods import code_of, method_with


def saved(file, text):
    file.parent.mkdir(exist_ok=True)
    file.write_text(text)
    return f"{file}:mine"


@pytest.fixture(autouse=True)
def own_path(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)  # which also undoes what loading adds


@pytest.mark.parametrize("stem", ["method", "random"])
def test_files_of_one_name_each_run_their_own_code(tmp_path, stem):
    text = "def mine(problem, trainer):\n    return {}\n"
    names = [saved(tmp_path / f"v{n}" / f"{stem}.py", text.format(n)) for n in (1, 2)]
    assert [method_with(name, {})(None, None) for name in names] == [1, 2]
    assert code_of(names[0]) != code_of(names[1])


def test_a_partial_function_is_known_by_the_file_that_fills_it_in(tmp_path):
    saved(tmp_path / "shared_losses.py", "def loss(problem, trainer, weight): ...\n")
    text = (
        "import functools, shared_losses\nmine = functools.partial(shared_losses.loss, weight={})\n"
    )
    one, two = (code_of(saved(tmp_path / f"v{n}.py", text.format(n))) for n in (1, 2))
    assert one != two


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.py:mine cannot be imported"):
        code_of(f"{tmp_path}/absent.py:mine")
