"""An array of labels [items, annotators]."""

from __future__ import annotations

import warnings

import numpy as np
import pandas as pd

from idnt_jax.crowd import MISSING
from idnt_jax.errors import InputError
from idnt_jax.readers import limits, signs
from idnt_jax.readers.answers import Answers
from idnt_jax.readers.options import Options, Undecided
from idnt_jax.readers.reading import Reading
from idnt_jax.readers.tables.columns import as_names, as_text, count_distinct, is_among, is_blank
from idnt_jax.readers.tables.header import is_number
from idnt_jax.readers.tables.table import Table, origins_of
from idnt_jax.wording import counted


def read_array(answers: np.ndarray, source: str, reading: Reading, options: Options) -> Answers:
    """Items and annotators are numbered from 0. -1, NaN, None and masked cells are no answer."""
    if answers.ndim != 2 or answers.dtype.kind not in "biufOUST":
        raise InputError(
            f"{source} has shape {answers.shape} and type {answers.dtype}. "
            "Expected labels of shape [items, annotators], with -1 for no answer."
        )
    if options.format is None and _looks_long(answers):
        offers = {"it is": {"format": "long"}, "it has three annotators": {"format": "wide"}}
        raise Undecided(f"{source} looks like rows of (item, annotator, label).", offers)
    if options.format == "long" and answers.shape[1] == 3:
        what, who, label = map(as_names, answers.T)
        return Answers(
            reading, Table(source, [], [], origins_of(np.arange(len(answers)))), what, who, label
        )
    present = ~np.ma.getmaskarray(answers)
    answers = np.ma.getdata(answers)
    has_nan = answers.dtype.kind == "f" and bool((gaps := np.isnan(answers)).any())
    if has_nan:
        present &= ~gaps
    notes, numeric = [], answers.dtype.kind in "if"
    # Gaps are taken out first where that is cheap, as they may be nearly all of the array.
    if (
        options.missing is None
        and numeric
        and not (present & (answers < 0) & (answers != -1)).any()
    ):
        if has_nan and (n_gaps := np.count_nonzero(answers == MISSING)):
            notes.append(
                f"{source}: read -1 as no answer in {counted(n_gaps, 'cell')}, like NaN. "
                "If it is a class, pass --missing= (in Python, missing=[])."
            )
        present &= answers != MISSING
    limits.check_limit(int(present.sum()), limits.MAX_ROWS, "annotations", source)
    item, annotator = np.nonzero(present)
    label = as_names(answers[present])
    given = ~is_blank(label)
    spellings = set(as_text(label.drop_duplicates()))
    if options.missing is None and "-1" in spellings:
        if any(text[:1] == "-" and is_number(text) for text in spellings - {"-1"}):
            notes.append(
                f"{source}: read -1 as a class, since there are other negative labels. "
                "If it means no answer, pass --missing=-1."
            )
        else:
            given &= np.asarray(as_text(label) != "-1")
    if len(answers) < answers.shape[1]:
        votes = np.full(answers.shape, MISSING, np.int32)
        votes[item[given], annotator[given]] = label[given].factorize()[0]
        notes += _warn_if_transposed(votes, source)
    return Answers(
        reading,
        Table(source, [], [], origins_of(item[given]), tuple(notes)),
        pd.Series(item[given]),
        pd.Series(annotator[given]),
        label[given],
        all_items=pd.Series(range(answers.shape[0])),
        all_annotators=pd.Series(range(answers.shape[1])),
    )


def _warn_if_transposed(votes: np.ndarray, source: str) -> list[str]:
    """A matrix has no headings to go by, so it is read as it is, with a warning and a note."""
    n_rows, n_columns = votes.shape
    sample = votes[signs.spread(n_rows, 200)][:, signs.spread(n_columns, 1000)]
    by_rows, by_columns = signs.row_agreement(sample), signs.row_agreement(sample.T)
    lopsided = n_columns >= max(20, 5 * n_rows) and not by_rows.beats(by_columns)
    if not lopsided and not (n_columns > n_rows and by_columns.clear and by_columns.beats(by_rows)):
        return []
    note = (
        f"{source} was read as {counted(n_rows, 'item')} by {counted(n_columns, 'annotator')}. "
        "If its rows are the annotators and its columns the items, transpose it."
    )
    warnings.warn(note, stacklevel=2)
    return [note]


def _looks_long(answers: np.ndarray) -> bool:
    """Three annotators use much the same classes, where items far outnumber labels."""
    if answers.shape[1] != 3:
        return False
    columns = [as_names(column) for column in np.ma.getdata(answers).T]
    first, _, last = map(count_distinct, columns)
    complete = not any(is_blank(c).any() or is_among(c, [str(MISSING)]).any() for c in columns[:2])
    return complete and first > max(20, 4 * last) and last > 1
