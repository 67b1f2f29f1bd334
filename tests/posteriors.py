"""Crowds with a known truth, and their exact posteriors."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import log_softmax

from idnt_jax.crowd import MISSING, Crowd
from idnt_jax.findings.findings import Findings


@pytest.fixture(scope="session")
def findings_of():
    """Findings from a crowd, or its answers [N, R], and unnormalised log-probabilities [N, K]."""

    def build(crowd, logits, **fields):
        logits = np.asarray(logits, float)
        if not isinstance(crowd, Crowd):
            crowd = Crowd.from_matrix(np.asarray(crowd), logits.shape[1])
        defaults = {"threshold": 20.0, "gold": np.full(crowd.n_items, MISSING, np.int32)}
        log_posterior = log_softmax(logits, axis=1).astype(np.float32)
        return Findings(crowd, log_posterior, method="em", seed=0, **(defaults | fields))

    return build


@pytest.fixture(scope="session")
def simulate(findings_of):
    """Findings and the truth. Annotator r is right with `accuracies[r]` or errs evenly."""

    def build(accuracies, n_items=300, n_classes=3, per_item=3, seed=0, **fields):
        rng, accuracies = np.random.default_rng(seed), np.asarray(accuracies)
        truth = rng.integers(n_classes, size=n_items)
        shape = (n_items, len(accuracies))
        shift = (rng.random(shape) > accuracies) * rng.integers(1, n_classes, shape)
        asked = rng.random(shape).argsort(1) < per_item
        answers = np.where(asked, (truth[:, None] + shift) % n_classes, MISSING)
        weight = np.log(accuracies * (n_classes - 1) / (1 - accuracies))
        logits = np.einsum("nrk,r->nk", answers[..., None] == np.arange(n_classes), weight)
        return findings_of(answers, logits, **fields), truth

    return build


@pytest.fixture(scope="session")
def renamed():
    """The same findings with other names for the `items`, `annotators` or `classes`."""

    def build(findings, **names):
        names = {field: np.array(values, object) for field, values in names.items()}
        return replace(findings, crowd=replace(findings.crowd, **names))

    return build


@pytest.fixture(scope="session")
def marked_up(simulate, renamed):
    """Findings in which everything that a user can name holds markup."""
    markup = '"><img src="x" onerror="document.title=1"><script>document.title=1</script>'
    findings, _ = simulate(
        [0.95, 0.9, 0.8, 0.7, 0.6, 0.34] * 3,
        n_items=400,
        texts=[f"{markup} {{{{ 7 * 7 }}}}"] * 400,
        notes=(markup,),
        history=({"stage": markup, "epoch": 0, "loss": 1.0},),
    )
    return renamed(
        findings,
        items=[f"{i}{markup}" for i in range(400)],
        annotators=[f"w{r}{markup}" for r in range(18)],
        classes=["<b>cat</b>", "</table>猫 $x^$", markup],
    )


@pytest.fixture(
    params=["one item", "all gold", "accepts nothing", "certain", "flat", "idle", "many classes"]
)
def awkward(request, findings_of, simulate):
    """Findings at the edges of what a run can give."""
    answers, one_hot = [[0, 1], [1, 1], [0, 0]], np.eye(2)[[0, 1, 0]]
    match request.param:
        case "one item":
            return findings_of([[1]], [[0, 1]], history=({"stage": "em", "epoch": 0, "loss": 0},))
        case "all gold":
            return findings_of(answers, 30 * one_hot, gold=np.array([0, 1, 0]), calibrated=True)
        case "accepts nothing":
            history = tuple({"stage": "a", "epoch": 0, "loss": x} for x in (np.nan, 1, 1, np.inf))
            bounds = {"upper": np.inf, "lower": np.float32(0.1), "n_items": 3}
            return findings_of(answers, one_hot, threshold=np.inf, history=history, bounds=bounds)
        case "certain":
            return findings_of(answers, np.where(one_hot, 0, -np.inf))
        case "flat":
            return findings_of(answers, np.zeros((3, 2)))
        case "idle":
            return findings_of([[0, -1], [-1, -1], [1, -1]], np.eye(40)[:3])
    return simulate([0.7] * 5, n_items=60, n_classes=30)[0]
