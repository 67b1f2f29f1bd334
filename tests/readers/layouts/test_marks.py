"""What the labelling tools mark in their exports."""

import json

import pandas as pd
import pytest

from idnt_jax.errors import InputError
from idnt_jax.readers.annotations import read_annotations, read_questions
from tests.readers.reading_back import advised
from tests.readers.samples import label_studio_annotation, prodigy_task, triples

VOTES = {"a": "xxy", "b": "yyy", "c": "xyx", "d": "yxy"}
ROWS = sorted((i, who, v) for i, own in VOTES.items() for who, v in zip("uvw", own, strict=True))
FLAT = {"annotation_id": 1, "lead_time": 1.5}


def gold_of(crowd):
    return {i: crowd.classes[g] for i, g in zip(crowd.items, crowd.gold, strict=True) if g >= 0}


def test_crowdflower_takes_gold_from_the_answers_and_not_from_the_flag():
    table = pd.DataFrame(ROWS, columns=["_unit_id", "_worker_id", "fits"])
    table = table.replace({"x": "true", "y": "false"}).assign(_golden="true", _tainted="false")
    assert read_annotations(table).gold is None
    table.loc[0, "_tainted"], table["fits_gold"] = "TRUE", ["false"] * 3 + [""] * 9
    crowd = read_annotations(table)
    assert gold_of(crowd) == {"a": "false"} and "1 tainted judgement" in crowd.notes[0]
    with pytest.raises(InputError, match="full report"):
        read_annotations(table.rename(columns={"_worker_id": "_trusted_judgments"}))


def test_mturk_buttons_with_names_of_their_own(save):
    def row(item, who, label):
        form = {f"is_{v}": {v: v == label} for v in "xy"} | {
            "near": {"on": who == "u"},
            "far": {"on": who != "u"},
        }
        return {
            "HITId": 1,
            "WorkerId": who,
            "Input.url": item,
            "Answer.taskAnswers": json.dumps([form]),
        }

    table = pd.DataFrame([row(*own) for own in ROWS])
    first, second = read_questions(table).values()
    assert triples(first) == ROWS
    assert second.classes.tolist() == ["far", "near"]


def test_label_studio_reviews_and_times(save):
    reviews = [
        {"accepted": False, "created_at": "2025-02"},
        {"accepted": True, "created_at": "2025-01"},
    ]
    annotations = [
        label_studio_annotation(1, "new", updated_at="2025-03-02T00:00:00Z"),
        label_studio_annotation(1, "old", updated_at="2025-03-01T00:00:00Z"),
        label_studio_annotation(2, "poor", reviews=reviews),
    ]
    crowd = read_annotations(save([{"data": {"url": "a"}, "annotations": annotations}]))
    assert triples(crowd) == [("a", "1", "new")] and "1 rejected annotation" in crowd.notes[0]


def test_label_studio_projects_with_an_imported_label_and_their_own_uploads(save, tmp_path):
    for number, who in enumerate("uvw"):
        own = [
            {"annotator": who, "id": 9 * number + n, "label": "pq"[n % 2], "mood": v, **FLAT}
            | {
                "photo": f"/data/upload/{number}/{number}{n}abcdef-{i}",
                "history": '[{"action": "submitted"}]',
            }
            for n, (i, w, v) in enumerate(row for row in ROWS if row[1] == who)
        ]
        save(pd.DataFrame(own).to_csv(index=False), f"{who}.csv")
    crowd = read_annotations(tmp_path, item="photo")
    assert triples(crowd) == ROWS and list(crowd.fields) == ["label", "photo"]


def test_label_studio_with_one_annotator_goes_by_the_order_of_fields_or_asks(save):
    records = [
        {"text": item, "label": "old", "id": n, "choice": own[0], "annotator": 1, **FLAT}
        for n, (item, own) in enumerate(VOTES.items())
    ]
    assert read_annotations(save(records)).classes.tolist() == ["x", "y"]
    with pytest.raises(InputError, match="--label choice"):
        read_annotations(save(pd.DataFrame(records).sort_index(axis=1).to_csv(index=False)))


def test_prodigy_review_is_gold_and_its_versions_are_the_annotations(save):
    def review(item):
        people = {v: [w for i, w, own in ROWS if (i, own) == (item, v)] for v in "xy"}
        versions = [prodigy_task(item, own[0], v, sessions=own) for v, own in people.items() if own]
        return prodigy_task(item, "boss", "y", versions=versions)

    crowd = read_annotations(save(list(map(review, VOTES))))
    assert triples(crowd) == ROWS and gold_of(crowd) == dict.fromkeys(VOTES, "y")


def test_prodigy_sessions_without_names_go_by_file(save, tmp_path):
    for n, who in enumerate("uvw"):
        own = [
            prodigy_task(i, f"2025-05-0{1 + (i > 'b')}_09-00-0{n}", v)
            for i, w, v in ROWS
            if w == who
        ]
        save(own, f"{who}.json")
    assert triples(read_annotations(tmp_path)) == ROWS


def test_prodigy_sessions_in_several_datasets_are_one_person_unless_they_overlap(save):
    tasks = [prodigy_task(i, f"{'may' if i < 'c' else 'june'}-{w}", v) for i, w, v in ROWS]
    assert triples(read_annotations(save(tasks))) == ROWS
    path = save([prodigy_task(i, f"{team}-{w}", v) for i, w, v in ROWS for team in ("red", "blue")])
    with pytest.raises(InputError) as refusal:
        read_annotations(path)
    assert [read_annotations(path, **f).n_annotators for f in advised(refusal.value)] == [3, 6]


def test_potatos_older_files_go_by_folder(save, tmp_path):
    for who in "uvw":
        own = [
            {
                "id": i,
                "label_annotations": {"kind": {v: "true"}, "why": {"text_box": "so"}},
                "span_annotations": [],
            }
            for i, w, v in ROWS
            if w == who
        ]
        save("\n".join(map(json.dumps, own)), f"{who}/annotated_instances.jsonl")
    assert triples(read_annotations(tmp_path)) == ROWS


def test_a_form_may_repeat_its_question_and_mark_a_quiz(save):
    head = "Timestamp,Total score" + ",Which?,Which? [Score]" * 4
    rows = [
        f"2025/05/01 9:0{n}:00 AM GMT+2,4" + "".join(f",{own[n]},1" for own in VOTES.values())
        for n in range(3)
    ]
    crowd = read_annotations(save("\n".join([head, *rows])))
    assert crowd.items.tolist() == [f"Which? ({n})" for n in (1, 2, 3, 4)]
    assert crowd.vote_counts().tolist() == [[2, 1], [0, 3], [2, 1], [1, 2]]


def test_marks_and_questions_survive_another_spelling():
    table = pd.DataFrame(ROWS, columns=["Unit Id", "Worker Id", "Answer"])
    assert read_annotations(table.assign(Tainted=[True] + [False] * 11)).n_annotations == 11
    table = pd.DataFrame(ROWS * 2, columns=["item", "annotator", "label"])
    asked = table.assign(question=["size"] * 11 + ["Size."] + ["hue"] * 12)
    assert [crowd.n_annotations for crowd in read_questions(asked).values()] == [12, 12]
