"""Which labels to buy from whom, and the accuracy to expect of them."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from idnt_jax.findings.review import CONTENDERS, SHORTLIST, AnswerModel
from idnt_jax.findings.skill import LIMITS, estimate_skill

if TYPE_CHECKING:
    from idnt_jax.findings.findings import Findings

#: The budgets that are forecast, as multiples of the one given.
FORECAST_AT = (0, 0.1, 0.25, 0.5, 0.75, 1, 1.5, 2)
#: An item's next answer, after n others, carries 1 / (1 + ECHO · n) of a first one's evidence.
ECHO = 0.5
#: In the choice, an item's further orders count 1 / (1 + PILING · those before). Real annotators
#: err together on an item, so labels gain more when they are spread.
PILING = 3.0
#: With this share of the labels in one class, the doubtful items are mostly of the others.
DOMINANT = 0.7
#: An order that adds less than this to the chance of a right label gains next to nothing.
MIN_GAIN = 0.01
UNEVEN_CLASSES = (
    "Most labels are of one class. Bought labels can then make the next fit overuse the rare "
    "classes, and lower the accuracy whatever the forecast. Compare classes.csv before and after, "
    "and give that fit an audit."
)

#: (an item, an annotator) -> whether that label can be had.
Offer = Callable[[int, int], bool]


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

    @property
    def n_worthwhile(self) -> int:
        """How many to buy: however many more follow, they gain under MIN_GAIN on average."""
        return int(np.append(0, np.cumsum(self.gain - MIN_GAIN)).argmax())


def cautions(findings: Findings) -> tuple[str, ...]:
    """What to know before buying."""
    dominated = np.bincount(findings.label).max() > DOMINANT * findings.crowd.n_items
    return (UNEVEN_CLASSES,) if dominated else ()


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


def _evidence(skill: np.ndarray, n_classes: int) -> np.ndarray:
    """The d² at which two normals overlap as much as an annotator's answers to two classes do."""
    wrong = (1 - skill) / n_classes
    return -8 * np.log(2 * np.sqrt((skill + wrong) * wrong) + (n_classes - 2) * wrong)  # type: ignore[no-any-return]


def _best_first(
    findings: Findings, capacity: float, offer: Offer | None
) -> Iterator[tuple[int, int, float]]:
    """Item, annotator and gain: always the purchase that adds most to those before it.

    The hopeful estimate of the annotators' skill chooses, and the cautious one gives the gain.
    """
    crowd, scores = findings.crowd, findings.annotator_scores
    skill = estimate_skill(crowd, findings.gold, scores)
    usual = _evidence(np.average(skill[1], weights=scores.n_annotations), crowd.n_classes)
    roots = np.sqrt(AnswerModel(findings.confusions, scores).pooled)

    @cache
    def ease(one: int, other: int) -> float:
        """Under 1 for two classes that the crowd takes for each other more than usual."""
        return float(np.clip(-8 * np.log(roots[one] @ roots[other]) / usual, 0, 1))

    room = np.where(scores.no_better_than_chance | (scores.n_annotations == 0), 0, capacity)
    staff = [r for r in np.argsort(-skill[0], kind="stable").tolist() if room[r]]
    # Copies would hand in the same answer again, so a group of them is asked once.
    team = np.arange(crowd.n_annotators)
    for group in findings.copiers:
        team[group] = group[0]
    classes = findings.top_classes[:, :CONTENDERS]
    chances = np.exp(findings.top_log_posterior[:, :CONTENDERS].clip(-80), dtype=float)
    bought: dict[int, list[int]] = {}

    def skill_at(item: int, annotators: list[int]) -> np.ndarray:
        if (specialities := findings.specialities) is None:
            return skill[:, annotators]
        advantage = specialities.advantage(np.array(item), np.array(annotators))
        return (skill[:, annotators] + advantage / (1 - 1 / crowd.n_classes)).clip(*LIMITS)  # type: ignore[no-any-return]

    def best_for(item: int) -> tuple[int, float, float] | None:
        given = crowd.annotator[crowd.offsets[item] : crowd.offsets[item + 1]]
        ordered, before = bought.get(item, []), len(set(team[given].tolist()))
        asked = set(team[given.tolist() + ordered].tolist())
        free = (r for r in staff if team[r] not in asked and (not offer or offer(item, r)))
        if not (shortlist := list(islice(free, SHORTLIST if findings.specialities else 1))):
            return None
        annotator = shortlist[skill_at(item, shortlist)[0].argmax()]
        first, *rivals = classes[item].tolist()
        echo = 1 + ECHO * (before + np.arange(len(ordered) + 1))
        adds = _evidence(skill_at(item, [*ordered, annotator]), crowd.n_classes) / echo
        adds[0] /= 1 + PILING * np.arange(len(ordered) + 1)
        held = np.stack([adds[:, :-1].sum(1), adds.sum(1)])[..., None]
        now, then = expected_gain(chances[item], held * [ease(first, rival) for rival in rivals])
        return annotator, *np.maximum(then - now, 0).tolist()

    # No purchase gains more than the rivals' chances, so most items are never looked at.
    open_items = np.flatnonzero(~findings.is_gold)
    queue = list(zip((-chances[open_items, 1:].sum(1)).tolist(), open_items.tolist(), strict=True))
    heapq.heapify(queue)
    while queue and staff:
        item = heapq.heappop(queue)[1]
        if (best := best_for(item)) is None:
            continue
        annotator, hope, gain = best
        if not queue or hope >= -queue[0][0]:
            yield item, annotator, gain
            bought.setdefault(item, []).append(annotator)
            room[annotator], hope = room[annotator] - 1, np.inf
            if not room[annotator]:
                staff.remove(annotator)
        heapq.heappush(queue, (-hope, item))
