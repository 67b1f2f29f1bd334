import argparse

import pytest

from idnt_jax.commands import inspect
from idnt_jax.errors import InputError
from idnt_jax.readers.annotations import read_annotations
from tests.readers.samples import WRITERS, long_frame, random_rows, triples


def run(*arguments):
    parser = argparse.ArgumentParser()
    inspect.add_arguments(parser)
    inspect.run(parser.parse_args(list(map(str, arguments))))


def test_it_shows_counts_balance_agreement_and_notes(tmp_path, capsys):
    (tmp_path / "a.csv").write_text("item,u,v\na,x,X\nb,y,y\nc,x,-1\n")
    run(tmp_path / "a.csv", "--missing", "-1")
    shown = " ".join(capsys.readouterr().out.split())
    assert shown.startswith("5 annotations of 3 items by 2 annotators, in 2 classes")
    for part in ("per item min 1, median 2", "alpha 1.000", "x 3 60.0%", "Merged 'X' into 'x'"):
        assert part in shown


def test_the_long_table_reads_back(tmp_path):
    rows = random_rows(4)
    WRITERS["label-studio"](tmp_path / "a.json", rows)
    run(tmp_path / "a.json", "--out", tmp_path / "new/long.csv")
    assert "'=high" in (tmp_path / "new/long.csv").read_text(encoding="utf-8")
    assert triples(read_annotations(tmp_path / "new")) == sorted(rows)


def test_out_may_not_be_the_input_or_a_folder(tmp_path):
    WRITERS["wide-csv"](tmp_path / "a.csv", random_rows(0))
    with pytest.raises(InputError, match="is an input"):
        run(tmp_path / "a.csv", "--out", tmp_path / "a.csv")
    with pytest.raises(InputError, match="is a folder"):
        run(tmp_path / "a.csv", "--out", tmp_path)


def test_a_single_class_is_shown_without_its_terminal_codes():
    shown = inspect.describe(read_annotations(long_frame([("a", "w", "\x1b[31mred")])))
    assert "in 1 class" in shown and "no item has two labels" in shown
    assert "\x1b" not in shown


def test_a_long_list_of_classes_keeps_both_ends():
    rows = [(f"{n}-{copy}", "w", f"c{n}") for n in range(30) for copy in range(n + 1)]
    shown = inspect.describe(read_annotations(long_frame(rows))).split()
    assert "c29" in shown and "c0" in shown and "c10" not in shown


def test_out_replaces_nothing_unasked_and_never_an_input(tmp_path):
    (folder := tmp_path / "d").mkdir()
    WRITERS["wide-csv"](folder / "export.csv", random_rows(0))
    (gold := tmp_path / "gold.csv").write_text("item,annotator,label\n1,me,cat\n")
    before = {path: path.read_bytes() for path in (gold, folder / "export.csv")}
    for flags in ([gold], [folder / "export.csv"], [folder / "export.csv", "--overwrite"]):
        with pytest.raises(InputError):
            run(folder, "--out", *flags)
    assert {path: path.read_bytes() for path in before} == before
    run(folder, "--out", gold, "--overwrite")
    run(folder, "--out", gold)  # which changes nothing
    assert triples(read_annotations(gold)) == triples(read_annotations(folder))
