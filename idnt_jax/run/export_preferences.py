"""The accepted preferences, as the trainers of language models take them."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

import numpy as np

from idnt_jax.errors import InputError
from idnt_jax.findings.findings import Findings
from idnt_jax.readers.tables.columns import as_text, parse_literal


def preferences(findings: Findings | None) -> Iterator[dict[str, Any]]:
    """A record for each accepted pair with a winner. Several questions have no `findings`."""
    if findings is None:
        raise InputError("This run has several questions. Name the folder of one of them.")
    if (pairs := findings.pairs) is None or pairs.responses is None:
        raise InputError(
            "This run holds no pairs of responses. It needs annotations that are read as "
            "preferences, with each side's text in columns such as response_a and response_b."
        )
    prompts = pairs.prompts or findings.texts
    labels, unasked = findings.crowd.classes[findings.label], False
    fields = findings.crowd.fields
    turns = (
        as_text(fields["turn"]) if fields is not None and "turn" in fields else [""] * len(labels)
    )
    decisive = findings.accepted & np.isin(labels, ["first", "second"])
    for row in np.flatnonzero(decisive & (pairs.responses[:, 0] != pairs.responses[:, 1])).tolist():
        both = pairs.responses[row, :: 1 if labels[row] == "first" else -1]
        chosen, rejected = (_messages(text, turns[row]) for text in both)
        prompt: Any = _messages(prompts[row]) if prompts else ""
        if isinstance(chosen, list) and isinstance(rejected, list):
            # Whole conversations: what both begin with is the prompt.
            pairs_of_turns = enumerate(zip(chosen, rejected, strict=False))
            start = next((n for n, (one, other) in pairs_of_turns if one != other), 0)
            prompt, chosen, rejected = chosen[:start] or prompt, chosen[start:], rejected[start:]
        unasked |= not prompt
        yield {"prompt": prompt, "chosen": chosen, "rejected": rejected}
    if unasked:
        warnings.warn("Some pairs have no prompt. Call its column 'prompt'.", stacklevel=2)


def _messages(text: str, turn: str = "") -> Any:
    """A chat's roles and contents, up to the reply that was judged, or else the text as it is."""
    chat = parse_literal(text) if text.startswith("[") else None
    if not chat or not all(isinstance(own, dict) and {"role", "content"} <= {*own} for own in chat):
        return text
    ends = [str(n) for n in accumulate(own["role"] == "assistant" for own in chat)]
    return chat[: ends.index(turn) + 1] if turn in ends and turn != "0" else chat
