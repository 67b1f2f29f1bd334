"""The flags that say how to read annotations, shared by every command that reads them."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from idnt_jax.errors import InputError
from idnt_jax.readers import FORMATS
from idnt_jax.wording import examples

if TYPE_CHECKING:
    from idnt_jax.crowd import Crowd

_TEXT_FLAGS = {
    "item": ("COLUMN", "the column or input field that identifies an item"),
    "annotator": ("COLUMN", "the column that names the annotator, or :file for a file each"),
    "label": ("COLUMN", "the column of labels, or the one question or tag to read"),
    "question": ("COLUMN", "the column that says which question a row answers"),
    "tags": (
        "CHAR",
        "the character that joins tags, 'rows' for a row to each, or 'lists'",
    ),
    "status": ("COLUMN", "the column that marks rejected work"),
    "separator": ("CHAR", "the character between cells; 'tab' and 'space' are understood"),
    "encoding": ("NAME", "the text encoding, such as cp1251 or shift_jis"),
    "sheet": ("NAME", "the sheet of an Excel workbook"),
    "sides": ("LEFT,RIGHT", "for preferences, the columns of the two things compared"),
    "wins": ("LEFT,RIGHT,TIE", "the labels that mean each side, and a tie"),
    "dates": ("ORDER", "dmy or mdy: the order of day and month"),
    "reading": ("FILE", "a saved reading.json, edited or not"),
    "ignore": ("COLUMN", "a column, an annotator or a file to leave out; may be repeated"),
    "keep": ("COLUMN", "a column or an annotator to keep, however it looks; may be repeated"),
}


def add_reading_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "annotations",
        nargs="+",
        metavar="ANNOTATIONS",
        help="tables or exports of labels, or folders of them; several are read together",
    )
    group = parser.add_argument_group("reading the annotations (detected when left out)")
    group.add_argument("--format", choices=FORMATS, help="the layout of the files")
    for name, (metavar, meaning) in _TEXT_FLAGS.items():
        action = "append" if name in ("label", "ignore", "keep") else "store"
        group.add_argument(f"--{name}", action=action, metavar=metavar, help=meaning)
    group.add_argument("--header-row", type=int, metavar="N", help="from 1, or 0 for none")
    group.add_argument(
        "--missing",
        action="append",
        metavar="VALUE",
        help="a label that means 'no answer', such as -1 or NA; may be repeated. "
        "--missing= says that only empty cells do",
    )
    group.add_argument(
        "--exact-labels",
        action="store_true",
        help="take each spelling as a class of its own, so that 'a' is not 'A'",
    )


def read_from_flags(args: argparse.Namespace, earlier: str | None = None) -> dict[str, Crowd]:
    """A crowd for each question. A second --label picks among those that the first one leaves.

    `earlier` is a run's reading.json, to be used where the columns match.
    """
    from idnt_jax.readers.annotations import read_like
    from idnt_jax.readers.questions import find_name

    names = ("format", "missing", "exact_labels", "header_row", *_TEXT_FLAGS)
    overrides, labels = {name: getattr(args, name) for name in names}, args.label or [None]
    crowds = read_like(args.annotations, earlier, **overrides | {"label": labels[0]})
    if labels[-1] == labels[0]:
        return crowds
    if len(crowds) == 1:  # As with any other flag, the later one wins.
        return read_like(args.annotations, earlier, **overrides | {"label": labels[-1]})
    if (question := find_name(crowds, labels[-1])) is None:
        raise InputError(f"--label {labels[-1]} is none of the questions {examples(crowds, 12)}.")
    return {question: crowds[question]}
