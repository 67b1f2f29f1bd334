"""The peers' methods. Each gives a table of items by classes, and imports its library late."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.preprocessing import StandardScaler
from trials import RATINGS, SETTINGS, Trial

from idnt_jax import read_annotations
from idnt_jax.run.items import ItemSource

VOTE, ROUNDED_MEAN = "Vote", "Rounded mean"
#: With one label for each item, an aggregator has nothing to compare.
WITH_OVERLAP = ("votes", "gold", "features", "ordered")
#: Values of scikit-learn's C, whose default of 1 overfits noisy labels badly.
INVERSE_PENALTIES = (0.001, 0.01, 0.1)


class Peer(NamedTuple):
    run: Callable[[Trial], pd.DataFrame]
    settings: Sequence[str] = WITH_OVERLAP
    #: Imported before the clock starts.
    library: str | None = None
    reads_gold: bool = False
    reads_features: bool = False


def vote(trial: Trial) -> pd.DataFrame:
    return trial.annotations.value_counts(["item", "label"]).unstack(fill_value=0)


def rounded_mean(trial: Trial) -> pd.DataFrame:
    """Halves are rounded up."""
    mean = trial.annotations.astype({"label": int}).groupby("item")["label"].mean()
    return pd.get_dummies(((mean + 0.5) // 1).astype(int), dtype=float).rename(columns=str)


class Coded(NamedTuple):
    """A trial in whole numbers, which cleanlab needs and on which Crowd-Kit is faster."""

    #: Crowd-Kit's columns: task, worker and label.
    table: pd.DataFrame
    gold: pd.Series | None
    items: pd.Index
    classes: pd.Index

    @classmethod
    def of(cls, trial: Trial) -> "Coded":
        (task, items), (worker, _), (label, classes) = (
            trial.annotations[column].factorize(sort=True)
            for column in ("item", "annotator", "label")
        )
        items, classes, gold = pd.Index(items), pd.Index(classes), None
        if trial.gold is not None:
            known = trial.gold[trial.gold.index.isin(items)]
            gold = pd.Series(classes.get_indexer(pd.Index(known)), items.get_indexer(known.index))
        table = pd.DataFrame({"task": task, "worker": worker, "label": label})
        return cls(table, gold, items, classes)

    def named(self, weights: pd.DataFrame | np.ndarray) -> pd.DataFrame:
        table = pd.DataFrame(weights).reindex(
            index=range(len(self.items)), columns=range(len(self.classes))
        )
        return table.set_axis(self.items).set_axis(self.classes, axis=1)


def _crowd_kit(name: str, **options: Any) -> Any:
    from crowdkit import aggregation

    # Some of them ask scikit-learn whether they are fitted, which needs its base class.
    return type(name, (getattr(aggregation, name), BaseEstimator), {})(**options)


def aggregate(name: str, trial: Trial, **options: Any) -> pd.DataFrame:
    coded = Coded.of(trial)
    return coded.named(_crowd_kit(name, **options).fit_predict_proba(coded.table))


def dawid_skene(trial: Trial) -> pd.DataFrame:
    coded = Coded.of(trial)
    return coded.named(_crowd_kit("DawidSkene").fit_predict_proba(coded.table, coded.gold))


def mmsr(trial: Trial) -> pd.DataFrame:
    """Its scores are shares of a vote in which a weight may be negative."""
    coded = Coded.of(trial)
    return coded.named(_crowd_kit("MMSR").fit_predict_score(coded.table)).clip(lower=0)


def gold_majority_vote(trial: Trial) -> pd.DataFrame:
    """Crowd-Kit refuses an annotator who met no gold item, so such a one gets the mean skill."""
    coded = Coded.of(trial)
    model = _crowd_kit("GoldMajorityVote").fit(coded.table, coded.gold)
    skills = model.skills_.reindex(coded.table["worker"].unique())
    # It also fails on an item whose annotators all have a skill of 0.
    model.skills_ = skills.fillna(skills.mean()).clip(lower=1e-6)
    return coded.named(model.predict_proba(coded.table))


@lru_cache(maxsize=1)
def item_features(trial: Trial) -> pd.DataFrame:
    """Standardised features by item. Texts go through the encoder that `fit` uses."""
    source = ItemSource(trial.item_files.get("features"), trial.item_files.get("texts"))
    crowd, items = source.join(read_annotations(trial.annotations))
    values = source.encoded(items, progress=False).values
    return pd.DataFrame(StandardScaler().fit_transform(values), crowd.items.astype(str))


def out_of_fold(x: np.ndarray, label: np.ndarray, n_classes: int) -> np.ndarray:
    """A logistic regression's probabilities, at the penalty that best predicts held-out `label`."""

    def predict(inverse_penalty: float) -> np.ndarray:
        model = LogisticRegression(C=inverse_penalty, max_iter=300)
        folds, p = KFold(5, shuffle=True, random_state=0), np.zeros((len(x), n_classes))
        p[:, np.unique(label)] = cross_val_predict(
            model, x, label, cv=folds, method="predict_proba"
        )
        return p

    def log_likelihood(p: np.ndarray) -> float:
        return np.log(p[np.arange(len(p)), label] + 1e-6).sum()

    return max(map(predict, INVERSE_PENALTIES), key=log_likelihood)


def crowdlab(trial: Trial) -> pd.DataFrame:
    """The posterior whose likeliest class is `get_label_quality_multiannotator`'s consensus.

    That function keeps the posterior to itself, and the Brier score needs it.
    """
    from cleanlab.multiannotator import _get_consensus_stats, get_majority_vote_label

    coded = Coded.of(trial)
    answers = coded.table.pivot_table("label", "task", "worker", aggfunc="last").to_numpy(float)
    x = item_features(trial).loc[coded.items].to_numpy()
    predicted = out_of_fold(x, get_majority_vote_label(answers, verbose=False), len(coded.classes))
    _, _, posterior, *_ = _get_consensus_stats(
        labels_multiannotator=answers,
        pred_probs=predicted,
        num_annotations=np.isfinite(answers).sum(axis=1),
        consensus_label=get_majority_vote_label(answers, predicted, verbose=False),
        verbose=False,
    )
    return coded.named(posterior)


def confident_learning(trial: Trial) -> pd.DataFrame:
    """A sole label stands unless `find_label_issues` flags it. Then the classifier decides."""
    from cleanlab.filter import find_label_issues

    coded = Coded.of(trial)
    label, n_classes = coded.table.sort_values("task")["label"].to_numpy(), len(coded.classes)
    predicted = out_of_fold(item_features(trial).loc[coded.items].to_numpy(), label, n_classes)
    flagged = find_label_issues(label, predicted, n_jobs=1)
    return coded.named(np.where(flagged[:, None], predicted, np.eye(n_classes)[label]))


_aggregator = partial(Peer, library="crowdkit.aggregation")
PEERS = {
    VOTE: Peer(vote, tuple(SETTINGS)),
    ROUNDED_MEAN: Peer(rounded_mean, ["ordered"]),
    "DawidSkene": _aggregator(dawid_skene, reads_gold=True),
    "GoldMajorityVote": _aggregator(gold_majority_vote, ["gold"], reads_gold=True),
    **{
        name: _aggregator(partial(aggregate, name))
        for name in ("OneCoinDawidSkene", "Wawa", "ZeroBasedSkill", "GLAD")
    },
    "MMSR": _aggregator(mmsr),
    # Every restart draws the same start from the same seed, so one gives what the default ten do.
    "MACE": _aggregator(partial(aggregate, "MACE", n_restarts=1)),
    "CROWDLAB": Peer(crowdlab, ["features"], "cleanlab.multiannotator", reads_features=True),
    "find_label_issues": Peer(
        confident_learning, ["one-each"], "cleanlab.filter", reads_features=True
    ),
}


def baseline_of(setting: str) -> str:
    """The plain rule against which losses are counted."""
    return ROUNDED_MEAN if setting in RATINGS else VOTE
