"""The names that people give to columns, and what they mean."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Sequence

#: Sets of names, the surest first.
Vocabulary = tuple[frozenset[str], ...]

_ID_ENDINGS = "id ids uid key no nr num number idx index name"
_THINGS = (
    "task question example sample instance object unit record case subject document doc image img "
    "photo picture file clip audio video song track sentence text tweet post review message hit "
    "stimulus"
)
_PEOPLE = "rater coder labeler labeller judge grader contributor performer assessor tagger turker"
_ROLES = "user reviewer participant respondent expert observer reader person"


def _words(stems: str, endings: str = "", bare: bool = True) -> frozenset[str]:
    suffixes = endings.split() + [""] * bare
    return frozenset(stem + suffix for stem in stems.split() for suffix in suffixes)


ITEM: Vocabulary = (
    _words("item", "s " + _ID_ENDINGS),
    _words(_THINGS, _ID_ENDINGS, bare=False) | _words("task id uid uuid"),
    _words(_THINGS, "path url") | _words("path url name key index idx"),
)
ANNOTATOR: Vocabulary = (
    _words("annotator worker", "email " + _ID_ENDINGS),
    _words(_PEOPLE, "email " + _ID_ENDINGS) | _words("completedby annotatedby labeledby"),
    _words(_ROLES, "email " + _ID_ENDINGS),
)
LABEL: Vocabulary = (
    _words("label", "s"),
    _words("answer response annotation choice judgment judgement vote") | _words("labelname"),
    _words("class category rating tag sentiment decision", "label name id") | _words("labelid"),
    _words("value output result score grade y"),
)
TEXT: Vocabulary = (
    _words("text", "s"),
    _words("sentence content body document review tweet message utterance comment post passage"),
)
GOLD = _words("gold golden", "label answer standard")
TRUTH = _words("truth groundtruth gt truelabel trueclass correctlabel correctanswer target")
#: Columns that accompany labels without being anyone's answers.
REMARKS = _words("note remark comment feedback explanation reason description", "s")
BOOKKEEPING = _words(
    "date time timestamp createdat updatedat batch split fold source status majority majorityvote "
    "majoritylabel consensus final finallabel agreement confidence total count"
)
NOT_ANNOTATORS = frozenset().union(REMARKS, BOOKKEEPING, TRUTH, GOLD, LABEL[0], *ITEM, *TEXT)

_KNOWN = frozenset().union(*ITEM, *ANNOTATOR, *LABEL, *TEXT, GOLD, TRUTH)


def name_key(name: str) -> str:
    """The same for 'WorkerId', 'worker_id' and ' Worker ID '."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def best_matches(names: Sequence[str], vocabulary: Vocabulary) -> list[int]:
    """The places of the names that are in the surest set of `vocabulary` to hold any."""
    keys = [name_key(name) for name in names]
    for words in vocabulary:
        if places := [place for place, key in enumerate(keys) if key in words]:
            return places
    return []


def count_known(names: Iterable[str]) -> int:
    return len(_KNOWN.intersection(map(name_key, names)))
