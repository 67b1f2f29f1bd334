"""The command line of experiments/reproduce.py."""

import argparse
import gc
import sys
import traceback
from collections.abc import Sequence
from dataclasses import fields, replace

from idnt_jax.commands.common import at_least, run_guarded
from idnt_jax.errors import IdntError, InputError
from idnt_jax.methods.registry import METHODS
from idnt_jax.reproduction.own_methods import settings_in
from idnt_jax.reproduction.paper import plan
from idnt_jax.reproduction.paper.page import Page
from idnt_jax.reproduction.paper.plan import TARGETS, Choices, Run, Target
from idnt_jax.reproduction.paper.reports import write_report
from idnt_jax.reproduction.paper.store import Store
from idnt_jax.reproduction.script import METHOD_HELP, changes_in, method_name
from idnt_jax.reproduction.specification import NOISE_LEVELS, PRESETS, Experiment


def main(argv: Sequence[str] | None = None) -> int:
    return run_guarded(_run, _parser().parse_args(argv))


def _parser() -> argparse.ArgumentParser:
    listing = "\n".join(f"  {name:<18}{target.title}" for name, target in TARGETS.items())
    parser = argparse.ArgumentParser(
        description="Train the runs behind the paper's tables and figures, and write them out.\n"
        "The same command skips what is finished and resumes what is not.",
        epilog=f"results:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("results", nargs="+", choices=[*TARGETS, "all"], metavar="RESULT", help="see below, or all")
    add("--methods", nargs="+", type=method_name, metavar="NAME", help=METHOD_HELP)
    add(
        "--set",
        dest="changes",
        type=changes_in,
        action="extend",
        default=[],
        metavar="KEY=VALUE",
        help="any setting, or method.NAME for an argument of your function. With several values, "
        "as in KEY=1,2, each is run, and held-out noisy labels choose",
    )
    add(
        "--seeds",
        nargs="+",
        type=at_least(0),
        default=plan.SEEDS,
        metavar="SEED",
        help="the seeds themselves, not how many (default: 0 1 2 3 4)",
    )
    add("--preset", choices=PRESETS, default="auto", help="default: paper, or cpu on a CPU")
    add(
        "--datasets",
        nargs="+",
        metavar="NAME",
        help="data sets or folders of tables, in place of each result's own",
    )
    add("--noise", nargs="+", choices=NOISE_LEVELS, default=NOISE_LEVELS, help="default: all")
    add(
        "--annotators",
        nargs="+",
        type=at_least(1),
        default=plan.ANNOTATOR_COUNTS,
        metavar="R",
        help="for transition-error and annotators (default: 5 10 30 50 100)",
    )
    add("--train-items", type=at_least(20), metavar="N", help="use a random subset")
    add("--data-dir", metavar="DIR", help="default: $IDNT_DATA_DIR, then your cache")
    add("--out", default="runs/paper", metavar="DIR", help="default: runs/paper")
    add("--page", metavar="FILE", help="also record the runs, and write its marked parts")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--dry-run", action="store_true", help="list the runs, and stop")
    mode.add_argument(
        "--report-only", action="store_true", help="train nothing; write what is finished"
    )
    return parser


def _run(args: argparse.Namespace) -> None:
    choices = Choices(**{field.name: getattr(args, field.name) for field in fields(Choices)})
    if choices.preset == "auto":
        from idnt_jax.reproduction.preparation import settle

        choices = replace(choices, preset=settle(Experiment("")).preset)
    targets = [t for name, t in TARGETS.items() if name in args.results or "all" in args.results]
    store, batches = Store(args.out, choices), plan.batches(targets, choices)
    runs = [run for batch in batches for run in batch]
    if not runs:
        raise InputError(
            "These choices leave no run: table3 is for idnt alone, and transition-error and "
            "annotators need simulated annotators. Check --methods and --datasets."
        )
    _check_changes(choices, runs)
    if args.page:
        Page(args.page)  # A mistake in it should not wait for the training.
    finished = set(filter(store.finished, runs))
    _say(f"{choices.label}: {len(finished):,} of {len(runs):,} runs are finished.")
    if args.dry_run:
        for run in runs:
            state = "started" if store.folder(run).exists() else "to do"
            print(f"{'finished' if run in finished else state:<10}{run.folder}")
        return
    if args.report_only:
        if not finished:
            raise InputError(
                f"{args.out} holds none of these runs. Give the --preset, --datasets and "
                "--train-items that they were trained with."
            )
        batches = []

    pending = [[run for run in batch if run not in finished] for batch in batches]
    failures = _train([batch for batch in pending if batch], store)
    _report(targets, choices, store, other_methods=not args.report_only)
    if args.page:
        page = Page(args.page)
        page.record.add(store, (run for own in targets for run in plan.runs_for(own, choices)))
        page.write()
    if failures:
        raise IdntError(
            f"{len(failures):,} of {len(runs):,} runs failed. The same command tries them again."
            + "".join(f"\n  {run.folder}: {cause}" for run, cause in failures.items())
        )


def _check_changes(choices: Choices, runs: list[Run]) -> None:
    """A mistyped setting fails now, and not once in every run."""
    used = {key for run in runs for key, _ in run.experiment.changes}
    if unused := [key for key, _ in choices.changes if key not in used]:
        raise InputError(f"No function among --methods has the argument that {unused[0]} names.")
    if used:
        from idnt_jax.run.settings import check_changes

        for changes in {run.experiment.changes for run in runs}:
            check_changes(settings_in(dict(changes)))


def _train(batches: list[list[Run]], store: Store) -> dict[Run, str]:
    """Train every run, and return the cause of each failure."""
    if not batches:
        return {}
    import jax

    from idnt_jax.reproduction.runner import run_experiment

    failures, number, total = {}, 0, sum(map(len, batches))
    for batch in batches:
        for run in batch:
            number += 1
            _say(f"[{number}/{total}] {run.folder}")
            try:
                metrics = run_experiment(run.experiment, store.folder(run), run.source.data_dir)
            except Exception as error:
                if not isinstance(error, IdntError | OSError):
                    traceback.print_exc()
                failures[run] = str(error) or type(error).__name__
                _say(f"Failed: {failures[run]}")
            else:
                _say("Test {test_accuracy:.2%}, labels {label_accuracy:.2%}.".format(**metrics))
            gc.collect()
        # Compiled steps would pile up over hundreds of runs. The cache on disk still has them.
        jax.clear_caches()
    return failures


def _report(targets: list[Target], choices: Choices, store: Store, other_methods: bool) -> None:
    """`other_methods` keeps what an earlier command, or one running beside this, has finished."""
    for target in targets:
        runs = plan.runs_for(target, choices)
        if other_methods:
            every = plan.runs_for(
                target, replace(choices, methods=[*METHODS, *(choices.methods or ())])
            )
            shown = {run.experiment.method for run in [*runs, *filter(store.finished, every)]}
            runs = [run for run in every if run.experiment.method in shown]
        path = write_report(target, runs, choices, store)
        print(f"{target.name}: {path or 'no finished run has this result'}")


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
