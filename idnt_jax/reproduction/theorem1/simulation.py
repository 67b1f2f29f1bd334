"""Fit the transition model to anchors drawn from a known sparse one."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
from jax import Array
from rich.progress import track

from idnt_jax.core.annealing import AnnealedSpike, layer_prior
from idnt_jax.core.distances import hellinger_distance
from idnt_jax.core.posterior import log_posterior
from idnt_jax.core.priors import DEFAULT_PRIOR, SpikeAndSlab, apply_mask, pruning_mask
from idnt_jax.core.transition import transition_log_probs
from idnt_jax.methods.paper.sparsity import NARROW, WIDE

N_FEATURES, N_CLASSES, N_ANNOTATORS = 40, 3, 5
TRUE_UNITS, FITTED_UNITS, INPUTS_PER_UNIT = 2, 3, 2
N_HELD_OUT, STEPS_PER_STAGE = 2000, 150
DELTAS = (0.1, 0.2)
SLAB, PUBLISHED = "slab alone", "spike and slab, published"
ANNEALED, SCALED = "spike and slab, annealed", "spike and slab, scaled"

_PLAIN = AnnealedSpike(np.True_, np.float32(0), np.float32(0))
_OFF = _PLAIN._replace(on=np.False_)
#: The spike in each stage between the first, under the slab, and pruning.
SPIKES = {SLAB: [_OFF], PUBLISHED: [_PLAIN], ANNEALED: [WIDE, NARROW], SCALED: [_PLAIN]}


class Model(NamedTuple):
    """Equation (3) with ψ₁ = tanh(x W₁), and ψ₂ = tanh(x W₂) beside a constant."""

    network: Array
    annotator_weights: Array
    class_weights: Array


class Anchors(NamedTuple):
    features: Array
    classes: Array
    answers: Array


@jax.jit
def answer_rows(model: Model, features: Array, classes: Array) -> Array:
    """log τ(x)[r, k] for each item's class k, [n, R, K]."""
    psi1, psi2 = jnp.split(jnp.tanh(features @ model.network), 2, axis=1)
    psi2 = jnp.pad(psi2, [(0, 0), (0, 1)], constant_values=1)
    log_transitions = jax.vmap(transition_log_probs, (None, None, 0, 0))(
        model.annotator_weights, model.class_weights, psi1, psi2
    )
    return jnp.einsum("nrkl,nk->nrl", log_transitions, jax.nn.one_hot(classes, N_CLASSES))


def random_model(rng: np.random.Generator, units: int, scale: float) -> Model:
    shapes = [
        (N_FEATURES, 2 * units),
        (N_ANNOTATORS, N_CLASSES, units),
        (N_CLASSES, N_CLASSES, units + 1),
    ]
    return Model(*(jnp.asarray(rng.normal(0, scale, shape)) for shape in shapes))


def true_model(rng: np.random.Generator) -> Model:
    """Each unit reads only a few features, and every annotator leans to the true class."""
    _, annotator_weights, class_weights = random_model(rng, TRUE_UNITS, scale=0.7)
    network = np.zeros((N_FEATURES, 2 * TRUE_UNITS))
    for unit in network.T:
        inputs = rng.choice(N_FEATURES, INPUTS_PER_UNIT, replace=False)
        unit[inputs] = rng.choice([-1, 1], INPUTS_PER_UNIT)
    class_weights = class_weights.at[..., -1].set(2 * np.eye(N_CLASSES))
    return Model(jnp.asarray(network), annotator_weights, class_weights)


def draw_anchors(rng: np.random.Generator, truth: Model, n: int, delta: float = 0.0) -> Anchors:
    """Items whose features give their class with probability 1 − δ, labelled by everyone."""
    features = rng.normal(size=(n, N_FEATURES))
    classes = features[:, :N_CLASSES].argmax(1)
    true_classes = (classes + (rng.random(n) < delta) * rng.integers(1, N_CLASSES, n)) % N_CLASSES
    rows = np.asarray(answer_rows(truth, features, true_classes))
    answers = (rows + rng.gumbel(size=rows.shape)).argmax(-1)
    return Anchors(*map(jnp.asarray, (features, classes, answers)))


def scaled_prior(n_anchors: int) -> SpikeAndSlab:
    """A spike that narrows like a weight's standard error: the theorem's priors depend on n."""
    return SpikeAndSlab(inclusion=0.05, spike_variance=min(10 / n_anchors, 0.1))


@jax.jit
def maximise(
    model: Model, anchors: Anchors, keep: Array, prior: SpikeAndSlab, spike: AnnealedSpike
) -> Model:
    """One stage of full-batch Adam on equation (12), holding the weights outside `keep` at 0."""
    optimiser = optax.adam(optax.cosine_decay_schedule(0.05, STEPS_PER_STAGE))

    def masked(model: Model) -> Model:
        return model._replace(network=apply_mask(model.network, keep))

    def loss(model: Model) -> Array:
        model = masked(model)
        rows = answer_rows(model, anchors.features, anchors.classes)
        return -log_posterior(rows, anchors.answers, model.network, model[1:], prior, spike=spike)

    def step(_: Array, carry: tuple[Model, optax.OptState]) -> tuple[Model, optax.OptState]:
        model, state = carry
        updates, state = optimiser.update(jax.grad(loss)(model), state)
        return jax.tree.map(jnp.add, model, updates), state

    return masked(jax.lax.fori_loop(0, STEPS_PER_STAGE, step, (model, optimiser.init(model)))[0])


def fits(start: Model, anchors: Anchors, names: Sequence[str]) -> Iterator[tuple[str, Model]]:
    """For each named prior: a stage under the slab, those with the spike, pruning, fine-tuning."""
    everything = jnp.ones(start.network.shape, bool)
    warmed = maximise(start, anchors, everything, DEFAULT_PRIOR, _OFF)
    for name in names:
        prior = scaled_prior(len(anchors.classes)) if name == SCALED else DEFAULT_PRIOR
        model = warmed
        for spike in SPIKES[name]:
            model = maximise(model, anchors, everything, prior, spike)
        included = pruning_mask(model.network, layer_prior(model.network, prior, spike))
        keep = jnp.asarray(included) if spike.on else everything
        yield name, maximise(model, anchors, keep, prior, _OFF)


def simulate(sizes: Sequence[int], n_seeds: int) -> pd.DataFrame:
    """A row per fit. A seed fixes the true model, the held-out items and the starting weights."""
    records = []
    for seed, n in track([(s, n) for s in range(n_seeds) for n in sizes], "Fitting"):
        rng = np.random.default_rng(seed)
        truth, start = true_model(rng), random_model(rng, FITTED_UNITS, scale=0.05)
        held_out = draw_anchors(rng, truth, N_HELD_OUT)[:2]
        true_rows = jnp.exp(answer_rows(truth, *held_out)).reshape(-1, N_CLASSES)
        for delta in (0.0, *DELTAS):
            anchors = draw_anchors(np.random.default_rng([seed, n]), truth, n, delta)
            for name, model in fits(start, anchors, [ANNEALED] if delta else list(SPIKES)):
                rows = jnp.exp(answer_rows(model, *held_out)).reshape(-1, N_CLASSES)
                distance = float(hellinger_distance(rows, true_rows))
                records.append((name, delta, n, seed, distance, np.count_nonzero(model.network)))
    return pd.DataFrame(records, columns=["prior", "delta", "anchors", "seed", "hellinger", "kept"])
