"""The softmax-GLMM transition model (3), fitted on anchor points."""

from dataclasses import dataclass
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from idnt_jax.core import transition
from idnt_jax.core.posterior import log_posterior
from idnt_jax.core.priors import SpikeAndSlab
from idnt_jax.crowd import MISSING, Crowd
from idnt_jax.methods.ensemble import Ensemble, learnt_features, part
from idnt_jax.methods.item_effects import ItemEffects, Member, Psi
from idnt_jax.methods.logspace import mean_loss, normalise
from idnt_jax.methods.paper.anchors import error_rate, log_confusions
from idnt_jax.methods.problem import Fit, Problem
from idnt_jax.methods.sparsity import fit_sparse
from idnt_jax.nets.transition import TransitionNetwork
from idnt_jax.training.batch import AXIS, Batch
from idnt_jax.training.evaluate import evaluate
from idnt_jax.training.inputs import Inputs
from idnt_jax.training.loop import Trainer
from idnt_jax.training.stage import Feed, Variables


class TransitionPosterior(nn.Module):
    """The negative log-posterior (12) per anchor, and the fitted model's readings."""

    psi: TransitionNetwork
    n_annotators: int
    n_classes: int
    prior: SpikeAndSlab
    #: Give ψ₂ a constant component, whose coefficients "C" [K, K] have a flat prior.
    intercept: bool = False
    #: Add each annotator's counted log τ, `batch.context["tables"]` [R, K, K], to the logits.
    tables: bool = False

    def setup(self) -> None:
        shape, zeros = (self.n_classes, self.psi.width), nn.initializers.zeros
        self.annotator_weights = self.param("A", zeros, (self.n_annotators, *shape))
        self.class_weights = self.param("B", zeros, (self.n_classes, *shape))
        if self.intercept:
            self.intercepts = self.param("C", zeros, (self.n_classes, self.n_classes))

    def _terms(self, x: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
        """B, ψ₁(x) and ψ₂(x)."""
        psi1, psi2 = self.psi(x)
        if not self.intercept:
            return self.class_weights, psi1, psi2
        weights = jnp.append(self.class_weights, self.intercepts[..., None], axis=2)
        return weights, psi1, jnp.append(psi2, jnp.ones((len(x), 1)), axis=1)

    def _arguments(
        self, batch: Batch
    ) -> tuple[jax.Array, jax.Array, jax.Array, jax.Array, jax.Array]:
        (by_class, psi1, psi2), given = self._terms(batch.x), batch.annotations
        return self.annotator_weights, by_class, psi1[given.row], psi2[given.row], given.annotator

    def __call__(self, batch: Batch) -> jax.Array:
        given = batch.annotations
        classes = batch.targets["class"][given.row]
        rows = transition.answer_log_probs(*self._arguments(batch), classes)
        if self.tables:
            rows = jax.nn.log_softmax(rows + batch.context["tables"][given.annotator, classes])
        # This device's answers stand in for all the anchors', and the devices are then averaged.
        anchors = batch.context["anchors"]
        scale = anchors * jax.lax.axis_size(AXIS) / jax.lax.psum(batch.weight.sum(), AXIS)
        value = log_posterior(
            rows * scale,
            jnp.where(given.weight > 0, given.label, MISSING),
            self.psi.variables["params"],
            (self.annotator_weights, self.class_weights),
            self.prior,
            spike=batch.context["spike"],
        )
        return -jax.lax.pmean(value, AXIS) / anchors  # type: ignore[no-any-return]

    def log_likelihood(self, batch: Batch) -> jax.Array:
        given = batch.annotations
        tables = batch.context["tables"][given.annotator] if self.tables else 0.0
        terms = transition.annotation_log_likelihood(*self._arguments(batch), given.label, tables)
        return jax.ops.segment_sum(terms * given.weight[:, None], given.row, len(batch.x))

    def log_transition(self, batch: Batch) -> jax.Array:
        by_class, *psi = self._terms(batch.x)

        def one(weights: jax.Array, psi1: jax.Array, psi2: jax.Array) -> jax.Array:
            return transition.transition_log_probs(weights[None], by_class, psi1, psi2)[0]

        annotator = batch.targets["annotator"]
        log_tau = jax.vmap(one)(self.annotator_weights[annotator], *psi)
        if self.tables:
            return jax.nn.log_softmax(log_tau + batch.context["tables"][annotator])
        return log_tau


@dataclass(frozen=True, eq=False)
class TransitionModel:
    """A fitted τ(x), frozen."""

    module: TransitionPosterior
    variables: Variables
    inputs: Inputs
    kept_weights: float
    #: Each annotator's counted log τ, if the module adds them.
    tables: np.ndarray | None = None

    def log_likelihood(self, crowd: Crowd) -> np.ndarray:
        """Σ_r log τ(x)[r, k, ỹ_r] for every item and class, [N, K]."""
        feed = Feed(np.arange(crowd.n_items), crowd=crowd, context={"tables": self.tables})
        return evaluate(self.module, self.variables, self.inputs, feed, "log_likelihood")  # type: ignore[no-any-return]

    def log_transition(self, rows: np.ndarray, annotators: np.ndarray) -> np.ndarray:
        inputs, feed = pairs_feed(self.inputs, rows, annotators, {"tables": self.tables})
        return evaluate(self.module, self.variables, inputs, feed, "log_transition")  # type: ignore[no-any-return]

    def effects(self, backbone: nn.Module, warmed: Variables) -> ItemEffects:
        """For new items. A network without a trunk needs the warmed backbone before it."""
        psi = self.module.psi
        if psi.trunk is not None:
            return ItemEffects(Psi(psi), [Member.of(self.variables)])
        frozen = part(warmed, "net", "backbone", under=("frozen",))
        frozen["params"] = frozen.get("params", {}) | {"scaler": self.inputs.scaler._asdict()}
        member = Member.of(self.variables, frozen)
        if self.tables is not None:
            member = member._replace(intercepts=self.tables)
        return ItemEffects(Psi(psi, backbone), [member])


def pairs_feed(
    inputs: Inputs, rows: np.ndarray, annotators: np.ndarray, context: Any = None
) -> tuple[Inputs, Feed]:
    """Present (item, annotator) pairs as items of their own, with `targets["annotator"]`."""
    pairs = Inputs(inputs.read(rows), inputs.scaler)
    return pairs, Feed(
        np.arange(len(rows)), {"annotator": annotators.astype(np.int32)}, context=context
    )


def fit_transition_model(
    problem: Problem,
    trainer: Trainer,
    warmed: Variables,
    anchors: np.ndarray,
    classes: np.ndarray,
    held_out: np.ndarray | None = None,
    features: np.ndarray | None = None,
    tables: np.ndarray | None = None,
    suffix: str = "",
) -> TransitionModel:
    """Steps 3 and 4 of Algorithm 1. `anchors` are rows, and `classes` [N] holds their classes.

    `held_out` are further anchors, whose answers then choose the epoch that is pruned.
    Given the trunk's `features`, the trunk is frozen. `tables` [R, K, K] are fixed intercepts.
    """
    settings, crowd = problem.settings.transition, problem.crowd
    if features is None and settings.frozen_trunk:
        features = learnt_features(problem.net, warmed, problem.inputs)
    intercept = features is not None and tables is None
    if features is not None:
        inputs, trunk = Inputs.standardised(features), None
        # These features tell little but the class, so A ψ₁(x) would learn the answer from x and
        # leave k unused. An intercept that already explains it leaves them only the remainder.
        start = {"params": {"C": log_confusions(crowd, anchors, classes)}} if intercept else {}
    else:
        inputs, trunk = problem.inputs, problem.net.backbone
        start = part(warmed, "net", "backbone", under=("psi", "trunk"))
    psi = TransitionNetwork(trunk, settings.width)
    module = TransitionPosterior(
        psi, crowd.n_annotators, crowd.n_classes, settings.prior, intercept, tables is not None
    )
    context = {"anchors": np.float32(len(anchors)), "tables": tables}
    feed = Feed(anchors, {"class": classes}, crowd, context)

    def validate(epoch: int, learners: list[Variables]) -> list[float]:
        assert held_out is not None
        unseen = Feed(held_out, crowd=crowd, context=context)
        likelihood = evaluate(module, learners[0], inputs, unseen, "log_likelihood")
        return [mean_loss(likelihood, classes[held_out])]

    stage = problem.stage(
        f"transition{suffix}",
        module,
        inputs=inputs,
        optimizer=settings.optimizer,
        epochs=settings.map_epochs,
        feed=lambda epoch, learners: [feed],
        start=[start],
        validate=None if held_out is None else validate,
        # An annotator saw the image itself, not a shifted or mirrored copy.
        augment=False,
    )
    (variables,), kept = fit_sparse(
        trainer,
        stage,
        settings.prior,
        settings.spike_delay,
        settings.tuning_epochs,
        settings.anneal,
    )
    return TransitionModel(module, variables, inputs, kept, tables)


def fitted(
    problem: Problem,
    trainer: Trainer,
    classifier: Ensemble,
    model: TransitionModel,
    teacher: Variables,
    likelihood: np.ndarray,
    anchors: np.ndarray,
    classes: np.ndarray,
) -> Fit:
    """The finished classifier as the prior, and τ as it was fitted on `teacher`'s anchors."""
    crowd = problem.crowd
    log_prior = trainer.remember("prior", lambda: classifier.log_probs(problem.inputs))
    facts = {
        "anchors": len(anchors),
        "anchors_per_class": np.bincount(classes[anchors], minlength=crowd.n_classes).tolist(),
        "estimated_error_rate": error_rate(crowd, anchors, classes),
        "kept_weights": model.kept_weights,
    }
    posterior = normalise(log_prior + likelihood)
    effects = model.effects(problem.net.backbone, teacher)
    return Fit(posterior, classifier, model.log_transition, log_prior, facts, effects=effects)
