"""A saved τ(x) on a new batch."""

import numpy as np

from idnt_jax.core.annotators import tables_of
from idnt_jax.core.em import State
from idnt_jax.methods.cross_fitted.crowd_model import CrowdModel
from idnt_jax.methods.logspace import log_sum
from idnt_jax.methods.transition.aptitude import Aptitude
from idnt_jax.methods.transition.model import BLOCK_CELLS, TransitionModel
from idnt_jax.methods.transition.terms import Terms, best_share, with_known


def terms_for_batch(
    tau: TransitionModel | None, crowd_model: CrowdModel, state: State, log_prior: np.ndarray
) -> tuple[Terms, Aptitude | None]:
    """The batch's own answers choose its share, so a τ(x) that has gone stale gets none.

    The annotators of the fit have the first codes. The others keep the crowd model's matrices.
    """
    problem, weight = crowd_model.problem, crowd_model.modelled
    crowd, k = problem.crowd, problem.crowd.n_classes
    if tau is None or "constant" not in tau.params or tau.shape[1] != k:
        return Terms(), None
    inputs, group = np.zeros((crowd.n_items, 1), np.float32), tau.codes_of(crowd.by, crowd.n_items)
    if tau.viewer is not None:
        if problem.features is None:
            return Terms(), None
        inputs = tau.viewer(problem.features)
    evidence, known = state.evidence.copy(), np.flatnonzero(crowd.annotator < tau.shape[0])
    for own in np.array_split(known, len(known) * k * k // BLOCK_CELLS + 1):
        item, who, places = crowd.item[own], crowd.annotator[own], np.arange(len(own))
        tables = tau.log_tables(inputs[item], group[item], who[:, None])[:, 0]
        change = (tables - tables_of(state.log_tau, who))[places, :, crowd.label[own]]
        np.add.at(evidence, item, weight[own, None] * change)
    log_prior = with_known(problem, log_prior)
    share, _ = best_share(log_sum(log_prior + evidence) - log_sum(log_prior + state.evidence))
    return Terms(evidence=evidence, share=share), tau.aptitude(inputs, group) if share else None
