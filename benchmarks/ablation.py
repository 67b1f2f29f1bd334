"""idnt-cf with each of its parts switched off, and with its inputs disturbed."""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from cases import Answer, Case, Scores, add_folder_flags, annotations_table, read_cases, score_cells
from measuring import Seconds, log, markdown

from idnt_jax.crowd import MISSING
from idnt_jax.methods.registry import find_method
from idnt_jax.readers.annotations import read_annotations
from idnt_jax.training.compilation import enable_compilation_cache
from idnt_jax.training.inputs import Inputs
from idnt_jax.training.loop import Trainer

#: The share of its items that the rarest class keeps when classes are made uneven.
RAREST = 0.15


def without_features(case: Case, rng: np.random.Generator) -> Case:
    return replace(case, x=None, test_x=None)


def shuffled_features(case: Case, rng: np.random.Generator) -> Case:
    assert case.x is not None
    return replace(case, x=rng.permutation(case.x))


def reordered_rows(case: Case, rng: np.random.Generator) -> Case:
    """The same annotations, read afresh from a table in another order."""
    old = case.crowd
    crowd = read_annotations(annotations_table(old).sample(frac=1, random_state=rng))
    case = case.take(pd.Index(old.items).get_indexer(pd.Index(crowd.items)))
    recode = np.append(pd.Index(crowd.classes).get_indexer(pd.Index(old.classes)), MISSING)
    test_truth = None if case.test_truth is None else recode[case.test_truth]
    return replace(case, crowd=crowd, truth=recode[case.truth], test_truth=test_truth)


def uneven(case: Case) -> Case:
    """Drop training and test items so that class sizes fall geometrically.

    The truth picks the items of this new benchmark. The methods never see it.
    """
    rng = np.random.default_rng(0)
    kept = rng.permutation(np.geomspace(1, RAREST, case.crowd.n_classes))

    def survivors(truth: np.ndarray) -> np.ndarray:
        return np.flatnonzero(rng.random(len(truth)) < kept[truth])

    case = replace(case.take(survivors(case.truth)), name=f"{case.name}, uneven")
    if case.test_x is None or case.test_truth is None:
        return case
    rows = survivors(case.test_truth)
    return replace(case, test_x=case.test_x[rows], test_truth=case.test_truth[rows])


class Variant(NamedTuple):
    #: Changes to the fields of CrossFitting.
    changes: dict[str, Any] | None = None
    disturb: Callable[[Case, np.random.Generator], Case] | None = None
    method: str = "idnt-cf"
    needs_features: bool = True


VARIANTS = {
    "full": Variant(needs_features=False),
    "no-discriminant": Variant({"discriminant": False}),
    "no-even-classes": Variant({"even_classes": False}),
    "no-tempering": Variant({"tempering": False}, needs_features=False),
    "no-mixup": Variant({"mixup": False}),
    "no-instance-terms": Variant({"instance_terms": False}),
    "one-round": Variant({"rounds": 1, "discriminant_rounds": 0}),
    "no-features": Variant(disturb=without_features),
    "shuffled-features": Variant(disturb=shuffled_features),
    "reordered-rows": Variant(disturb=reordered_rows, needs_features=False),
    "algorithm-1": Variant(method="idnt"),
}


def run(variant: Variant, case: Case, seed: int) -> Scores:
    if variant.disturb:
        case = variant.disturb(case, np.random.default_rng(seed))
    start = Seconds.now()
    problem, place = case.pose(seed)
    recipe = replace(problem.settings.cross_fitting, **variant.changes or {})
    problem = replace(problem, settings=replace(problem.settings, cross_fitting=recipe))
    fit = find_method(variant.method)[1](problem, Trainer(seed))
    posterior, test_label = np.exp(fit.log_posterior[place]), None
    if fit.classifier is not None and case.test_x is not None:
        test_label = fit.classifier.log_probs(Inputs(case.test_x, problem.inputs.scaler)).argmax(1)
    answer = Answer(posterior.argmax(1), posterior.max(1), test_label)
    return case.score(answer) | Seconds.now().since(start)._asdict()


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_folder_flags(parser)
    parser.add_argument("--rows", nargs="+", choices=VARIANTS, default=list(VARIANTS))
    parser.add_argument(
        "--crowds",
        nargs="+",
        choices=("all", "one-each", "uneven"),
        default=["all", "uneven"],
        help="all labels, one label for each item, or uneven classes (default: all uneven)",
    )
    args = parser.parse_args(argv)

    enable_compilation_cache()
    rows = []
    for folder in args.folders:
        whole, *one_each = read_cases(folder, args.quick)
        crowds = {"all": [whole], "one-each": one_each, "uneven": [uneven(whole)]}
        for case in (case for name in args.crowds for case in crowds[name]):
            for name in args.rows:
                if case.x is not None or not VARIANTS[name].needs_features:
                    runs = [run(VARIANTS[name], case, seed) for seed in range(args.seeds)]
                    rows.append({"Crowd": case.name, "Variant": name} | score_cells(runs))
                    log(*rows[-1].values())
    print(markdown(rows))
    print(f"\nMean ± standard deviation over {args.seeds} seeds. A first run also compiles.")


if __name__ == "__main__":
    main()
