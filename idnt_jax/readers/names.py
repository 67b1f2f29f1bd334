"""The names that people give to columns, and what they mean."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Container, Iterable, Sequence
from functools import lru_cache
from itertools import count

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
QUESTION = _words("question aspect criterion criteria dimension attribute facet metric", "id name")
#: Words in the heading of a column that sums up the annotators.
SUMMARIES = _words(
    "mean average avg median mode majority consensus final adjudicated adjudication resolved "
    "agreed aggregate aggregated reconciled overall sum std stdev kappa agreement total totals "
    "count mittelwert durchschnitt mehrheit konsens summe moyenne médiane majorité somme media "
    "mediana média promedio mayoría consenso среднее медиана итог итого 平均 合计 合計"
)
#: Words in the heading of a column that says how an answer was given.
CIRCUMSTANCES = REMARKS | _words(
    "confidence conf certainty difficulty time timestamp date duration seconds secs created "
    "updated submitted started status round attempt version session assignment trust"
)

_KNOWN = frozenset().union(*ITEM, *ANNOTATOR, *LABEL, *TEXT, GOLD, TRUTH)


@lru_cache(maxsize=2**16)
def name_key(name: str) -> str:
    """The same for 'WorkerId', 'worker_id' and ' Worker ID '."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def words_of(name: str) -> list[str]:
    """['rater', '2', 'spam'] for 'Rater2_spam' and 'rater 2 (Spam)'."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return re.findall(r"\d+|[^\W\d_]+", spaced.casefold())


def pattern_of(name: str) -> str:
    """What "rater 1" and "rater 12" have in common."""
    return re.sub(r"\d+", "0", name.strip())


def free_name(name: str, taken: Container[str]) -> str:
    """'note', or else 'note_2', 'note_3' and so on."""
    return next(n for n in (f"{name}_{k}" if k > 1 else name for k in count(1)) if n not in taken)


def is_circumstance(name: str) -> bool:
    return not CIRCUMSTANCES.isdisjoint(words_of(name))


def is_id(name: str) -> bool:
    """Whether a heading such as 'pairID' or 'product_no' ends like one of ids."""
    return not _words(_ID_ENDINGS).isdisjoint(words_of(name)[-1:])


def best_matches(names: Sequence[str], vocabulary: Vocabulary) -> list[int]:
    """The places of the names that are in the surest set of `vocabulary` to hold any."""
    keys = [name_key(name) for name in names]
    for words in vocabulary:
        if places := [place for place, key in enumerate(keys) if key in words]:
            return places
    return []


def count_known(names: Iterable[str]) -> int:
    return len(_KNOWN.intersection(map(name_key, names)))
