"""Fit a network under the spike and slab: find the mode, prune, and fine-tune (12, 13)."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import jax
import numpy as np

from idnt_jax.core.annealing import AnnealedSpike, layer_prior
from idnt_jax.core.priors import SpikeAndSlab, apply_mask, pruning_mask
from idnt_jax.training.loop import Trainer
from idnt_jax.training.stage import Feed, Stage, Variables

#: It holds every weight, and pulls harder as an input's weights shrink, so useless inputs fade.
WIDE = AnnealedSpike(np.True_, of_input=np.float32(2.5), of_layer=np.float32(0))
#: At the default λ, a weight leaves this spike at about 0.6 of its layer's root mean square.
NARROW = AnnealedSpike(np.True_, of_input=np.float32(0), of_layer=np.float32(0.008))
_OFF = NARROW._replace(on=np.False_)
#: Of the epochs after the delay.
WIDE_SHARE = 0.75

Spike = np.bool_ | AnnealedSpike


def spike_schedule(epochs: int, spike_delay: float, anneal: bool) -> list[Spike]:
    """Each epoch's spike. If annealed, it is wide after the delay, and narrow at the end."""
    delayed = min(math.ceil(spike_delay * epochs), epochs)
    if not anneal:
        return [np.bool_(epoch >= delayed) for epoch in range(epochs)]
    wide = int(WIDE_SHARE * (epochs - delayed))
    return [*[_OFF] * delayed, *[WIDE] * wide, *[NARROW] * (epochs - delayed - wide)]


def fit_sparse(
    trainer: Trainer,
    stage: Stage,
    prior: SpikeAndSlab,
    spike_delay: float,
    tuning_epochs: int,
    anneal: bool = False,
) -> tuple[list[Variables], float]:
    """Run `stage`, prune the parameters under "psi", and fine-tune with the slab as their prior.

    The objective hands `batch.context["spike"]` to `log_posterior`. `stage.validate` chooses the
    epoch that is pruned, and fine-tuning keeps its last. Returns each learner's variables, and
    the share of ψ's weights that were kept.
    """
    spikes = spike_schedule(stage.epochs, spike_delay, anneal)

    def feed(spike_of: Callable[[int], Spike]) -> Callable[[int, list[Variables]], list[Feed]]:
        return lambda epoch, learners: [
            replace(own, context=own.context | {"spike": spike_of(epoch)})
            for own in stage.feed(epoch, learners)
        ]

    def validate(epoch: int, learners: list[Variables]) -> Sequence[float]:
        assert stage.validate is not None
        # Before the spike is narrow, the weights are not yet ready to be pruned by it.
        ready = not anneal or spikes[epoch] is NARROW
        return stage.validate(epoch, learners) if ready else [np.inf] * len(learners)

    search = replace(stage, masks=(), feed=feed(spikes.__getitem__))
    masks, pruned = [], []
    for variables in trainer.run(replace(search, validate=validate) if stage.validate else search):
        mask, params = jax.device_get(_prune(variables["params"], prior, anneal))
        masks.append(mask)
        pruned.append(variables | {"params": params})
    tuning = replace(
        stage,
        name=f"{stage.name}, pruned",
        epochs=tuning_epochs,
        start=pruned,
        masks=masks,
        feed=feed(lambda epoch: _OFF if anneal else np.False_),
        validate=None,
    )
    kept = np.concatenate([np.ravel(leaf) for m in masks for leaf in jax.tree.leaves(m["psi"])])
    return trainer.run(tuning), float(kept.mean())


@jax.jit(static_argnums=(1, 2))
def _prune(params: Variables, prior: SpikeAndSlab, anneal: bool) -> tuple[Variables, Variables]:
    mask = jax.tree.map(lambda weights: np.ones(weights.shape, bool), params)
    mask["psi"] = jax.tree.map(
        lambda w: pruning_mask(w, layer_prior(w, prior, NARROW) if anneal else prior), params["psi"]
    )
    return mask, apply_mask(params, mask)  # type: ignore[return-value]
