"""Files as people save them give the clean file's result."""

import bz2
import datetime
import gzip
import io
import lzma
import pickle
import zipfile

import openpyxl
import pytest

from idnt_jax.errors import InputError
from idnt_jax.readers import limits
from idnt_jax.readers.annotations import read_annotations
from tests.readers.samples import triples

ROWS = [("007", "ann", "café"), ("007", "bob", "tea"), ("7", "ann", "tea"), ("8", "bob", "café")]
TABLES = {
    "long": "item,annotator,label\n" + "".join(",".join(row) + "\n" for row in ROWS),
    "wide": "item,ann,bob\n007,café,tea\n7,tea,\n8,,café\n",
}


def zipped(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


def quoted(separator):
    return each_line(lambda line: separator.join(f'"{cell}"' for cell in line.split(",")))


SAVED_AS = {
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "bars": lambda text: text.replace(",", "|"),
    "sep line": lambda text: "sep=;\r\n" + text.replace(",", ";"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "doubled cr": lambda text: text.replace("\n", "\r\r\n"),
    "no final newline": str.rstrip,
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace(",", "\t").encode("utf-16"),
    "utf-16 without bom": lambda text: text.encode("utf-16-be"),
    "cp1252": lambda text: text.encode("cp1252"),
    "title": lambda text: "Drinks survey\n\n" + text,
    "familiar word as title": lambda text: "Sentiment\n" + text.replace(",", ";"),
    "padded title": lambda text: "Drinks survey,,\n,,\n" + text,
    "details": lambda text: "# Exported, by hand\nDate:,2024-01-02\n" + text,
    "group headings": lambda text: "About,Answers,\n" + text,
    "empty rows": lambda text: "\n" + text.replace("\n", "\n\n", 2) + ",,\n  \n\n",
    "trailing separator": each_line(lambda line: line + ","),
    "empty first column": each_line(lambda line: "," + line),
    "short rows": each_line(lambda line: line.rstrip(",")),
    "one row with spare cells": lambda text: text.replace("tea\n", "tea,,,\n", 1),
    "reversed columns": each_line(lambda line: ",".join(line.split(",")[::-1])),
    "spaces": lambda text: text.replace(",", " , "),
    "quotes": quoted(","),
    "quotes after spaces": quoted(", "),
    "header case": lambda text: text.replace("item", " Item ID").replace("label", "LABEL "),
    "remarks": each_line(lambda line: line + (",Remarks" if "item" in line else ",checked")),
    "joined to itself": lambda text: text + text,
    "code fence": lambda text: f"```csv\n{text}```\n",
    "gzip": lambda text: gzip.compress(text.encode()),
    "bzip2": lambda text: bz2.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode()),
    "zip": lambda text: zipped(inner=text),
}


@pytest.mark.parametrize("layout", TABLES)
@pytest.mark.parametrize("variant", SAVED_AS)
def test_gives_the_clean_result(save, layout, variant):
    assert triples(read_annotations(save(SAVED_AS[variant](TABLES[layout])))) == ROWS


@pytest.mark.parametrize(
    ("variant", "note"),
    [("title", "1 line above"), ("empty rows", "2 empty rows"), ("cp1252", "--encoding")],
)
def test_guesses_and_omissions_are_reported(save, variant, note):
    assert note in read_annotations(save(SAVED_AS[variant](TABLES["long"]))).notes[0]


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1251", ["хорошо", "плохо", "нейтрально"]),
        ("cp932", ["ポジティブ", "ネガティブ", "どちらでもない"]),
        ("mac_roman", ["café", "thé", "eau"]),
    ],
)
def test_other_code_pages_are_guessed_with_a_note_or_read_with_the_flag(save, encoding, words):
    text = "item,annotator,label\n" + "".join(f"{n},w,{words[n % 3]}\n" for n in range(30))
    path = save(text.encode(encoding))
    assert read_annotations(path, encoding=encoding).classes.tolist() == sorted(words)
    try:
        message = read_annotations(path).notes[0]
    except InputError as error:
        message = str(error)
    assert "--encoding" in message
    if encoding != "mac_roman":
        assert read_annotations(path).classes.tolist() == sorted(words)
    with pytest.raises(InputError, match="line 2: this is not utf-8"):
        read_annotations(save(text.encode(encoding)), encoding="utf-8")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le"])
def test_western_accents_are_not_taken_for_another_script(save, encoding):
    words = ["São", "ação", "não"]
    text = "item,annotator,label\n" + "".join(f"{n},w,{words[n % 3]}\n" for n in range(30))
    assert set(read_annotations(save(text.encode(encoding))).classes) == set(words)


def test_a_file_of_mixed_encodings_gets_the_note(save):
    path = save(TABLES["long"].encode().replace("é".encode(), b"\xe9", 1))
    assert "read as cp1252" in read_annotations(path).notes[0]


@pytest.mark.parametrize("label", ["£5", "猫", "¯\\_(ツ)_/¯"])
def test_valid_utf8_is_never_guessed_at(save, label):
    crowd = read_annotations(save(f"item,annotator,label\na,w,{label}\n"))
    assert (crowd.classes.tolist(), crowd.notes) == ([label], ())


def test_an_unknown_separator_is_refused_with_the_flag(save):
    with pytest.raises(InputError, match="--separator"):
        read_annotations(save(TABLES["long"].replace(",", "~")))


def test_separators_within_cells_do_not_mislead(save):
    rows = "".join(f"a;{n}|b,w,x\n" for n in range(30))
    assert read_annotations(save("item,annotator,label\n" + rows)).items[0] == "a;0|b"


def test_a_long_row_far_down_is_refused_by_number(save):
    rows = "".join(f"{n},w,x\n" for n in range(500))
    with pytest.raises(InputError, match="row 502 has 4 cells"):
        read_annotations(save(f"item,annotator,label\n{rows}a,w,x,y\n"))


def test_a_date_in_a_workbook_has_no_time_of_day(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "book.xlsx"
    for row in (["item", "annotator", "label"], [datetime.date(2020, 1, 1), "w", True]):
        book.active.append(row)
    book.save(path)
    assert triples(read_annotations(path)) == [("2020-01-01", "w", "true")]


def test_long_ids_in_json_keep_every_digit_beside_gaps(save):
    rows = [{"item": 2**53 + 1, "worker": {"id": 1}, "label": "x"}, {"worker": {"id": 2}}]
    assert triples(read_annotations(save(rows))) == [(str(2**53 + 1), "1", "x")]


def test_r_writes_spaces_and_row_names_without_a_heading(save):
    lines = [f'"{n + 1}" "{item}" "{who}" "{label}"\n' for n, (item, who, label) in enumerate(ROWS)]
    assert triples(read_annotations(save('"item" "annotator" "label"\n' + "".join(lines)))) == ROWS


def test_a_separator_can_be_given(save):
    assert triples(read_annotations(save(TABLES["long"].replace(",", "~")), separator="~")) == ROWS


def test_quotes_in_unquoted_tab_separated_text_swallow_nothing(save):
    path = save('item\tannotator\tlabel\n"so it begins\tw\tx\nand "ends"\tw\ty\n')
    assert read_annotations(path).items.tolist() == ['"so it begins', 'and "ends"']


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TABLES["long"] + "9,ann,tea, green\n", "row 6 has 4 cells"),
        (TABLES["long"].replace("bob,tea", 'bob,"tea'), "line 3: a quote opens"),
        (TABLES["long"] + '"9" b,ann,"tea\n9,bob,tea\n', "line 6: a quote opens"),
        (gzip.compress(TABLES["long"].encode())[:-12], "damaged"),
        (zipped(a="x", b="y"), "holds no tables"),
        (zipped(**{"xl/workbook.xml": "broken"}), "cannot be read as a workbook"),
        (b"PAR1\0\0 cut short", "damaged"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\1\0", "not text"),
        (pickle.dumps(ROWS), "pickle"),
        ("<!DOCTYPE html><p>Please log in", "not a table"),
        ('{"item": 1}\n{"item": 2,\n', "line 2.*not valid JSON"),
        ('{"item": 1}\n[1]\n', "row 2: expected a JSON object"),
        ("[" * 100_000, "nests too deep"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_damaged_files_are_refused_with_the_cause(save, content, message):
    with pytest.raises(InputError, match=rf"file\.csv.*{message}"):
        read_annotations(save(content))


def test_brackets_inside_json_strings_are_not_nesting(save):
    item = '\\"' + "[" * 200
    crowd = read_annotations(save([{"item": item, "annotator": 1, "label": ["x"]}]))
    assert triples(crowd) == [(item, "1", "x")]


def test_the_size_limit_applies_after_decompression(save, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 1000)
    with pytest.raises(InputError, match="the limit is 1,000"):
        read_annotations(save(gzip.compress(TABLES["long"].encode() * 100)))


def test_a_workbook_with_notes_a_title_and_merged_cells(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "book.xlsx"
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Round 1")
    for row in (["Survey"], [], ["Item", "Rater", "Label"], [7, "a", 1.0], [None, "b", "1"]):
        sheet.append([None, *row])
    sheet.merge_cells("B4:B5")
    book.save(path)
    expected = [("7", "a", "1"), ("7", "b", "1")]
    assert triples(read_annotations(path)) == expected

    book.copy_worksheet(sheet)
    book.save(path)
    with pytest.raises(InputError, match=r"several sheets.*--sheet"):
        read_annotations(path)
    assert triples(read_annotations(path, sheet="round 1")) == expected

    sheet["ZZ1000000"] = "stray"
    book.save(path)
    with pytest.raises(InputError, match="stray cells out to ZZ1000000"):
        read_annotations(path)
