"""DoctorNet (Guan, Gulshan, Dai and Hinton, 2018): model each annotator, then average them."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from idnt_jax.crowd import MISSING
from idnt_jax.methods.baselines.tables import answer_loss, pick
from idnt_jax.methods.custom import classifier_fit, labelled_stage
from idnt_jax.methods.ensemble import Ensemble, learnt_features
from idnt_jax.methods.problem import Fit, Problem
from idnt_jax.methods.sizes import annotations_per_batch, check_size, feature_width
from idnt_jax.nets.annotator_heads import AnnotatorHeads, head_log_probs, mix_heads
from idnt_jax.training.batch import Batch, batch_mean
from idnt_jax.training.evaluate import FEATURE_BATCH
from idnt_jax.training.loop import Trainer
from idnt_jax.training.stage import Feed, Optimizer

#: The share of the epochs, and the optimiser, for the averaging weights.
WEIGHTING_SHARE = 0.1
WEIGHTING_OPTIMIZER = Optimizer("adam", 0.03, weight_decay=0.0)


class OwnHeads(nn.Module):
    """Each annotation trains its annotator's head. A gold label trains the mean of the heads."""

    net: AnnotatorHeads

    def __call__(self, batch: Batch) -> jax.Array:
        features, given = self.net.features(batch.x, train=True), batch.annotations
        kernel, bias = self.net.kernel, self.net.bias
        logits = (features[given.row, :, None] * kernel[given.annotator]).sum(1)
        answers = pick(jax.nn.log_softmax(logits + bias[given.annotator]), given.label)
        pooled = jax.nn.log_softmax(features @ kernel.mean(0) + bias.mean(0))
        return answer_loss(answers, pooled, batch)


class Weighting(nn.Module):
    """The frozen heads of those who did not label an item must predict its vote shares."""

    @nn.compact
    def __call__(self, batch: Batch) -> jax.Array:
        given, gold = batch.annotations, batch.targets["gold"][:, None]
        heads = head_log_probs(batch.targets["features"], *batch.context)
        size, n_annotators, n_classes = heads.shape
        scores = self.param("scores", nn.initializers.zeros, (n_annotators,))
        seen = jnp.zeros((size, n_annotators)).at[given.row, given.annotator].add(given.weight) > 0
        left_out = seen & ~seen.all(1, keepdims=True)
        prediction = mix_heads(heads, jnp.where(left_out, -1e9, scores))
        votes = jnp.zeros((size, n_classes)).at[given.row, given.label].add(given.weight)
        votes = jnp.where(gold == MISSING, votes, gold == jnp.arange(n_classes))
        shares = votes / jnp.maximum(votes.sum(1, keepdims=True), 1)
        return -batch_mean((shares * prediction).sum(1), batch.weight)


def fit(problem: Problem, trainer: Trainer) -> Fit:
    crowd, budget, width = problem.crowd, problem.settings.epochs, feature_width(problem)
    count = crowd.n_annotators
    # The heads themselves, their predictions for a batch, and a batch's copies of them.
    largest = max(count * max(width, FEATURE_BATCH), annotations_per_batch(problem) * width)
    check_size(largest * crowd.n_classes, f"a head and its output for each of {count:,} annotators")
    net = AnnotatorHeads(problem.net.backbone, width, count, crowd.n_classes)
    epochs = max(round(WEIGHTING_SHARE * budget), 1)
    stage = labelled_stage(problem, "heads", OwnHeads(net), epochs=max(budget - epochs, 1))
    (trained,) = trainer.run(stage)
    params = trained["params"]["net"]

    def learn_scores() -> np.ndarray:
        targets = {"features": learnt_features(net, trained, problem.inputs), "gold": problem.known}
        feed = Feed(problem.train_rows, targets, crowd, (params["kernel"], params["bias"]))
        stage = problem.stage(
            "weights",
            Weighting(),
            optimizer=WEIGHTING_OPTIMIZER,
            epochs=epochs,
            feed=lambda epoch, learners: [feed],
        )
        return trainer.run(stage)[0]["params"]["scores"]  # type: ignore[no-any-return]

    params = params | {"scores": trainer.remember("scores", learn_scores)}
    weighted = trained | {"params": {"net": params}}
    return classifier_fit(problem, trainer, Ensemble.of(net, [weighted]))
