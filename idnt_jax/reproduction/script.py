"""The command line that the scripts in experiments/ share."""

import argparse
import json
import re
import sys
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import fields
from typing import Any

from idnt_jax.commands.common import add_seed_flag, at_least, run_guarded
from idnt_jax.commands.distributed import add_host_flags
from idnt_jax.methods.registry import METHODS
from idnt_jax.reproduction.own_methods import is_own
from idnt_jax.reproduction.specification import NETWORKS, NOISE_LEVELS, PRESETS, Experiment

HEADLINES = {
    "majority_accuracy": "Majority-vote labels",
    "label_accuracy": "Corrected labels",
    "accepted_fraction": "Share accepted",
    "accepted_accuracy": "Accepted labels",
    "test_accuracy": "Test accuracy",
}
#: File systems take names of up to 255 bytes.
MAX_NAME = 240
METHOD_HELP = f"{', '.join(METHODS)}, or MODULE:FUNCTION for a method of your own"


def main(
    dataset: str | None, simulated: bool, description: str | None, argv: Sequence[str] | None = None
) -> int:
    """Run one experiment on `dataset`, or on the one that the command line names."""
    parser = argparse.ArgumentParser(description=description)
    if dataset is None:
        parser.add_argument("dataset", help="a data set that tensorflow-datasets has prepared")
    else:
        parser.set_defaults(dataset=dataset)
    if simulated:
        parser.add_argument("--noise", choices=NOISE_LEVELS, default="low", help="default: low")
        parser.add_argument(
            "--annotators", type=at_least(1), default=5, metavar="R", help="default: 5"
        )
        parser.add_argument(
            "--labels-per-item", type=at_least(1), default=1, metavar="N", help="default: 1"
        )
    parser.add_argument(
        "--method", type=method_name, metavar="NAME", help=f"{METHOD_HELP} (default: idnt)"
    )
    parser.add_argument(
        "--preset",
        choices=PRESETS,
        default="auto",
        help="auto is paper on an accelerator, else cpu",
    )
    add_seed_flag(parser)
    parser.add_argument(
        "--data-dir", metavar="DIR", help="default: $IDNT_DATA_DIR, then your cache"
    )
    parser.add_argument(
        "--out", metavar="DIR", help="default: a folder in runs/; the same command resumes"
    )
    group = parser.add_argument_group("changes to the preset")
    group.add_argument("--train-items", type=at_least(20), metavar="N", help="use a random subset")
    group.add_argument("--network", choices=NETWORKS, help="in place of the preset's own")
    group.add_argument(
        "--epochs", type=at_least(2), metavar="N", help="scale every stage to this total"
    )
    group.add_argument(
        "--threshold-schedule",
        type=at_least(1.0),
        nargs=2,
        metavar=("R0", "R1"),
        help="the ends of idnt's Ω",
    )
    for flag, meaning in (
        ("instance-terms", "idnt-cf's terms in x"),
        ("mixup", "in idnt-cf's classifiers"),
        ("cosine", "the learning-rate schedule"),
        ("bfloat16", "the networks' arithmetic; the test stays in float32"),
    ):
        group.add_argument(f"--{flag}", action=argparse.BooleanOptionalAction, help=meaning)
    group.add_argument(
        "--set",
        type=_change,
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="any setting, such as batch_size=512 or transition.prior.inclusion=1e-4; repeatable",
    )
    add_host_flags(parser)
    return run_guarded(_run, parser.parse_args(argv))


def method_name(text: str) -> str:
    if text not in METHODS and not is_own(text):
        raise argparse.ArgumentTypeError(f"there is no method {text!r}. Choose from {METHOD_HELP}")
    return text


def changes_in(text: str) -> list[tuple[str, Any]]:
    """KEY=VALUE, or KEY=VALUE,VALUE for several."""
    key, _, values = text.partition("=")
    words = [word.strip() for word in values.split(",")]
    if not (key.strip() and all(words)):
        raise argparse.ArgumentTypeError(f"{text!r} is not KEY=VALUE, as batch_size=512 is")
    return [(key.strip(), _value(word)) for word in words]


def _change(text: str) -> tuple[str, Any]:
    change, *others = changes_in(text)
    if others:
        raise argparse.ArgumentTypeError(f"{text!r} has several values. reproduce.py sweeps those")
    return change


def _value(word: str) -> Any:
    for parse in (int, float, lambda word: json.loads(word.lower().replace("none", "null"))):
        with suppress(ValueError):
            return parse(word)
    return word


def folder_name(experiment: Experiment) -> str:
    """A name that differs whenever the experiment does."""
    parts = [
        experiment.dataset.replace("/", "_"),
        experiment.noise,
        re.sub(r"[^\w.-]", ".", experiment.method or "").lstrip("."),
        experiment.preset,
    ]
    for field in fields(experiment)[4:]:
        value = getattr(experiment, field.name)
        if field.name == "changes":
            parts += [f"set.{key}={setting}" for key, setting in value]
        elif value != field.default or field.name == "seed":
            shown = "_".join(f"{v:g}" for v in value) if isinstance(value, tuple) else str(value)
            parts.append(f"{field.name}={shown}")
    name = "-".join(filter(None, parts))
    return name if len(name) <= MAX_NAME else f"{name[:MAX_NAME]}-{zlib.crc32(name.encode()):08x}"


def _run(args: argparse.Namespace) -> None:
    import jax

    from idnt_jax.reproduction.preparation import settle
    from idnt_jax.reproduction.runner import run_experiment
    from idnt_jax.training.hosts import is_first_host

    given = {f.name: getattr(args, f.name) for f in fields(Experiment) if hasattr(args, f.name)}
    given["threshold_schedule"] = args.threshold_schedule and tuple(args.threshold_schedule)
    given["changes"] = tuple(sorted(dict(args.set).items()))
    experiment = settle(Experiment(**given))
    out = args.out or f"runs/{folder_name(experiment)}"
    chosen = " (chosen by auto)" if args.preset == "auto" else ""
    devices = f"{jax.device_count()} × {jax.devices()[0].device_kind}"
    hosts = f" on {jax.process_count()} hosts" if jax.process_count() > 1 else ""
    if is_first_host():
        print(f"Preset {experiment.preset}{chosen}, on {devices}{hosts}.", file=sys.stderr)
    metrics = run_experiment(experiment, out, args.data_dir)
    if is_first_host():
        for key, title in HEADLINES.items():
            print(f"{title:<22}{'none' if metrics[key] is None else format(metrics[key], '7.2%')}")
        print(f"Results are in {out}")
