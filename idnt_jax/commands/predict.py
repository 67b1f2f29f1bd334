"""`idnt predict`: classify new items with a saved run."""

import argparse

from idnt_jax.commands.common import add_item_flags
from idnt_jax.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run_folder", metavar="DIR", help="the --out of `idnt correct`")
    parser.add_argument(
        "--out", required=True, metavar="FILE", help="a CSV of item, label, confidence"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace --out if it exists")
    add_item_flags(parser, required=True)


def run(args: argparse.Namespace) -> None:
    import pandas as pd

    from idnt_jax.readers.tables.spreadsheet import write_csv
    from idnt_jax.run.items import ItemSource
    from idnt_jax.run.model_files import find_model, read_model
    from idnt_jax.run.own_files import check_replaceable
    from idnt_jax.run.prediction import predictions_table
    from idnt_jax.run.question_folders import find_questions
    from idnt_jax.storage.folders import whole_file
    from idnt_jax.storage.locations import locate

    out = locate(args.out)
    if out.is_dir() or out.suffix.lower() in (".parquet", ".xlsx", ".json", ".npy", ".gz", ".tsv"):
        raise InputError(f"--out takes the name of a CSV file, and {args.out} is not one.")
    check_replaceable(args.out, args.overwrite, (args.features, args.texts), args.run_folder)
    source = ItemSource(args.features, args.texts, args.images, args.encoder)
    tables = {
        question: predictions_table(read_model(find_model(folder)), source, progress=True)
        for question, folder in (find_questions(args.run_folder) or {"": args.run_folder}).items()
    }
    table = pd.concat(t.assign(question=q) if q else t for q, t in tables.items())
    with whole_file(out) as scratch:
        write_csv(table, scratch)
    print(f"Wrote the predictions to {args.out}.")
