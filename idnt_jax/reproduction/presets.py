"""How each data set is trained under each preset."""

from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import flax.linen as nn

from idnt_jax.errors import InputError
from idnt_jax.methods.baselines.embedded import FOR_IMAGES
from idnt_jax.methods.changes import changed, flattened
from idnt_jax.methods.defaults import fast_settings
from idnt_jax.methods.settings import BaselineSettings, CrossFitting, Settings, TransitionSettings
from idnt_jax.nets.fast import FastNet
from idnt_jax.nets.lenet import LeNet5
from idnt_jax.nets.resnet import ResNet, resnet18, resnet34
from idnt_jax.nets.small_cnn import SmallCNN
from idnt_jax.reproduction.specification import NETWORKS
from idnt_jax.run.settings import WITH_TRUNK
from idnt_jax.training.stage import Optimizer


@dataclass(frozen=True)
class Preset:
    #: None is the default for features: the MLP, and for idnt-cf also the discriminant.
    backbone: nn.Module | None
    settings: Settings
    #: Use only this many training items, and half as many test items.
    train_items: int | None = None
    #: Replace the images by frozen pretrained features, computed at this size.
    encoder_image_size: int | None = None


def find_network(name: str, dtype: str) -> nn.Module:
    return (LeNet5, SmallCNN, resnet18, resnet34, FastNet)[NETWORKS.index(name)](dtype=dtype)


def recorded(preset: Preset) -> dict[str, Any]:
    """The preset's choices, as config.json and metrics.json hold them."""
    backbone = preset.backbone
    network = backbone and {"class": type(backbone).__name__, "dtype": backbone.dtype}
    return {"network": network, "settings": asdict(preset.settings)}


def as_recorded(preset: Preset, config: dict[str, Any]) -> Preset:
    """The choices that a run began with, which the preset may since have left behind.

    A setting that the record lacks is newer than the run, and its default is what the run had.
    """
    backbone, network = preset.backbone, config["network"]
    if backbone is not None and network:
        choices = (backbone, *(find_network(name, "float32") for name in NETWORKS))
        same_class = (net for net in choices if type(net).__name__ == network["class"])
        backbone = next(same_class, backbone).clone(dtype=network["dtype"])
    settings = changed(Settings(), flattened(config["settings"]))
    return replace(preset, backbone=backbone, settings=settings)


def find_preset(name: str, dataset: str, item_shape: tuple[int, ...]) -> Preset:
    features = len(item_shape) == 1
    preset = _for_features(name, dataset) if features else _for_images(name, dataset, item_shape)
    baselines = _AUTHORS.get(dataset.lower(), BaselineSettings())
    if isinstance(preset.backbone, ResNet | LeNet5):
        baselines = replace(baselines, embedded_optimizer=FOR_IMAGES)
    transition = replace(preset.settings.transition, anneal=name != "paper")
    settings = replace(preset.settings, transition=transition, baselines=baselines)
    return replace(preset, settings=settings)


#: From each baseline's published code. What its authors do not set for a data set is the default.
_CIFAR10 = BaselineSettings(maxmig_floor=1e-4, disagreement_delay=20 / 200)
_SMALL = BaselineSettings(embedded_epochs=50, embedded_batch_size=64)
_AUTHORS = {
    "mnist": BaselineSettings(geocrowdnet_penalty=0.001, disagreement_delay=0.0),
    "cifar10": _CIFAR10,
    "cifar10n": _CIFAR10,
    "cifar100": BaselineSettings(disagreement_delay=5 / 200),
    "labelme": replace(
        _SMALL,
        geocrowdnet_penalty=0.2,
        geocrowdnet_w_optimizer=Optimizer("adam", 0.01, 1e-4),
        embedded_optimizer=Optimizer("radam", 0.01, 1e-4, cosine=True),
    ),
    "music": replace(
        _SMALL,
        conal_width=80,
        conal_unit_items=False,
        embedded_optimizer=Optimizer("radam", 0.01, 0.0, cosine=True),
    ),
}


def _for_images(name: str, dataset: str, item_shape: tuple[int, ...]) -> Preset:
    presets = _mnist() if item_shape[-1] == 1 else _cifar(dataset == "cifar100")
    cpu = presets["cpu"]
    short = replace(
        cpu.settings,
        epochs=cpu.settings.epochs // 2,
        warm_up_epochs=cpu.settings.epochs // 3,
        augment=False,  # it pays only in longer runs
        cross_fitting=replace(cpu.settings.cross_fitting, rounds=2, round_epochs=2, final_epochs=1),
    )
    presets["smoke"] = replace(cpu, settings=short, train_items=5_000)
    presets["pretrained"] = Preset(None, Settings.for_size(50_000), encoder_image_size=112)
    return presets[name]


def _for_features(name: str, dataset: str) -> Preset:
    if name in ("pretrained", "best"):
        raise InputError(f"The {name} preset is for images, and {dataset} comes as features.")
    settings = Settings(Optimizer("adam", 5e-4), epochs=100, warm_up_epochs=20)
    if name == "paper":
        settings = replace(settings, transition=WITH_TRUNK)
    if name == "smoke":
        settings = replace(settings, epochs=20, warm_up_epochs=10)
    return Preset(None, settings)


#: The trunk starts warm, and the paper's nominal rate of 1e-3 would undo that.
_PUBLISHED = replace(WITH_TRUNK, optimizer=Optimizer("adam", 2e-4, 0.0), best_epoch=True)
_QUICK = Optimizer("adamw", 3e-3, 0.05, cosine=True)
_two_folds = partial(CrossFitting, folds=2, rounds=4, optimizer=_QUICK, mixup=False)


def _mnist() -> dict[str, Preset]:
    paper = Settings(
        Optimizer("sgd", 0.01, drop_epoch=40),
        epochs=80,
        warm_up_epochs=20,
        transition=replace(_PUBLISHED, map_epochs=10),
        cross_fitting=_two_folds(rounds=5, round_epochs=10, final_epochs=30),
    )
    cpu = Settings(_QUICK, 12, 4, cross_fitting=_two_folds(round_epochs=3, final_epochs=4))
    best = replace(paper, optimizer=_QUICK, transition=TransitionSettings())
    return {
        name: Preset(LeNet5(), s) for name, s in {"paper": paper, "cpu": cpu, "best": best}.items()
    }


def _cifar(hundred: bool) -> dict[str, Preset]:
    schedule = {"threshold_start": 20.0, "threshold_end": 200.0} if hundred else {}
    resnet = resnet34() if hundred else resnet18()
    paper = Settings(
        Optimizer("adam", 1e-3),
        epochs=150 if hundred else 120,
        warm_up_epochs=30,
        augment=True,
        transition=replace(_PUBLISHED, **schedule),  # type: ignore[arg-type]
        cross_fitting=_two_folds(
            round_epochs=20, final_epochs=40, optimizer=Optimizer("adam", 1e-3)
        ),
    )
    best = replace(
        paper,
        optimizer=_QUICK,
        transition=TransitionSettings(**schedule),  # type: ignore[arg-type]
        cross_fitting=_two_folds(round_epochs=30, final_epochs=100, mixup=True),
    )
    cpu = fast_settings(50_000)
    if hundred:  # A tenth of the items for each class: h starts far weaker, and each round adds.
        rounds = TransitionSettings(rounds=3, **schedule)  # type: ignore[arg-type]
        cpu = replace(cpu, epochs=10, warm_up_epochs=4, transition=rounds)
    return {
        "paper": Preset(resnet, paper),
        "cpu": Preset(FastNet(), cpu),
        "best": Preset(resnet.clone(dtype="bfloat16"), best),
    }
