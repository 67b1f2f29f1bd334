"""Whether texts are plainly English, for which the English encoder does better."""

import re
from collections.abc import Sequence

#: Common in English, and seldom words of another language.
_ENGLISH = re.compile(
    r"(?i)\b(the|and|of|to|it|that|this|with|for|you|are|be|but|not|have|what|who|how|at|my|from)\b"
)
_OTHER_SCRIPT = re.compile(r"[^\W\d_A-Za-z\u00aa-\u024f]{3}")
_TEXTS_SEEN, _LONG = 5_000, 12


def _sample(texts: Sequence[str]) -> list[str]:
    return [text[:500] for text in texts[:: 1 + len(texts) // _TEXTS_SEEN] if text]


def has_other_scripts(texts: Sequence[str]) -> bool:
    """Whether more than one text in a hundred has words that are not in Latin letters."""
    sample = _sample(texts)
    return sum(bool(_OTHER_SCRIPT.search(text)) for text in sample) > len(sample) / 100


def are_english(texts: Sequence[str]) -> bool:
    """Many of the texts must show it, and nearly all of the long ones."""
    found = [(bool(_ENGLISH.search(text)), len(text.split()) >= _LONG) for text in _sample(texts)]
    long = [is_english for is_english, is_long in found if is_long]
    is_usual = sum(is_english for is_english, _ in found) > 0.4 * len(found)
    return is_usual and sum(long) >= 0.85 * len(long) and not has_other_scripts(texts)
