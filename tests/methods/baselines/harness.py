"""Evaluate an objective on one made-up batch, with a classifier whose parameters are its logits."""

import flax.linen as nn
import jax
import numpy as np

from idnt_jax.crowd import MISSING, Crowd
from idnt_jax.training.batch import AXIS, Annotations, Batch

B, K, R = 10, 3, 4
_random = np.random.default_rng(0)
LOGITS, OTHER_LOGITS = _random.normal(size=(2, B, K)).astype(np.float32)
LABELS = _random.integers(K, size=B)
#: The last annotator has no label, and every item has the first's.
ANSWERS = np.stack([LABELS, *_random.integers(-1, K, size=(2, B)), np.full(B, MISSING)], axis=1)
CROWD = Crowd.from_matrix(ANSWERS)


class Logits(nn.Module):
    width: int = K

    @nn.compact
    def __call__(self, x, train=False):
        return self.param("logits", nn.initializers.zeros, (len(x), self.width))


def batch(context=None, **targets):
    """Two padding annotations follow the real ones."""
    columns = CROWD.item, CROWD.annotator, CROWD.label, np.ones(CROWD.n_annotations, np.float32)
    annotations = Annotations(*(np.pad(column, (0, 2)) for column in columns))
    targets = {"label": LABELS, "gold": np.full(B, MISSING)} | targets
    return Batch(OTHER_LOGITS, np.ones(B, np.float32), targets, annotations, context)


def _on_axis(function, *arguments):
    mapped = jax.vmap(function, in_axes=None, axis_name=AXIS, axis_size=1)
    return jax.tree.map(lambda leaf: np.asarray(leaf)[0], jax.jit(mapped)(*arguments))


def initial(objective, given):
    params = _on_axis(objective.init, jax.random.key(0, impl="rbg"), given)["params"]
    return params | {"net": {"logits": LOGITS}}


def loss_and_gradients(objective, params, given):
    def loss(params, given):
        return objective.apply({"params": params}, given)

    return _on_axis(jax.value_and_grad(loss), params, given)


def softmax(scores):
    odds = np.exp(scores)
    return odds / odds.sum(-1, keepdims=True)


def cross_entropy(logits=LOGITS):
    """Each item's loss [B] and its gradient [B, K]."""
    f = softmax(logits)
    return -np.log(f[np.arange(B), LABELS]), f - np.eye(K)[LABELS]
