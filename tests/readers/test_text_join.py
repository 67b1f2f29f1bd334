import pandas as pd
import pytest

from idnt_jax.errors import InputError
from idnt_jax.readers.annotations import read_annotations
from idnt_jax.readers.items.text_join import join_texts

SENTENCES = ["a fine film", "not for me"]


def export(path, items):
    table = {"INPUT:review": items, "OUTPUT:mood": ["good", "bad"], "ASSIGNMENT:worker_id": "w"}
    pd.DataFrame(table).to_csv(path, sep="\t", index=False)
    return read_annotations(path)


def test_an_export_identified_by_its_text_is_its_own_source(tmp_path):
    crowd = export(tmp_path / "e.tsv", SENTENCES)
    assert join_texts(crowd, tmp_path / "e.tsv")[1] == SENTENCES


def test_ids_that_are_no_sentences_are_not_taken_for_texts(tmp_path):
    with pytest.raises(InputError, match="which column"):
        join_texts(export(tmp_path / "e.tsv", ["r1", "r2"]), tmp_path / "e.tsv")


def test_a_list_of_the_same_texts_joins_by_text_and_adds_the_rest(tmp_path):
    crowd, texts = join_texts(export(tmp_path / "e.tsv", SENTENCES), ["new one", *SENTENCES[::-1]])
    assert texts == crowd.items.tolist() == [*SENTENCES, "new one"]


@pytest.mark.parametrize(
    ("files", "source", "expected"),
    [
        (
            {"t.csv": "item,text\nr1,un café\nr2,deux\nr1,un café\n"},
            "t.csv",
            ["read as cp1252", "1 repeated row"],
        ),
        ({"t.txt": "un café\ndeux\n"}, "t.txt", ["read as cp1252", "has no ids"]),
        (
            {"t/r1.txt": "un café", "t/r2.txt": "deux thés", "t/r3.doc": "trois"},
            "t",
            ["read as cp1252", "2 files", "'r3.doc'"],
        ),
    ],
)
def test_omissions_and_guesses_reach_the_notes(tmp_path, save, files, source, expected):
    for name, content in files.items():
        save(content.encode("cp1252"), name)
    crowd, texts = join_texts(export(tmp_path / "e.tsv", ["r1", "r2"]), tmp_path / source)
    assert texts[0] == "un café"
    assert all(part in note for part, note in zip(expected, crowd.notes, strict=True))
