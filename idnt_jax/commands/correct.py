"""`idnt correct`: from annotations to a folder of corrected labels."""

import argparse
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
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
        "--method", choices=METHODS, metavar="NAME", help=f"{', '.join(METHODS)} (default: idnt-cf)"
    )
    parser.add_argument(
        "--model", metavar="DIR", help="correct with this saved run, without retraining"
    )
    add_seed_flag(parser)
    add_item_flags(parser, required=False).add_argument(
        "--image-size", type=int, metavar="PIXELS", help="a multiple of 14; smaller is faster"
    )
    add_judging_flags(parser)
    add_order_flags(parser)
    add_reading_flags(parser)
    add_host_flags(parser)


def run(args: argparse.Namespace) -> None:
    from idnt_jax.run.question_folders import find_questions, question_of
    from idnt_jax.storage.folders import (
        SUMMARY,
        TABLES,
        check_destination,
        check_inputs_survive,
        local_copy,
        locate,
    )

    if args.model and (args.method or args.image_size or args.ordered):
        raise InputError("A saved model has its own method, image size and order. Leave them out.")
    judging = {name: getattr(args, name) or [] for name in JUDGING_FILES}
    judging = {
        name: [paths] if isinstance(paths, str) else paths for name, paths in judging.items()
    }
    inputs = (*args.annotations, args.features, args.texts, *chain(*judging.values()))
    outputs = (*(f"{name}.csv" for name in TABLES), SUMMARY, "report.html", "model")
    out = locate(args.out)
    check_inputs_survive(inputs, (out / name for name in outputs))
    _once(args, lambda: check_destination(args.out, SUMMARY, args.overwrite))
    # Each question's files are replaced too, and so is their overview when one is run again.
    folders = [out.parent] if question_of(out) else (find_questions(out) or {}).values()
    check_inputs_survive(inputs, (folder / name for folder in folders for name in outputs))
    with ExitStack() as copies:
        args.annotations = [copies.enter_context(local_copy(path)) for path in args.annotations]
        for name in ("features", "texts", "images"):
            if path := getattr(args, name):
                setattr(args, name, copies.enter_context(local_copy(path)))
        for name, paths in judging.items():
            setattr(args, name, [Path(copies.enter_context(local_copy(p))) for p in paths] or None)
        _correct(args, judging)


def _correct(args: argparse.Namespace, typed: dict[str, list[str]]) -> None:
    """`typed` has the files of gold labels and decisions as the user named them."""
    crowds = read_from_flags(args)

    from idnt_jax.run.api import fit, load
    from idnt_jax.run.question_folders import (
        check_no_single_run,
        find_questions,
        folder_names,
        question_of,
    )
    from idnt_jax.run.questions import (
        Results,
        by_question,
        fit_questions,
        load_questions,
        renew_overview,
    )
    from idnt_jax.run.resuming import OtherRunError, discard_checkpoints
    from idnt_jax.storage.folders import locate, unfinished_folder
    from idnt_jax.training.hosts import is_first_host

    names = ("features", "texts", "images", "encoder", *JUDGING)
    choices: dict[str, Any] = {name: getattr(args, name) for name in names} | {"progress": True}
    out, unfinished = locate(args.out), unfinished_folder(args.out)
    several, crowd = len(crowds) > 1, next(iter(crowds.values()))
    if several:
        check_no_single_run(args.out)
    elif find_questions(args.out):
        raise InputError(f"{args.out} holds a run of several questions. Choose another folder.")
    elif crowd.question is not None:
        _check_same_question(crowd.question, args.out, chain(*typed.values()))

    def discard() -> None:
        for name in folder_names(crowds).values() if several else ():
            discard_checkpoints(unfinished / name)
        discard_checkpoints(unfinished)

    if args.model and several:
        result: Any = load_questions(args.model).correct(crowds, **choices)
    elif args.model:
        result = load(_model_for(crowd.question, args.model)).correct(crowd, **choices)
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
    if isinstance(result, Results):
        shares = {name: by_question(getattr(args, name), crowds) for name in typed}
        for question, folder in folder_names(result).items():
            own = [
                f"--{name}={path}"
                for name, paths in typed.items()
                for path, copy in zip(paths, getattr(args, name) or (), strict=True)
                if copy in (shares[name].get(question) or ())
            ]
            result[question]._command = _words_for(
                question, f"{args.out}/{folder}", args.words, own
            )
    else:
        result._command = args.words
    _once(args, lambda: result.save(args.out, args.overwrite))
    if is_first_host():
        if not args.model:
            discard()
        if not several and question_of(out):
            renew_overview(out.parent)
        print(result)
        print(f"Open {out / 'report.html'}; the labels are beside it in labels.csv.")


def _check_same_question(question: str, out: str, files: Iterable[str]) -> None:
    """What lies in one question's folder is no use to another."""
    from idnt_jax.run.question_folders import question_of
    from idnt_jax.storage.folders import locate

    for name, folder in ((out, out), *((path, locate(path).parent) for path in files)):
        if (owner := question_of(folder)) not in (None, question):
            raise InputError(
                f"{name} is in the folder of the question {shown(owner)}, "
                f"but the annotations that were read answer {shown(question)}."
            )


def _model_for(question: str | None, model: str) -> Any:
    from idnt_jax.run.question_folders import find_questions

    if not (folders := find_questions(model)):
        return model
    if question not in folders:
        asked = "one question" if question is None else shown(question)
        raise InputError(
            f"{model} has a model for each of {examples(folders, 12)}, and the annotations answer "
            f"{asked}. If that is one of these, give its folder in {model} as --model. If the "
            "answers are tags, say so with --tags."
        )
    return folders[question]


def _words_for(question: str, out: str, words: Sequence[str], files: Sequence[str]) -> list[str]:
    """The command that does one question again, with its own `files` and into its own folder."""
    replaced = {"--out", *(f"--{name}" for name in JUDGING_FILES)}
    pairs = zip(("", *words), words, strict=False)
    kept = [word for before, word in pairs if replaced.isdisjoint((before, word.partition("=")[0]))]
    return [*kept, *files, f"--label={question}", "--out", out]


def _once(args: argparse.Namespace, action: Callable[[], None]) -> None:
    """Act on the first host only. A lone host reports a bad --out without waiting for JAX."""
    if args.distributed:
        from idnt_jax.training.hosts import on_first_host

        on_first_host(action)
    else:
        action()
