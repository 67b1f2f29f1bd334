"""The objectives against their formulas."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from idnt_jax.crowd import MISSING
from idnt_jax.methods.baselines import bltm, conal, coteaching, coupled, doctornet, maxmig
from idnt_jax.methods.baselines.crowdlayer import CrowdLayer
from idnt_jax.methods.baselines.gce import GeneralisedCrossEntropy
from idnt_jax.methods.baselines.tables import PACE
from idnt_jax.methods.paper.anchors import select_anchors
from idnt_jax.nets.annotator_heads import AnnotatorHeads
from idnt_jax.nets.mlp import MLP
from tests.methods.baselines.harness import (
    ANSWERS,
    CROWD,
    LABELS,
    LOGITS,
    OTHER_LOGITS,
    B,
    K,
    Logits,
    R,
    batch,
    cross_entropy,
    initial,
    loss_and_gradients,
    softmax,
)

NET = {"net": {"logits": LOGITS}}
#: How far the tables are from their start. No two are alike and none is symmetric.
MOVES = np.random.default_rng(1).normal(size=(R, K, K)).astype(np.float32)
TABLES = NET | {"tables": MOVES / PACE}
F = softmax(LOGITS)


def answer_surprise(answers):
    """−log p for each annotation, where annotator r answers item i by `answers(i, r)` [K]."""
    given = np.argwhere(ANSWERS != MISSING)
    return np.array([-np.log(answers(i, r)[ANSWERS[i, r]]) for i, r in given])


def double_sum(f, g):
    """Max-MIG's information gain under a uniform prior."""
    s = K * f @ g.T
    return (1 + np.log(s.diagonal())).mean() - s[~np.eye(len(s), dtype=bool)].mean()


@pytest.mark.parametrize("q", [1e-6, 0.7, 1.0])
def test_gce_runs_from_cross_entropy_to_the_absolute_error(q):
    loss, gradients = loss_and_gradients(GeneralisedCrossEntropy(Logits(), q), NET, batch())
    surprise, slope = cross_entropy()
    p = np.exp(-surprise)
    expected = {1e-6: surprise, 0.7: (1 - p**0.7) / 0.7, 1.0: 1 - p}[q]
    assert loss == pytest.approx(expected.mean(), rel=1e-4)
    assert_allclose(gradients["net"]["logits"], p[:, None] ** q * slope / B, atol=1e-6)


def coteach(drop_rate, disagreement=False, early=True, peer=OTHER_LOGITS):
    context = {"drop_rate": drop_rate, "disagreement": disagreement, "early": early}
    objective = coteaching.CoTeaching(Logits(), Logits())
    loss, gradients = loss_and_gradients(
        objective, NET | {"peer": {"logits": peer}}, batch(context)
    )
    return loss, gradients["net"]["logits"], gradients["peer"]["logits"]


def test_coteaching_without_noise_is_two_plain_trainings():
    _, first, second = coteach(0.0)
    assert_allclose(first, cross_entropy()[1] / B, atol=1e-6)
    assert_allclose(second, cross_entropy(OTHER_LOGITS)[1] / B, atol=1e-6)


def test_each_network_learns_from_the_others_smallest_losses():
    _, *gradients = coteach(0.3)
    for own, other in zip(gradients, (OTHER_LOGITS, LOGITS), strict=True):
        assert set(np.flatnonzero(own.any(1))) == set(cross_entropy(other)[0].argsort()[:7])


@pytest.mark.parametrize("drop_rate", [0.0, 0.99])
def test_coteaching_plus_uses_only_disagreements_and_all_of_too_few(drop_rate):
    differ = LOGITS.argmax(1) != OTHER_LOGITS.argmax(1)
    assert 0 < differ.sum() < B
    assert (coteach(drop_rate, disagreement=True)[1].any(1) == differ).all()


def test_identical_networks_use_the_whole_batch_early_and_nothing_later():
    loss = coteach(0.3, disagreement=True, peer=LOGITS)[0]
    assert loss == pytest.approx(2 * cross_entropy()[0].mean())
    loss, gradient, _ = coteach(0.3, disagreement=True, early=False, peer=LOGITS)
    assert loss == 0 and not gradient.any()


def test_the_noise_rate_is_not_inflated_by_the_classifiers_own_doubts():
    random = np.random.default_rng(0)
    truth, hard = random.integers(2, size=4000), random.random(4000) < 0.4
    predicted = np.where(hard, random.integers(2, size=4000), truth)
    log_probs = np.log(softmax(np.eye(2)[predicted] * np.where(hard, 0.1, 3)[:, None]))
    labels = truth ^ (random.random(4000) < 0.2)
    assert coteaching.noise_rate(log_probs, labels) == pytest.approx(0.2, abs=0.03)


def test_bltm_with_the_identity_is_cross_entropy():
    head = {"kernel": np.zeros((K, K * K)), "bias": 50 * np.eye(K).ravel()}
    params, given = NET | {"revision": np.zeros((K, K))}, batch(head, features=LOGITS)
    loss, gradients = loss_and_gradients(bltm.Revised(Logits(), K), params, given)
    assert loss == pytest.approx(cross_entropy()[0].mean())
    assert_allclose(gradients["net"]["logits"], cross_entropy()[1] / B, atol=1e-6)


def test_bltm_passes_the_prediction_through_the_revised_rows():
    random = np.random.default_rng(0)
    head = {"kernel": random.normal(size=(K, K * K)), "bias": random.normal(size=K * K)}
    params = NET | {"revision": 0.3 * MOVES[0]}
    given = batch(head, features=OTHER_LOGITS)
    tables = softmax((OTHER_LOGITS @ head["kernel"] + head["bias"]).reshape(B, K, K))
    tables = np.abs(tables + 0.3 * MOVES[0])
    tables /= tables.sum(2, keepdims=True)
    expected = np.mean([-np.log((F[i] @ tables[i])[LABELS[i]]) for i in range(B)])
    loss, _ = loss_and_gradients(bltm.Revised(Logits(), K), params, given)
    assert loss == pytest.approx(expected, rel=1e-5)


def test_a_higher_noise_bound_never_enlarges_the_distilled_set():
    belief = np.log(softmax(2 * np.random.default_rng(0).normal(size=(200, K))))
    thresholds = (1 + np.linspace(0, 1, 11)) / 2
    kept = np.array([select_anchors(belief, own, bltm.MIN_SHARE) for own in thresholds])
    assert (kept[1:] <= kept[:-1]).all() and kept[0].sum() > kept[-1].sum() > 0


def test_crowdlayer_applies_softmax_twice_and_leaves_absent_annotators_alone():
    loss, gradients = loss_and_gradients(CrowdLayer(Logits(), R, K), TABLES, batch())
    surprise = answer_surprise(lambda i, r: softmax(F[i] @ (np.eye(K) + MOVES[r])))
    assert loss == pytest.approx(surprise.mean(), rel=1e-5)
    assert gradients["tables"].any((1, 2)).tolist() == [True, True, True, False]


def test_crowdlayer_starts_unable_to_be_sure_of_an_answer():
    sure = {"tables": 0 * MOVES, "net": {"logits": 50 * np.eye(K)[ANSWERS[:, 0]]}}
    given = batch()
    first = given.annotations._replace(weight=1.0 * (given.annotations.annotator == 0))
    first = first._replace(weight=first.weight * given.annotations.weight)
    loss, _ = loss_and_gradients(
        CrowdLayer(Logits(), R, K), sure, given._replace(annotations=first)
    )
    assert np.exp(-loss) == pytest.approx(np.e / (np.e + K - 1))


def test_conal_starts_with_finite_gradients_and_a_bounded_gate():
    objective = conal.CoNAL(Logits(), R, K)
    params = initial(objective, batch())
    loss, gradients = loss_and_gradients(objective, params, batch())
    assert loss == pytest.approx(answer_surprise(lambda i, r: softmax(2 * F[i])).mean())
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(gradients))
    pairs = np.divmod(np.arange(B * R), R)
    gate = jax.jit(
        lambda: objective.apply({"params": params}, 100 * LOGITS, *pairs, method="gate")
    )()
    assert 0.2689 <= gate.min() < 0.5 < gate.max() <= 0.7311


@pytest.mark.parametrize(("width", "unit_items"), [(20, True), (80, False)])
def test_conal_gates_the_common_matrix_and_rewards_distance_from_it(width, unit_items):
    objective = conal.CoNAL(Logits(), R, K, 0.1, width, unit_items)
    random = np.random.default_rng(0)
    move = random.normal(size=(K, K))
    params = initial(objective, batch()) | TABLES | {"common": move / PACE}
    common, own = 2 * np.eye(K) + move, 2 * np.eye(K) + MOVES
    items, people = OTHER_LOGITS, params["embed_annotator"]["embedding"]
    for _, layer in sorted(params["embed_item"].items()):
        items = items @ layer["kernel"] + layer["bias"]

    def answers(i, r):
        item = items[i] / np.linalg.norm(items[i]) if unit_items else items[i]
        gate = 1 / (1 + np.exp(-item @ people[r] / np.linalg.norm(people[r])))
        return softmax(gate * F[i] @ common + (1 - gate) * F[i] @ own[r])

    assert items.shape[1] == width
    distance = sum(np.linalg.norm(matrix - common) for matrix in own)
    loss, _ = loss_and_gradients(objective, params, batch())
    assert loss == pytest.approx(answer_surprise(answers).mean() - 0.1 * distance, abs=1e-5)


def test_tracereg_starts_near_the_identity_and_its_penalty_lowers_every_trace():
    objective = coupled.TraceReg(Logits(), R, 10)

    def call(method, tables):
        return objective.apply({"params": {"tables": tables}}, method=method)

    @jax.jit
    def before_and_after(tables):
        moved = tables - jax.grad(lambda t: call("mean_trace", t))(tables)
        return call("log_tables", tables), call("log_tables", moved)

    before, after = np.exp(before_and_after(np.zeros((R, 10, 10))))
    assert_allclose(before.diagonal(0, 1, 2), 0.9560, atol=1e-4)
    assert (after.trace(0, 1, 2) < before.trace(0, 1, 2)).all()


def test_the_coupled_losses_equal_their_formulas():
    tables = softmax(np.eye(K) + MOVES)
    sharp = np.log1p(np.exp(6 * np.eye(K) - 5 + MOVES))
    sharp /= sharp.sum(2, keepdims=True)
    likelihood = answer_surprise(lambda i, r: F[i] @ tables[r]).mean()
    summed = answer_surprise(lambda i, r: F[i] @ sharp[r]).sum() / B
    expected = {
        coupled.GeoCrowdNetF: likelihood - 0.01 * np.linalg.slogdet(F.T @ F)[1],
        coupled.GeoCrowdNetW: likelihood
        - 0.01 * np.linalg.slogdet(sum(t @ t.T for t in tables))[1],
        coupled.TraceReg: summed + 0.01 * np.mean([t.trace() for t in sharp]),
    }
    for kind, value in expected.items():
        loss, _ = loss_and_gradients(kind(Logits(), R, K), TABLES, batch({"warmed": 1.0}))
        assert loss == pytest.approx(value, rel=1e-5)
    early = loss_and_gradients(coupled.GeoCrowdNetF(Logits(), R, K), TABLES, batch({"warmed": 0.0}))
    assert early[0] == pytest.approx(likelihood, rel=1e-5)


def test_geocrowdnet_f_keeps_its_penalty_when_a_batch_cannot_hold_every_class():
    random, size, classes = np.random.default_rng(0), 128, 100
    logits = 8 * np.eye(classes)[random.integers(classes, size=size)]
    logits += random.normal(size=logits.shape)
    given = batch({"warmed": 1.0}, gold=np.full(size, MISSING))
    given = given._replace(x=np.zeros((size, 1)), weight=np.ones(size))
    params = {"net": {"logits": logits}, "tables": np.zeros((R, classes, classes))}
    (plain, without), (loss, gradients) = (
        loss_and_gradients(coupled.GeoCrowdNetF(Logits(classes), R, classes, own), params, given)
        for own in (0.0, 0.01)
    )
    f = softmax(logits)
    assert np.linalg.slogdet(f.T @ f)[1] < coupled.MIN_LOG_VOLUME
    gram = f.T @ f + np.eye(classes)
    assert loss - plain == pytest.approx(-0.01 * np.linalg.slogdet(gram)[1], rel=1e-4)
    by_f = -0.01 * 2 * f @ np.linalg.inv(gram)
    by_logits = f * (by_f - (by_f * f).sum(1, keepdims=True))
    assert_allclose(gradients["net"]["logits"] - without["net"]["logits"], by_logits, atol=1e-6)


def test_the_volume_peaks_at_balanced_one_hot_rows_and_is_dropped_when_singular():
    volume = jax.jit(jax.value_and_grad(coupled.log_volume))
    # R identity matrices are also B = R·K balanced rows, so K log(B / K) is K log R.
    peak = volume(np.tile(np.eye(K), (R, 1)))[0]
    assert peak == pytest.approx(K * np.log(R))
    for rows in softmax(5 * np.random.default_rng(0).normal(size=(20, R * K, K))):
        assert volume(rows)[0] < peak
    value, gradient = volume(np.eye(K)[np.zeros(R * K, int)])
    assert value == 0 and not np.any(gradient)


def test_the_information_gain_equals_its_double_sum_and_ignores_padding():
    gain, weight = jax.jit(maxmig.information_gain), 1.0 * (np.arange(B) < 7)
    f, g = softmax(LOGITS), softmax(OTHER_LOGITS)
    expected = double_sum(f[:7], g[:7])
    assert gain(np.log(f), np.log(g), weight) == pytest.approx(expected, abs=1e-5)
    assert gain(np.full((B, K), -np.log(K)), np.log(g), weight) == pytest.approx(0, abs=1e-5)
    sure = np.log(np.eye(B, K) + 1e-20)
    assert gain(sure, sure, 1.0 * (np.arange(B) < K)) == pytest.approx(1 + np.log(K))


@pytest.mark.parametrize("known", [0, 3])
def test_maxmig_scores_the_classifier_against_the_aggregated_answers(known):
    scores = np.zeros((B, K))
    for i, r in np.argwhere(ANSWERS != MISSING):
        scores[i] += [MOVES[r, k, ANSWERS[i, r]] for k in range(K)]
    g, gold = softmax(scores), np.where(np.arange(B) < known, LABELS, MISSING)
    g[:known] = np.eye(K)[LABELS[:known]]
    loss, _ = loss_and_gradients(maxmig.MaxMIG(Logits(), R, K), TABLES, batch(gold=gold))
    assert loss == pytest.approx(-double_sum(F, g), abs=1e-5)


def test_doctornet_trains_only_the_heads_that_answered_and_starts_as_their_plain_mean():
    net, random = AnnotatorHeads(MLP(()), K, R, K), np.random.default_rng(0)
    kernel, bias = random.normal(size=(R, K, K)), random.normal(size=(R, K))
    params = {"kernel": kernel, "bias": bias, "scores": np.zeros(R)}
    heads = softmax(OTHER_LOGITS @ kernel + bias[:, None])
    loss, gradients = loss_and_gradients(doctornet.OwnHeads(net), {"net": params}, batch())
    assert loss == pytest.approx(-np.log(heads[CROWD.annotator, CROWD.item, CROWD.label]).mean())
    assert gradients["net"]["kernel"].any((1, 2)).tolist() == [True, True, True, False]
    predicted = jax.jit(net.apply)({"params": params}, OTHER_LOGITS)
    assert_allclose(np.exp(predicted), heads.mean(0), atol=1e-6)

    given = batch((kernel, bias), features=OTHER_LOGITS)
    loss, _ = loss_and_gradients(doctornet.Weighting(), {"scores": np.zeros(R)}, given)
    others = np.array([heads[ANSWERS[i] < 0, i].mean(0) for i in range(B)])
    shares = CROWD.vote_counts() / CROWD.labels_per_item[:, None]
    assert loss == pytest.approx(-(shares * np.log(others)).sum(1).mean(), rel=1e-5)
