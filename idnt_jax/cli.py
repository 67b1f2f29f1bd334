"""The `idnt` command."""

import argparse
import sys
from collections.abc import Sequence
from importlib import metadata

from idnt_jax.commands import correct, demo, export, inspect, predict
from idnt_jax.commands.common import run_guarded

COMMANDS = {
    "demo": (demo, "run the whole method on bundled digits with simulated annotators"),
    "inspect": (inspect, "show what was read, and how far the annotators agree"),
    "correct": (correct, "find the right labels, the items to review and the annotators to trust"),
    "export": (export, "write your own columns with the corrected labels"),
    "predict": (predict, "classify new items with a saved run"),
}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="idnt", description="Correct crowdsourced labels.")
    parser.add_argument("--version", action="version", version=metadata.version("idnt-jax"))
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, (module, summary) in COMMANDS.items():
        command = subparsers.add_parser(name, help=summary, description=f"{summary.capitalize()}.")
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    words = tuple(sys.argv[1:] if argv is None else argv)
    args = parser.parse_args(words, argparse.Namespace(words=words))
    return run_guarded(args.run, args)


if __name__ == "__main__":
    sys.exit(main())
