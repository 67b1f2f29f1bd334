"""Whether the decisions hold: the guarantee, calibration, the review queue and picked gold.

The truth stands in for the gold labels that a user would buy. Scores are on the other items.
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np
import pandas as pd
from cases import Case, add_folder_flags, annotations_table, read_cases
from measuring import log, markdown, mean_and_spread

import idnt_jax
from idnt_jax.crowd import MISSING, Crowd
from idnt_jax.methods.cross_fitted import recipe as cross_fitted
from idnt_jax.run.decision import Decision
from idnt_jax.training.compilation import enable_compilation_cache
from idnt_jax.training.loop import Trainer

TARGET, GUARANTEE_GOLD, GUARANTEE_DRAWS = 0.9, 300, 20
CALIBRATION_GOLD = 100
REVIEW_SHARE = 0.2
SETTLED, NOTICING_DRAWS = 80, 1000
ROWS = ("guarantee", "calibration", "review", "settling", "noticing")

#: What was measured, and its value.
Lines = Iterator[tuple[str, str]]


def draw_gold(case: Case, count: int, draw: int) -> tuple[np.ndarray, np.ndarray]:
    """Gold codes [N] for `count` random items, and a mask of the other items with a truth."""
    known = case.truth != MISSING
    rows = np.random.default_rng(draw).choice(np.flatnonzero(known), count, replace=False)
    gold = np.full(len(known), MISSING, np.int32)
    gold[rows] = case.truth[rows]
    return gold, known & (gold == MISSING)


def gold_count(case: Case, wanted: int) -> int:
    return min(wanted, int((case.truth != MISSING).sum()) // 2)


def guarantee(case: Case) -> Lines:
    """This gold stays out of the fit, so one fit serves every draw."""
    (problem, place), count = case.pose(seed=0), gold_count(case, GUARANTEE_GOLD)
    log_posterior = cross_fitted.fit(problem, Trainer()).log_posterior[place]
    precisions, shares = [], []
    for draw in range(GUARANTEE_DRAWS):
        gold, others = draw_gold(case, count, draw)
        decision = Decision.plan(case.crowd, gold, "idnt-cf", None, TARGET, out_of_fold=True)
        findings, _ = decision.apply(case.crowd, log_posterior, method="idnt-cf", seed=0)
        shares.append(float(findings.accepted[others].mean()))
        if (accepted := findings.accepted & others).any():
            precisions.append(float((findings.label == case.truth)[accepted].mean()))
    met, title = sum(p >= TARGET for p in precisions), f"Target {TARGET}, {count} gold"
    outcomes = f"{met} / {len(precisions) - met} / {GUARANTEE_DRAWS - len(precisions)}"
    yield f"{title}: draws that meet it / miss it / accept nothing", outcomes
    yield f"{title}: precision, %", mean_and_spread(precisions)
    yield f"{title}: accepted, %", mean_and_spread(shares)


def calibration(case: Case, draws: int) -> Lines:
    """This gold steers the fit, so every draw is a fit."""
    count, runs = gold_count(case, CALIBRATION_GOLD), []
    for draw in range(draws):
        gold, others = draw_gold(case, count, draw)
        rows = gold != MISSING
        known = pd.Series(case.crowd.classes[gold[rows]], case.crowd.items[rows])
        result = idnt_jax.fit(case.crowd, case.features(), gold=known, seed=draw)
        rest = replace(case, truth=np.where(others, case.truth, MISSING))
        runs.append(rest.score(result))
    title = f"{count} gold, {draws} draws"
    yield f"{title}: ECE", mean_and_spread((run["ece"] for run in runs), scale=1, digits=3)
    yield f"{title}: labels, %", mean_and_spread(run["labels"] for run in runs)


def topped_up(first: Crowd, whole: Crowd, items: np.ndarray) -> Crowd:
    """The annotations of `first`, and for these items also the rest of those in `whole`."""
    extra = annotations_table(whole)
    both = pd.concat([annotations_table(first), extra[extra["item"].isin(items)]])
    return idnt_jax.read_annotations(both.drop_duplicates(["item", "annotator"]))


def review(one_each: Case, whole: Case, seeds: int) -> Lines:
    crowd, features = one_each.crowd, one_each.features()
    count = round(REVIEW_SHARE * crowd.n_items)
    accuracy: dict[str, list[float | None]] = {"one label each": []}
    added: dict[str, list[int]] = {}
    for seed in range(seeds):
        first = idnt_jax.fit(crowd, features, seed=seed)
        accuracy["one label each"].append(one_each.score(first)["labels"])
        choices = {
            "top": first.review["item"].to_numpy()[:count],
            "random": np.random.default_rng(seed).choice(crowd.items, count, replace=False),
        }
        for name, items in choices.items():
            title, more = f"{name} {REVIEW_SHARE:.0%}", topped_up(crowd, whole.crowd, items)
            second = idnt_jax.fit(more, features, seed=seed)
            accuracy.setdefault(title, []).append(one_each.score(second)["labels"])
            added.setdefault(title, []).append(more.n_annotations - crowd.n_annotations)
    for title, values in accuracy.items():
        cost = f", {fmean(added[title]):.0f} more annotations" if title in added else ""
        yield f"Review, {title}{cost}: labels, %", mean_and_spread(values)


def settling(case: Case) -> Lines:
    """An expert settles the first rows of review.csv."""
    truth = pd.Series(case.crowd.classes[case.truth], case.crowd.items)[case.truth != MISSING]
    for features, name in ((None, "votes"), (case.features(), "features"))[
        : 1 + (case.x is not None)
    ]:
        first = idnt_jax.fit(case.crowd, features)
        queue = first.review["item"]
        settled = truth[queue[queue.isin(truth.index)][: gold_count(case, SETTLED)]]
        runs = {"before": first} | {
            f"as {role}": idnt_jax.fit(case.crowd, features, **{role: settled})
            for role in ("decisions", "gold")
        }
        for when, run in runs.items():
            labels = run.labels.set_index("item").loc[truth.index.difference(settled.index)]
            right = (labels["label"] == truth[labels.index])[labels["accepted"]]
            title = f"{len(settled)} settled, {name}, {when}: accepted wrongly / rightly"
            yield title, f"{(~right).sum()} / {right.sum()}"


def noticing(case: Case) -> Lines:
    """How much of a gold file is taken for decisions. As for a guarantee, one fit serves all."""
    (problem, place), crowd = case.pose(seed=0), case.crowd
    log_posterior = cross_fitted.fit(problem, Trainer()).log_posterior[place]
    found = Decision.without_gold(crowd).apply(crowd, log_posterior, method="", seed=0)[0]

    def demoted(rows: np.ndarray) -> int:
        gold = np.where(np.isin(problem.all_rows, rows), 0, MISSING)  # no test reads the labels
        plan = Decision.plan(crowd, gold, "idnt-cf", None, TARGET, out_of_fold=True)
        return int((plan.in_view_of(crowd, log_posterior).decisions != MISSING).sum())

    random, queue = np.random.default_rng(0), found.review.item
    wrong = np.flatnonzero((found.label != case.truth) & (case.truth != MISSING))
    pools = {"random": queue, "doubtful": np.flatnonzero(~found.accepted), "wrong": wrong}
    for name, pool in pools.items():
        for size in (10, 20, 50):
            draws = NOTICING_DRAWS // (1 if name == "random" else 10)
            alarms = sum(demoted(random.permutation(pool)[:size]) > 0 for _ in range(draws))
            yield f"{size} {name} items: draws noticed", f"{alarms} of {draws}"
    for size in (5, 10, SETTLED):
        yield f"The first {size} for review: taken for decisions", str(demoted(queue[:size]))
    extra = len(np.setdiff1d(queue[:SETTLED], found.audit))
    mixed = demoted(np.append(found.audit, queue[:SETTLED]))
    yield f"The audit and the first {SETTLED}: taken for decisions", f"{mixed} of {extra} others"


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_folder_flags(parser)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS)
    parser.add_argument("--draws", type=int, default=5, help="of gold for calibration (default: 5)")
    args = parser.parse_args(argv)

    enable_compilation_cache()
    rows = []
    for folder in args.folders:
        whole, *one_each = read_cases(folder, args.quick)
        checks = {"guarantee": guarantee(whole), "calibration": calibration(whole, args.draws)}
        checks |= {"settling": settling(whole), "noticing": noticing(whole)}
        if one_each:
            checks["review"] = review(one_each[0], whole, args.seeds)
        for name in args.rows:
            for measure, value in checks.get(name, [("Review", "needs annotations_one_each.csv")]):
                rows.append({"Crowd": whole.name, "Measure": measure, "Value": value})
                log(*rows[-1].values())
    print(markdown(rows))
    print("\nMean ± standard deviation over draws or seeds.")


if __name__ == "__main__":
    main()
