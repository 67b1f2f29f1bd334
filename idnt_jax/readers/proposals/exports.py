"""Readings of the tools' exports, from the marks that their adapters give the columns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from idnt_jax.errors import InputError
from idnt_jax.readers import names, signs
from idnt_jax.readers.answers import OWN_ID
from idnt_jax.readers.choice import choose
from idnt_jax.readers.proposals import long, quirks, survey
from idnt_jax.readers.proposals.view import View
from idnt_jax.readers.reading import Reading
from idnt_jax.readers.reshaping import stack
from idnt_jax.readers.tables.columns import is_empty, trimmed
from idnt_jax.readers.tables.table import FILE
from idnt_jax.wording import examples


def propose(views: Sequence[View]) -> Reading:
    """`views` has one table, or one for each question."""
    view, table, format = views[0], views[0].table, views[0].start.format
    if format == "qualtrics":  # It writes -99 for a question that was seen and not answered.
        return replace(choose(survey.propose(view), table), missing=("-99",))
    if format in ("crowdflower", "redcap"):  # Nothing need mark their answers.
        labels = [c for c in table.marked("answer") if c in view.free and _is_question(view, c)]
        marks = {
            "item": table.marked("id"),
            "annotator": table.marked("annotator"),
            "label": labels,
        }
        unset = {
            flag: own for flag, own in marks.items() if own and not getattr(view.options, flag)
        }
        return choose(long.propose(view.plus(**unset)), table)
    if format == "prodigy":
        return quirks.prodigy(view, _reading(quirks.without_session(view), ["label"]))
    if stacked := quirks.numbered_items(view) if format == "mturk" else {}:
        note = f"read {len(next(iter(stacked.values())))} numbered items in each HIT."
        views = [view := view.of(stack(table, stacked), view.start.noting(note, stacked=stacked))]
    if table.marked("task"):
        answers = dict.fromkeys(quirks.flat_answers(view), view)
    else:
        answers = {c: own for own in views for c in own.table.marked("answer") if c in own.free}
        answers = {c: own for c, own in answers.items() if not is_empty(own.table[c])}
    if view.options.label:
        heads = (own.table.head(c)._replace(name=c) for c, own in answers.items())
        listed = view.table.with_columns((head, view.table.columns[0]) for head in heads)
        labels = listed.named(view.options.label, "--label")
    else:
        labels = [c for c, own in answers.items() if _is_question(own, c)] or list(answers)
    if not labels:
        raise InputError(f"{table.source} holds no answers.")
    others = [column for column in answers if column not in labels]
    reading = _reading(view, labels, dict.fromkeys(others, "it is another answer"), views)
    if others and not view.options.label:
        note = f"read the answers to {examples(labels, 6)}, not {examples(others)} (--label)."
        reading = reading.noting(note)
    return quirks.with_uploads_matched(view, reading) if format == "label-studio" else reading


def _reading(
    view: View, labels: list[str], others: dict[str, str] | None = None, views: Sequence[View] = ()
) -> Reading:
    table, who = view.table, view.named("annotator") or tuple(view.table.marked("annotator"))
    if not who or is_empty(table[who[0]]):
        if not view.among_files:
            raise InputError(f"{table.source} does not say who gave each label (--annotator).")
        who = (FILE,)
    golden = {names.name_key(c): c for own in (view, *views) for c in own.table.marked("gold")}
    asked = {column: f"gold{names.name_key(table.head(column).name)}" for column in labels}
    gold = {column: golden[key] for column, key in asked.items() if key in golden}
    inputs = {*table.marked("input")} & {*view.besides(*labels, *others or (), OWN_ID)}
    item = view.named("item") or tuple(table.marked("id") or table.marked("task") * (not inputs))
    reading = view.reading(others, item=item, annotator=who, label=tuple(labels), gold=gold)
    if not item and len(inputs) > 1:
        note = f"an item's id is its input fields together ({examples(sorted(inputs), 6)})."
        reading = reading.noting(f"{note} Pass --item to use one of them.")
    return replace(reading, time=tuple(sorted(table.marked("time"))[-1:]))


def _is_question(view: View, column: str) -> bool:
    """Not if it holds remarks or free text, or is about the worker of numbered items."""
    top = trimmed(view.table[column][:2000])
    top = top[top != ""]
    parts = top.str.split(r'","|", "|[|;#\n]', regex=True).explode().str.strip('[]" ')
    if len(top) >= 5 and all(own.nunique() > 0.8 * len(own) for own in (top, parts)):
        return False
    if view.start.stacked and column not in view.start.stacked:
        worker = view.scattered.key(*view.table.marked("annotator"))
        if signs.n_repeats(worker) >= 20 and not signs.varies(view.scattered[column], worker):
            return False
    return len(top) > 0 and not any(word in names.name_key(column) for word in names.REMARKS)
