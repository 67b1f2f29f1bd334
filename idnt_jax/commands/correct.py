"""`idnt correct`: from annotations to a folder of corrected labels."""

import argparse
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from idnt_jax.commands.common import add_item_flags, add_order_flags, add_seed_flag
from idnt_jax.commands.distributed import add_host_flags
from idnt_jax.commands.judging import JUDGING, JUDGING_FILES, add_judging_flags
from idnt_jax.commands.reading import add_reading_flags, read_from_flags
from idnt_jax.errors import InputError
from idnt_jax.methods.registry import METHODS
from idnt_jax.wording import examples, shown


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", required=True, metavar="DIR", help="the folder for the results")
    parser.add_argument("--overwrite", action="store_true", help="replace the run that is in --out")
    parser.add_argument(
        "--fresh",
        action="store_true",
        help="with --overwrite or --model: forget the gold labels and decisions that the run holds",
    )
    parser.add_argument(
        "--method", choices=METHODS, metavar="NAME", help=f"{', '.join(METHODS)} (default: idnt-cf)"
    )
    parser.add_argument(
        "--model", metavar="DIR", help="correct with this saved run, without retraining"
    )
    add_seed_flag(parser)
    add_item_flags(parser, required=False).add_argument(
        "--image-size", type=int, metavar="PIXELS", help="a multiple of 14; smaller is faster"
    )
    parser.add_argument(
        "--by",
        metavar="COLUMN",
        help="a field of the items, such as a topic or a language: give shares and skills for each",
    )
    parser.add_argument(
        "--teams",
        metavar="FILE",
        help="a table of annotator, team and optionally cost: find out which teams are needed",
    )
    add_judging_flags(parser)
    add_order_flags(parser)
    add_reading_flags(parser)
    add_host_flags(parser)


def run(args: argparse.Namespace) -> None:
    from idnt_jax.run.own_files import check_inputs_survive
    from idnt_jax.run.question_folders import check_free, root_of
    from idnt_jax.storage.folders import sole_writer
    from idnt_jax.storage.locations import local_copy

    if args.model and (args.method or args.image_size or args.ordered is not None):
        raise InputError("A saved model has its own method, image size and order. Leave them out.")
    judging = {name: getattr(args, name) or [] for name in JUDGING_FILES}
    inputs = (*args.annotations, args.features, args.texts, args.teams, *chain(*judging.values()))
    with ExitStack() as held:

        def claim() -> None:
            # From now on, so that nothing is settled in the run between reading and replacing it.
            root = held.enter_context(sole_writer(root_of(args.out)))
            check_inputs_survive(inputs, root)
            check_free(args.out, args.overwrite)

        _once(args, claim)
        args.annotations = [held.enter_context(local_copy(path)) for path in args.annotations]
        for name in ("features", "texts", "images", "teams"):
            if path := getattr(args, name):
                setattr(args, name, held.enter_context(local_copy(path)))
        for name, paths in judging.items():
            setattr(args, name, [Path(held.enter_context(local_copy(p))) for p in paths] or None)
        _correct(args, list(chain(*judging.values())))


def _correct(args: argparse.Namespace, typed: Sequence[str]) -> None:
    """`typed` has the files of gold labels and decisions as the user named them."""
    crowds = read_from_flags(args, _earlier_reading(args))

    from idnt_jax.run.api import fit, load
    from idnt_jax.run.question_folders import (
        check_kind,
        check_owner,
        find_questions,
        folder_names,
        folders_in,
        holds_model,
        question_of,
    )
    from idnt_jax.run.questions import fit_questions, load_questions
    from idnt_jax.run.resuming import OtherRunError, discard_checkpoints
    from idnt_jax.storage.folders import unfinished_folder
    from idnt_jax.storage.locations import locate
    from idnt_jax.training.hosts import is_first_host

    names = ("features", "texts", "images", "encoder", "by", "teams", *JUDGING)
    choices: dict[str, Any] = {name: getattr(args, name) for name in names} | {"progress": True}
    choices["earlier"] = None if args.fresh else args.out
    out, unfinished = locate(args.out), unfinished_folder(args.out)
    crowd, known = next(iter(crowds.values())), find_questions(args.model or out, resting=True)
    # Annotations that happen to ask only one of a run's questions still go on from that run.
    alone = args.label or holds_model(out) or question_of(out) is not None
    several = len(crowds) > 1 or (not alone and crowd.question in (known or ()))
    check_kind(args.out, crowd.question, several)
    for path in typed if len(crowds) == 1 else ():
        check_owner(path, locate(path).parent, crowd.question)

    def discard() -> None:
        for name in folder_names(crowds).values() if several else ():
            discard_checkpoints(unfinished / name)
        discard_checkpoints(unfinished)

    if args.model and several:
        result: Any = load_questions(args.model).correct(crowds, fresh=args.fresh, **choices)
    elif args.model:
        model = load(_model_for(crowd.question, args.model))
        result = model.correct(crowd, fresh=args.fresh, **choices)
    else:
        choices |= {
            "method": args.method or "idnt-cf",
            "seed": args.seed,
            "ordered": args.ordered,
            "image_size": args.image_size,
            "checkpoints": unfinished,
        }
        train = partial(fit_questions, crowds) if several else partial(fit, crowd)
        try:
            result = train(**choices)
        except OtherRunError:
            if not args.overwrite:
                raise
            _once(args, discard)
            result = train(**choices)
    if several:
        folders = folders_in(out, result._folders)
        for question, own in result.items():
            words = _words_for(question, f"{args.out}/{folders[question]}", args.words)
            own._solution = replace(own._solution, command=words)
    else:
        result._solution = replace(result._solution, command=args.words)
    _once(args, lambda: result.save(args.out, args.overwrite, args.fresh))
    if is_first_host():
        if not args.model:
            discard()
        print(result)
        print(f"Open {out / 'report.html'}; the labels are beside it in labels.csv.")


def _earlier_reading(args: argparse.Namespace) -> str | None:
    """How the saved model's annotations were read, or else those of the run to be replaced."""
    from idnt_jax.run.own_files import READING
    from idnt_jax.storage.locations import locate

    runs = [locate(run) for run in (args.model, args.overwrite and args.out) if run]
    folders = (own.parent if (own / "model.json").exists() else own for own in runs)
    return next(((own / READING).read_text() for own in folders if (own / READING).exists()), None)


def _model_for(question: str | None, model: str) -> Any:
    from idnt_jax.run.question_folders import find_questions

    if not (folders := find_questions(model, resting=True)):
        return model
    if question not in folders:
        asked = "one question" if question is None else shown(question)
        raise InputError(
            f"{model} has a model for each of {examples(folders, 12)}, and the annotations answer "
            f"{asked}. If that is one of these, give its folder in {model} as --model. If the "
            "answers are tags, say so with --tags."
        )
    return folders[question]


def _words_for(question: str, out: str, words: Sequence[str]) -> list[str]:
    """The command that does one question again, into its own folder, which holds its answers."""
    replaced = {"--out", *(f"--{name}" for name in JUDGING_FILES)}
    pairs = zip(("", *words), words, strict=False)
    kept = [word for before, word in pairs if replaced.isdisjoint((before, word.partition("=")[0]))]
    return [*kept, f"--label={question}", "--out", out]


def _once(args: argparse.Namespace, action: Callable[[], None]) -> None:
    """Act on the first host only. A lone host reports a bad --out without waiting for JAX."""
    if args.distributed:
        from idnt_jax.training.hosts import on_first_host

        on_first_host(action)
    else:
        action()
