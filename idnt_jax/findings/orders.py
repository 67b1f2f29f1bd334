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
    #: What they cost together, in labels or in money.
    spent: float
    #: The forecast: amounts spent, from 0, and the expected accuracy after each.
    budgets: np.ndarray
    accuracy: np.ndarray

    @property
    def n_worthwhile(self) -> int:
        """How many to buy: however many more follow, they gain under MIN_GAIN on average."""
        return int(np.append([0], np.cumsum(self.gain - MIN_GAIN)).argmax())


def cautions(findings: Findings) -> tuple[str, ...]:
    """What to know before buying."""
    dominated = np.bincount(findings.label).max() > DOMINANT * findings.crowd.n_items
    return (UNEVEN_CLASSES,) if dominated else ()


def plan_orders(
    findings: Findings, budget: float, capacity: int | None = None, offer: Offer | None = None
) -> Orders:
    """Spend up to `budget`, and ask at most `capacity` labels of anyone."""
    prices = np.ones(findings.crowd.n_annotators, int) if findings.costs is None else findings.costs
    room = np.where(prices > budget, 0, capacity or np.inf)
    rows, spent = [], [prices.dtype.type(0)]
    for purchase in _best_first(findings, prices, room, offer):
        if (total := (spent[-1] + prices[purchase[1]]).round(9)) > budget * FORECAST_AT[-1]:
            break
        rows.append(purchase)
        spent.append(total)
    item, annotator, gain = np.reshape(rows, (-1, 3)).T
    counts = np.searchsorted(spent, np.multiply(FORECAST_AT[1:], float(budget)), "right") - 1
    counts, n = np.unique([0, *counts]), np.searchsorted(spent, float(budget), "right") - 1
    doubt = 1 - findings.confidence[~findings.is_gold]
    accuracy = 1 - (doubt.sum() - np.append([0], gain.cumsum())[counts]) / max(len(doubt), 1)
    item, annotator = item[:n].astype(np.int32), annotator[:n].astype(np.int32)
    return Orders(item, annotator, gain[:n], spent[n].item(), np.take(spent, counts), accuracy)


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
    findings: Findings, prices: np.ndarray, room: np.ndarray, offer: Offer | None
) -> Iterator[tuple[int, int, float]]:
    """Item, annotator and gain: always the purchase that adds most for its price [R].

    `room` [R] is the most to ask of each. The hopeful estimate of the annotators' skill chooses,
    and the cautious one gives the gain.
    """
    crowd, scores = findings.crowd, findings.annotator_scores
    skill = estimate_skill(crowd, findings.gold, scores)
    usual = _evidence(np.average(skill[1], weights=scores.n_annotations), crowd.n_classes)
    roots = np.sqrt(AnswerModel(findings.confusions, scores).pooled)

    @cache
    def ease(one: int, other: int) -> float:
        """Under 1 for two classes that the crowd takes for each other more than usual."""
        return float(np.clip(-8 * np.log(roots[one] @ roots[other]) / usual, 0, 1))

    room = np.where(scores.no_better_than_chance | (scores.n_annotations == 0), 0, room)
    staff = [r for r in np.argsort(-skill[0], kind="stable").tolist() if room[r]]
    # Copies would hand in the same answer again, so a group of them is asked once.
    team = np.arange(crowd.n_annotators)
    for group in findings.copiers:
        team[group] = group[0]
    classes = findings.top_classes[:, :CONTENDERS]
    chances = np.exp(findings.top_log_posterior[:, :CONTENDERS].clip(-80), dtype=float)
    bought: dict[int, list[int]] = {}
    # A free label still has to be ranked. Of annotators with like prices, only the best is tried.
    prices = np.maximum(prices, 1e-3 * prices[prices > 0].min(initial=1))
    tier = np.log2(np.square(prices)).round()
    staffs = [[r for r in staff if tier[r] == own] for own in np.unique(tier[staff])]

    def skill_at(item: int, annotators: list[int]) -> np.ndarray:
        if (specialities := findings.specialities) is None:
            return skill[:, annotators]
        advantage = specialities.advantage(np.array(item), np.array(annotators))
        return (skill[:, annotators] + advantage / (1 - 1 / crowd.n_classes)).clip(*LIMITS)  # type: ignore[no-any-return]

    def best_for(item: int, staff: list[int]) -> tuple[float, int, float] | None:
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
        hope, gain = np.maximum(then - now, 0).tolist()
        return hope / prices[annotator], annotator, gain

    # No purchase gains more than the rivals' chances, so most items are never looked at.
    open_items = np.flatnonzero(~findings.is_gold)
    most = chances[open_items, 1:].sum(1) / prices.min()
    queue = list(zip((-most).tolist(), open_items.tolist(), strict=True))
    heapq.heapify(queue)
    while queue and any(staffs):
        item = heapq.heappop(queue)[1]
        if not (offers := [best for own in staffs if (best := best_for(item, own))]):
            continue
        hope, annotator, gain = max(offers)
        if not queue or hope >= -queue[0][0]:
            yield item, annotator, gain
            bought.setdefault(item, []).append(annotator)
            room[annotator], hope = room[annotator] - 1, np.inf
            if not room[annotator]:
                next(own for own in staffs if annotator in own).remove(annotator)
        heapq.heappush(queue, (-hope, item))
