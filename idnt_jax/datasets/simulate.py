"""Simulated annotators whose mistakes depend on the item (Xia et al. 2020)."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from idnt_jax.crowd import Crowd
from idnt_jax.errors import InputError
from idnt_jax.lazy_array import LazyArray, Rows, blocks_of, lazily

#: Nominal error rates of five annotators. Truncation makes the means 19.4%, 37.2% and 50.6%.
NOISE_RATES = {
    "low": (0.1, 0.1, 0.2, 0.2, 0.3),
    "mid": (0.3, 0.3, 0.4, 0.4, 0.5),
    "high": (0.5, 0.5, 0.6, 0.6, 0.7),
}
ERROR_SD = 0.1
MAX_ERROR = 0.6
KINDS = ("paper", "experts")
EXPERT_ERROR = 0.05

# Each quantity has its own random stream, so that any of them can be drawn again on demand.
_ASSIGNMENT, _ERROR, _PROJECTION, _ANSWER, _FIELD = range(5)
_VALUES_PER_BLOCK = 1 << 19


@dataclass(frozen=True, eq=False, repr=False)
class _Annotators:
    """Everything that determines the true transition rows."""

    x: Rows
    truth: np.ndarray
    n_classes: int
    rates: np.ndarray
    seed: int
    experts: bool = False

    def stream(self, purpose: int, annotator: int = 0, true_class: int = 0) -> np.random.Generator:
        return np.random.default_rng([self.seed, purpose, annotator, true_class])

    def error_probabilities(self, annotator: int) -> np.ndarray:
        """q [N]: normal around the annotator's rate, truncated by rejection."""
        rng = self.stream(_ERROR, annotator)
        kept = np.empty(0)
        while len(kept) < len(self.truth):
            draws = rng.normal(self.rates[annotator], ERROR_SD, len(self.truth))
            kept = np.concatenate([kept, draws[(draws >= 0) & (draws <= MAX_ERROR)]])
        return kept[: len(self.truth)].astype(np.float32)

    def wrong_class_shares(self, annotator: int, rows: np.ndarray) -> np.ndarray:
        """softmax(x W[y]) with the true class y left out: [len(rows), K]."""
        n_features = int(np.prod(self.x.shape[1:]))
        block_size = max(1, _VALUES_PER_BLOCK // n_features)
        truth = self.truth[rows]
        logits = np.empty((len(rows), self.n_classes), np.float32)
        for true_class in np.unique(truth):
            rng = self.stream(_PROJECTION, annotator, true_class)
            projection = rng.standard_normal((n_features, self.n_classes), np.float32)
            places = np.flatnonzero(truth == true_class)
            for block in np.split(places, range(block_size, len(places), block_size)):
                inputs = self.x[rows[block]].reshape(len(block), -1).astype(np.float32)
                logits[block] = inputs @ projection
        logits[np.arange(len(rows)), truth] = -np.inf
        shares = np.exp(logits - logits.max(1, keepdims=True))
        return shares / shares.sum(1, keepdims=True)

    def experts_errors(self, annotator: int) -> np.ndarray:
        """q [N]: an expert's in the annotator's field, which is a half-space, and else a guess's.

        The field holds the share of the items that gives the paper's annotator's mean error, but
        never under a tenth of them.
        """
        direction = self.stream(_FIELD, annotator).standard_normal(self.x[0].size, np.float32)
        place = np.concatenate([own.reshape(len(own), -1) @ direction for own in blocks_of(self.x)])
        guessing, wanted = 1 - 1 / self.n_classes, self.error_probabilities(annotator).mean()
        outside = np.clip((wanted - EXPERT_ERROR) / (guessing - EXPERT_ERROR), 0, 0.9)
        return np.where(place >= np.quantile(place, outside), EXPERT_ERROR, guessing).astype("f4")

    def true_rows(self, annotator: int, rows: np.ndarray) -> np.ndarray:
        if self.experts:
            error = self.experts_errors(annotator)[rows]
            shares = np.full((len(rows), self.n_classes), 1 / (self.n_classes - 1), np.float32)
        else:
            error = self.error_probabilities(annotator)[rows]
            shares = self.wrong_class_shares(annotator, rows)
        probabilities = error[:, None] * shares
        probabilities[np.arange(len(rows)), self.truth[rows]] = 1 - error
        return probabilities


@dataclass(frozen=True, eq=False)
class Simulation:
    """A simulated crowd, with the distributions that its labels were drawn from."""

    crowd: Crowd
    #: Each annotator's nominal error rate [R].
    rates: np.ndarray
    _annotators: _Annotators

    def true_rows(self, annotator: int, rows: np.ndarray) -> np.ndarray:
        """P(the annotator's answer | true class, x) for any items: float32 [len(rows), K]."""
        if not 0 <= annotator < len(self.rates):
            raise IndexError(f"There is no annotator {annotator} among {len(self.rates)}.")
        return self._annotators.true_rows(annotator, np.asarray(rows, np.intp))


def simulate_annotators(
    x: Annotated[Any, "[N, ...]"],
    truth: Annotated[np.ndarray, "[N]"],
    n_classes: int,
    noise: str,
    n_annotators: int = 5,
    labels_per_item: int = 1,
    seed: int = 0,
    kind: str = "paper",
) -> Simulation:
    """Have `labels_per_item` different annotators, chosen uniformly, label each item.

    `x` is used unscaled. On 0-255 images that makes an annotator's wrong answer to an item nearly
    deterministic, as in the paper. `noise` is "low", "mid" or "high": about 19%, 37% or 51% of
    the answers are then wrong.

    With `kind="experts"`, each annotator is instead 95% right on the items to one side of a random
    hyperplane, and guesses at the others. The noise level sets the size of that field.

    Returns:
        The `crowd`; each annotator's nominal error rate, `rates` [R]; and
        `true_rows(annotator, rows)`, the row of the true τ(x) for each item's class, [n, K].

    Example:
        >>> simulation = idnt.simulate_annotators(x, truth, 3, "high", labels_per_item=2)
        >>> simulation.crowd
        Crowd(180 annotations, 90 items, 5 annotators, 3 classes)
        >>> simulation.true_rows(0, np.arange(10)).shape
        (10, 3)
    """
    x, truth = lazily(x, "the features"), np.asarray(truth)
    x = x if isinstance(x, LazyArray) else np.asarray(x)
    _check_arguments(x, truth, n_classes, noise, n_annotators, labels_per_item, seed)
    if kind not in KINDS:
        raise InputError(f"The kind of annotator is one of {', '.join(KINDS)}, not {kind!r}.")
    levels = np.array(NOISE_RATES[noise])
    # Evenly spaced quantiles keep the five rates' proportions as closely as R allows.
    rates = levels[(2 * np.arange(n_annotators) + 1) * len(levels) // (2 * n_annotators)]
    model = _Annotators(x, truth, n_classes, rates, seed, kind == "experts")

    chosen = _choose_distinct(model.stream(_ASSIGNMENT), len(x), n_annotators, labels_per_item)
    annotator = chosen.ravel()
    item = np.repeat(np.arange(len(x)), labels_per_item)
    label = np.empty(len(item), np.int32)
    for who in np.unique(annotator):
        theirs = np.flatnonzero(annotator == who)
        cumulative = model.true_rows(who, item[theirs]).cumsum(1, dtype=np.float64)
        draws = model.stream(_ANSWER, who).random((len(theirs), 1)) * cumulative[:, -1:]
        label[theirs] = (cumulative <= draws).sum(1)
    items, annotators, classes = (np.arange(n) for n in (len(x), n_annotators, n_classes))
    crowd = Crowd.from_codes(item, annotator, label, items, annotators, classes)
    return Simulation(crowd, rates, model)


def _choose_distinct(rng: np.random.Generator, n_rows: int, n: int, size: int) -> np.ndarray:
    """A uniform subset of range(n) in each row, by Floyd's algorithm: no [n_rows, n] array."""
    chosen = np.empty((n_rows, size), np.int32)
    for column, largest in enumerate(range(n - size, n)):
        draw = rng.integers(largest + 1, size=n_rows, dtype=np.int32)
        chosen[:, column] = np.where((chosen[:, :column] == draw[:, None]).any(1), largest, draw)
    return chosen


def _check_arguments(
    x: Rows,
    truth: np.ndarray,
    n_classes: int,
    noise: str,
    n_annotators: int,
    labels_per_item: int,
    seed: int,
) -> None:
    if noise not in NOISE_RATES:
        raise InputError(f"The noise level is one of {', '.join(NOISE_RATES)}, not {noise!r}.")
    if n_annotators < 1:
        raise InputError(f"A simulation needs at least 1 annotator, not {n_annotators}.")
    if not 1 <= labels_per_item <= n_annotators:
        raise InputError(
            f"Labels per item must be from 1 to the number of annotators ({n_annotators}), "
            f"not {labels_per_item}."
        )
    if seed < 0:
        raise InputError(f"The seed must be 0 or more, not {seed}.")
    if n_classes < 2:
        raise InputError(f"A simulation needs at least 2 classes, not {n_classes}.")
    if truth.shape != (len(x),):
        raise InputError(f"There are {len(x):,} items but the truth has shape {truth.shape}.")
    if truth.dtype.kind not in "iu" or ((truth < 0) | (truth >= n_classes)).any():
        raise InputError(f"Every true class must be an integer from 0 to {n_classes - 1}.")
    if x.dtype.kind == "f" and not all(np.isfinite(own).all() for own in blocks_of(x)):
        raise InputError("The features hold NaN or infinite values.")
