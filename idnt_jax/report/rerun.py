"""The commands that follow the one that made a run."""

import argparse
import os
import shlex
import subprocess
from collections.abc import Sequence


def next_commands(words: Sequence[str]) -> dict[str, str] | None:
    """`words` follow `idnt`. The page adds its saved files to `base`.

    The run holds its earlier answers, so `base` neither gives them again nor forgets them.
    """
    if not words:
        return None
    parser = argparse.ArgumentParser(add_help=False)
    for flag in ("--gold", "--decisions", "--out"):
        parser.add_argument(flag, default="run")
    for flag in ("--overwrite", "--fresh"):
        parser.add_argument(flag, action="store_true")
    given, rest = parser.parse_known_args(words)
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return {
        "base": join(["idnt", *rest, "--out", given.out, "--overwrite"]),
        "export": join(["idnt", "export", given.out, "--out", "labelled.csv"]),
    }
