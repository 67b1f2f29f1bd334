"""Fit the terms in x around the annotators' matrices: search, prune, tune, check, cross-fit."""

from collections.abc import Callable

import jax
import numpy as np

from idnt_jax.core.em import State
from idnt_jax.core.item_terms import Params
from idnt_jax.crowd import Crowd
from idnt_jax.methods.cross_fitted.crowd_model import CrowdModel
from idnt_jax.methods.logspace import log_sum, normalise, spread_sample
from idnt_jax.methods.transition.learning import Learning, masked
from idnt_jax.methods.transition.model import Anchors, TransitionModel
from idnt_jax.methods.transition.objective import centred
from idnt_jax.methods.transition.pruning import (
    VARYING,
    inclusion_of,
    kept_terms,
    kept_weights,
    mask_of,
)
from idnt_jax.methods.transition.terms import Terms, best_share, facts_of, unpadded, with_known
from idnt_jax.methods.transition.viewing import Viewed
from idnt_jax.training.loop import Trainer
from idnt_jax.training.stage import Variables

FOLDS = 4
#: Fewer wrong answers than this could hardly outweigh a term's prior odds.
MIN_MISTAKES = 100


def fit_terms(
    crowd_model: CrowdModel,
    trainer: Trainer,
    state: State,
    log_prior: np.ndarray,
    view: Callable[[], Viewed | None],
    name: str = "transition",
) -> Terms:
    """Around the crowd model's `state`. `view` is called only if there is something to learn."""
    problem, weight = crowd_model.problem, crowd_model.modelled
    crowd, settings = problem.crowd, problem.settings.transition
    if settings.constant or (problem.features is None and crowd.by is None):
        return Terms()
    log_prior = with_known(problem, log_prior)
    scores = normalise(log_prior + state.evidence)
    wrong = -np.expm1(scores[crowd.item, crowd.label]) * problem.checked[crowd.item]
    if weight @ wrong < MIN_MISTAKES:
        return Terms()
    viewed, matrices = view(), unpadded(state.log_tau, crowd.n_annotators)
    learning = Learning(problem, matrices, log_prior, scores, weight, viewed)
    rows = learning.usable(problem.train_rows)

    (peak,) = trainer.run(learning.search(name, rows))
    chances = inclusion_of(peak, settings.prior.inclusion)
    kept, plain = mask_of(peak, chances), mask_of(peak, chances, without=VARYING)
    if not kept_terms(kept):
        return Terms(facts=facts_of(gain=0.0))
    # The second learner is the best that matrices alone can do, which is what the item must beat.
    tuned, constant = trainer.run(learning.tuning(f"{name}, pruned", rows, peak, [kept, plain]))
    varying, flat = (learning.judged(own, problem.validation_rows) for own in (tuned, constant))
    share, gain = best_share(log_sum(varying.sum(0)) - log_sum(flat.sum(0)))
    if not share:
        return Terms(facts=facts_of(gain=gain))

    # An item's own answers must not have taught the terms that judge it.
    fold = problem.folds(FOLDS)
    others = [learning.usable(np.flatnonzero(fold != own)) for own in np.unique(fold)]
    members = trainer.run(
        learning.relearning(f"{name}, held out", others, masked(tuned, plain), kept)
    )
    judged = np.zeros((2, *scores.shape), np.float32)
    for number, member in enumerate(members):
        judged[:, fold == number] = learning.judged(member, np.flatnonzero(fold == number))

    own = crowd.take(rows)
    given = own.item, own.annotator, own.label, weight[crowd.annotations_of(rows)[1]]
    inputs = np.asarray(learning.inputs.values)
    data = Anchors(rows, judged[0, rows], inputs[rows], crowd.group[rows], *given)
    model = _finished(learning, tuned, chances, data, viewed)
    dependence = share * _dependence(model, own, judged.sum(0)[rows])
    facts = facts_of(share, gain, kept_weights=kept_weights(kept), kept_terms=kept_terms(kept))
    evidence, shift = judged[1] + crowd_model.clue, judged[0] - log_prior
    return Terms(model, inputs, evidence, shift, share, dependence, facts)


def _finished(
    learning: Learning, tuned: Variables, chances: Params, data: Anchors, viewed: Viewed | None
) -> TransitionModel:
    problem, spike = learning.problem, np.float32(learning.settings.prior.spike_variance)
    weights = centred(tuned["params"]["weights"], learning.work)
    slabs = tuned["batch_stats"]["variances"]
    variances = jax.tree.map(lambda slab, p: np.where(p >= 0.5, slab, spike), slabs, chances)
    weights, variances, chances = (
        {key: own for key, own in tree.items() if key != "prior"}
        for tree in (weights, variances, chances)
    )
    return TransitionModel(
        weights | {"matrices": learning.context["matrices"]},
        variances,
        chances,
        data,
        viewed.viewer if viewed else None,
        problem.features.scaler if problem.features else None,
        problem.crowd.by.names if problem.crowd.by else None,
    )


def _dependence(model: TransitionModel, crowd: Crowd, log_posterior: np.ndarray) -> float:
    """How far τ(x) moves two answers to an item the same way, in a sample of the anchors."""
    data, k, random = model.data, crowd.n_classes, np.random.default_rng(0)
    assert data is not None and data.inputs is not None and data.group is not None
    items = np.flatnonzero(crowd.labels_per_item > 1)
    if not len(items := items[spread_sample(len(items), k * k, least=200)]):
        return 0.0
    size = crowd.labels_per_item[items]
    one = random.integers(size)
    places = crowd.offsets[items, None] + np.c_[one, (one + random.integers(1, size)) % size]
    truth = (log_posterior[items] + random.gumbel(size=(len(items), k))).argmax(1)
    tables = model.log_tables(data.inputs[items], data.group[items], crowd.annotator[places])
    rows, usual = np.exp(tables[np.arange(len(items)), :, truth]), np.zeros((k, k))
    np.add.at(usual, truth, rows.mean(1) / np.bincount(truth)[truth, None])
    agreeing, by_chance = rows.prod(1).sum(1).mean(), np.square(usual[truth]).sum(1).mean()
    return max(float((agreeing - by_chance) / (1 - by_chance)), 0.0)
