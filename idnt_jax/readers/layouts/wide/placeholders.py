"""Whether -1 or NA in a wide table is a class, or stands for 'no answer'.

A wide table has to put something where an annotator skipped an item. If it has empty cells, they
do that job, and every other value is a class. A long table needs no placeholder at all.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

import numpy as np

from idnt_jax.errors import InputError
from idnt_jax.readers.labels import PLACEHOLDERS, label_key
from idnt_jax.readers.layouts.answers import Answers
from idnt_jax.readers.options import Options
from idnt_jax.readers.tables.header import is_number
from idnt_jax.wording import counted, shown


def without_placeholders(
    answers: Answers, has_gaps: bool, in_memory: bool, options: Options
) -> Answers:
    if has_gaps or options.missing is not None:
        return answers
    codes, values = answers.label.factorize()
    spellings = list(map(str, values))
    keys = [label_key(spelling) for spelling in spellings]
    counts: Counter[str] = Counter()
    for key, count in zip(keys, np.bincount(codes).tolist(), strict=True):
        counts[key] += count
    # A table that has NA for its gaps has no need of -1.
    present = [key for key in counts if key in PLACEHOLDERS]
    candidates = [key for key in present if key != "-1"] or present
    if not candidates:
        return answers
    key = max(candidates, key=counts.__getitem__)
    spelling = spellings[keys.index(key)].strip()
    matches = np.array([other == key for other in keys])[codes]
    verdict = _means_no_answer(key, counts, in_memory)
    if verdict is None:
        raise InputError(
            f"{answers.source}, row {answers.rows[matches].min()}: {shown(spelling)} may be a "
            f"class or mean 'no answer'. Pass --missing={spelling} if it means no answer, and "
            "--missing= if it is a class."
        )
    if not verdict:
        return answers
    note = (
        f"{answers.source}: read {shown(spelling)} as no answer in {counted(counts[key], 'cell')}. "
        "If it is a class, pass --missing= (with no value)."
    )
    return replace(answers.take(~matches), notes=(*answers.notes, note))


def _means_no_answer(key: str, counts: Counter[str], in_memory: bool) -> bool | None:
    """None when the table does not settle it."""
    others = set(counts) - {key}
    dominant = counts[key] > 2 * max((counts[other] for other in others), default=0)
    if key != "-1":
        return True if dominant or all(map(is_number, others)) else None
    if others == {"1"} or any(other.startswith("-") for other in others):
        return False
    if others == {"0", "1"}:  # Two classes with gaps, or negative, neutral and positive.
        return True if dominant or in_memory else None
    return True
