"""Small simulated problems for the tests."""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pandas as pd
from scipy.special import softmax

from idnt_jax.crowd import Crowd

NAMES = np.array(["ant", "bee", "cat", "dog", "eel", "fox"])


@dataclass(frozen=True)
class Blobs:
    """Gaussian classes, labelled by annotators who err independently and uniformly."""

    x: np.ndarray
    truth: np.ndarray
    answers: np.ndarray
    accuracy: np.ndarray
    test_x: np.ndarray
    test_truth: np.ndarray

    @property
    def crowd(self):
        return Crowd.from_matrix(self.answers)

    @property
    def ids(self):
        return np.array([f"item{i:04}" for i in range(len(self.x))])

    def annotations(self):
        item, annotator = np.nonzero(self.answers >= 0)
        label = NAMES[self.answers[item, annotator]]
        who = [f"w{r}" for r in annotator]
        return pd.DataFrame({"item": self.ids[item], "annotator": who, "label": label})

    def features(self):
        frame = pd.DataFrame(self.x).add_prefix("f")
        return frame.assign(item=self.ids)[["item", *frame.columns]]

    def gold(self, rows):
        return pd.DataFrame({"item": self.ids[rows], "label": NAMES[self.truth[rows]]})


def blobs(n=300, classes=3, annotators=6, per_item=2, spread=1.0, seed=0, shares=None):
    random = np.random.default_rng(seed)
    centres = np.eye(classes, 8) * 3 if classes <= 8 else random.normal(size=(classes, 8)) * 2
    truth = random.choice(classes, n + 200, p=shares)
    x = (centres[truth] + spread * random.normal(size=(n + 200, 8))).astype(np.float32)
    accuracy = np.linspace(0.55, 0.9, annotators)
    wrong = (truth[:n, None] + random.integers(1, classes, (n, annotators))) % classes
    answers = np.where(random.random((n, annotators)) < accuracy, truth[:n, None], wrong)
    answers[random.random((n, annotators)).argsort(1) >= per_item] = -1
    return Blobs(x[:n], truth[:n], answers, accuracy, x[n:], truth[n:])


def ratings(n=600, annotators=12, per_item=3, seed=0):
    """A crowd on a scale from 0 to 6, its truth, and each rater's mean answer by class [R, 7]."""
    random = np.random.default_rng(seed)
    truth, shift = random.binomial(6, 0.5, n), np.linspace(-1.1, 1.1, annotators)
    slope = random.uniform(0.75, 1.25, annotators)
    means = 3 + shift[:, None] + slope[:, None] * (np.arange(7) - 3)
    answers = np.rint(means.T[truth] + 0.4 * random.normal(size=(n, annotators))).clip(0, 6)
    answers[random.random((n, annotators)).argsort(1) >= per_item] = -1
    return Crowd.from_matrix(answers.astype(int), 7), truth, means


def answers_of(random, truth, accuracy, classes):
    """Answers [N, R] of annotators with the given accuracies, [R] or [N, R], who err evenly."""
    shape = len(truth), np.shape(accuracy)[-1]
    wrong = (truth[:, None] + random.integers(1, classes, shape)) % classes
    return np.where(random.random(shape) < accuracy, truth[:, None], wrong)


def thinned(random, answers, per_item):
    return np.where(random.random(answers.shape).argsort(1) < per_item, answers, -1)


def item_dependent(kind, n, classes, per_item):
    """Four annotators. The first features tell the class, and the next four decide their τ(x)."""
    random, right = np.random.default_rng(0), np.eye(classes)
    truth, x = random.integers(classes, size=n), random.normal(size=(n, classes + 8))
    x[:, :classes] += 2 * right[truth]
    style = x[:, classes : classes + 4]
    if kind == "pulled":
        pull = np.einsum("np,rlp->nrl", np.tanh(style), 1.3 * random.normal(size=(4, classes, 4)))
        tau = softmax(pull[:, :, None] + 2.2 * right, -1)
    else:
        accuracy = {
            "experts": np.where(style > 0, 0.95, 1 / classes),
            "corners": np.where(style * np.roll(style, 1, 1) > 0, 0.95, 1 / classes),
            "constant": np.linspace(0.6, 0.9, 4) + 0 * style,
        }[kind][..., None, None]
        tau = accuracy * right + (1 - accuracy) * (1 - right) / (classes - 1)
    rows = tau[np.arange(n), :, truth]
    answers = (np.log(rows) + random.gumbel(size=rows.shape)).argmax(2)
    return SimpleNamespace(x=x, truth=truth, tau=tau, answers=thinned(random, answers, per_item))
