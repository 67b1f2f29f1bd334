"""A user's own columns come out of an export as they went in."""

import csv
import io
import json
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

import idnt_jax
from idnt_jax.cli import main
from idnt_jax.run.items import ItemSource

N = 6
#: Two annotators who never agree, so that every item becomes a task.
VOTES = [(n, who, "ab"[(n + k) % 2]) for n in range(N) for k, who in enumerate(("kim", "lee"))]
OURS = ("label", "confidence", "accepted", "idnt_item")
TEXTS = {
    "spaced": ["  two, before", " one", "after  ", " ", "a\r\nb", 'say, "no"\n'],
    "excel": ["_x0041_", "_x005F_x0041_", "bell\x07", "猫", "1+1", "#N/A"],
    "lookalike": ['{"a": 1}', '{"b":[1,2]}', "{plain", "null", "true", ""],
}
SPELLINGS = {
    "long": ["12345678901234567890123", "9007199254740993", "1", "2", "3", "4"],
    "digits": ["0.12345678901234567", "123456789.123456789", "1.5", "2.5", "3.5", "4.5"],
    "codes": ["1e5", "007", "1.10", "-0", "+3", "4"],
}
NUMBERS = {"mixed": ["1", "2.0", "0.30000000000000004", "", "-4", "5.5"], "year": ["2020"] * N}
#: As text, since Python would round some of the numbers.
DATA = [
    f'{{"id": {n}, "text": " no. {n}", "zip": "1234{n}", "none": null, "empty": "", {rest}}}'
    for n, rest in enumerate(
        (
            '"meta": {"a": {"b": 1}, "c": null}, "a.b": 1, "a": {"b": "2"}, "n": 1e5',
            '"meta": {"a": {}}, "a.b": true, "n": 0.1234567890123456789012, "list": []',
            '"meta": {}, "n": 12345678901234567890123, "list": [{"who": "x", "n": 1.10}]',
            '"meta": null, "n": 2, "list": "[\\"text\\"]", "big": 9007199254740993',
            '"meta": "plain", "n": 2.0, "list": [1, "1", null], "cut": "half \\ud83d"',
            '"meta": {"x.y": [9007199254740993]}, "n": null, " padded ": false',
        )
    )
]


def parsed(text):
    """Each number with its type and spelling, so that 1, 1.0, true and "1" all differ."""
    return json.loads(text, parse_int=lambda s: ("number", s), parse_float=lambda s: ("number", s))


def own(row, *also):
    return {key: cell for key, cell in row.items() if key not in (*OURS, *also)}


class Exports:
    def __init__(self, folder, source, texts=None, **flags):
        self.folder = folder
        if isinstance(source, str):
            (folder / "in").write_text(source, "utf-8", newline="")
            source = folder / "in"
        result = idnt_jax.fit(idnt_jax.read_annotations(source, **flags), texts=texts, method="mv")
        result.save(folder / "run")

    def write(self, ending):
        path = self.folder / f"out.{ending}"
        if not path.exists():
            assert main(["export", str(self.folder / "run"), "--out", str(path)]) == 0
        return path

    def csv(self):
        return pd.read_csv(self.write("csv"), dtype=str, keep_default_na=False).to_dict("list")

    def excel(self):
        table = pd.read_excel(self.write("xlsx"), engine="calamine", dtype=object, na_filter=False)
        return table.to_dict("list")

    def parquet(self):
        return parquet.read_table(self.write("parquet"))

    def lines(self):
        return list(map(parsed, self.write("jsonl").read_text("utf-8").splitlines()))

    def tasks(self):
        tasks = [task["data"] for task in parsed(self.write("json").read_text("utf-8"))]
        return sorted(tasks, key=lambda task: task["idnt_item"])


def rows_with(columns):
    return [
        {"item": f"i{n}", "annotator": who, "label": label} | {k: v[n] for k, v in columns.items()}
        for n, who, label in VOTES
    ]


def as_csv(rows):
    writer = csv.DictWriter(file := io.StringIO(), list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    return file.getvalue()


def column(rows, name):
    return [row[name] for row in rows]


@pytest.mark.parametrize("layout", ["long", "wide"])
def test_the_cells_of_a_csv_file(tmp_path, layout):
    given = TEXTS | SPELLINGS | NUMBERS | {"unfilled": [""] * N}
    rows, flags = rows_with(given), {}
    if layout == "wide":
        rows = [
            own(kim, "annotator") | {"kim": kim["label"], "lee": lee["label"]}
            for kim, lee in zip(rows[::2], rows[1::2], strict=True)
        ]
        flags = {"format": "wide", "annotator": "kim,lee"}
    out = Exports(tmp_path, as_csv(rows), **flags)
    assert own(out.csv(), "item") == given
    assert {name: column(out.tasks(), name) for name in given} == given
    sheet, table, lines = out.excel(), out.parquet().to_pydict(), out.lines()
    for name, cells in (TEXTS | SPELLINGS).items():
        assert sheet[name] == table[name] == column(lines, name) == cells
    assert column(lines, "mixed") == [("number", s) if s else None for s in NUMBERS["mixed"]]
    assert sheet["mixed"] == [1, 2, 0.1 + 0.2, "", -4, 5.5]
    assert table["mixed"] == [1, 2, 0.1 + 0.2, None, -4, 5.5] and table["year"] == [2020] * N


def label_studio(data):
    def task(n):
        annotations = [
            {
                "completed_by": who,
                "result": [{"from_name": "kind", "type": "choices", "value": {"choices": [label]}}],
            }
            for item, who, label in VOTES
            if item == n
        ]
        return f'{{"id": {n}, "data": {data[n]}, "annotations": {json.dumps(annotations)}}}'

    return f"[{', '.join(map(task, range(N)))}]"


def json_lines(more):
    return "\n".join(f"{DATA[n][:-1]}, {json.dumps(more(*vote))[1:]}" for n, *vote in VOTES)


JSON_FILES = {
    "label-studio": label_studio(DATA),
    "long": json_lines(lambda who, label: {"annotator": who, "label": label}),
    "prodigy": json_lines(lambda w, x: {"answer": "accept", "accept": [x], "_annotator_id": w}),
    "wide": "\n".join(f'{own[:-1]}, "votes": {{"kim": "a", "lee": "b"}}}}' for own in DATA),
    "argilla": "\n".join(
        f'{{"id": {n}, "_server_id": "s{n}", "metadata": {{}}, "suggestions": {{}}, '
        f'"fields": {{{own.partition(", ")[2]}, "responses": {{"kind": '
        '[{"user_id": "kim", "value": "a"}, {"user_id": "lee", "value": "b"}]}}'
        for n, own in enumerate(DATA)
    ),
}


@pytest.mark.parametrize("layout", JSON_FILES)
def test_json_keeps_its_nesting_types_and_empty_keys(tmp_path, layout):
    flags = {"item": "id"} if layout == "label-studio" else {}
    flags = {"format": "wide", "annotator": "votes.kim,votes.lee"} if layout == "wide" else flags
    out, given = Exports(tmp_path, JSON_FILES[layout], **flags), list(map(parsed, DATA))
    assert [own(task) for task in out.tasks()] == given
    assert [own(line, "item") for line in out.lines()] == given
    spelt = ["1e5", "0.1234567890123456789012", "12345678901234567890123", "2", "2.0", ""]
    flat, table = out.csv(), out.parquet().to_pydict()
    assert flat["n"] == spelt and flat["meta.a.b"][0] == "1"
    assert flat["list"][2] == '[{"who": "x", "n": 1.10}]'
    assert out.excel()["n"] == [100_000, *spelt[1:3], 2, 2, ""]
    assert table["n"] == [*spelt[:5], None] and table["big"][3] == 9007199254740993
    assert table["a"][0] == {"b": "2"} and table["zip"][0] == "12340"
    assert table["id"] == list(range(N))


def test_a_nested_field_about_an_annotation_stays_out(tmp_path):
    rows = [
        {"item": n, "annotator": who, "label": label, "meta": {"page": n, "seconds": row}}
        for row, (n, who, label) in enumerate(VOTES)
    ]
    lines = Exports(tmp_path, json.dumps(rows)).lines()
    assert own(lines[3]) == {"item": ("number", "3"), "meta": {"page": ("number", "3")}}


def test_label_studios_csv_gives_its_lists_and_objects_back(tmp_path):
    data = [{"talk": [{"text": f"hi {n}"}], "facts": {"page": f"p{n}"}} for n in range(N)]
    rows = [
        {"id": n, "annotator": who, "annotation_id": row, "lead_time": row, "sentiment": label}
        | {key: json.dumps(value, separators=",:") for key, value in data[n].items()}
        for row, (n, who, label) in enumerate(VOTES)
    ]
    out = Exports(tmp_path, as_csv(rows))
    assert [own(task) for task in out.tasks()] == data
    assert out.csv()["facts"][0] == '{"page":"p0"}'


TYPED = {
    "text": pa.array(["12", "13", "", None, "14", "15"]),
    "hash": pa.array([2**63 + 1, None, 1, 2, 3, 4], pa.uint64()),
    "whole": pa.array([1.0, 2.0, 3.0, 4.0, None, 1e22]),
    "single": pa.array([0.1] * N, pa.float32()),
    "flag": pa.array([True, None, False] * 2),
    "price": pa.array([Decimal("1.10"), Decimal("12345678901234567.89")] * 3),
    "day": pa.array([date(2024, 2, 29)] * N),
    "when": pa.array([datetime(2024, 2, 29, 12, tzinfo=UTC)] * N),
    "words": pa.array([["a", "b"], [], None] * 2),
    "box": pa.array([{"x": n, "name": None} for n in range(N)]),
}


@pytest.mark.parametrize("source", ["file", "frame"])
def test_parquet_and_data_frames_keep_their_types(tmp_path, source):
    table = pa.table(TYPED).take([n for n, _, _ in VOTES])
    for name, cells in zip(("item", "annotator", "label"), zip(*VOTES, strict=True), strict=True):
        table = table.append_column(name, pa.array(cells))
    parquet.write_table(table, path := tmp_path / "in.parquet")
    out = Exports(
        tmp_path, path if source == "file" else table.to_pandas(types_mapper=pd.ArrowDtype)
    )
    written, flat, sheet = out.parquet(), out.csv(), out.excel()
    for name, cells in TYPED.items():
        assert written[name].cast(cells.type).combine_chunks().equals(cells)
        assert name == "text" or written[name].type == cells.type
    assert int(pd.read_parquet(out.write("parquet"))["hash"][0]) == 2**63 + 1
    assert written["item"].to_pylist() == list(range(N))
    assert own(out.lines()[0]) == parsed(
        '{"item": 0, "text": "12", "hash": 9223372036854775809, "whole": 1.0, "single": 0.1, '
        '"flag": true, "price": 1.10, "day": "2024-02-29", "when": "2024-02-29 12:00:00+00:00", '
        '"words": ["a", "b"], "box": {"x": 0, "name": null}}'
    )
    assert column(out.lines(), "text")[2:4] == ["", None]
    assert flat["price"][:2] == ["1.10", "12345678901234567.89"] and flat["whole"][0] == "1.0"
    assert sheet["price"][:2] == [1.1, "12345678901234567.89"] and sheet["text"][0] == "12"
    assert sheet["hash"][0] == "9223372036854775809" and sheet["words"][0] == '["a", "b"]'


def test_python_objects_of_several_types_in_one_column(tmp_path):
    given = [1, "1", {"a": [True]}, 2**70, None, 0.5]
    out = Exports(tmp_path, pd.DataFrame(rows_with({"thing": given})))
    assert column(out.lines(), "thing") == parsed(json.dumps(given))


def test_a_workbook_keeps_its_types(tmp_path):
    given = {
        "code": ["12", "13", "14", "15", "16", " 17"],
        "size": [1, 2.5, None, 4, 5, 1e-7],
        "flag": [True, False] * 3,
        "day": [datetime(2024, 2, n + 1) for n in range(N)],
    }
    pd.DataFrame(rows_with(given)).to_excel(tmp_path / "in.xlsx", index=False, startrow=2)
    out = Exports(tmp_path, tmp_path / "in.xlsx")
    columns = openpyxl.load_workbook(out.write("xlsx")).active.iter_cols(values_only=True)
    assert own({name: cells for name, *cells in columns}, "item") == given
    assert own(out.lines()[2], "item") == {
        "code": "14",
        "size": None,
        "flag": True,
        "day": "2024-02-03",
    }


def test_ids_and_repeated_headings_are_kept(tmp_path):
    lines = [f" no. {n} ,{who},{label},x{n},y{n}" for n, who, label in VOTES]
    flat = Exports(tmp_path, "\n".join(["text,annotator,label,key word,key word", *lines])).csv()
    first = {name: cells[0] for name, cells in own(flat).items()}
    assert first == {"item": "no. 0", "text": " no. 0 ", "key word": "x0", "key word_2": "y0"}


def test_a_run_of_format_2_exports_as_it_did(tmp_path):
    samples = Path(__file__).parents[1] / "promises/samples/release-2"
    idnt_jax.load(samples / "run").save(tmp_path / "again")
    expected = pd.read_csv(samples / "export.csv")
    for run in (samples / "run", tmp_path / "again"):
        out = tmp_path / f"{run.name}.csv"
        assert main(["export", str(run), "--out", str(out)]) == 0
        pd.testing.assert_frame_equal(pd.read_csv(out), expected)


def test_texts_that_repeat_a_column_leave_it_as_it_is_and_add_their_items(tmp_path, monkeypatch):
    monkeypatch.setattr(ItemSource, "encoded", lambda self, items, progress: items)
    given = [f" cafe\u0301 number {n}" for n in range(2 * N)]
    rows = [
        {"id": n + more, "annotator": who, "label": label, "text": given[n + more]}
        for more in (0, N)
        for n, who, label in VOTES
    ]
    rows[1]["text"] = given[0].upper()
    texts = pd.DataFrame([*rows, {"id": 99, "text": "unlabelled"}])
    lines = Exports(tmp_path, json.dumps(rows), texts=texts).lines()
    assert [own(line, "item") for line in lines] == [
        {"id": ("number", str(n)), "text": text}
        for n, text in (*enumerate(given), (99, "unlabelled"))
    ]
