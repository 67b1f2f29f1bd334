"""BLTM (Yang et al., 2022): one transition matrix T(x) for the majority vote, from a network."""

from dataclasses import replace

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from idnt_jax.methods.custom import classifier_fit, labelled_stage
from idnt_jax.methods.ensemble import Ensemble, learnt_features, log_probs, part
from idnt_jax.methods.logspace import mean_loss
from idnt_jax.methods.paper.anchors import select_anchors
from idnt_jax.methods.problem import Fit, Problem
from idnt_jax.methods.sizes import check_size, feature_width
from idnt_jax.methods.supervised import CrossEntropy
from idnt_jax.nets.classifier import Classifier
from idnt_jax.training.batch import Batch, batch_mean
from idnt_jax.training.evaluate import FEATURE_BATCH, evaluate
from idnt_jax.training.loop import Trainer
from idnt_jax.training.stage import Feed, Variables

#: ρ, the assumed bound on the noise. A prediction above (1 + ρ) / 2 is taken as the class.
NOISE_BOUND = 0.1
#: Each predicted class keeps at least this share of its items, so that T learns every row.
MIN_SHARE = 0.1


class BayesTransition(nn.Module):
    """`net` has K² outputs. The row of `targets["class"]` must predict `targets["label"]`."""

    net: nn.Module
    n_classes: int

    def log_answers(self, batch: Batch, train: bool = False) -> jax.Array:
        logits = self.net(batch.x, train=train).reshape(-1, self.n_classes, self.n_classes)
        return jax.nn.log_softmax(logits[jnp.arange(len(logits)), batch.targets["class"]])

    def __call__(self, batch: Batch) -> jax.Array:
        answers = self.log_answers(batch, train=True)
        return -batch_mean(answers[jnp.arange(len(answers)), batch.targets["label"]], batch.weight)


class Revised(nn.Module):
    """Cross-entropy of f(x) T′(x). The frozen T is its trunk's output and, as context, its head."""

    net: nn.Module
    n_classes: int

    def setup(self) -> None:
        self.revision = self.param("revision", nn.initializers.zeros, (self.n_classes,) * 2)

    def log_transition(self, batch: Batch) -> jax.Array:
        logits = batch.targets["features"] @ batch.context["kernel"] + batch.context["bias"]
        tables = jax.nn.softmax(logits.reshape(-1, *self.revision.shape))
        revised = jnp.abs(tables + self.revision) + 1e-10
        return jnp.log(revised / revised.sum(2, keepdims=True))

    def __call__(self, batch: Batch) -> jax.Array:
        log_classes = jax.nn.log_softmax(self.net(batch.x, train=True))
        columns = self.log_transition(batch)[jnp.arange(len(batch.x)), :, batch.targets["label"]]
        return -batch_mean(jax.nn.logsumexp(log_classes + columns, axis=1), batch.weight)


def fit(problem: Problem, trainer: Trainer) -> Fit:
    net, inputs, settings = problem.net, problem.inputs, problem.settings
    k = problem.crowd.n_classes
    check_size(max(feature_width(problem), FEATURE_BATCH) * k * k, f"a layer of {k:,}² outputs")
    trainer.journal.revise(1, "revision", "prediction")
    warm_up = settings.warm_up_epochs
    middle = max((settings.epochs - warm_up) // 3, 1)
    stage = labelled_stage(problem, "warm-up", CrossEntropy(net), epochs=warm_up)
    (warmed,) = trainer.run(stage)
    belief = trainer.remember("belief", lambda: problem.with_gold(log_probs(net, warmed, inputs)))

    transition = BayesTransition(Classifier(net.backbone, k * k), k)
    learnt, distilled = _fit_transition(problem, trainer, transition, warmed, belief, middle)
    features = trainer.remember("trunk", lambda: learnt_features(transition.net, learnt, inputs))
    targets = {"features": features, "label": problem.majority}
    feed = Feed(problem.train_rows, targets, context=learnt["params"]["net"]["head"])
    objective = Revised(net, k)
    stage = labelled_stage(
        problem,
        "fine-tuning",
        objective,
        optimizer=settings.baselines.bltm_optimizer,
        feed=lambda epoch, learners: [feed],
        start=[warmed],
        epochs=max(settings.epochs - warm_up - middle, 1),
        first_epoch=warm_up + middle,
    )
    (best,) = trainer.run(stage)

    def log_transition(rows: np.ndarray, annotators: np.ndarray) -> np.ndarray:
        return evaluate(objective, best, inputs, replace(feed, rows=rows), "log_transition")  # type: ignore[no-any-return]

    fitted = classifier_fit(problem, trainer, Ensemble.of(net, [best]), "tuned prediction")
    return replace(fitted, log_transition=log_transition, facts={"anchors": distilled})


def _fit_transition(
    problem: Problem,
    trainer: Trainer,
    objective: BayesTransition,
    warmed: Variables,
    belief: np.ndarray,
    epochs: int,
) -> tuple[Variables, int]:
    """T's variables, and the number of distilled items that trained them."""
    targets = {"class": belief.argmax(1).astype(np.int32), "label": problem.majority}
    train, held_out = (
        Feed(rows[select_anchors(belief[rows], (1 + NOISE_BOUND) / 2, MIN_SHARE)], targets)
        for rows in (problem.train_rows, problem.validation_rows)
    )

    def validate(epoch: int, learners: list[Variables]) -> list[float]:
        answers = evaluate(objective, learners[0], problem.inputs, held_out, "log_answers")
        return [mean_loss(answers, problem.majority[held_out.rows])]

    stage = problem.stage(
        "transition",
        objective,
        epochs=epochs,
        feed=lambda epoch, learners: [train],
        start=[part(warmed, "net", "backbone", under=("net", "backbone"))],
        validate=validate,
    )
    return trainer.run(stage)[0], len(train.rows)
