"""From the answers of all files to a Crowd for each question, and the choice of one of them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import pandas as pd

from idnt_jax.crowd import Crowd
from idnt_jax.errors import InputError
from idnt_jax.readers import limits, signs
from idnt_jax.readers.assembly import assemble
from idnt_jax.readers.fields import Fields
from idnt_jax.readers.layouts.answers import Answers, find_name
from idnt_jax.readers.layouts.sample import Sample
from idnt_jax.readers.options import Options
from idnt_jax.readers.splits import Split, class_codes
from idnt_jax.readers.tables.columns import is_blank
from idnt_jax.readers.tables.table import Table
from idnt_jax.readers.tags import CLASSES
from idnt_jax.wording import examples

#: The name of the only question of a file that does not name it.
UNNAMED = "label"


def crowds_by_question(parts: Sequence[Answers], options: Options) -> dict[str, Crowd]:
    groups: defaultdict[str, list[Answers]] = defaultdict(list)
    # Files with one question each are batches of the same work, whatever each calls it.
    alone = max(Counter(part.source for part in parts).values()) == 1
    alone = alone and not any(part.own_question for part in parts)
    alone = alone and (options.question == "" or not _differ_as_headed(parts))
    for part in parts:
        groups[(parts[0] if alone else part).question or UNNAMED].append(part)
    if not alone:
        answered = {q: g for q, g in groups.items() if any((~is_blank(p.label)).any() for p in g)}
        groups = defaultdict(list, answered or groups)
    limits.check_limit(len(groups), limits.MAX_QUESTIONS, "questions", parts[0].source)

    fields, crowds, wanted = Fields(parts), {}, None
    if options.label is not None and any(part.unmatched for part in parts):
        wanted = options.label
    asked = find_name(list(groups), wanted) if wanted else None
    for question in [asked] if asked else groups:
        for tag, crowd in (by_tag := assemble(groups[question], options)).items():
            name = question if tag is None else tag if len(groups) == 1 else f"{question}: {tag}"
            related = tuple(map(str, by_tag)) if tag else tuple(groups) if len(groups) > 1 else ()
            named = name if related or options.label is not None else None
            crowd = replace(crowd, related=related)
            if related and tag is None and tuple(crowd.classes) == CLASSES:
                tag = name
            crowd = replace(crowd, question=named, tag=tag, item_column=parts[0].item_column)
            own = partial(fields.of, crowd.items)
            crowds[name] = replace(crowd, fields=own, field_origins=fields.origins)
    if wanted and not asked:
        if (found := find_name(list(crowds), wanted)) is None:
            listed = f" Its questions are {examples(crowds, 12)}." if len(crowds) > 1 else ""
            raise InputError(next(filter(None, (part.unmatched for part in parts))) + listed)
        return {found: crowds[found]}
    return crowds


def _differ_as_headed(parts: Sequence[Answers]) -> bool:
    """Whether files that call their labels differently do hold different questions."""
    heading = pd.Series([part.question or UNNAMED for part in parts]).factorize()[0]
    if not heading.any() or any(part.annotator is None for part in parts):
        return False
    columns = ("item", "annotator", "label")
    frames = [pd.DataFrame({c: getattr(part, c).array for c in columns}) for part in parts]
    rows = Sample([Table("", frame) for frame in frames]).of(0)
    group = heading[rows.cells(3).to_numpy() - 1]
    if signs.n_distinct(group, rows[1]) < 2 * signs.n_distinct(group):  # Annotators' own files.
        return False
    split = Split(rows[0], group, class_codes(rows.cells(2)))
    return split.has_own_classes or split.is_unrelated


def only_question(crowds: dict[str, Crowd], parts: Sequence[Answers]) -> Crowd:
    """For a caller that wants one crowd."""
    first, usual = next(iter(crowds.values())), parts[0].usual
    if len(crowds) == 1:
        return first
    if usual in crowds:
        note = f"{parts[0].source} has answers to several questions ({examples(crowds, 12)})."
        return replace(crowds[usual], notes=(*crowds[usual].notes, f"{note} Read {usual!r}."))
    cause = f"{parts[0].source} has answers to several questions ({examples(crowds, 12)})."
    if all(crowd.tag == name for name, crowd in crowds.items()):
        cause = next((note for note in first.notes if "Multi-label" in note), cause)
    raise InputError(
        f"{cause} Choose one with --label, or take them all with read_questions or fit_questions."
    )
