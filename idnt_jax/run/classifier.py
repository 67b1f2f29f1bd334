"""A fitted classifier, open to JAX."""

from dataclasses import dataclass
from typing import Annotated, Any

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from idnt_jax.run.model import Model


@dataclass(frozen=True, eq=False, repr=False)
class OpenClassifier:
    """The classifier as parameters and a pure function, which works under `jit` and `grad`."""

    _model: Model

    @property
    def params(self) -> list[list[Any]]:
        """For each kind of network in the ensemble, the parameters of each of its members."""
        committees = self._model.required_predictor().classifier.committees
        return [[member["params"]["net"] for member in own.members] for own in committees]

    def apply(self, params: Any, x: Annotated[Any, "[n, ...]"]) -> Annotated[Array, "[n, K]"]:
        """The classes' probabilities for unscaled features, as in `Result.predict_proba`."""
        predictor = self._model.required_predictor()
        chex.assert_shape(x, (None, *predictor.item_shape))
        ensemble, x = predictor.classifier, predictor.scaler(jnp.asarray(x))
        scores: Any = 0 if ensemble.offset is None else ensemble.offset
        for committee, own in zip(ensemble.committees, params, strict=True):
            outputs = [
                committee.net.apply(
                    {key: tree["net"] for key, tree in member.items()} | {"params": weights}, x
                )
                for member, weights in zip(committee.members, own, strict=True)
            ]
            scores += committee.weight * jax.nn.logsumexp(jax.nn.log_softmax(jnp.stack(outputs)), 0)  # type: ignore[arg-type]
        wide = jnp.zeros((len(x), len(self._model.classes)), np.float32)
        return wide.at[:, self._model.fitted_classes].set(jax.nn.softmax(scores))
