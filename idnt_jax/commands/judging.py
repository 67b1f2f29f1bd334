"""The flags of `idnt correct` that say which labels to accept, and how many more to buy."""

import argparse

# Arguments that go to `fit` and `Result.correct` under the same names, and the files among them.
JUDGING = ("gold", "decisions", "threshold", "target_precision", "budget", "capacity")
JUDGING_FILES = ("gold", "decisions")


def amount(text: str) -> float:
    return int(number) if (number := float(text)).is_integer() else number


def add_judging_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("which labels to accept")
    group.add_argument(
        "--gold",
        action="append",
        metavar="FILE",
        help="the true labels of random items, such as a filled audit.csv; may be repeated",
    )
    group.add_argument(
        "--decisions",
        action="append",
        metavar="FILE",
        help="an expert's labels for items of their own choice; may be repeated",
    )
    group.add_argument(
        "--threshold",
        type=float,
        metavar="OMEGA",
        help="accept a label this many times likelier than the next "
        "(default: so that about 95%% are right)",
    )
    group.add_argument(
        "--target-precision",
        type=float,
        metavar="P",
        help="choose the threshold on random gold labels, with a guarantee",
    )
    group = parser.add_argument_group("which labels to buy next")
    group.add_argument(
        "--budget",
        type=amount,
        metavar="N",
        help="list N labels to buy in orders.csv, or with costs in --teams, as many as N pays for",
    )
    group.add_argument("--capacity", type=int, metavar="M", help="at most M from one annotator")
