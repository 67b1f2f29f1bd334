"""Describe a network so that it can be rebuilt without running any saved Python."""

import dataclasses
import json
import pkgutil
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from idnt_jax.errors import InputError
from idnt_jax.training.stage import Variables
from idnt_jax.training.step import single_precision

#: Saved models hold these names, so a name never changes.
BUILT_IN = {
    "classifier": "idnt_jax.nets.classifier:Classifier",
    "mlp": "idnt_jax.nets.mlp:MLP",
    "lenet5": "idnt_jax.nets.lenet:LeNet5",
    "small_cnn": "idnt_jax.nets.small_cnn:SmallCNN",
    "fast": "idnt_jax.nets.fast:FastNet",
    "resnet": "idnt_jax.nets.resnet:ResNet",
    "annotator_heads": "idnt_jax.nets.annotator_heads:AnnotatorHeads",
    "transition": "idnt_jax.nets.transition:TransitionNetwork",
    "psi": "idnt_jax.run.old_transitions:Psi",
    "view": "idnt_jax.nets.transition:View",
    "transition_of": "idnt_jax.methods.own_transition:TransitionOf",
    "conal": "idnt_jax.methods.baselines.conal:CoNAL",
    "madl": "idnt_jax.methods.baselines.madl:MaDL",
    "annot_mix": "idnt_jax.methods.baselines.annot_mix:AnnotMix",
}
_NAMES = {path: name for name, path in BUILT_IN.items()}
EXPORT_BATCH = 128


class Exported(nn.Module):
    """A user's network as the StableHLO program that was saved with it."""

    program: bytes
    #: The rest of what `describe` gave, as JSON, so that the model can be saved again.
    outline: str

    def __call__(self, x: jax.Array, *codes: jax.Array, train: bool = False) -> jax.Array:
        try:
            program = jax.export.deserialize(bytearray(self.program))
        except Exception as error:
            raise InputError(
                f"This version of JAX cannot run the saved network ({error}). Pass the module "
                "itself: idnt_jax.load(folder, backbone=module), or objective= for a τ of your own."
            ) from error
        size, leaves = program.in_avals[-1].shape[0], jax.tree.leaves(self.variables)

        def batched(own: jax.Array) -> jax.Array:
            filler = jnp.zeros((-len(own) % size, *own.shape[1:]), own.dtype)
            return jnp.concatenate([own, filler]).reshape(-1, size, *own.shape[1:])

        outputs = jax.lax.map(lambda b: program.call(leaves, *b), [*map(batched, (x, *codes))])
        return outputs.reshape(-1, *outputs.shape[2:])[: len(x)]  # type: ignore[no-any-return]


def describe(
    net: nn.Module, variables: Variables, item_shape: tuple[int, ...], n_codes: int = 0
) -> dict[str, Any]:
    """Names and fields. A network with a user's module in it also gets its compiled program.

    After the items, the network takes `n_codes` arrays with a whole number for each item.
    """
    if isinstance(net, Exported):
        return json.loads(net.outline) | {"program": np.frombuffer(net.program, np.uint8)}  # type: ignore[no-any-return]
    foreign: list[str] = []

    def outline(value: Any) -> Any:
        if not isinstance(value, nn.Module):
            return value
        path = f"{type(value).__module__}:{type(value).__qualname__}"
        if path not in _NAMES:
            foreign.append(path)
            return {"module": "custom", "class": path}
        names = [f.name for f in dataclasses.fields(value) if f.name not in ("parent", "name")]
        return {"module": _NAMES[path], "fields": {n: outline(getattr(value, n)) for n in names}}

    description = outline(net)
    if foreign:
        own = {collection: tree["net"] for collection, tree in variables.items()}
        leaves, structure = jax.tree.flatten(own)
        forward = jax.jit(lambda leaves, *x: net.apply(jax.tree.unflatten(structure, leaves), *x))
        x = [jax.ShapeDtypeStruct((EXPORT_BATCH, *item_shape), jnp.float32)]
        x += [jax.ShapeDtypeStruct((EXPORT_BATCH,), jnp.int32)] * n_codes
        with single_precision():
            program = jax.export.export(forward, platforms=("cpu", "cuda", "tpu"))(leaves, *x)
            try:
                saved = program.serialize(vjp_order=1)
            except (ValueError, TypeError, NotImplementedError):  # it has no gradient in x
                saved = program.serialize()
        description["program"] = np.frombuffer(saved, np.uint8)
    return description  # type: ignore[no-any-return]


def rebuild(description: dict[str, Any], backbone: nn.Module | None) -> nn.Module:
    """The network that `describe` saw. `backbone` stands in for the user's module, if given."""

    def build(value: Any) -> Any:
        if not isinstance(value, dict):
            return tuple(value) if isinstance(value, list) else value
        if value["module"] == "custom":
            return backbone
        fields = {name: build(field) for name, field in value["fields"].items()}
        return pkgutil.resolve_name(BUILT_IN[value["module"]])(**fields)

    if "program" in description and backbone is None:
        outline = {key: value for key, value in description.items() if key != "program"}
        return Exported(description["program"].tobytes(), json.dumps(outline))
    return build(description)  # type: ignore[no-any-return]
