"""`idnt demo`: the whole method, offline, on scikit-learn's digits; or files to practise on."""

import argparse
from dataclasses import replace
from pathlib import Path

from idnt_jax.errors import InputError

NOISE, ANNOTATORS, LABELS_PER_ITEM = "mid", 10, 2
MESSAGES = 600


def add_arguments(parser: argparse.ArgumentParser) -> None:
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument(
        "--sample", metavar="DIR", help="only write a small invented export to practise on"
    )
    choice.add_argument("--out", metavar="DIR", help="also save the run and its report here")
    parser.add_argument("--overwrite", action="store_true", help="replace what is in that folder")


def run(args: argparse.Namespace) -> None:
    if args.sample:
        _write_sample(Path(args.sample), args.overwrite)
    else:
        _correct_digits(args)


def _write_sample(folder: Path, overwrite: bool) -> None:
    import numpy as np
    import pandas as pd

    from idnt_jax.datasets.messages import MODELS, annotate, write_messages
    from idnt_jax.findings.audit import AUDIT_SIZE, lottery
    from idnt_jax.readers.tables.spreadsheet import write_csv

    rng = np.random.default_rng(0)
    first, second = (write_messages(start, MESSAGES, rng) for start in (1, MESSAGES + 1))
    answers = annotate(first, 4, rng)
    spare = answers.index % 4 == 3
    export = answers[~spare]
    drawn = first.iloc[lottery(first["item"].to_numpy(), seed=0)]
    audited = drawn[:AUDIT_SIZE]
    spread = first["item"].map(export.groupby("item")["label"].nunique())
    decided = first[(spread == 3) & ~first.index.isin(audited.index)]
    files = {
        "export.csv": export,
        "audit.csv": audited[["item", "label"]],
        "decisions.csv": decided[["item", "label"]],
        "bought.csv": answers[spare & answers["item"].isin(first["item"][spread == 2])],
        "next-week.csv": annotate(second, 3, rng),
        "models.csv": annotate(first, len(MODELS), rng, MODELS),
        "teams.csv": pd.DataFrame(
            [*((name, "models", 0.002) for name in MODELS), ("*", "people", 0.1)],
            columns=["annotator", "team", "cost"],
        ),
        "larger-audit.csv": drawn[: 4 * AUDIT_SIZE][["item", "label"]],
    }
    if not overwrite and (taken := [name for name in files if (folder / name).exists()]):
        raise InputError(f"{folder / taken[0]} exists. Choose another folder, or pass --overwrite.")
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in files.items():
        write_csv(table, folder / name)
    print(f"Wrote {', '.join(files)} to {folder}.")
    print("The messages are invented, and the annotators are simulated.")


def _correct_digits(args: argparse.Namespace) -> None:
    import numpy as np

    from idnt_jax.datasets.registry import load_dataset
    from idnt_jax.datasets.simulate import simulate_annotators
    from idnt_jax.run.api import fit
    from idnt_jax.storage.folders import SUMMARY, check_destination

    if args.out:
        check_destination(args.out, SUMMARY, args.overwrite)
    digits = load_dataset("digits")
    truth = digits.train_truth
    crowd = simulate_annotators(digits.train_x, truth, 10, NOISE, ANNOTATORS, LABELS_PER_ITEM).crowd
    crowd = replace(
        crowd, annotators=np.array([f"simulated-{r}" for r in crowd.annotators], object)
    )
    print(f"{ANNOTATORS} simulated annotators label {len(truth):,} handwritten digits, twice each.")
    result = fit(crowd, digits.train_x, progress=True)

    right, accepted = result.labels["label"] == truth, result.labels["accepted"]
    predicted = result.predict(digits.test_x)["label"]
    shares = {
        "Accuracy before correction (majority vote)": crowd.majority_vote() == truth,
        "Accuracy after correction": right,
        f"Accuracy of the {accepted.mean():.0%} that were accepted": right[accepted],
        "Accuracy of the classifier on new digits": predicted == digits.test_truth,
    }
    for title, correct in shares.items():
        print(f"{title + ':':<44}{np.mean(correct):.1%}")
    if args.out:
        result.save(args.out, args.overwrite)
        print(f"Open {args.out}/report.html to see the report.")
    else:
        print("Add --out DIR to get the report and the corrected labels.")
