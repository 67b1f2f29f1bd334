"""Random crowds, and a writer for each layout that the readers claim to understand."""

import csv
import json

import numpy as np
import pandas as pd

from idnt_jax.readers.tables.spreadsheet import write_csv

CLASS_SETS = (
    ["cat", "dog", "bird"],
    ["None", "NA", "mild", "severe"],
    ["-1", "0", "1"],
    ["1", "2", "10"],
    ["café", "猫", "yes, clearly", 'said "no"', "<b>bold</b>", "=high", "a;b"],
)
ID_STYLES = ("{:03d}", "{}", "img/{}.jpg", "é {}, b", "@{}", 'two\nlines "{}"')
COLUMNS = ["item", "annotator", "label"]


def triples(crowd):
    columns = crowd.items[crowd.item], crowd.annotators[crowd.annotator], crowd.classes[crowd.label]
    return sorted(zip(*(column.tolist() for column in columns), strict=True))


def random_rows(seed):
    """(item, annotator, label) rows in a random order, with awkward ids and class names."""
    rng = np.random.default_rng(seed)
    classes, style = CLASS_SETS[seed % len(CLASS_SETS)], ID_STYLES[seed % len(ID_STYLES)]
    n_annotators = rng.integers(3, 7)
    rows = [
        (style.format(item), f"w{annotator}", classes[rng.integers(len(classes))])
        for item in range(rng.integers(12, 40))
        for annotator in rng.choice(n_annotators, rng.integers(1, n_annotators + 1), replace=False)
    ]
    return [rows[place] for place in rng.permutation(len(rows))]


def long_frame(rows):
    return pd.DataFrame(rows, columns=COLUMNS)


def wide_frame(rows):
    return long_frame(rows).pivot(index="item", columns="annotator", values="label")


def _delimited(path, header, rows, **dialect):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, **dialect).writerows([header, *rows])


def _json_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


def _excel(path, frame):
    with path.open("wb") as file, pd.ExcelWriter(file, engine="openpyxl") as book:
        frame.to_excel(book, index=False)
        for row in book.sheets["Sheet1"].iter_rows():
            for cell in row:
                cell.data_type = "s"  # Or '=high' would be saved as a formula.


def label_studio_annotation(who, label, **extra):
    choice = {"from_name": "kind", "type": "choices", "value": {"choices": [label]}}
    return {"completed_by": who, "result": [choice], **extra}


def label_studio_tasks(rows):
    tasks = {}
    for item, who, label in rows:
        task = tasks.setdefault(item, {"id": len(tasks), "data": {"url": item}, "annotations": []})
        task["annotations"].append(label_studio_annotation({"id": 1, "email": who}, label))
    return list(tasks.values())


def _label_studio_csv(path, rows):
    task_ids = {item: number for number, (item, _, _) in enumerate(rows)}
    header = ["annotation_id", "annotator", "id", "kind", "lead_time", "url"]
    body = [(n, who, task_ids[i], label, 2.5, i) for n, (i, who, label) in enumerate(rows)]
    _delimited(path, header, body)


def _mturk(path, rows):
    header = ["HITId", "WorkerId", "AssignmentStatus", "Input.url", "Answer.kind", "Approve"]
    body = [("H", who, "Submitted", item, label) for item, who, label in rows]
    _delimited(path, header, body, quoting=csv.QUOTE_ALL)


def _mturk_radio_buttons(path, rows):
    classes = sorted({label for _, _, label in rows})
    body = [
        ("H", who, item, json.dumps([{"kind": {name: name == label for name in classes}}]))
        for item, who, label in rows
    ]
    _delimited(path, ["HITId", "WorkerId", "Input.url", "Answer.taskAnswers"], body)


def _toloka(path, rows):
    header = ["INPUT:url", "OUTPUT:kind", "ASSIGNMENT:worker_id", "ASSIGNMENT:status"]
    _delimited(path, header, [(i, label, w, "APPROVED") for i, w, label in rows], delimiter="\t")


def prodigy_task(item, who, label, **extra):
    return {"text": item, "accept": [label], "answer": "accept", "_annotator_id": who, **extra}


def _nested_json_lines(path, rows):
    answers = {}
    for item, who, label in rows:
        answers.setdefault(item, []).append({"worker": who, "label": label})
    _json_lines(path, [{"id": item, "votes": votes} for item, votes in answers.items()])


def _file_per_annotator(path, rows):
    path.mkdir()
    for who, part in long_frame(rows).groupby("annotator"):
        write_csv(part[["item", "label"]], path / f"{who}.csv")


WRITERS = {
    "long-csv": lambda path, rows: _delimited(path, COLUMNS, rows),
    "long-escaped": lambda path, rows: write_csv(long_frame(rows), path),
    "long-semicolons": lambda path, rows: _delimited(path, COLUMNS, rows, delimiter=";"),
    "long-tsv": lambda path, rows: _delimited(path, COLUMNS, rows, delimiter="\t"),
    "long-with-index": lambda path, rows: long_frame(rows).to_csv(path),
    "long-gzip": lambda path, rows: long_frame(rows).to_csv(path, index=False, compression="gzip"),
    "long-excel": lambda path, rows: _excel(path, long_frame(rows)),
    "long-parquet": lambda path, rows: long_frame(rows).to_parquet(path),
    "long-jsonl": lambda path, rows: _json_lines(path, long_frame(rows).to_dict("records")),
    "long-json-columns": lambda path, rows: long_frame(rows).to_json(path),
    "nested-jsonl": _nested_json_lines,
    "wide-csv": lambda path, rows: wide_frame(rows).to_csv(path),
    "wide-unnamed-index": lambda path, rows: wide_frame(rows).rename_axis(None).to_csv(path),
    "wide-transposed": lambda path, rows: wide_frame(rows).T.to_csv(path),
    "wide-excel": lambda path, rows: _excel(path, wide_frame(rows).reset_index()),
    "wide-parquet": lambda path, rows: wide_frame(rows).to_parquet(path),
    "wide-json": lambda path, rows: wide_frame(rows).to_json(path, orient="index"),
    "file-per-annotator": _file_per_annotator,
    "mturk": _mturk,
    "mturk-radio-buttons": _mturk_radio_buttons,
    "toloka": _toloka,
    "label-studio": lambda path, rows: path.write_text(json.dumps(label_studio_tasks(rows))),
    "label-studio-csv": _label_studio_csv,
    "prodigy": lambda path, rows: _json_lines(path, [prodigy_task(*row) for row in rows]),
}
