"""Fit what real crowds are like: the numbers in idnt_jax/methods/cross_fitted/prior.py.

Every crowd is tried at several depths. Related crowds share one weight, and the figures are for
each group under numbers that were fitted without it. Copy the printed `Prior` into that file.
"""

import argparse
import pickle
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from ablation import task_of
from measuring import log, markdown
from trials import WITH_FEATURES, add_crowd_flags, find_crowds, pose_trial

from idnt_jax.core.annotators import Strengths
from idnt_jax.methods.calibration import threshold_for
from idnt_jax.methods.cross_fitted import recipe
from idnt_jax.methods.cross_fitted.discount import Discount, Opinions
from idnt_jax.methods.cross_fitted.prior import PRIOR, Prior
from idnt_jax.methods.logspace import lead
from idnt_jax.methods.problem import Problem
from idnt_jax.training.compilation import enable_compilation_cache
from idnt_jax.training.loop import Trainer

#: Each strength is tried at these multiples, and moves only if that lowers the loss by this share.
FACTORS, MIN_GAIN = (0.5, 2.0), 0.002
STRENGTHS = (*Strengths._fields, "shares", "gold")
#: The accepted labels of every setting are to be right this often, on average over the settings.
PRECISION = 0.95
MAX_FITTED_ITEMS, RIDGE = 1000, 1e-4


@dataclass(frozen=True, eq=False)
class Sample:
    """What the crowd model made of the items that have a truth, which is -1 if nobody gave it."""

    name: str
    group: str
    setting: str
    opinions: Opinions
    truth: np.ndarray
    #: The log loss with each strength changed by each factor, less that without the change.
    changes: dict[tuple[str, float], float]


def with_strength(prior: Prior, name: str, factor: float) -> Prior:
    if name in Strengths._fields:
        value = factor * getattr(prior.strengths, name)
        return prior._replace(strengths=prior.strengths._replace(**{name: value}))
    return prior._replace(**{name: factor * getattr(prior, name)})


def rows_of(opinions: Opinions, rows: np.ndarray) -> Opinions:
    whole = (np.broadcast_to(own, (len(opinions.size), own.shape[1])) for own in opinions[:5])
    return Opinions._make((*(own[rows] for own in whole), *opinions[5:]))


def opinions_on(problem: Problem, prior: Prior, rows: np.ndarray) -> Opinions:
    heard = []

    class Listening(Discount):
        def __call__(self, own: Opinions) -> np.ndarray:
            heard.append(own)
            return super().__call__(own)

    recipe.fit(problem, Trainer(), prior._replace(discount=Listening(*prior.discount)))
    return rows_of(heard[-1], rows)


def log_loss(opinions: Opinions, truth: np.ndarray) -> float:
    return float(-PRIOR.discount(opinions)[np.arange(len(truth)), truth][truth >= 0].mean())


def sample_of(folder: Path, group: str, setting: str) -> Sample:
    trial, known = pose_trial(folder, setting)
    problem = task_of(trial).problem
    rows = pd.Index(problem.crowd.items).astype(str).get_indexer(known.index)
    truth = pd.Index(problem.crowd.classes).astype(str).get_indexer(known)
    opinions, changes = opinions_on(problem, PRIOR, rows), {}
    for name in () if setting in WITH_FEATURES else STRENGTHS:
        for factor in FACTORS if (name == "gold") == (setting == "gold") else ():
            other = opinions_on(problem, with_strength(PRIOR, name, factor), rows)
            changes[name, factor] = log_loss(other, truth) / log_loss(opinions, truth) - 1
    return Sample(folder.name, group, setting, opinions, truth, changes)


def weights_of(samples: Sequence[Sample]) -> np.ndarray:
    """Each group counts once in each setting."""
    keys = pd.Series([(sample.setting, sample.group) for sample in samples])
    return 1 / keys.map(keys.value_counts()).to_numpy()


def better_strengths(samples: Sequence[Sample]) -> dict[str, float]:
    """The factor by which each strength should move."""
    changes = pd.DataFrame([sample.changes for sample in samples])
    weights = changes.notna().mul(weights_of(samples), axis=0)
    means = ((changes * weights).sum() / weights.sum()).sort_values(ascending=False)
    return dict(means[means < -MIN_GAIN].index.tolist())


def as_discount(point: np.ndarray, sure: float | None = None) -> Discount:
    own = point.tolist()
    return Discount._make((abs(own[0]), abs(own[1]), *own[2:5], tuple(own[5:]), sure))


def scoring_terms(sample: Sample, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The gradient of a sample's mean log loss, and its Fisher information."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(sample.truth >= 0))
    own, truth = (
        rows_of(sample.opinions, rows[:MAX_FITTED_ITEMS]),
        sample.truth[rows[:MAX_FITTED_ITEMS]],
    )
    base, step = as_discount(point)(own), 5e-3
    slopes = np.stack([as_discount(point + step * e)(own) - base for e in np.eye(len(point))], -1)
    weighted = (slopes * np.exp(base / 2)[..., None]).reshape(-1, len(point)).astype(float) / step
    return -slopes[np.arange(len(truth)), truth].mean(0) / step, weighted.T @ weighted / len(truth)


def fit_discounts(samples: Sequence[Sample]) -> dict[str | None, np.ndarray]:
    """By Fisher's scoring: under None from all the groups, and for each group from the others."""
    samples = [sample for sample in samples if sample.setting != "gold"]
    weights, groups = weights_of(samples), np.array([sample.group for sample in samples])
    point = np.array([*PRIOR.discount[:5], *PRIOR.discount.sharpness])

    def stepped(point: np.ndarray, weights: np.ndarray) -> np.ndarray:
        terms = zip(*(scoring_terms(sample, point) for sample in samples), strict=True)
        gradient, fisher = (np.average(own, 0, weights) for own in terms)
        step = np.linalg.solve(fisher + RIDGE * np.eye(len(point)), gradient + RIDGE * point)
        return point - step / max(1, 2 * np.abs(step / (1 + np.abs(point))).max())  # type: ignore[no-any-return]

    for _ in range(10):
        point = stepped(point, weights)
    others = {str(group): weights * (groups != group) for group in np.unique(groups)}
    return {None: point} | {g: stepped(stepped(point, own), own) for g, own in others.items()}


def figures(samples: Sequence[Sample], discounts: Sequence[Discount]) -> pd.DataFrame:
    """For each setting, means in which a group counts once."""
    rows = []
    for sample, discount in zip(samples, discounts, strict=True):
        scores, truth = discount(sample.opinions), sample.truth
        chances, right = np.exp(scores), scores.argmax(1) == truth
        accepted = lead(scores) > np.log(threshold_for(scores, discount.sure or 0))
        brier = (
            np.square(chances).sum(1) + 1 - 2 * chances[np.arange(len(truth)), truth] * (truth >= 0)
        )
        failed = accepted.mean() >= 0.1 and len(truth) >= 100 and right[accepted].mean() < 0.85
        parts = right, brier, accepted, accepted * right, accepted * chances.max(1)
        rows.append([sample.setting, sample.group, *(part.mean() for part in parts), failed])
    names = ["Accuracy", "Brier", "Accepted", "Right", "Claimed", "Let down"]
    table = pd.DataFrame(rows, columns=["Setting", "group", *names])
    means = (
        table.groupby(["Setting", "group"], sort=False).mean().groupby("Setting", sort=False).mean()
    )
    means[["Right", "Claimed"]] = means[["Right", "Claimed"]].div(means["Accepted"], axis=0)
    return means.assign(**{"Let down": table.groupby("Setting")["Let down"].sum()})


def least_sure(samples: Sequence[Sample], point: np.ndarray) -> float:
    """The lowest confidence at which the accepted labels of named classes reach the precision."""
    named = [s for s in samples if s.setting not in ("gold", "ordered", "unflagged", "one")]
    for sure in np.arange(0.88, 0.99, 0.005).round(3).tolist():
        if figures(named, [as_discount(point, sure)] * len(named))["Right"].mean() >= PRECISION:
            return float(sure)
    return 0.99


def samples_in(args: argparse.Namespace) -> Iterator[Sample]:
    for crowd in find_crowds(args.folders, args.settings):
        for setting in set(crowd.settings) - {"unflagged"}:
            file = args.keep and args.keep / f"{crowd.name}-{setting}.pickle"
            if file and file.exists():
                yield pickle.loads(file.read_bytes())
                continue
            yield (sample := sample_of(crowd.path, crowd.group, setting))
            log(crowd.name, setting)
            if file:
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(pickle.dumps(sample))


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_crowd_flags(parser)
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the fits for a rerun")
    args = parser.parse_args(argv)

    enable_compilation_cache()
    samples = sorted(samples_in(args), key=lambda sample: (sample.setting, sample.name))
    prior, points = PRIOR, fit_discounts(samples)
    for name, factor in (moves := better_strengths(samples)).items():
        prior = with_strength(prior, name, factor)
    discounts = {
        group: as_discount(point, least_sure([s for s in samples if s.group != group], point))
        for group, point in points.items()
    }
    scored = [sample for sample in samples if sample.setting != "gold"]
    for title, key in (("on all groups", lambda s: None), ("without the group", lambda s: s.group)):
        table = figures(scored, [discounts[key(sample)] for sample in scored])
        table[["Accuracy", "Accepted", "Right", "Claimed"]] *= 100
        cells = table.round(1).assign(Brier=table["Brier"].round(3)).astype(str).reset_index()
        print(f"Fitted {title}:\n\n{markdown(cells.to_dict('records'))}\n")  # type: ignore[arg-type]
    dissent = sum(better_strengths([s for s in samples if s.group != g]) != moves for g in points)
    print(
        f"Strengths to move: {moves or 'none'}. Leaving out a group changes that {dissent} times."
    )
    print(prior._replace(discount=as_discount(points[None].round(3), discounts[None].sure)))


if __name__ == "__main__":
    main()
