"""Tie a folder of checkpoints to the configuration that made them."""

import json
from contextlib import suppress
from typing import Any

from etils import epath
from flax import traverse_util

from idnt_jax.errors import IdntError, InputError
from idnt_jax.storage import folders
from idnt_jax.storage.folders import METRICS, as_json
from idnt_jax.storage.locations import Location, is_remote, locate, remove
from idnt_jax.training.checkpoints import Checkpoints
from idnt_jax.training.hosts import on_first_host, require_agreement
from idnt_jax.training.journal import Journal
from idnt_jax.training.probe import same_updates

FORMAT_VERSION = 1
CONFIG = "config.json"
CHECKPOINTS = "checkpoints"
#: The key in a configuration of what `fingerprint.backbone_fields` gives.
BACKBONE = "backbone_fields"
#: The key in a configuration of the settings that the user gave, by dotted key.
GIVEN = "given_settings"
ABSENT = "absent"

Prefixes = str | tuple[str, ...]


class OtherRunError(InputError):
    """The folder holds checkpoints of a different configuration."""


def open_journal(folder: Location, config: dict[str, Any], remedy: str) -> Journal:
    """The journal of the run in `folder`. Nothing is written until there is something to save."""
    require_agreement("the configuration or the data", lambda: config)
    if refusal := on_first_host(lambda: _other_run(folder, config, remedy)):
        raise OtherRunError(refusal)
    on_first_host(lambda: folders.check_writable(folder))
    return Journal(_RunCheckpoints(folder, config, remedy))


def check_config(
    folder: Location, config: dict[str, Any], remedy: str, only: Prefixes = ""
) -> None:
    """Refuse a folder that belongs to something else. `only` limits the keys that are compared."""
    if refusal := _other_run(folder, config, remedy, only):
        raise OtherRunError(refusal)


def unfinished_config(folder: Location) -> dict[str, Any] | None:
    """The configuration that the checkpoints in a checked folder were made with, if it has any."""
    root = locate(folder)
    return json.loads((root / CONFIG).read_text())["config"] if _holds_work(root) else None


def claim(folder: Location, config: dict[str, Any], remedy: str) -> None:
    """Record the configuration, unless another run has taken the folder meanwhile."""
    check_config(folder, config, remedy)
    if not _holds_work(locate(folder)):
        with folders.whole_file(locate(folder) / CONFIG) as scratch:
            content = {"format_version": FORMAT_VERSION, "config": config}
            scratch.write_text(as_json(content))


def discard_checkpoints(folder: Location) -> None:
    """Delete what `open_journal` put in a folder, and the folder if that empties it."""
    root = locate(folder)
    # The configuration goes last: without it, what a kill leaves here would pass for the user's.
    for path in (root / CHECKPOINTS, *folders.strays_in(root), root / CONFIG):
        remove(path)
    if not is_remote(root):
        with suppress(OSError):
            root.rmdir()


def _holds_work(root: epath.Path) -> bool:
    return (root / METRICS).exists() or bool(Checkpoints(root / CHECKPOINTS).numbers())


def _other_run(
    folder: Location, config: dict[str, Any], remedy: str, only: Prefixes = ""
) -> str | None:
    """How the run in the folder differs from `config`, if there is one and it does."""
    root = locate(folder)
    if not (root / CONFIG).exists():
        if root.exists() and (not root.is_dir() or folders.holds_files(root)):
            raise InputError(f"{folder} holds other files and no run. {remedy}")
        return None
    try:
        saved = json.loads((root / CONFIG).read_text())
        newer = saved["format_version"] > FORMAT_VERSION
        before = {} if newer else traverse_util.flatten_dict(saved["config"], sep=".")
    except (ValueError, KeyError, TypeError, AssertionError):
        raise InputError(f"{root / CONFIG} is not a run's configuration. {remedy}") from None
    if newer:
        raise InputError(f"{folder} was written by a newer idnt-jax. Upgrade to resume it.")
    now = traverse_util.flatten_dict(json.loads(as_json(config)), sep=".")
    # A setting that a later release adds is absent from older folders, and is no difference.
    # A field that a recorded backbone gains or loses is one, and so is a setting that a user does.
    changes = []
    for key in before | now:
        exact = key.startswith(GIVEN) or (key.startswith(BACKBONE) and BACKBONE in saved["config"])
        old, new = before.get(key, ABSENT), now.get(key, ABSENT if exact else None)
        if key.startswith(only) and (exact or key in before):
            changes += _difference(key, old, new)
    if not changes or not _holds_work(root):
        return None
    shown = "; ".join(changes[:3]) + (f", and {len(changes) - 3} more" if changes[3:] else "")
    return (
        f"{folder} holds a run with a different configuration ({shown}). "
        f"Nothing was changed. {remedy}"
    )


def _difference(key: str, old: Any, new: Any) -> list[str]:
    if key.startswith(GIVEN):
        # Among the settings, a list is what the probe found of an Optax optimiser.
        if isinstance(old, list) and isinstance(new, list):
            return [] if same_updates(old, new) else [f"{key} makes other updates than it did"]
        old, new = ("an Optax optimiser" if isinstance(x, list) else x for x in (old, new))
    return [] if old == new else [f"{key} was {old}, now {new}"]


class _RunCheckpoints(Checkpoints):
    """Claims the run's folder on saving."""

    def __init__(self, run: Location, config: dict[str, Any], remedy: str) -> None:
        super().__init__(locate(run) / CHECKPOINTS)
        self.run, self.config, self.remedy = run, config, remedy

    def save(self, tree: Any) -> None:
        claim(self.run, self.config, self.remedy)
        try:
            super().save(tree)
        except IdntError:
            if not _holds_work(locate(self.run)):
                discard_checkpoints(self.run)
            raise
