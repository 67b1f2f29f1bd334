"""`idnt export`: the user's own columns, with each item's label, confidence and acceptance."""

import argparse
import warnings

from idnt_jax.errors import InputError

#: Each format, and the endings of a file's name that stand for it.
_FORMATS = {
    "csv": (".csv",),
    "excel": (".xlsx",),
    "parquet": (".parquet", ".pq"),
    "jsonl": (".jsonl", ".ndjson"),
    "label-studio": (".json",),
    "preferences": (),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run_folder", metavar="RUN", help="the --out of `idnt correct`")
    parser.add_argument("--out", required=True, metavar="FILE", help="the file to write")
    parser.add_argument(
        "--format",
        type=lambda name: {"xlsx": "excel"}.get(name, name),
        choices=_FORMATS,
        help="default: by the ending of --out, where .json stands for Label Studio tasks",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace --out if it exists")


def run(args: argparse.Namespace) -> None:
    from idnt_jax.run.own_files import check_replaceable
    from idnt_jax.storage.folders import whole_file
    from idnt_jax.storage.locations import locate

    out = locate(args.out)
    by_ending = (name for name, endings in _FORMATS.items() if out.suffix.lower() in endings)
    check_replaceable(args.out, args.overwrite, (), args.run_folder)
    if (kind := args.format or next(by_ending, None)) is None:
        endings = ", ".join(endings[0] for endings in _FORMATS.values() if endings)
        raise InputError(f"{args.out} does not end in one of {endings}. Pass --format.")

    from idnt_jax.run.export import read_export
    from idnt_jax.run.export_formats import WRITERS

    export = read_export(args.run_folder)
    if not export.has_fields:
        warnings.warn(
            f"{args.run_folder} was saved without the columns of your file, so the export has only "
            "the items' ids and any --texts. Run `idnt correct` again to get the other columns.",
            stacklevel=1,
        )
    with whole_file(out) as scratch:
        written = WRITERS[kind](export, scratch)
    print(f"Wrote {written} to {args.out}.")
