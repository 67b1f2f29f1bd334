"""Random crowds, written as people and tools would: other headings, more columns, any order.

A writer returns the annotations that its file holds, and the flags that spell its layout out.
"""

import csv
import json
import zipfile

import numpy as np
import pandas as pd

HEADINGS = {
    "item": ["item", "task_id", "image", "id", "Bild", "documento", "件名", "c1"],
    "annotator": ["annotator", "worker_id", "rater", "user", "Prüfer", "quién", "担当", "c2"],
    "label": ["label", "answer", "category", "rating", "Urteil", "clase", "判定", "c3"],
}
CLASSES = (["oak", "elm", "fir", "ash"], ["1", "2", "3", "4"], ["ja", "nein"], ["好", "坏", "中"])
PEOPLE = ["ines", "kofi", "lena", "omar", "ravi", "suki", "tova"]


class Sample:
    """Annotators of mixed skill who answer `questions` about the items, as a long frame."""

    def __init__(self, seed, complete=False, questions=("",), n_items=None):
        rng = self.rng = np.random.default_rng(seed)
        n_items = n_items or int(rng.choice([16, 25, 60, 150]))
        self.people = PEOPLE[: rng.integers(3, 8)]
        if rng.random() < 0.3:
            self.people = [f"w{n}" for n in range(len(self.people))]
        style = self.pick(["{}", "n{:03d}", "pics/{}.png"])
        self.items = [style.format(n + 100) for n in rng.permutation(n_items)]
        share = 1 if complete else self.pick([0.8, 1])
        rows, skill = [], rng.uniform(0.6, 0.9, len(self.people))
        for question in questions:
            classes = self.pick(CLASSES)
            for item in self.items:
                truth = self.pick(classes)
                for who, chance in zip(self.people, skill, strict=True):
                    label = truth if rng.random() < chance else self.pick(classes)
                    if rng.random() < share or who == self.people[0]:
                        rows.append((item, who, label, question))
        self.frame = pd.DataFrame(rows, columns=["item", "annotator", "label", "question"])

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def heading(self, role):
        return self.pick(HEADINGS[role])

    def shuffled(self, frame):
        return frame.iloc[self.rng.permutation(len(frame))] if self.rng.random() < 0.5 else frame

    def with_extras(self, frame, items, of_answers=False):
        """Some of the columns that accompany labels, each in any place."""
        rng, n, kind = self.rng, len(frame), dict.fromkeys(self.items)
        kind = {item: self.pick(["web", "mail", "shop"]) for item in kind}
        extras = {
            self.pick(["text", "Inhalt"]): [f"Some words about {item}, no more." for item in items],
            self.pick(["origin", "Kanal"]): [kind[item] for item in items],
        }
        if of_answers:
            times = pd.Timestamp("2025-05-01") + pd.to_timedelta(rng.integers(10**6, size=n), "s")
            extras[self.pick(["created", "Zeit"])] = times.astype(str)
            extras[self.pick(["seconds", "Dauer"])] = rng.gamma(2, 9, n).round(1)
            extras[self.pick(["confidence", "Sicherheit"])] = rng.integers(1, 6, n)
            extras[self.pick(["row_id", "Nr"])] = np.arange(n) + 1
        frame = frame.copy()
        for name, cells in extras.items():
            if rng.random() < 0.4:
                frame.insert(rng.integers(not of_answers, frame.shape[1] + 1), name, list(cells))
        return frame

    def wide(self, question=""):
        own = self.frame[self.frame["question"] == question]
        table = own.pivot(index="item", columns="annotator", values="label")
        return table.reindex(self.items).rename_axis(index=None, columns=None)

    def save(self, frame, path):
        frame.to_csv(
            path, index=False, sep=self.pick(",;\t"), lineterminator=self.pick(["\n", "\r\n"])
        )

    def by_item(self):
        return self.shuffled(self.frame).groupby("item", sort=False)

    @property
    def expected(self):
        return held(self.frame)


def held(frame):
    """The annotations of each question, whatever the questions are called."""
    own = (rows[["item", "annotator", "label"]] for _, rows in frame.groupby("question"))
    return sorted(sorted(rows.itertuples(index=False, name=None)) for rows in own)


def _lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


def long(path, seed):
    crowd = Sample(seed)
    names = {role: crowd.heading(role) for role in HEADINGS}
    rows = crowd.shuffled(crowd.frame)
    frame = rows[list(crowd.rng.permutation(list(names)))].rename(columns=names)
    crowd.save(crowd.with_extras(frame, rows["item"], of_answers=True), path)
    return crowd.expected, names


def long_with_questions(path, seed):
    crowd = Sample(seed, questions=("shape", "use"))
    rows, asked = crowd.shuffled(crowd.frame), crowd.pick(["question", "aspect", "Frage"])
    crowd.save(
        crowd.with_extras(rows.rename(columns={"question": asked}), rows["item"], True), path
    )
    return crowd.expected, {"question": asked}


def long_with_a_column_for_each_question(path, seed):
    crowd = Sample(seed, complete=True, questions=("shape", "use"), n_items=40)
    rows = crowd.frame.pivot(index=["item", "annotator"], columns="question", values="label")
    rows = crowd.shuffled(rows.reset_index())
    crowd.save(crowd.with_extras(rows, rows["item"], True), path)
    return crowd.expected, {"label": "shape,use"}


def _wide(crowd, table, path):
    name = crowd.heading("item")
    frame = crowd.shuffled(table).rename_axis(name).reset_index()
    crowd.save(crowd.with_extras(frame, frame[name]), path)
    return {"format": "wide", "item": name, "annotator": ",".join(crowd.people)}


def wide(path, seed):
    crowd = Sample(seed)
    return crowd.expected, _wide(crowd, crowd.wide(), path)


def wide_with_confidences(path, seed):
    crowd = Sample(seed)
    table, style = crowd.wide(), crowd.pick(["{}_conf", "sicher {}", "{} (seguridad)"])
    for who in crowd.people:
        table[style.format(who)] = crowd.rng.integers(1, 5, len(table))
    return crowd.expected, _wide(crowd, table, path)


def wide_with_statistics(path, seed):
    crowd = Sample(seed, complete=True)
    crowd.frame["label"] = (crowd.frame["label"].factorize()[0] + 1).astype(str)
    numbers = crowd.wide().astype(int)
    names = crowd.pick([("mean", "median"), ("Schnitt", "Mitte"), ("x", "y")])
    table = numbers.assign(
        **{names[0]: numbers.mean(axis=1).round(2), names[1]: numbers.median(axis=1)}
    )
    name = crowd.heading("item")
    table = table.astype(object)
    table.loc[crowd.pick(["Average", "Gemiddelde"])] = table.mean().astype(float).round(2) + 0.001
    crowd.save(table.rename_axis(name).reset_index(), path)
    return crowd.expected, {"format": "wide", "item": name, "annotator": ",".join(crowd.people)}


def wide_with_questions(path, seed):
    crowd = Sample(seed, questions=("shape", "use"))
    style = crowd.pick(["{0}_{1}", "{1}.{0}", "{1} ({0})", "{0} - {1}"])
    tables = [
        crowd.wide(q).rename(columns=lambda who, q=q: style.format(q, who))
        for q in ("shape", "use")
    ]
    _wide(crowd, pd.concat(tables, axis=1), path)
    return crowd.expected, {"question": "shape,use"}


def survey(path, seed):
    crowd = Sample(seed)
    table = crowd.wide().T.rename_axis(
        crowd.pick(["respondent", "Email Address", "Name", "Teilnehmer"])
    )
    frame = crowd.shuffled(table).reset_index()
    if crowd.rng.random() < 0.5:
        times = [f"5/1/2025 9:{n:02d}:00" for n in range(len(frame))]
        frame.insert(0, crowd.pick(["Timestamp", "Zeitstempel"]), times)
    crowd.save(
        frame.rename(columns=lambda name: f"Is {name} any good?" if name in crowd.items else name),
        path,
    )
    return held(crowd.frame.assign(item="Is " + crowd.frame["item"] + " any good?")), {
        "format": "survey"
    }


def qualtrics(path, seed):
    crowd = Sample(seed)
    table = crowd.wide().T.fillna("")
    own = ["StartDate", "EndDate", "Status", "Progress", "Finished", "ResponseId"]
    start = ["2025-05-01 09:00:00", "2025-05-01 09:10:00"]
    rows = [
        [*own, *table],
        [
            "Start Date",
            "End Date",
            "Response Type",
            "Progress",
            "Finished",
            "Response ID",
            *(f"Rate {i}" for i in table),
        ],
        [json.dumps({"ImportId": name}) for name in (*own, *table)],
        [*start, "Survey Preview", 100, "True", "R_test", *table.iloc[0]],
        *([*start, "IP Address", 100, "True", who, *cells] for who, cells in table.iterrows()),
    ]
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return crowd.expected, {}


def _own_tables(crowd):
    names = {role: crowd.heading(role) for role in ("item", "label")}
    whole = crowd.with_extras(
        crowd.frame[["item", "label"]].rename(columns=names), crowd.frame["item"]
    )
    return {who: crowd.shuffled(own) for who, own in whole.groupby(crowd.frame["annotator"])}, names


def file_for_each_annotator(path, seed):
    crowd = Sample(seed)
    tables, names = _own_tables(crowd)
    with zipfile.ZipFile(path, "w") as archive:
        for who, table in tables.items():
            archive.writestr(f"export/{who}.csv", table.to_csv(index=False))
    return crowd.expected, names


def sheet_for_each_annotator(path, seed):
    crowd = Sample(seed, n_items=20)
    tables, names = _own_tables(crowd)
    with path.open("wb") as file, pd.ExcelWriter(file, engine="openpyxl") as book:
        pd.DataFrame({"Please label every row.": []}).to_excel(
            book, sheet_name="Read me", index=False
        )
        for who, table in tables.items():
            table.to_excel(book, sheet_name=who, index=False)
    return crowd.expected, names


def lists_of_votes(path, seed):
    crowd = Sample(seed, complete=True)
    join = crowd.pick([json.dumps, repr, "/".join, ", ".join, "|".join])
    names = (
        crowd.heading("item"),
        crowd.pick(["votes", "labels", "Stimmen"]),
        crowd.pick(["raters", "Leute"]),
    )
    rows = [
        (item, join(list(own["label"])), join(list(own["annotator"])))
        for item, own in crowd.frame.groupby("item")
    ]
    frame, expected = pd.DataFrame(rows, columns=names), crowd.frame
    if crowd.rng.random() < 0.5:
        places = {who: str(n + 1) for n, who in enumerate(crowd.people)}
        frame, expected = frame.iloc[:, :2], expected.replace({"annotator": places})
    crowd.save(crowd.with_extras(frame, frame.iloc[:, 0]), path)
    return held(expected), {"item": names[0]}


def several_items_in_a_hit(path, seed):
    crowd = Sample(seed, complete=True)
    table, size, first = crowd.wide(), crowd.pick([2, 3, 7]), crowd.pick([0, 1])
    rows = [
        {"HITId": start, "WorkerId": who}
        | {f"Input.url_{n + first}": item for n, item in enumerate(own.index)}
        | {f"Answer.q{n + first}": label for n, label in enumerate(own)}
        for start in range(0, len(table), size)
        for who, own in table[start : start + size].items()
    ]
    crowd.save(crowd.shuffled(pd.DataFrame(rows)), path)
    return crowd.expected, {}


def crowdflower(path, seed):
    crowd = Sample(seed)
    name, rows = crowd.heading("label"), crowd.frame
    frame = pd.DataFrame(
        {"_unit_id": rows["item"], "_golden": "false", "_tainted": "false", "_trust": 0.9}
    )
    frame = frame.assign(_worker_id=rows["annotator"], **{name: rows["label"]})
    frame = pd.concat([frame, frame[:4].assign(_tainted="true", _worker_id="cheat")])
    frame = frame.assign(**{f"{name}_gold": ""}) if crowd.rng.random() < 0.5 else frame
    crowd.save(crowd.shuffled(crowd.with_extras(frame, frame["_unit_id"])), path)
    return crowd.expected, {"label": name}


def argilla(path, seed):
    crowd, records = Sample(seed, questions=("shape", "use")[: 1 + seed % 2]), []
    flat = crowd.rng.random() < 0.5
    for item, own in crowd.by_item():
        record = {"id": item, "status": "completed", "_server_id": "x"}
        record |= (
            {"text": f"About {item}"}
            if flat
            else {"fields": {"text": f"About {item}"}, "responses": {}}
        )
        for question, rows in own.groupby("question"):
            if flat:
                record[f"{question}.responses"] = [*rows["label"], "junk"]
                record[f"{question}.responses.users"] = [*rows["annotator"], "idle"]
                record[f"{question}.responses.status"] = ["submitted"] * len(rows) + ["discarded"]
            else:
                pairs = zip(rows["label"], rows["annotator"], strict=True)
                record["responses"][question] = [{"value": v, "user_id": u} for v, u in pairs]
        records.append(record)
    crowd.pick(
        [
            _lines,
            lambda path, records: (
                pd.DataFrame(records).to_parquet(path) if flat else _lines(path, records)
            ),
        ]
    )(path, records)
    return crowd.expected, {}


def zooniverse(path, seed):
    crowd, rows = Sample(seed, questions=("shape", "use")[: 1 + seed % 2]), []
    for (item, who), own in crowd.frame.groupby(["item", "annotator"]):
        pairs = zip(own["question"], own["label"], strict=True)
        tasks = [{"task": f"T{len(q)}", "task_label": f"Its {q}?", "value": v} for q, v in pairs]
        tasks.append(
            {"task": "T9", "task_label": "Mark it", "value": [{"x": 1, "y": 2, "tool": 0}]}
        )
        rows.append(
            (len(rows), who, json.dumps(tasks), json.dumps({item: {"retired": None}}), item)
        )
    names = ["classification_id", "user_name", "annotations", "subject_data", "subject_ids"]
    crowd.save(crowd.shuffled(pd.DataFrame(rows, columns=names)), path)
    return crowd.expected, {}


def potato(path, seed):
    crowd = Sample(seed, questions=("shape", "use")[: 1 + seed % 2])
    for who, own in crowd.frame.groupby("annotator"):
        state = {
            item: [
                [{"schema": q, "name": v}, "true"]
                for q, v in zip(rows["question"], rows["label"], strict=True)
            ]
            for item, rows in own.groupby("item")
        }
        (path / who).mkdir(parents=True)
        (path / who / "user_state.json").write_text(
            json.dumps({"user_id": who, "instance_id_to_label_to_value": state})
        )
    return crowd.expected, {}


def label_studio_json_min(path, seed):
    crowd = Sample(seed, questions=("shape", "use")[: 1 + seed % 2])
    forms = [lambda v: v, lambda v: [{"taxonomy": [[v]]}], lambda v: [{"selected": v}]]
    form, number = crowd.pick(forms), {item: n for n, item in enumerate(crowd.items)}
    records = [
        {"url": item, "id": number[item]}
        | dict(zip(own["question"], map(form, own["label"]), strict=True))
        | {"annotator": who, "annotation_id": 1, "lead_time": 2.5}
        for (item, who), own in crowd.frame.groupby(["item", "annotator"])
    ]
    path.write_text(json.dumps(records))
    return crowd.expected, {}


WRITERS = [
    *(long, long_with_questions, long_with_a_column_for_each_question),
    *(wide, wide_with_confidences, wide_with_statistics, wide_with_questions, survey, qualtrics),
    *(file_for_each_annotator, sheet_for_each_annotator, lists_of_votes, several_items_in_a_hit),
    *(crowdflower, argilla, zooniverse, potato, label_studio_json_min),
]
