"""The command that made a run, in the pieces from which the page builds the next ones."""

import argparse
import os
import shlex
import subprocess
from collections.abc import Sequence


def next_commands(words: Sequence[str]) -> dict[str, str] | None:
    """`words` follow `idnt`. `base` lacks the flags `gold` and `decisions`, which may be empty."""
    if not words:
        return None
    parser = argparse.ArgumentParser(add_help=False)
    parser.add_argument("--gold", action="append", default=[])
    parser.add_argument("--decisions", action="append", default=[])
    parser.add_argument("--out", default="run")
    parser.add_argument("--overwrite", action="store_true")
    given, rest = parser.parse_known_args(words)
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return {
        "base": join(["idnt", *rest, "--out", given.out, "--overwrite"]),
        "gold": " ".join(join(["--gold", path]) for path in given.gold),
        "decisions": " ".join(join(["--decisions", path]) for path in given.decisions),
        "export": join(["idnt", "export", given.out, "--out", "labelled.csv"]),
    }
