"""`idnt demo`: the whole method, offline, on scikit-learn's digits."""

import argparse
from dataclasses import replace

NOISE, ANNOTATORS, LABELS_PER_ITEM = "mid", 10, 2


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", metavar="DIR", help="also save the run and its report here")
    parser.add_argument("--overwrite", action="store_true", help="replace the run that is in --out")


def run(args: argparse.Namespace) -> None:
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
