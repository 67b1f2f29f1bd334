"""How one run's gold labels and decisions reach the next, and what the next says about it."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from idnt_jax.crowd import MISSING, WITHDRAWN, Crowd
from idnt_jax.errors import InputError
from idnt_jax.findings.findings import Findings
from idnt_jax.methods.keys import keys_of
from idnt_jax.run.settled.ledger import Ledger, listed
from idnt_jax.storage.locations import Location


def carried(
    crowd: Crowd,
    texts: Sequence[str] | None,
    given: np.ndarray,
    earlier: Ledger | None = None,
    of_model: Ledger | None = None,
) -> tuple[Ledger, tuple[str, ...]]:
    """The new run's ledger, with the codes [2, N] that are `given` now, and notes on what it kept.

    `earlier` is from the run that it goes on from, and `of_model` from the saved model.
    """
    notes, before = [], Ledger()
    if of_model and not of_model.is_about(crowd, texts):
        notes.append(
            f"The saved run's {listed(of_model.standing)} were not carried over, because the same "
            "ids stand for other items or another question here."
        )
    elif of_model:
        before = of_model
    if earlier:
        _refuse_other_items(earlier, crowd, texts, "The earlier run")
        before = before.with_later(earlier)
    after = before.entering(crowd, texts, given)
    return after, (*notes, *_changes(before, after, crowd))


def keeping(
    held: Ledger, own: Ledger, findings: Findings, folder: Location
) -> tuple[Ledger, Findings]:
    """A result that replaces the run in `folder`, with what that run `held` and it lacks."""
    crowd, both = findings.crowd, held.with_later(own)
    lacking = both.labels.merge(own.labels, "left", ["item", "role", "label"], indicator=True)
    lacking = lacking[lacking["_merge"] == "left_only"]
    if not len(lacking):
        return own, findings
    _refuse_other_items(held, crowd, findings.texts, str(folder))
    if len(lacking := lacking[lacking["label"] != WITHDRAWN]):
        warnings.warn(
            f"{folder} holds {listed(lacking)} that this result was not given. They are kept, and "
            "fix their items' labels there. For them to teach the model too, pass that folder as "
            "earlier= when you fit. To forget them, save with fresh=True.",
            stacklevel=2,
        )
    return both, _fixed(findings, both.codes(crowd))


def _fixed(findings: Findings, codes: np.ndarray) -> Findings:
    """Labels that the fit never saw fix their items, and neither teach nor check it."""
    gold, decisions = codes
    known = np.where(
        decisions != MISSING, decisions, np.where(gold != MISSING, gold, findings.gold)
    )
    decided = findings.is_decided | ((gold == MISSING) & (decisions != MISSING))
    findings = replace(findings, settled=codes, decided=decided, audited=findings.is_sampled)
    return findings.given(known)


def _refuse_other_items(held: Ledger, crowd: Crowd, texts: Sequence[str] | None, run: str) -> None:
    if not held.is_about(crowd, texts):
        raise InputError(
            f"{run} holds {listed(held.standing)}, but the same ids now stand for other items or "
            "another question: their answers and texts are not the ones that it saw. Row numbers "
            "do that when rows are added, removed or sorted. Nothing was changed. Choose another "
            "folder, or forget what the run holds with --fresh (in Python, save with fresh=True)."
        )


def _changes(before: Ledger, after: Ledger, crowd: Crowd) -> list[str]:
    if not len(before.standing):
        return []
    old = before.standing.merge(after.labels, on=["item", "role"], suffixes=("_before", ""))
    same, gone = old["label"] == old["label_before"], old["label"] == WITHDRAWN
    here = old["item"].isin(keys_of(crowd.items))
    both = after.labels.merge(before.labels, "left", ["item", "role"], suffixes=("", "_before"))
    in_vain = both["item"][(both["label"] == WITHDRAWN) & both["label_before"].isna()]
    missed = same & old["item"].isin(in_vain)
    sentences = (
        (same & here, "Kept {} from before. --fresh would forget them."),
        (~same & ~gone, "Corrected {} from before."),
        (gone, "Took back {}."),
        (missed, f"Did not take back {{}}: {WITHDRAWN} must come by the same flag as the label."),
        (~here, "Kept {} for items that are not in these annotations, in case they come again."),
    )
    return [sentence.format(listed(old[rows])) for rows, sentence in sentences if rows.any()]
