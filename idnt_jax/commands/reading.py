"""The flags that say how to read annotations, shared by every command that reads them."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from idnt_jax.readers import FORMATS

if TYPE_CHECKING:
    from idnt_jax.crowd import Crowd

_TEXT_FLAGS = {
    "item": ("COLUMN", "the column or input field that identifies an item"),
    "annotator": ("COLUMN", "the column that names the annotator"),
    "label": ("COLUMN", "the column of labels, or the question to read from an export"),
    "separator": ("CHAR", "the character between cells; 'tab' and 'space' are understood"),
    "encoding": ("NAME", "the text encoding, such as cp1251 or shift_jis"),
    "sheet": ("NAME", "the sheet of an Excel workbook"),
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
        group.add_argument(f"--{name}", metavar=metavar, help=meaning)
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


def read_from_flags(args: argparse.Namespace) -> Crowd:
    from idnt_jax.readers.annotations import read_annotations

    overrides = {
        name: getattr(args, name) for name in ("format", "missing", "exact_labels", *_TEXT_FLAGS)
    }
    return read_annotations(args.annotations, **overrides)
