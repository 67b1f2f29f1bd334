import json

import pytest

from idnt_jax.errors import InputError
from idnt_jax.readers.annotations import read_annotations
from tests.readers.samples import label_studio_annotation, label_studio_tasks, prodigy_task, triples


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def task(*annotations, **data):
    return {"id": 1, "data": data or {"url": "a"}, "annotations": list(annotations)}


def test_mturk_leaves_out_and_counts_rejected_work(save):
    path = save(
        "HITId,WorkerId,AssignmentStatus,Input.url,Answer.kind,Answer.comments,Reject\n"
        "1,u,Approved,a,x,nice,\n1,v,Rejected,a,y,,\n1,w,Submitted,a,y,,too fast\n"
    )
    crowd = read_annotations(path)
    assert triples(crowd) == [("a", "u", "x")]
    assert "1 rejected answer" in crowd.notes[0] and "1 answer marked to reject" in crowd.notes[1]


def test_an_item_is_all_of_its_input_fields_unless_one_is_named(save):
    path = save(
        "HITId,WorkerId,Input.right,Input.left,Answer.same\n"
        "1,u,c,a | b,x\n2,v,b | c,a,x\n3,w,d,a,x\n"
    )
    assert read_annotations(path).items.tolist() == ['"a | b" | c', 'a | "b | c"', "a | d"]
    assert read_annotations(path, item="Input.left").items.tolist() == ["a | b", "a"]
    assert read_annotations(path, item="HITId").items.tolist() == ["1", "2", "3"]


def test_several_questions_need_the_label_flag(save):
    path = save("HITId,WorkerId,Input.url,Answer.colour.label,Answer.shape\n1,u,a,red,round\n")
    with pytest.raises(InputError, match=r"'colour\.label', 'shape'.*--label"):
        read_annotations(path)
    assert read_annotations(path, label="colour").classes.tolist() == ["red"]


def test_toloka_control_answers_become_gold(save):
    rows = [
        "INPUT:url,OUTPUT:kind,GOLDEN:kind,ASSIGNMENT:worker_id,ASSIGNMENT:status",
        "a,x,Y,u,APPROVED",
        "b,y,,u,SUBMITTED",
        "b,,,v,SKIPPED",
        "c,x,unheard of,u,APPROVED",
        "d,x,x,v,REJECTED",
    ]
    crowd = read_annotations(save("\n".join(rows).replace(",", "\t")))
    assert crowd.items.tolist() == ["a", "b", "c"]
    assert crowd.gold.tolist() == [1, -1, -1]
    notes = " ".join(crowd.notes)
    assert "1 skipped" in notes and "1 rejected" in notes and "'unheard of'" in notes


def test_label_studio_ground_truth_and_cancelled_work(save):
    annotations = (
        label_studio_annotation(1, "x"),
        label_studio_annotation(2, "y", ground_truth=True),
        label_studio_annotation(3, "z", was_cancelled=True),
    )
    crowd = read_annotations(save([task(*annotations)]))
    assert triples(crowd) == [("a", "1", "x"), ("a", "2", "y")]
    assert crowd.gold.tolist() == [1]
    assert "1 cancelled" in crowd.notes[0]


def test_separate_installations_with_the_same_login_are_told_apart_by_file(save, tmp_path):
    save(label_studio_tasks([("a", "admin", "x"), ("b", "admin", "x")]), "ann/export.json")
    save(label_studio_tasks([("b", "admin", "y")]), "bob/export.json")
    expected = [("a", "ann", "x"), ("b", "ann", "x"), ("b", "bob", "y")]
    assert triples(read_annotations(tmp_path)) == expected


def test_label_studio_cloud_storage_has_a_file_for_each_annotation(save, tmp_path):
    for number in (1, 2):
        save(label_studio_annotation(number, "x", task={"data": {"url": "a"}}), str(number))
    assert triples(read_annotations(tmp_path)) == [("a", "1", "x"), ("a", "2", "x")]


def test_prodigy_leaves_out_and_counts_what_was_not_accepted(save):
    content = lines(
        prodigy_task("some text", "u", "x", id="a"),
        prodigy_task("some text", "v", "x", answer="ignore"),
        prodigy_task("some text", "w", "x", answer="reject"),
        prodigy_task("some text", "z", "x", accept=[]),
    )
    crowd = read_annotations(save(content))
    assert triples(crowd) == [("a", "u", "x")]
    assert len(crowd.notes) == 3


def test_prodigy_yes_no_questions(save):
    def answer(who, label, decision):
        return {"text": "a", "label": label, "answer": decision, "_session_id": who}

    path = save(
        lines(
            answer("u", "SPAM", "accept"),
            answer("v", "SPAM", "reject"),
            answer("u", "AD", "accept"),
        )
    )
    with pytest.raises(InputError, match=r"several questions.*--label"):
        read_annotations(path)
    assert triples(read_annotations(path, label="SPAM")) == [
        ("a", "u", "SPAM"),
        ("a", "v", "not SPAM"),
    ]


def result(kind, **value):
    return {"completed_by": 1, "result": [{"from_name": "q", "type": kind, "value": value}]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ([task(result("choices", choices=["x", "y"]))], "row 1.*Multi-label"),
        ([task(result("labels", start=0, end=3, labels=["PER"]))], "row 1.*Span"),
        ([task(result("rectanglelabels", x=0, y=3))], "row 1.*Span"),
        ([task(result("textarea", text=["hello"]))], "free text"),
        ([task()], "holds no annotations"),
        ([task("damaged")], "row 1"),
        (
            lines(prodigy_task("a", "u", "x"), prodigy_task("b", "u", "x", accept=[1, 2])),
            "row 2.*Multi-label",
        ),
        (
            lines({"text": "a", "spans": [{"start": 0}], "answer": "accept", "_view_id": "ner"}),
            "Span",
        ),
        (
            "HITId,WorkerId,Answer.q.x,Answer.q.y\n1,u,true,false\n2,u,true,true\n",
            "row 3.*Multi-label",
        ),
        ("HITId,WorkerId,Answer.annotatedResult.boundingBoxes\n1,u,[]\n", "Span"),
        (
            "HITId,WorkerId,AssignmentStatus,Answer.q\n1,u,Rejected,x\n",
            "no annotations.*1 rejected",
        ),
    ],
)
def test_other_kinds_of_task_are_refused_by_name(save, content, message):
    with pytest.raises(InputError, match=message):
        read_annotations(save(content))


def test_notes_count_several_answers_in_the_plural(save):
    rows = "".join(f"w,{n},cat,{'spam' * (n < 2)}\n" for n in range(3))
    marked = read_annotations(save("WorkerId,Input.id,Answer.pet,Reject\n" + rows))
    assert "2 answers marked to reject." in marked.notes[0]
    asked = [
        {"text": "t", "label": label, "answer": "accept", "_session_id": "w"} for label in "ABC"
    ]
    assert "2 rows with 'B', 'C'." in read_annotations(save(asked), label="A").notes[0]
