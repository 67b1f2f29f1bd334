from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from idnt_jax.report.blind import split_fields
from idnt_jax.report.tables import audit_table

CLASSES = ["not relevant at all", "relevant in some way", "just what was asked"]
THINGS = ["shoes", "lamp", "kettle", "sofa"]


def with_fields(findings, classes=CLASSES, **patterns):
    """A pattern is filled in for each item: with its label `c`, its number `n` and a `thing`."""
    fields = {
        name: [
            pattern[code] if isinstance(pattern, list) else pattern % own
            for n, code in enumerate(findings.label)
            for own in [{"c": classes[code], "n": n, "thing": THINGS[n % 4]}]
        ]
        for name, pattern in patterns.items()
    }
    crowd = replace(findings.crowd, classes=np.array(classes, object), fields=pd.DataFrame(fields))
    return replace(findings, crowd=crowd)


@pytest.mark.parametrize(
    ("heading", "pattern"),
    [
        ("v2", "%(c)s"),
        ("text", "%(c)s"),
        ("v2", "I think it is: %(c)s (0.%(n)s)"),
        ("v2", '["%(c)s"]'),
        ("meta", '{"about": "a page on thing %(n)s", "v2": {"top": "%(c)s"}}'),
        ("meta", '{"prediction": "a fine page on thing %(n)s"}'),
        ("v2", "0.%(n)s"),
        ("v2", "%(n)s %%"),
        ("v2", "B-%(n)s"),
        ("v2", ["NEG", "NEU", "POS"]),
        ("v2", ["bad", "good", "good"]),
        ("v2", ["a very poor match", "a fair enough match", "a very good match"]),
        ("v2", ["", "", "the model found this one to be good"]),
        ("v2", "https://example.org/not_relevant_at_all/%(n)s.jpg"),
        ("llmRationale", "Page %(n)s is about something else, so it would not help anyone."),
    ],
)
def test_what_could_be_an_answer_is_hidden(findings, heading, pattern):
    shown, hidden = split_fields(with_fields(findings, **{heading: pattern}))
    assert (list(shown), list(hidden)) == ([], [heading])


@pytest.mark.parametrize("classes", [CLASSES, ["a", "b", "no"], ["0", "1", "2"]])
@pytest.mark.parametrize(
    ("heading", "pattern"),
    [
        ("search_query", "%(thing)s"),
        ("q", "a cheap %(thing)s"),
        ("q", "no %(thing)s of size %(n)s"),
        ("question", "%(n)s + 2 = ?"),
        ("内容", "这是第%(n)s条很长的评论"),
        ("chat", '[{"role": "user", "content": "Where is order %(n)s?"}]'),
        ("photo", "https://example.org/%(n)s.jpg"),
        (
            "reply",
            "Thanks for message %(n)s, which is not relevant at all to what we sell in here.",
        ),
    ],
)
def test_free_text_is_shown_even_if_it_recurs(findings, classes, heading, pattern):
    shown, hidden = split_fields(with_fields(findings, classes, **{heading: pattern}))
    assert (list(shown), list(hidden)) == ([heading], [])


def test_numbers_and_truth_values_are_hidden_despite_gaps(findings):
    fields = pd.DataFrame({"a": findings.confidence, "b": findings.accepted, "c": findings.label})
    fields = fields.convert_dtypes().mask(np.eye(120, 3, dtype=bool)).assign(empty=None)
    findings = replace(findings, crowd=replace(findings.crowd, fields=fields))
    assert [list(part) for part in split_fields(findings)] == [[], ["a", "b", "c"]]


def test_the_audits_table_goes_by_the_same_rule(findings):
    findings = with_fields(findings, id="%(n)s", query="%(thing)s", page="Page %(n)s", v2="%(c)s")
    first = findings.audit[0]
    query, page = f"query: {THINGS[first % 4]}", f"Page {first}"
    assert audit_table(findings)["text"][0] == f"{query}\npage: {page}"
    given = replace(findings, texts=[f"Page {n}" for n in range(120)])
    assert audit_table(given)["text"][0] == f"{query}\ntext: {page}"
    assert list(audit_table(with_fields(findings, v2="%(c)s"))) == ["item", "label"]
