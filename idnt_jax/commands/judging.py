"""The flags of `idnt correct` that say which labels to accept."""

import argparse

# Arguments that go to `fit` and `Result.correct` under the same names, and the files among them.
JUDGING = ("gold", "threshold", "target_precision")
JUDGING_FILES = ("gold",)


def add_judging_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("which labels to accept")
    group.add_argument("--gold", metavar="FILE", help="a table of items and their known labels")
    group.add_argument(
        "--threshold",
        type=float,
        metavar="OMEGA",
        help="accept a label this many times likelier than the next (default: 20)",
    )
    group.add_argument(
        "--target-precision",
        type=float,
        metavar="P",
        help="choose the threshold on random gold labels, with a guarantee",
    )
