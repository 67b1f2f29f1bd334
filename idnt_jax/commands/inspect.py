"""`idnt inspect`: what was read, and how far the annotators agree."""

from __future__ import annotations

import argparse
import math
import sys
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from idnt_jax.commands.common import add_order_flags
from idnt_jax.commands.reading import add_reading_flags, read_from_flags
from idnt_jax.wording import counted

if TYPE_CHECKING:
    import numpy as np

    from idnt_jax.crowd import Crowd

_CLASSES_SHOWN, _COLUMNS_SHOWN, _ROWS_SHOWN = 20, 12, 4
_BAR_WIDTH = 24


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_reading_flags(parser)
    add_order_flags(parser)
    parser.add_argument(
        "--out",
        type=Path,
        metavar="FILE",
        help="also save what was read as a CSV file with the columns item, annotator, label, "
        "and question if there are several",
    )
    parser.add_argument(
        "--save-reading", type=Path, metavar="FILE", help="save how it was read, for --reading"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace these files")


def run(args: argparse.Namespace) -> None:
    from idnt_jax.readers.ordering import orders_by_question, with_order

    out = args.out
    crowds = read_from_flags(args)
    orders = orders_by_question(crowds, args.ordered)
    crowds = {question: with_order(crowd, orders[question]) for question, crowd in crowds.items()}
    first = next(iter(crowds.values()))
    if out is not None:
        _save(out, partial(_write_long_table, crowds), first, args.overwrite)
    if args.save_reading is not None:
        data = str(first.reading).encode(errors="backslashreplace")
        _save(args.save_reading, lambda path: path.write_bytes(data), first, args.overwrite)
    text = describe(*crowds.values()) if len(crowds) == 1 else describe_questions(crowds)
    text += f"\n\n{describe_reading(first)}"
    text += "".join(f"\n\nWrote {path}" for path in (out, args.save_reading) if path)
    encoding = sys.stdout.encoding or "utf-8"  # A pipe on Windows cannot carry every label.
    print(text.encode(encoding, "backslashreplace").decode(encoding))


def describe(crowd: Crowd) -> str:
    import numpy as np

    per_annotator = np.bincount(crowd.annotator, minlength=crowd.n_annotators)
    lines = [
        f"{counted(crowd.n_annotations, 'annotation')} of {counted(crowd.n_items, 'item')} by "
        f"{counted(crowd.n_annotators, 'annotator')}, in {counted(crowd.n_classes, 'class')}",
        "",
        f"Items                 {_first_names(crowd.items)}",
        f"Annotators            {_first_names(crowd.annotators)}",
        f"Labels per item       {_spread(crowd.labels_per_item, 'item')}",
        f"Labels per annotator  {_spread(per_annotator, 'annotator')}",
        f"Krippendorff's alpha  {_agreement(crowd)}",
        "",
        "Class balance",
        *_class_lines(crowd),
    ]
    if notes := crowd.notes:
        lines += ["", "Notes", *(f"  - {note}" for note in notes)]
    return "\n".join(lines)


def describe_questions(crowds: dict[str, Crowd]) -> str:
    import pandas as pd

    from idnt_jax.findings.agreement import krippendorff_alpha

    rows = [
        {
            "question": _printable(name),
            "annotations": f"{crowd.n_annotations:,}",
            "items": f"{crowd.n_items:,}",
            "annotators": f"{crowd.n_annotators:,}",
            "alpha": f"{krippendorff_alpha(crowd):.3f}".replace("nan", "undefined"),
            "classes": _first_names(crowd.classes),
        }
        for name, crowd in crowds.items()
    ]
    first = next(iter(crowds.values()))
    lines = [
        f"{counted(len(crowds), 'question')}. Pass --label to see one of them in full.",
        "",
        f"Items       {_first_names(first.items)}",
        f"Annotators  {_first_names(first.annotators)}",
        "",
        pd.DataFrame(rows).to_string(index=False),
        "",
        "Krippendorff's alpha is 1 for perfect agreement, and 0 for chance.",
    ]
    if notes := dict.fromkeys(note for crowd in crowds.values() for note in crowd.notes):
        lines += ["", "Notes", *(f"  - {note}" for note in notes)]
    return "\n".join(lines)


def describe_reading(crowd: Crowd) -> str:
    """Each table's columns by their role, and the first answers as they were read."""
    from idnt_jax.readers.reading import from_json

    lines = []
    for reading in from_json(str(crowd.reading), "The reading"):
        by_role = defaultdict(list)
        for column, role in reading.roles().items():
            by_role[role].append(_printable(column))
        lines += [f"Read as {reading.format}"]
        for role, columns in sorted(
            by_role.items(), key=lambda own: own[0].startswith(("left o", "o"))
        ):
            more = f", and {len(columns) - _COLUMNS_SHOWN:,} more" * (len(columns) > _COLUMNS_SHOWN)
            lines.append(f"  {role:<10}  {', '.join(columns[:_COLUMNS_SHOWN])}{more}")
    lines.append("\nFirst rows as read (item, annotator, label)")
    names, codes = (
        (crowd.items, crowd.annotators, crowd.classes),
        (crowd.item, crowd.annotator, crowd.label),
    )
    for row in zip(
        *(own[code[:_ROWS_SHOWN]] for own, code in zip(names, codes, strict=True)), strict=True
    ):
        lines.append("  " + "  ".join(map(_printable, row)))
    return "\n".join(lines)


def _printable(name: object, width: int = 32) -> str:
    """A user's text on one line, without characters that a terminal would obey."""
    text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(name)[: width + 1])
    return text if len(text) <= width else text[: width - 3] + "..."


def _first_names(names: np.ndarray) -> str:
    return ", ".join(map(_printable, names[:3])) + (", ..." if len(names) > 3 else "")


def _spread(counts: np.ndarray, noun: str) -> str:
    import numpy as np

    summary = (
        f"min {counts.min():,}, median {np.median(counts):,.10g}, mean {counts.mean():,.1f}, "
        f"max {counts.max():,}"
    )
    single = np.count_nonzero(counts == 1)
    return f"{summary}; {counted(single, noun)} with only one" if single else summary


def _agreement(crowd: Crowd) -> str:
    from idnt_jax.findings.agreement import krippendorff_alpha

    alpha = krippendorff_alpha(crowd)
    if not math.isnan(alpha):
        kind = "" if crowd.scale is None else "ordinal; "
        return f"{alpha:.3f} ({kind}1 is perfect agreement, 0 is chance)"
    if crowd.labels_per_item.max() < 2:
        return "undefined, as no item has two labels"
    return "undefined, as the items with several labels all have the same one"


def _class_lines(crowd: Crowd) -> list[str]:
    import numpy as np

    counts = np.bincount(crowd.label, minlength=crowd.n_classes)
    order = np.argsort(-counts, kind="stable")
    # The rarest classes are where typos hide, so both ends of a long list are shown.
    n_hidden = max(0, len(order) - _CLASSES_SHOWN)
    cut = _CLASSES_SHOWN - 5
    shown = np.delete(order, slice(cut, cut + n_hidden))
    names = [_printable(name) for name in crowd.classes[shown]]
    name_width, count_width = max(map(len, names)), len(f"{counts.max():,}")
    lines = [
        f"  {name:<{name_width}}  {count:>{count_width},}  {count / counts.sum():6.1%}  "
        + "#" * math.ceil(_BAR_WIDTH * count / counts.max())
        for name, count in zip(names, counts[shown], strict=True)
    ]
    if n_hidden:
        lines.insert(cut, f"  ... {n_hidden:,} more")
    return lines


def _write_long_table(crowds: dict[str, Crowd], path: Path) -> None:
    import pandas as pd

    from idnt_jax.readers.tables.spreadsheet import write_csv

    frames = [
        pd.DataFrame(
            {
                "item": pd.Categorical.from_codes(crowd.item, pd.Index(crowd.items)),
                "annotator": pd.Categorical.from_codes(crowd.annotator, pd.Index(crowd.annotators)),
                "label": pd.Categorical.from_codes(crowd.label, pd.Index(crowd.classes)),
            }
            | ({"question": question} if len(crowds) > 1 else {})
        )
        for question, crowd in crowds.items()
    ]
    write_csv(pd.concat(frames), path)


def _save(path: Path, write: Callable[[Path], object], crowd: Crowd, overwrite: bool) -> None:
    from idnt_jax.run.own_files import check_replaceable
    from idnt_jax.storage.folders import whole_file

    if path.exists() and not (path.is_file() or path.is_dir()):  # a pipe or a device
        write(path)
        return
    with whole_file(path) as scratch:
        write(scratch)
        again = path.is_file() and path.read_bytes() == scratch.read_bytes()
        check_replaceable(path, overwrite or again, crowd.sources)
