"""The settings that a user gives, and how the defaults complete them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any

import optax

from idnt_jax.errors import InputError
from idnt_jax.methods import settings as complete
from idnt_jax.methods.changes import changed, flattened
from idnt_jax.training.stage import Optimizer

#: Equation (3) as published, in which the trunk trains.
WITH_TRUNK = complete.TransitionSettings(20, 10, Optimizer(weight_decay=0.0), False, 64)
_EMBEDDED = {name: f"baselines.embedded_{name}" for name in ("optimizer", "epochs", "batch_size")}
#: For a method, the settings of its own that stand in for shared ones.
_STAND_INS = {
    "idnt-cf": {"optimizer": "cross_fitting.optimizer"},
    "geocrowdnet-w": {"optimizer": "baselines.geocrowdnet_w_optimizer"},
    "madl": _EMBEDDED,
    "annot-mix": _EMBEDDED,
}


@dataclass(frozen=True, kw_only=True, repr=False)
class Settings:
    """How `fit` trains. Whatever is left out keeps its default, which may depend on the data.

    A group of settings is given as a dict of the ones to change. docs/settings.md lists them all.

    Attributes:
        optimizer: The classifiers' optimiser: any of Optax's, or a dict that describes a built-in
            one by `kind`, `learning_rate`, `weight_decay`, `cosine`, `linear` and `drop_epoch`.
            Each stage starts it afresh, so an Optax schedule counts the steps of one stage.
        epochs: A classifier's epochs over all stages. `idnt-cf` shares them among its rounds.
        warm_up_epochs: How many of `epochs` a method with a warm-up spends on it.
        batch_size: The items in a step, over all devices.
        augment: Crop and flip images at random.
        validation_fraction: The share of the labelled items that is held out to choose an epoch.
        transition: The group for the transition model, with its `prior` and `optimizer`.
        cross_fitting: The group for `idnt-cf`'s folds and rounds.
        baselines: The group for the comparison methods' own settings.
        shift: The most pixels by which `augment` moves an image.
        mirrored: With `augment`, predict the mean for an image and its mirror image.

    Example:
        >>> import optax
        >>> schedule = optax.cosine_decay_schedule(3e-3, decay_steps=1000)
        >>> settings = idnt.Settings(optimizer=optax.adamw(schedule), epochs=30, batch_size=512)
        >>> idnt.Settings(transition={"prior": {"inclusion": 1e-4}})
        Settings(transition={'prior': {'inclusion': 0.0001}})
    """

    optimizer: optax.GradientTransformation | Mapping[str, Any] | None = None
    epochs: int | None = None
    warm_up_epochs: int | None = None
    batch_size: int | None = None
    augment: bool | None = None
    validation_fraction: float | None = None
    transition: Mapping[str, Any] | None = None
    cross_fitting: Mapping[str, Any] | None = None
    baselines: Mapping[str, Any] | None = None
    shift: int | None = None
    mirrored: bool | None = None

    def __post_init__(self) -> None:
        check_changes(changes_in(self))

    def __repr__(self) -> str:
        return f"Settings({', '.join(f'{k}={v!r}' for k, v in _given(self).items())})"


def _given(settings: Settings) -> dict[str, Any]:
    return {name: value for name, value in vars(settings).items() if value is not None}


def changes_in(settings: Settings | None) -> dict[str, Any]:
    """The values that were given, by dotted key."""
    if settings is not None and not isinstance(settings, Settings):
        raise InputError(f"settings takes an idnt_jax.Settings, not {settings!r}.")
    return {} if settings is None else flattened(_given(settings))


def check_changes(changes: Mapping[str, Any]) -> None:
    """Refuse what is wrong whatever the defaults are, before any data is read."""
    settings = changed(complete.Settings(), changes)
    if {"epochs", "warm_up_epochs"} <= changes.keys():
        _check_warm_up(settings)


def completed(
    defaults: complete.Settings, changes: Mapping[str, Any], method: str
) -> complete.Settings:
    """The defaults with the user's changes, and with what follows from those for the method."""
    changes = _inherited(defaults, changes, method) | dict(changes)
    transition = _suited(defaults.transition, changes, method)
    defaults = replace(defaults, transition=transition)
    settings = changed(defaults, changes)
    if "epochs" in changes and "warm_up_epochs" not in changes:
        longest = max(settings.epochs // 2, 1)
        settings = replace(settings, warm_up_epochs=min(settings.warm_up_epochs, longest))
    if "warm_up_epochs" in changes or method == "idnt":
        _check_warm_up(settings)
    if method == "idnt-cf" and "epochs" in changes:
        settings = replace(settings, cross_fitting=_shared_out(settings, changes))
    return settings


def _suited(
    defaults: complete.TransitionSettings, changes: Mapping[str, Any], method: str
) -> complete.TransitionSettings:
    """A trunk that trains needs a far gentler rate than new layers do, and a wider ψ."""
    frozen, rounds = (
        changes.get(f"transition.{name}", getattr(defaults, name))
        for name in ("frozen_trunk", "rounds")
    )
    if (trains := not (frozen or rounds or method == "idnt-cf")) != defaults.frozen_trunk:
        return defaults
    usual = WITH_TRUNK if trains else complete.TransitionSettings()
    names = "map_epochs", "tuning_epochs", "optimizer", "width", "anneal", "frozen_trunk"
    return replace(defaults, **{name: getattr(usual, name) for name in names})


def _inherited(
    defaults: complete.Settings, changes: Mapping[str, Any], method: str
) -> dict[str, Any]:
    """A change to a shared setting also reaches the default that the method has in its place."""
    return {
        own + key.removeprefix(shared): value
        for shared, own in _STAND_INS.get(method, {}).items()
        if own not in changes and attrgetter(own)(defaults) is not None
        for key, value in changes.items()
        if key.split(".")[0] == shared
    }


def _shared_out(settings: complete.Settings, changes: Mapping[str, Any]) -> complete.CrossFitting:
    """Divide `epochs` between idnt-cf's rounds and its closing stage, in the default proportion."""
    folds, epochs = settings.cross_fitting, settings.epochs
    for key in ("cross_fitting.round_epochs", "cross_fitting.longer_rounds"):
        if key in changes:
            raise InputError(f"For idnt-cf, epochs decides {key}. Give only one of the two.")
    final = folds.final_epochs
    if "cross_fitting.final_epochs" not in changes:
        final = final * epochs // (final + folds.rounds * folds.round_epochs)
    rounds = folds.rounds
    if "cross_fitting.rounds" not in changes:
        rounds = max(min(rounds, epochs - final), 1)
    if epochs < rounds + final:
        raise InputError(
            f"epochs is {epochs}, too few for cross_fitting.rounds ({rounds}) and "
            f"cross_fitting.final_epochs ({final})."
        )
    each, spare = divmod(epochs - final, rounds)
    return replace(folds, rounds=rounds, round_epochs=each, longer_rounds=spare, final_epochs=final)


def _check_warm_up(settings: complete.Settings) -> None:
    if settings.warm_up_epochs >= settings.epochs:
        raise InputError(
            f"epochs ({settings.epochs}) includes warm_up_epochs ({settings.warm_up_epochs}), "
            "so it must be the larger."
        )
