"""From the answers of all tables to a Crowd for each question, and the choice of one of them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from idnt_jax.crowd import Crowd
from idnt_jax.errors import InputError
from idnt_jax.readers import limits, signs
from idnt_jax.readers.answers import Answers
from idnt_jax.readers.assembly import assemble
from idnt_jax.readers.items.fields import Fields
from idnt_jax.readers.labels import class_codes
from idnt_jax.readers.names import count_known, name_key
from idnt_jax.readers.options import Options
from idnt_jax.readers.tables.columns import concatenate, is_empty
from idnt_jax.readers.tags import CLASSES
from idnt_jax.wording import examples


class NoQuestionError(InputError):
    """--label names no question or tag. The message lists those that there are."""


def crowds_by_question(
    parts: Sequence[Answers], options: Options, wanted: str | None
) -> dict[str, Crowd]:
    """`wanted` may name a question, so that the others need not be read."""
    groups: defaultdict[str, list[Answers]] = defaultdict(list)
    # Tables with one question each are batches of the same work, whatever each calls it.
    alone = max(Counter(part.table.source for part in parts).values()) == 1
    alone = alone and not any(part.reading.question for part in parts)
    alone = alone and (options.question == "" or not _differ_as_headed(parts))
    for part in parts if alone else [own for own in parts if not is_empty(own.label)] or parts:
        groups[(parts[0] if alone else part).question].append(part)
    limits.check_limit(len(groups), limits.MAX_QUESTIONS, "questions", parts[0].table.source)
    fields, crowds, asked = Fields(parts), {}, find_name(groups, wanted)
    for question in [asked] if asked else groups:
        for tag, crowd in (by_tag := assemble(groups[question])).items():
            name = question if tag is None else tag if len(groups) == 1 else f"{question}: {tag}"
            related = tuple(map(str, by_tag)) if tag else tuple(groups) if len(groups) > 1 else ()
            if related and tag is None and tuple(crowd.classes) == CLASSES:
                tag = name
            crowds[name] = replace(
                crowd,
                related=related,
                question=name if related or options.label is not None else None,
                tag=tag,
                item_column=parts[0].item_column,
                fields=partial(fields.of, crowd.items),
                field_origins=fields.origins,
            )
    if not wanted or asked:
        return crowds
    if (found := find_name(crowds, wanted)) is None:
        raise NoQuestionError(f"Its questions are {examples(crowds, 12)}." * (len(crowds) > 1))
    return {found: crowds[found]}


def find_name(names: Collection[str], wanted: str | None) -> str | None:
    if wanted is None or wanted in names:
        return wanted
    key = name_key(wanted)
    return next(
        (
            own
            for own in names
            if key and key in (name_key(own), name_key(own).removesuffix("label"))
        ),
        None,
    )


def _differ_as_headed(parts: Sequence[Answers]) -> bool:
    """Whether files that call their labels differently do hold different questions."""
    heading = pd.Series([part.question for part in parts]).factorize()[0]
    if not heading.any() or any(part.annotator.nunique() < 2 for part in parts):
        return False
    item, label = (concatenate([getattr(own, name) for own in parts]) for name in ("item", "label"))
    group = np.repeat(heading, [len(part.item) for part in parts])
    split = signs.Split(item.factorize()[0], group, class_codes(label))
    return split.has_own_classes or split.is_unrelated


def only_question(crowds: dict[str, Crowd], first: Answers) -> Crowd:
    """For a caller that wants one crowd."""
    if len(crowds) == 1:
        return next(iter(crowds.values()))
    cause = f"{first.table.source} has answers to several questions ({examples(crowds, 12)})."
    headed = [name for name in first.reading.label if count_known([name]) and name in crowds]
    if first.reading.format == "long" and len(headed) == 1:
        usual = crowds[headed[0]]
        return replace(usual, notes=(*usual.notes, f"{cause} Read {headed[0]!r}."))
    if all(crowd.tag == name for name, crowd in crowds.items()) and first.reading.tags:
        cause = " ".join(next(iter(crowds.values())).notes)
    raise InputError(
        f"{cause} Choose one with --label, or take them all with read_questions or fit_questions."
    )
