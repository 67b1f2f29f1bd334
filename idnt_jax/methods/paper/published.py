"""The softmax-GLMM transition model (3) as published, fitted on anchor points."""

from dataclasses import replace

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from idnt_jax.core import transition
from idnt_jax.core.posterior import REGRESSION_VARIANCE, log_posterior
from idnt_jax.core.priors import SpikeAndSlab, inclusion_probability
from idnt_jax.crowd import MISSING
from idnt_jax.methods.ensemble import part
from idnt_jax.methods.logspace import clamp_to_gold, mean_loss
from idnt_jax.methods.paper.sparsity import fit_sparse
from idnt_jax.methods.problem import Problem
from idnt_jax.methods.sizes import annotations_per_batch, check_size
from idnt_jax.methods.transition.model import Anchors, TransitionModel
from idnt_jax.methods.transition.terms import Terms
from idnt_jax.methods.transition.viewing import Viewer
from idnt_jax.nets.transition import TransitionNetwork, View
from idnt_jax.training.batch import AXIS, Batch
from idnt_jax.training.evaluate import evaluate
from idnt_jax.training.loop import Trainer
from idnt_jax.training.stage import Feed, Variables


class TransitionPosterior(nn.Module):
    """The negative log-posterior (12) per anchor, and the items' likelihoods."""

    psi: TransitionNetwork
    n_annotators: int
    n_classes: int
    prior: SpikeAndSlab

    def setup(self) -> None:
        shape, zeros = (self.n_classes, self.psi.width), nn.initializers.zeros
        self.annotator_weights = self.param("A", zeros, (self.n_annotators, *shape))
        self.class_weights = self.param("B", zeros, (self.n_classes, *shape))

    def _arguments(
        self, batch: Batch
    ) -> tuple[jax.Array, jax.Array, jax.Array, jax.Array, jax.Array]:
        (psi1, psi2), given = self.psi(batch.x), batch.annotations
        weights = self.annotator_weights, self.class_weights
        return *weights, psi1[given.row], psi2[given.row], given.annotator

    def __call__(self, batch: Batch) -> jax.Array:
        given = batch.annotations
        classes = batch.targets["class"][given.row]
        rows = transition.answer_log_probs(*self._arguments(batch), classes)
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
        terms = transition.annotation_log_likelihood(*self._arguments(batch), given.label)
        return jax.ops.segment_sum(terms * given.weight[:, None], given.row, len(batch.x))


def fit_as_published(
    problem: Problem,
    trainer: Trainer,
    warmed: Variables,
    anchors: np.ndarray,
    classes: np.ndarray,
    held_out: np.ndarray | None = None,
) -> tuple[Terms, np.ndarray]:
    """Steps 3 and 4 of Algorithm 1: τ(x), and each item's likelihood under it, [N, K].

    `anchors` are rows, and `classes` [N] holds their classes. `held_out` are further anchors,
    whose answers then choose the epoch that is pruned.
    """
    settings, crowd, inputs = problem.settings.transition, problem.crowd, problem.inputs
    r, k = crowd.n_annotators, crowd.n_classes
    per_class = max(r * max(settings.width, k), 4 * annotations_per_batch(problem) * k)
    check_size(per_class * k, "a transition model for this many annotators and classes")
    psi = TransitionNetwork(problem.net.backbone, settings.width)
    module = TransitionPosterior(psi, r, k, settings.prior)
    feed = Feed(anchors, {"class": classes}, crowd, {"anchors": np.float32(len(anchors))})

    def likelihood(variables: Variables, rows: np.ndarray) -> np.ndarray:
        return evaluate(module, variables, inputs, Feed(rows, crowd=crowd), "log_likelihood")  # type: ignore[no-any-return]

    def validate(epoch: int, learners: list[Variables]) -> list[float]:
        assert held_out is not None
        return [mean_loss(likelihood(learners[0], held_out), classes[held_out])]

    stage = problem.stage(
        "transition",
        module,
        optimizer=settings.optimizer,
        epochs=settings.map_epochs,
        feed=lambda epoch, learners: [feed],
        start=[part(warmed, "net", "backbone", under=("psi", "trunk"))],
        validate=None if held_out is None else validate,
        # An annotator saw the image itself, not a shifted or mirrored copy.
        augment=False,
    )
    schedule = settings.spike_delay, settings.tuning_epochs, settings.anneal
    (variables,), kept = fit_sparse(trainer, stage, settings.prior, *schedule)
    terms = _opened(problem, variables, anchors, classes)
    # τ is frozen from here on, so each item's likelihood is computed once.
    evidence = trainer.remember("likelihood", lambda: likelihood(variables, problem.all_rows))
    return replace(terms, facts={"kept_weights": kept}), evidence


def _opened(
    problem: Problem, variables: Variables, anchors: np.ndarray, classes: np.ndarray
) -> Terms:
    """Equation (3) as a case of the general model. The trunk becomes its fixed view."""
    trained, crowd, prior = variables["params"], problem.crowd, problem.settings.transition.prior
    viewer = Viewer(
        View(problem.net.backbone), part(variables, "psi", "trunk", under=("net", "trunk"))
    )
    psi = {name: trained["psi"][name] for name in ("psi1", "psi2")}
    terms = {"psi1": {"annotator": trained["A"][:, None]}, "psi2": {"class": trained["B"][None]}}
    widths = np.array([prior.spike_variance, prior.slab_variance], np.float32)
    variances = {"psi": jax.tree.map(lambda own: widths[np.int8(own != 0)], psi)}
    chances = {"psi": jax.tree.map(lambda own: np.asarray(inclusion_probability(own, prior)), psi)}
    inputs, own, k = viewer(problem.inputs), crowd.take(anchors), crowd.n_classes
    known = clamp_to_gold(np.zeros((len(anchors), k), np.float32), classes[anchors])
    model = TransitionModel(
        terms | {"psi": psi, "matrices": np.zeros((crowd.n_annotators, k, k), np.float32)},
        variances | jax.tree.map(lambda _: np.float32(REGRESSION_VARIANCE), terms),
        chances | jax.tree.map(lambda _: np.float32(1), terms),
        Anchors(anchors, known, inputs[anchors], None, own.item, own.annotator, own.label),
        viewer,
        problem.inputs.scaler,
    )
    return Terms(model, inputs)
