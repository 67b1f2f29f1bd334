"""Which labels to buy from whom, and the accuracy to expect of them."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from idnt_jax.findings.review import CONTENDERS, AnswerModel

if TYPE_CHECKING:
    from idnt_jax.findings.findings import Findings

#: The budgets that are forecast, as multiples of the one given.
FORECAST_AT = (0, 0.1, 0.25, 0.5, 0.75, 1, 1.5, 2)
#: With more classes than this, the answers that name neither of two rivals count as one.
MAX_ANSWERS = 16
#: An item's next answer, after n others, carries 1 / (1 + ECHO · n) of a first one's evidence.
ECHO = 0.5

#: An item -> whether each annotator can be asked about it, [R].
Offer = Callable[[int], np.ndarray]


@dataclass(frozen=True, eq=False)
class Orders:
    """The labels to buy, most useful first. Any first part is the plan for a smaller budget."""

    item: np.ndarray
    annotator: np.ndarray
    #: What each adds to the chance that its item's label is right.
    gain: np.ndarray
    #: The forecast: numbers of labels bought, from 0, and the expected accuracy after each.
    budgets: np.ndarray
    accuracy: np.ndarray


def plan_orders(
    findings: Findings, budget: int, capacity: int | None = None, offer: Offer | None = None
) -> Orders:
    """Up to `budget` labels, and at most `capacity` from anyone."""
    purchases = _best_first(findings, capacity or np.inf, offer)
    rows = np.array(list(islice(purchases, int(budget * FORECAST_AT[-1])))).reshape(-1, 3)
    (item, annotator), gain = rows[:budget, :2].T.astype(np.int32), rows[:, 2]
    budgets = np.unique(np.minimum(np.multiply(FORECAST_AT, float(budget)), len(rows)).astype(int))
    doubt = 1 - findings.confidence[~findings.is_gold]
    wrong = doubt.sum() - np.append(0, gain.cumsum())[budgets]
    return Orders(item, annotator, gain[:budget], budgets, 1 - wrong / max(len(doubt), 1))


def expected_gain(chances: np.ndarray, evidence: np.ndarray) -> np.ndarray:
    """How much likelier a label is to be right after more answers, [...].

    `chances` [..., T] are those of the likeliest classes, best first. `evidence` [..., T − 1] is d²
    between the first and each rival: the answers' log likelihood ratio is normal, with a mean of
    ±d²/2 and a variance of d². The label gains where a true rival overtakes, and loses where a
    false one does.
    """
    from scipy.special import ndtr

    first, rivals, d = chances[..., :1], chances[..., 1:], np.sqrt(evidence + 1e-12)
    lead = np.log(first / rivals) / d
    return (rivals * ndtr(d / 2 - lead) - first * ndtr(-d / 2 - lead)).sum(-1)  # type: ignore[no-any-return]


def _evidence(model: AnswerModel, n_annotators: int, one: int, other: int) -> np.ndarray:
    """The d² [R] at which two normals overlap as much as the answers to two classes do."""
    n_classes = len(model.pooled)
    answers = np.arange(n_classes) if n_classes <= MAX_ANSWERS else np.array([one, other])
    truth = np.array([one, other])[:, None, None]
    rows = model.probability(np.arange(n_annotators)[:, None], truth, answers)
    overlap = np.sqrt(rows.prod(0)).sum(1) + np.sqrt((1 - rows.sum(2)).clip(0).prod(0))
    return -8 * np.log(overlap.clip(1e-6, 1))  # type: ignore[no-any-return]


def _best_first(
    findings: Findings, capacity: float, offer: Offer | None
) -> Iterator[tuple[int, int, float]]:
    """Item, annotator and gain: always the purchase that adds most to those before it."""
    crowd, scores = findings.crowd, findings.annotator_scores
    model = AnswerModel(findings.confusions, scores)
    evidence = lru_cache(1024)(lambda *pair: _evidence(model, crowd.n_annotators, *pair))
    room = np.where(scores.no_better_than_chance | (scores.n_annotations == 0), 0, capacity)
    # Copies would hand in the same answer again, so a group of them is asked once.
    team = np.arange(crowd.n_annotators)
    for group in findings.copiers:
        team[group] = group[0]
    classes = findings.top_classes[:, :CONTENDERS]
    chances = np.exp(findings.top_log_posterior[:, :CONTENDERS].clip(-80), dtype=float)
    bought: dict[int, list[int]] = {}
    held = np.zeros_like(chances[:, 1:])

    def best_for(item: int) -> tuple[float, int, np.ndarray] | None:
        given = crowd.annotator[crowd.offsets[item] : crowd.offsets[item + 1]].tolist()
        asked = np.zeros(len(team), bool)
        asked[team[given + bought.get(item, [])]] = True
        free = (room > 0) & ~asked[team] & (offer(item) if offer else True)
        if not free.any():
            return None
        first, *rivals = classes[item].tolist()
        adds = np.array([evidence(*sorted((first, rival))) for rival in rivals])
        annotator = int(np.where(free, chances[item, 1:] @ adds, -1).argmax())
        after = held[item] + adds[:, annotator] / (1 + ECHO * asked.sum())
        before, then = expected_gain(chances[item], np.array([held[item], after]))
        return max(then - before, 0), annotator, after

    # No purchase gains more than the rivals' chances, so most items are never looked at.
    open_items = np.flatnonzero(~findings.is_gold)
    queue = list(zip((-chances[open_items, 1:].sum(1)).tolist(), open_items.tolist(), strict=True))
    heapq.heapify(queue)
    while queue and room.any():
        item = heapq.heappop(queue)[1]
        if (best := best_for(item)) is None:
            continue
        gain, annotator, after = best
        if not queue or gain >= -queue[0][0]:
            yield item, annotator, gain
            bought.setdefault(item, []).append(annotator)
            held[item], room[annotator], gain = after, room[annotator] - 1, np.inf
        heapq.heappush(queue, (-gain, item))
