"""ψ's inputs: the principal components of the items themselves, and of a classifier's features."""

from __future__ import annotations

from typing import NamedTuple

import flax.linen as nn
import numpy as np

from idnt_jax.methods.ensemble import Inference, part
from idnt_jax.methods.logspace import spread_sample
from idnt_jax.nets.transition import CLIP, View, coarsened
from idnt_jax.training.evaluate import evaluate
from idnt_jax.training.inputs import Inputs
from idnt_jax.training.stage import Feed, Variables

INPUT_COMPONENTS, FEATURE_COMPONENTS = 128, 32
#: The components are found in a sample of about this many numbers.
SAMPLE_CELLS = 1 << 24


class Viewer(NamedTuple):
    """A `View`, and its variables under "net"."""

    net: nn.Module
    variables: Variables

    def __call__(self, inputs: Inputs) -> np.ndarray:
        feed = Feed(np.arange(len(inputs)))
        return evaluate(Inference(self.net), self.variables, inputs, feed, "outputs")  # type: ignore[no-any-return]


class Viewed(NamedTuple):
    """What a viewer sees of a problem's items, [N, Q]. The first `n_own` columns need no trunk."""

    viewer: Viewer
    values: np.ndarray
    n_own: int

    @classmethod
    def of(cls, inputs: Inputs) -> Viewed:
        rows = spread_sample(len(inputs), inputs.values[0].size, SAMPLE_CELLS, least=1)
        sample = np.asarray(coarsened(inputs.scaler(inputs.read(rows))))
        own = {"input": _components(sample, INPUT_COMPONENTS)}
        viewer = Viewer(View(), {"params": {"net": own}})
        values = viewer(inputs)
        return cls(viewer, values, values.shape[1])

    def with_trunk(self, trunk: nn.Module, classifier: Variables, features: np.ndarray) -> Viewed:
        """Add the `features` [N, D] that the classifier's trunk gives these items."""
        own = _components(
            features[spread_sample(len(features), features.shape[1], SAMPLE_CELLS)],
            FEATURE_COMPONENTS,
        )
        variables = part(classifier, "net", "backbone", under=("net", "trunk"))
        params = variables.setdefault("params", {"net": {}})["net"]
        params |= self.viewer.variables["params"]["net"] | {"features": own}
        values = ((features - own["mean"]) @ own["axes"]).clip(-CLIP, CLIP)
        return Viewed(Viewer(View(trunk), variables), np.hstack([self.values, values]), self.n_own)


def leading_axes(sample: np.ndarray, count: int) -> np.ndarray:
    """An orthonormal basis [D, count or fewer] for the strongest directions, strongest first."""
    from sklearn.utils.extmath import randomized_svd  # slow to import

    return randomized_svd(sample, min(count, *sample.shape), n_iter=4, random_state=0)[2].T  # type: ignore[no-any-return]


def _components(sample: np.ndarray, count: int) -> dict[str, np.ndarray]:
    """The first gets a variance of 1. The weaker ones stay weaker, since they tend to tell less."""
    mean = sample.mean(0)
    axes = leading_axes(sample - mean, count)
    return {"mean": mean, "axes": axes / max(float((sample @ axes[:, 0]).std()), 1e-6)}
