"""Which items gain most from one more label, and whom to ask for it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from idnt_jax.crowd import MISSING, Crowd
from idnt_jax.findings.annotators import AnnotatorScores
from idnt_jax.findings.confusion import Confusions
from idnt_jax.findings.specialists import Specialities

#: The weight, in labels, of what is assumed about an annotator before their own labels are seen.
PRIOR_LABELS = 10.0
#: How many of the most accurate annotators are compared for each item.
SHORTLIST = 64
#: How many of an item's likeliest classes the gain is computed over.
CONTENDERS = 4
ITEMS_PER_BLOCK = 8192


@dataclass(frozen=True, eq=False)
class ReviewQueue:
    """Items, most useful first."""

    item: np.ndarray
    #: What the annotator's answer is expected to tell about the item's class, in bits.
    gain: np.ndarray
    #: MISSING where everyone worth asking has answered. The gain is then a newcomer's.
    annotator: np.ndarray


class AnswerModel:
    """P(answer | truth, annotator), shrunk towards the crowd's confusions at their own error rate.

    The annotator MISSING is a newcomer, who answers as the crowd does.
    """

    def __init__(self, confusions: Confusions, scores: AnnotatorScores) -> None:
        self.confusions = confusions
        n_classes = confusions.n_classes
        crowd_error = float(np.clip(1 - scores.crowd_accuracy, 1e-3, 1 - 1e-3))
        even = np.full((n_classes, n_classes), crowd_error / (n_classes - 1))
        np.fill_diagonal(even, 1 - crowd_error)
        pooled = confusions.pooled + PRIOR_LABELS * even
        self.pooled = pooled / pooled.sum(1, keepdims=True)

        mistakes = scores.n_effective * (1 - np.nan_to_num(scores.accuracy))
        error = (mistakes + PRIOR_LABELS * crowd_error) / (scores.n_effective + PRIOR_LABELS)
        # The appended entries are the newcomer's, which the index MISSING reaches.
        self.relative_error = np.append(error / crowd_error, [1])
        self.label_weight = np.append(scores.n_effective / np.maximum(scores.n_annotations, 1), [0])

    def probability(
        self, annotator: np.ndarray, truth: np.ndarray, answer: np.ndarray
    ) -> np.ndarray:
        class_error = 1 - self.pooled[truth, truth]
        scale = np.minimum(self.relative_error[annotator], 0.99 / class_error)
        prior = np.where(
            truth == answer, 1 - scale * class_error, scale * self.pooled[truth, answer]
        )
        weight = self.label_weight[annotator]
        given = weight * self.confusions.at(annotator, truth, answer)
        seen = weight * self.confusions.seen(annotator, truth)
        return (given + PRIOR_LABELS * prior) / (seen + PRIOR_LABELS)

    def separation(self, annotator: np.ndarray, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        """How much more often the annotator names the right one of two classes than the wrong."""
        right = self.probability(annotator, one, one) + self.probability(annotator, other, other)
        wrong = self.probability(annotator, one, other) + self.probability(annotator, other, one)
        return right - wrong


def information_gain(log_posterior: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """The mutual information, in bits, of a class and an answer: [B].

    `log_posterior` [B, T] is renormalised. `answers` [B, T, A] holds P(answer | class), and what
    its rows lack of 1 is a further answer, "something else". The expected gain in accuracy is
    zero wherever one label cannot overturn the leader; this is positive wherever there is doubt.
    """
    posterior = np.exp(log_posterior, dtype=np.float64)
    posterior /= posterior.sum(1, keepdims=True)
    answers = np.concatenate([answers, 1 - answers.sum(2, keepdims=True)], axis=2)
    answers = np.maximum(answers, 1e-12)
    expected = np.einsum("bt,bta->ba", posterior, answers)
    surprise = answers * np.log2(answers / expected[:, None])
    return np.maximum(np.einsum("bt,bta->b", posterior, surprise), 0)


def _raised(answers: np.ndarray, advantage: np.ndarray, n_classes: int) -> np.ndarray:
    """P(answer | class) [B, T, T], with `advantage` [B] added to the chance of the right one."""
    right = answers.diagonal(0, 1, 2)[..., None]
    raised = (right + advantage[:, None, None]).clip(
        np.minimum(right, 1 / n_classes), right.clip(0.99)
    )
    return np.where(
        np.eye(answers.shape[1], dtype=bool), raised, answers * (1 - raised) / (1 - right)
    )


class _Recruiter:
    """Finds, for an item, the best annotator who is not flagged and has not labelled it."""

    def __init__(
        self,
        crowd: Crowd,
        model: AnswerModel,
        scores: AnnotatorScores,
        specialities: Specialities | None,
    ) -> None:
        self.crowd, self.model, self.specialities = crowd, model, specialities
        eligible = np.flatnonzero(~scores.no_better_than_chance & (scores.n_annotations > 0))
        self.best_first = eligible[np.argsort(model.relative_error[eligible], kind="stable")]
        self.rank = np.full(crowd.n_annotators, np.iinfo(np.int32).max, np.int32)
        self.rank[self.best_first] = np.arange(len(eligible))

    def choose(self, items: np.ndarray, top_two: np.ndarray) -> np.ndarray:
        shortlist = self.best_first[:SHORTLIST]
        if not len(shortlist):
            return np.full(len(items), MISSING)
        n_classes = self.crowd.n_classes
        pairs, pair = np.unique(top_two.astype(np.int64) @ [n_classes, 1], return_inverse=True)
        merit = self.model.separation(shortlist, *np.divmod(pairs[:, None], n_classes))[pair]
        if self.specialities:  # On both classes, what the right answer gains the wrong ones lose.
            advantage = self.specialities.advantage(items[:, None], shortlist)
            merit += 2 * n_classes / (n_classes - 1) * advantage

        place, index = self.crowd.annotations_of(items)
        rank = self.rank[self.crowd.annotator[index]]
        listed = rank < len(shortlist)
        merit[place[listed], rank[listed]] = -np.inf
        chosen = shortlist[merit.argmax(1)]
        exhausted = np.flatnonzero(np.isneginf(merit.max(1)))
        if len(self.best_first) == len(shortlist):
            chosen[exhausted] = MISSING
        else:
            chosen[exhausted] = [self._most_accurate_left(item) for item in items[exhausted]]
        return chosen

    def _most_accurate_left(self, item: int) -> int:
        taken = self.rank[self.crowd.annotator[slice(*self.crowd.offsets[item : item + 2])]]
        free = np.ones(len(taken) + 1, bool)
        free[taken[taken < len(free)]] = False
        first = int(free.argmax())
        return int(self.best_first[first]) if first < len(self.best_first) else MISSING


def rank_for_review(
    crowd: Crowd,
    top_classes: np.ndarray,
    top_log_posterior: np.ndarray,
    confusions: Confusions,
    scores: AnnotatorScores,
    skip: np.ndarray,
    specialities: Specialities | None = None,
) -> ReviewQueue:
    """Rank every item not in `skip` [N] by the gain from asking its best remaining annotator."""
    model = AnswerModel(confusions, scores)
    recruiter = _Recruiter(crowd, model, scores, specialities)
    items = np.flatnonzero(~skip)
    annotator, gain = np.empty(len(items), np.int32), np.empty(len(items))
    for start in range(0, len(items), ITEMS_PER_BLOCK):
        block = slice(start, start + ITEMS_PER_BLOCK)
        classes = top_classes[items[block], :CONTENDERS]
        annotator[block] = recruiter.choose(items[block], classes[:, :2])
        answers = model.probability(
            annotator[block, None, None], classes[:, :, None], classes[:, None, :]
        )
        if specialities:
            advantage = specialities.advantage(items[block], annotator[block])
            answers = _raised(answers, advantage * (annotator[block] != MISSING), crowd.n_classes)
        gain[block] = information_gain(top_log_posterior[items[block], :CONTENDERS], answers)
    # Below this the gain is rounding error, and the margin still orders the items.
    gain[gain < 1e-9] = 0
    margin = top_log_posterior[items, 0] - top_log_posterior[items, 1]
    order = np.lexsort((margin, -gain))
    return ReviewQueue(items[order], gain[order], annotator[order])
