"""A checkpoint of a method whose algorithm has changed since."""

import warnings

import pytest

from idnt_jax.training.checkpoints import Checkpoints
from idnt_jax.training.journal import Journal

STAGES = ["warm-up", "transition", "transition, pruned"]


def resumed(folder, **marks):
    tree = {
        "finished": marks | dict.fromkeys(STAGES[:2], "saved"),
        "unfinished": {STAGES[2]: {"epoch": 1}},
        "history": [{"stage": stage, "epoch": 1} for stage in STAGES],
    }
    Checkpoints(folder).save(tree)
    return Journal(Checkpoints(folder), 0)


def work_left(journal):
    with journal.stage(STAGES[2]) as snapshot:
        epoch = snapshot and snapshot["epoch"]
    results = [journal.remember(stage, lambda: "new") for stage in STAGES[:2]]
    return results, epoch, [row["stage"] for row in journal.history]


@pytest.mark.parametrize("marks", [{}, {"begun before annealing": 1}])
def test_changed_stages_are_done_again_but_only_once(tmp_path, marks):
    journal = resumed(tmp_path, **marks)
    with pytest.warns(UserWarning, match="'transition', 'transition, pruned' is done again"):
        journal.revise(1, "transition")
    assert work_left(journal) == (["saved", "new"], None, ["warm-up"])

    again = Journal(Checkpoints(tmp_path), 0)
    with warnings.catch_warnings(action="error"):
        again.revise(1, "transition")
    assert again.finished["transition"] == "new"


def test_an_unnumbered_checkpoint_of_the_first_revision_loses_nothing(tmp_path):
    journal = resumed(tmp_path, **{"begun before annealing": 0})
    with warnings.catch_warnings(action="error"):
        journal.revise(1, "transition")
    assert work_left(journal) == (["saved", "saved"], 1, STAGES)
