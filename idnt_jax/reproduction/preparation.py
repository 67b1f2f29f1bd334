"""From an Experiment to the Problem that its method is given."""

from dataclasses import dataclass, replace
from typing import Any

import jax
import numpy as np

from idnt_jax.datasets.dataset import Dataset
from idnt_jax.datasets.simulate import Simulation, simulate_annotators
from idnt_jax.errors import InputError
from idnt_jax.methods.problem import Problem
from idnt_jax.methods.settings import Settings
from idnt_jax.nets.cpu_convolution.rounding import processor_has_bfloat16
from idnt_jax.nets.fast import FastNet
from idnt_jax.reproduction.own_methods import code_of, settings_in
from idnt_jax.reproduction.presets import Preset, find_network
from idnt_jax.reproduction.specification import Experiment
from idnt_jax.run.settings import completed
from idnt_jax.training.inputs import Inputs


@dataclass(frozen=True, eq=False)
class Prepared:
    problem: Problem
    #: Cut to size, with its images replaced by their features if the preset says so.
    data: Dataset
    simulation: Simulation | None
    encoder: Any = None


def settle(experiment: Experiment) -> Experiment:
    """Fill in the preset that `auto` means here, the default method, and an own one's code."""
    preset = experiment.preset
    if preset == "auto":
        preset = "cpu" if jax.default_backend() == "cpu" else "paper"
    method = experiment.method or ("idnt-cf" if preset == "best" else "idnt")
    return replace(experiment, preset=preset, method=method, code=code_of(method))


def adjusted(preset: Preset, experiment: Experiment) -> Preset:
    """The preset with the experiment's own choices."""
    settings, backbone = preset.settings, preset.backbone
    if experiment.epochs:
        settings = _stretched(settings, experiment.epochs / settings.epochs)
    transition, folds = settings.transition, settings.cross_fitting
    if experiment.threshold_schedule:
        start, end = experiment.threshold_schedule
        transition = replace(transition, threshold_start=start, threshold_end=end)
    if experiment.instance_terms is not None:
        folds = replace(folds, instance_terms=experiment.instance_terms)
    if experiment.mixup is not None:
        folds = replace(folds, mixup=experiment.mixup)
    if backbone is None and (experiment.network or experiment.bfloat16):
        raise InputError(
            "--network and --bfloat16 are for images, not for tables or --preset pretrained."
        )
    if experiment.network and backbone is not None:
        backbone = find_network(experiment.network, backbone.dtype)
    if experiment.bfloat16 is not None and backbone is not None:
        backbone = backbone.clone(dtype="bfloat16" if experiment.bfloat16 else "float32")
    elif isinstance(backbone, FastNet) and backbone.tuned and processor_has_bfloat16():
        backbone = backbone.clone(dtype="bfloat16")  # much quicker, and as accurate
    settings = replace(settings, transition=transition, cross_fitting=folds)
    changes = settings_in(dict(experiment.changes))
    if experiment.cosine is not None:
        changes = {"optimizer.cosine": experiment.cosine, "optimizer.linear": False} | changes
    settings = completed(settings, changes, experiment.method or "")
    items = experiment.train_items or preset.train_items
    return replace(preset, backbone=backbone, settings=settings, train_items=items)


def _stretched(settings: Settings, factor: float) -> Settings:
    def scaled(part: Any, *names: str) -> Any:
        values = {name: getattr(part, name) for name in names}
        return replace(part, **{k: max(round(v * factor), 1) for k, v in values.items() if v})

    settings = scaled(settings, "epochs", "warm_up_epochs")
    return replace(
        settings,
        epochs=max(settings.epochs, settings.warm_up_epochs + 1),
        optimizer=scaled(settings.optimizer, "drop_epoch"),
        transition=scaled(settings.transition, "map_epochs", "tuning_epochs"),
        cross_fitting=scaled(settings.cross_fitting, "round_epochs", "final_epochs"),
        baselines=scaled(settings.baselines, "embedded_epochs"),
    )


def prepare(experiment: Experiment, preset: Preset, data: Dataset, progress: bool) -> Prepared:
    if preset.train_items:
        data = _subset(data, preset.train_items)
    simulation, crowd, truth = None, data.crowd, data.train_truth
    if experiment.noise:
        sizes = (experiment.annotators, experiment.labels_per_item, experiment.seed)
        simulation = simulate_annotators(
            data.train_x, truth, len(data.classes), experiment.noise, *sizes
        )
        crowd = replace(simulation.crowd, classes=np.array(data.classes, object))
    if crowd is None:
        raise InputError(f"{data.name} has no annotators of its own. Simulate some with --noise.")

    encoder = None
    if preset.encoder_image_size:
        from idnt_jax.encoders.encoder import encode_images, image_encoder

        encoder = image_encoder(image_size=preset.encoder_image_size)
        train_x, test_x = (encode_images(encoder, x, progress) for x in (data.train_x, data.test_x))
        data = replace(data, train_x=train_x, test_x=test_x)

    def observer(rows: np.ndarray, labels: np.ndarray) -> dict[str, float]:
        return {"accepted_accuracy": float((labels == truth[rows]).mean()) if len(rows) else 0.0}

    problem = Problem(
        crowd,
        Inputs.standardised(data.train_x),
        preset.backbone,
        preset.settings,
        experiment.seed,
        # The reference ceiling is the one method that is given the truth.
        gold=truth if experiment.method == "clean" else None,
        groups=data.groups,
        observer=observer,
    )
    return Prepared(problem, data, simulation, encoder)


def _subset(data: Dataset, size: int) -> Dataset:
    """The same random items on every run, chosen without looking at their classes."""

    def choose(count: int, wanted: int) -> np.ndarray:
        return np.sort(np.random.default_rng(0).permutation(count)[:wanted])

    train, test = choose(len(data.train_x), size), choose(len(data.test_x), max(size // 2, 1))
    return replace(
        data,
        train_x=data.train_x.take(train, 0),
        train_truth=data.train_truth[train],
        test_x=data.test_x.take(test, 0),
        test_truth=data.test_truth[test],
        crowd=data.crowd and data.crowd.take(train),
        groups=None if data.groups is None else data.groups[train],
    )
