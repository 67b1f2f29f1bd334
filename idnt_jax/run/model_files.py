"""The model/ folder: `model` is what prediction needs, `findings` what `load` adds to it."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import flax.linen as nn
import numpy as np
from etils import epath

from idnt_jax.core.annotators import Annotators
from idnt_jax.crowd import Crowd, Grouping, Teams
from idnt_jax.errors import InputError
from idnt_jax.findings.audit import Check
from idnt_jax.findings.findings import Findings
from idnt_jax.findings.guarantee import Guarantee
from idnt_jax.findings.policies import Policy
from idnt_jax.methods.calibration import Reweighing
from idnt_jax.methods.cross_fitted.discount import Discount
from idnt_jax.methods.cross_fitted.record import Batch, Record
from idnt_jax.methods.ensemble import Committee, Ensemble
from idnt_jax.methods.own_transition import OwnTransition
from idnt_jax.methods.transition.aptitude import Aptitude
from idnt_jax.methods.transition.model import Anchors, TransitionModel
from idnt_jax.methods.transition.viewing import Viewer
from idnt_jax.run import networks
from idnt_jax.run.export_fields import with_saved_fields
from idnt_jax.run.model import Model, Predictor
from idnt_jax.run.old_transitions import ItemEffects, Member
from idnt_jax.run.question_folders import find_questions, root_of
from idnt_jax.storage.archive import read_archive, write_archive
from idnt_jax.storage.folders import made_whole
from idnt_jax.storage.locations import Location
from idnt_jax.training.inputs import Scaler


def find_model(run: Location) -> epath.Path:
    """A run's model/ folder, given either."""
    made_whole(root_of(run))
    root = made_whole(run)
    for folder in (root / "model", root):
        if (folder / "model.json").exists():
            return folder
    if questions := find_questions(run):
        raise InputError(
            f"{run} holds several questions. Name the folder of one, such as "
            f"{next(iter(questions.values()))}, or in Python use load_questions."
        )
    cause = "has no model/model.json" if root.exists() else "does not exist"
    raise InputError(f"{run} {cause}. Name the folder that a finished run was saved in.")


def write_model(folder: Path, model: Model) -> None:
    (annotators, batches), tau = model.record, model.transition
    shape = model.predictor.item_shape if model.predictor else ()
    content = {
        "classes": model.classes,
        "annotators": model.annotators,
        "fitted_classes": model.fitted_classes,
        "log_tau": _outline_matrices(model.log_tau),
        "scale": model.scale,
        "log_shares": model.log_shares,
        "dependence": model.dependence,
        "discount": model.discount._asdict(),
        "reweighing": model.reweighing and model.reweighing._asdict(),
        "calibrated": model.calibrated,
        "predictor": model.predictor and _outline_predictor(model.predictor),
        "effects": _outline_effects(tau, shape) if isinstance(tau, ItemEffects) else None,
        "transition": _outline_transition(tau, shape) if isinstance(tau, TransitionModel) else None,
        "own": _outline_own(tau, shape) if isinstance(tau, OwnTransition) else None,
        "by": model.by,
        "groups": model.groups,
        "keeps_transition": model.keeps_transition,
        "record": {"annotators": annotators, "batches": [batch._asdict() for batch in batches]},
    }
    write_archive(folder, "model", content)


def read_model(
    folder: epath.Path, backbone: nn.Module | None = None, findings: Findings | None = None
) -> Model:
    """Format 1 has the annotations for its record in the `findings`."""
    saved = read_archive(folder, "model")
    if saved["format_version"] < 3:
        from idnt_jax.run.old_formats import brought_up_to_date

        saved = brought_up_to_date(saved, findings)
    predictor = saved["predictor"] and _build_predictor(saved["predictor"], backbone)
    transition = saved["effects"] and _build_effects(saved["effects"], backbone)
    if saved.get("transition"):
        transition = _build_transition(saved["transition"], backbone, predictor)
    if saved.get("own"):
        transition = _build_own(saved["own"], backbone)
    return Model(
        _names(saved["classes"]),
        _names(saved["annotators"]),
        saved["fitted_classes"],
        _build_matrices(saved["log_tau"]),
        saved["log_shares"],
        saved["dependence"],
        Discount(**saved["discount"]),
        saved["reweighing"] and Reweighing(**saved["reweighing"]),
        saved["calibrated"],
        predictor,
        saved["scale"],
        transition,
        saved["keeps_transition"],
        _build_record(saved["record"]),
        saved.get("by"),
        tuple(saved.get("groups", ())),
    )


def write_anchors(folder: Path, model: Model) -> None:
    """They hold the items' features, so they stay out of the files that prediction needs."""
    data = model.transition.data if isinstance(model.transition, TransitionModel) else None
    write_archive(folder, "anchors", {"anchors": data and data._asdict()}, owner="model")


def with_anchors(folder: epath.Path, model: Model) -> Model:
    if not isinstance(model.transition, TransitionModel):
        return model
    saved = read_archive(folder, "anchors", owner="model")["anchors"]
    return replace(model, transition=replace(model.transition, data=saved and Anchors(**saved)))


def _build_record(saved: dict[str, Any]) -> Record:
    batches = (Batch._make(map(batch.get, Batch._fields)) for batch in saved["batches"])
    return Record(_names(saved["annotators"]), tuple(batches))


def _outline_predictor(predictor: Predictor) -> dict[str, Any]:
    committees = [
        {
            "net": networks.describe(c.net, c.members[0], predictor.item_shape),
            "members": list(c.members),
            "weight": c.weight,
        }
        for c in predictor.classifier.committees
    ]
    return {
        "committees": committees,
        "offset": predictor.classifier.offset,
        "scaler": predictor.scaler._asdict(),
        "item_shape": predictor.item_shape,
        "columns": predictor.columns,
        "encoder": predictor.encoder and asdict(predictor.encoder),
    }


def _build_predictor(saved: dict[str, Any], backbone: nn.Module | None) -> Predictor:
    committees = [
        Committee(networks.rebuild(c["net"], backbone), c["members"], c["weight"])
        for c in saved["committees"]
    ]
    encoder = None
    if saved["encoder"]:
        from idnt_jax.encoders.encoder import EncoderSpec

        encoder = EncoderSpec(**saved["encoder"])
    return Predictor(
        Ensemble(committees, saved["offset"]),
        Scaler(**saved["scaler"]),
        tuple(saved["item_shape"]),
        saved["columns"] and tuple(saved["columns"]),
        encoder,
    )


def _outline_matrices(matrices: Annotators | np.ndarray) -> Any:
    return matrices._asdict() if isinstance(matrices, Annotators) else matrices


def _build_matrices(saved: Any) -> Annotators | np.ndarray:
    return Annotators(**saved) if isinstance(saved, dict) else saved  # type: ignore[no-any-return]


def _outline_transition(model: TransitionModel, item_shape: tuple[int, ...]) -> dict[str, Any]:
    return {
        "params": model.params | {"matrices": _outline_matrices(model.params["matrices"])},
        "variances": model.variances,
        "chances": model.chances,
        "view": model.viewer and networks.describe(*model.viewer, item_shape),
        "view_variables": model.viewer and model.viewer.variables,
        "groups": model.groups,
    }


def _build_transition(
    saved: dict[str, Any], backbone: nn.Module | None, predictor: Predictor | None
) -> TransitionModel:
    view, groups = saved["view"], saved["groups"]
    return TransitionModel(
        saved["params"] | {"matrices": _build_matrices(saved["params"]["matrices"])},
        saved["variances"],
        saved["chances"],
        None,
        view and Viewer(networks.rebuild(view, backbone), saved["view_variables"]),
        predictor.scaler if predictor else None,
        None if groups is None else _names(groups),
        predictor.item_shape if predictor else None,
    )


def _outline_own(tau: OwnTransition, item_shape: tuple[int, ...]) -> dict[str, Any]:
    net = networks.describe(tau.net, tau.variables, item_shape, n_codes=1)
    return {"net": net, "variables": tau.variables}


def _build_own(saved: dict[str, Any], backbone: nn.Module | None) -> OwnTransition:
    is_users = saved["net"]["fields"]["objective"]["module"] == "custom"
    net = networks.rebuild(saved["net"], None if is_users else backbone)
    return OwnTransition(net, saved["variables"])


def _outline_effects(effects: ItemEffects, item_shape: tuple[int, ...]) -> dict[str, Any]:
    return {
        "net": networks.describe(effects.net, effects.members[0].variables, item_shape),
        "members": [member._asdict() for member in effects.members],
        "base": effects.base,
        "weight": effects.weight,
    }


def _build_effects(saved: dict[str, Any], backbone: nn.Module | None) -> ItemEffects:
    net, members = networks.rebuild(saved["net"], backbone), saved["members"]
    return ItemEffects(net, [Member(**own) for own in members], saved["base"], saved["weight"])


_CROWD_NAMES = ("items", "annotators", "classes")
_CROWD_CODES = ("item", "annotator", "label", "gold", "scale")
_AS_THEY_ARE = ("log_posterior", "gold", "method", "seed", "calibrated", "bounds", "texts")
_SINCE_2 = ("gold_check", "undiscounted", "decided", "budget", "capacity")
_SINCE_3 = ("settled", "audited", "accuracy_interval", "threshold_is_chosen")
_PLAIN = (*_AS_THEY_ARE, *_SINCE_2, *_SINCE_3)


def write_findings(folder: Path, findings: Findings, details: dict[str, Any]) -> None:
    crowd = findings.crowd
    content = {name: getattr(findings, name) for name in (*_PLAIN, "history", "notes")} | {
        "crowd": {name: getattr(crowd, name) for name in (*_CROWD_NAMES, *_CROWD_CODES, "notes")},
        "threshold": findings.threshold if np.isfinite(findings.threshold) else None,
        "guarantee": findings.guarantee and asdict(findings.guarantee),
        "images": [str(path) for path in findings.images] if findings.images else None,
        "details": details,
        "by": crowd.by and crowd.by._asdict(),
        "side": crowd.side,
        "reading": crowd.reading,
        "aptitude": findings.aptitude and findings.aptitude._asdict(),
        "check": findings.check and findings.check._asdict(),
        "teams": findings.teams and findings.teams._asdict(),
        "policies": [policy._asdict() for policy in findings.policies],
    }
    write_archive(folder, "findings", content, owner="model")


def read_findings(folder: epath.Path) -> tuple[Findings, dict[str, Any]]:
    saved = read_archive(folder, "findings", owner="model")
    parts = saved["crowd"] | {name: _names(saved["crowd"][name]) for name in _CROWD_NAMES}
    parts |= {name: saved.get(name) for name in ("side", "reading")}
    if by := saved.get("by"):
        parts["by"] = Grouping(**by | {"names": _names(by["names"])})
    teams = saved.get("teams")
    findings = Findings(
        check=saved.get("check") and Check(**saved["check"]),
        teams=teams and Teams(**teams | {"names": _names(teams["names"])}),
        policies=tuple(Policy(**policy) for policy in saved.get("policies", ())),
        aptitude=saved.get("aptitude") and Aptitude(**saved["aptitude"]),
        crowd=with_saved_fields(folder, Crowd(**parts | {"notes": tuple(parts["notes"])})),
        threshold=saved["threshold"] or np.inf,
        history=tuple(saved["history"]),
        notes=tuple(saved["notes"]),
        guarantee=saved["guarantee"] and Guarantee(**saved["guarantee"]),
        images=saved["images"] and [Path(path) for path in saved["images"]],
        **{name: saved[name] for name in _PLAIN if name in saved},
    )
    return findings, saved["details"]


def _names(saved: Any) -> np.ndarray:
    """Numeric ids were saved as an array, and text ids as a list."""
    return saved if isinstance(saved, np.ndarray) else np.array(saved, object)
