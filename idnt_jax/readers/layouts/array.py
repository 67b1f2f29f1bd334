"""An array of labels [items, annotators]."""

from __future__ import annotations

import numpy as np
import pandas as pd

from idnt_jax.crowd import MISSING
from idnt_jax.errors import InputError
from idnt_jax.readers import limits
from idnt_jax.readers.layouts.answers import Answers
from idnt_jax.readers.options import Options
from idnt_jax.readers.tables.columns import as_names, as_text, count_distinct, is_among, is_blank


def read_array(answers: np.ndarray, source: str, options: Options) -> Answers:
    """Items and annotators are numbered from 0. -1, NaN, None and masked cells are no answer."""
    if answers.ndim != 2 or answers.dtype.kind not in "biufOUST":
        raise InputError(
            f"{source} has shape {answers.shape} and type {answers.dtype}. "
            "Expected labels of shape [items, annotators], with -1 for no answer."
        )
    if options.format is None and _looks_long(answers):
        raise InputError(
            f"{source} looks like rows of (item, annotator, label). If it is, pass --format long. "
            "If its three columns are three annotators, pass --format wide."
        )
    if options.format == "long" and answers.shape[1] == 3:
        what, who, label = map(as_names, answers.T)
        return Answers(source, what, who, label, np.arange(len(answers)))
    present = ~np.ma.getmaskarray(answers)
    answers = np.ma.getdata(answers)
    if answers.dtype.kind == "f":
        present &= ~np.isnan(answers)
    if options.missing is None and answers.dtype.kind in "if":
        present &= answers != MISSING
    limits.check_limit(int(present.sum()), limits.MAX_ROWS, "annotations", source)
    item, annotator = np.nonzero(present)
    label = as_names(answers[present])
    given = ~is_blank(label)
    if options.missing is None and answers.dtype.kind not in "biuf":
        given &= np.asarray(as_text(label) != str(MISSING))
    return Answers(
        source,
        pd.Series(item[given]),
        pd.Series(annotator[given]),
        label[given],
        item[given],
        all_items=pd.Series(range(answers.shape[0])),
        all_annotators=pd.Series(range(answers.shape[1])),
    )


def _looks_long(answers: np.ndarray) -> bool:
    """Three annotators use much the same classes, where items far outnumber labels."""
    if answers.shape[1] != 3:
        return False
    columns = [as_names(column) for column in np.ma.getdata(answers).T]
    first, _, last = map(count_distinct, columns)
    complete = not any(is_blank(c).any() or is_among(c, [str(MISSING)]).any() for c in columns[:2])
    return complete and first > max(20, 4 * last) and last > 1
