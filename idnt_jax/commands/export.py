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
    from idnt_jax.storage.folders import SUMMARY, TABLES, locate, whole_files

    out = locate(args.out)
    by_ending = (name for name, endings in _FORMATS.items() if out.suffix.lower() in endings)
    if out.is_dir():
        raise InputError(f"--out takes the name of a file, and {args.out} is a folder.")
    if (kind := args.format or next(by_ending, None)) is None:
        endings = ", ".join(endings[0] for endings in _FORMATS.values())
        raise InputError(f"{args.out} does not end in one of {endings}. Pass --format.")
    own = (SUMMARY, *(f"{name}.csv" for name in (*TABLES, "audit")))
    if out.exists() and (
        (out.parent / "model.json").exists()
        or (out.name in own and (out.parent / SUMMARY).exists())
    ):
        raise InputError(f"{args.out} is one of a run's own files. Choose another name.")
    if out.exists() and not args.overwrite:
        raise InputError(f"{args.out} exists. Choose another name, or replace it with --overwrite.")

    from idnt_jax.run.export import read_export
    from idnt_jax.run.export_formats import WRITERS

    export = read_export(args.run_folder)
    if not export.has_fields:
        warnings.warn(
            f"{args.run_folder} was saved without the columns of your file, so the export has only "
            "the items' ids and any --texts. Run `idnt correct` again to get the other columns.",
            stacklevel=1,
        )
    with whole_files(out.parent, out.name) as scratch:
        written = WRITERS[kind](export, scratch / out.name)
    print(f"Wrote {written} to {args.out}.")
