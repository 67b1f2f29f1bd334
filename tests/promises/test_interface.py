"""A program written against a release keeps working. released.json only ever gains entries."""

import json
from pathlib import Path

import pytest

from tests.promises import surface

RELEASED = json.loads((Path(__file__).parent / "released.json").read_text())
#: CHANGELOG.md has the upgrade step for each.
CHANGED_DEFAULTS = {("idnt_jax:fit", "ordered"): None}


def positional(arguments):
    return [argument["name"] for argument in arguments if argument["kind"].startswith("POSITIONAL")]


def test_every_released_name_takes_the_arguments_that_it_took():
    now = surface.names()
    assert set(RELEASED["names"]) - set(now) == set()
    for name, before in RELEASED["names"].items():
        assert positional(now[name])[: len(positional(before))] == positional(before), name
        old, new = ({argument["name"]: argument for argument in own} for own in (before, now[name]))
        for key, argument in old.items():
            assert key in new, f"{name}: {key}"
            default = CHANGED_DEFAULTS.get((name, key), argument.get("default"))
            assert new[key].get("default") == default or argument["required"], name
        needed = {key for key in new if new[key]["required"]}
        assert needed <= {key for key in old if old[key]["required"]}, name


def test_every_released_flag_and_choice_is_still_taken():
    now = surface.flags()
    for command, flags in RELEASED["flags"].items():
        for flag, choices in flags.items():
            assert set(choices) <= set(now[command][flag]), f"{command} {flag}"


@pytest.mark.slow
def test_every_released_file_has_its_columns_and_tables_keep_their_order():
    now = surface.outputs()
    for file, columns in RELEASED["outputs"].items():
        if file.endswith(".csv") and "history" not in file:
            assert now[file][: len(columns)] == columns, file
        assert set(columns) <= set(now[file]), file
