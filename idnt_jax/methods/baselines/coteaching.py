"""Co-teaching (Han et al., 2018) and Co-teaching+ (Yu et al., 2019) on the majority vote."""

import copy
from dataclasses import replace

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax

from idnt_jax.crowd import MISSING
from idnt_jax.methods.custom import classifier_fit, labelled_stage
from idnt_jax.methods.ensemble import Ensemble, part
from idnt_jax.methods.paper.anchors import select_anchors
from idnt_jax.methods.problem import Fit, Problem
from idnt_jax.training.batch import Batch, batch_mean, whole_batch
from idnt_jax.training.loop import Trainer
from idnt_jax.training.stage import Feed, Variables

#: The drop rate rises for this many steps (the authors' ten epochs of CIFAR), or half the budget.
#: On a small set ten epochs are too few: a class that is not yet learnt would be dropped for good.
RAMP_STEPS = 3_900
#: For this many steps, a batch on which the networks agree throughout is used whole.
EARLY_STEPS = 5_000
#: The noise rate is measured on this share, the most confident, of each predicted class.
CONFIDENT_SHARE = 0.5
MAX_NOISE_RATE = 0.8


class CoTeaching(nn.Module):
    """Each network learns from the items on which the other has the smallest loss."""

    net: nn.Module
    peer: nn.Module

    def __call__(self, batch: Batch) -> jax.Array:
        logits = jnp.stack([net(batch.x, train=True) for net in (self.net, self.peer)], axis=1)
        label = batch.targets["label"][:, None].repeat(2, 1)
        losses = whole_batch(optax.softmax_cross_entropy_with_integer_labels(logits, label))
        real, choice = whole_batch(batch.weight) > 0, batch.context
        differ = whole_batch(logits[:, 0].argmax(1) != logits[:, 1].argmax(1))
        pool = real & (differ | ~choice["disagreement"])
        picks = small_loss_picks(jax.lax.stop_gradient(losses), pool, choice["drop_rate"])
        picks |= (real & choice["early"] & ~pool.any())[:, None]
        picks |= (real & whole_batch(batch.targets["gold"] != MISSING))[:, None]
        weight = picks.astype(jnp.float32)
        return batch_mean(losses[:, 0], weight[:, 1]) + batch_mean(losses[:, 1], weight[:, 0])


def small_loss_picks(losses: jax.Array, pool: jax.Array, drop_rate: jax.Array) -> jax.Array:
    """Each column's smallest `losses` [B, 2] within `pool` [B]; all of it if none would be left."""
    # The small addition keeps a product such as 0.7 × 10 from rounding down to 6.
    keep = jnp.floor((1 - drop_rate) * pool.sum() + 1e-4)
    rank = jnp.where(pool[:, None], losses, jnp.inf).argsort(0).argsort(0)
    return pool[:, None] & ((rank < keep) | (keep == 0))


def noise_rate(log_probs: np.ndarray, labels: np.ndarray) -> float:
    """How often held-out labels contradict the predictions that are least likely to be wrong."""
    sure = select_anchors(log_probs, 1.0, CONFIDENT_SHARE)
    return min(float(np.mean(log_probs[sure].argmax(1) != labels[sure])), MAX_NOISE_RATE)


def fit(problem: Problem, trainer: Trainer, plus: bool = False) -> Fit:
    settings, held_out = problem.settings, problem.validation_rows
    steps = -(-len(problem.train_rows) // settings.batch_size)
    ramp = min(RAMP_STEPS / steps, settings.epochs / 2)
    delay = settings.baselines.disagreement_delay
    plain_epochs = settings.warm_up_epochs if delay is None else delay * settings.epochs

    def pair(variables: Variables) -> Ensemble:
        return Ensemble.of(problem.net, [variables, part(variables, "peer")])

    def predict(variables: Variables, rows: np.ndarray) -> np.ndarray:
        return pair(variables).log_probs(problem.inputs, rows)

    def estimate(variables: Variables) -> float:
        return noise_rate(predict(variables, held_out), problem.majority[held_out])

    def adjust(feed: Feed, epoch: int, variables: Variables) -> Feed:
        drop_rate = estimate(variables) * min(epoch / ramp, 1) if epoch else 0.0
        context = {
            "drop_rate": np.float32(drop_rate),
            "disagreement": np.bool_(plus and epoch >= plain_epochs),
            "early": np.bool_(epoch * steps < EARLY_STEPS),
        }
        return replace(feed, context=context, log={"drop_rate": drop_rate})

    # Flax would tie the weights of one module that is given twice.
    objective = CoTeaching(problem.net, copy.deepcopy(problem.net))
    stage = labelled_stage(problem, "training", objective, adjust=adjust, predict=predict)
    (best,) = trainer.run(stage)
    facts = {"estimated_error_rate": estimate(best)}
    return replace(classifier_fit(problem, trainer, pair(best)), facts=facts)


def fit_plus(problem: Problem, trainer: Trainer) -> Fit:
    """After some plain epochs, teach only the items on which the two networks disagree."""
    return fit(problem, trainer, plus=True)
