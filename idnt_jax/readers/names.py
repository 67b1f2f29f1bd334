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
_PEOPLE += " evaluator"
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
    _words(_ROLES, "email " + _ID_ENDINGS) | _words("email emailaddress responseid prolificpid"),
)
LABEL: Vocabulary = (
    _words("label", "s"),
    _words("answer response annotation choice judgment judgement vote verdict winner")
    | _words("labelname"),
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
NOT_ANNOTATORS = REMARKS | LABEL[0] | ITEM[0] | TEXT[0] | _words("id")
QUESTION = _words(
    "question aspect criterion criteria dimension attribute facet metric frage pregunta", "id name"
)
#: What INCEpTION and others write in a cell without an answer.
NO_ANSWER = re.compile(r"(?i)<(no [a-z]+|not [a-z]+|missing|none|empty|error|stacked)>")
#: Words in the heading of a column that sums up the annotators.
SUMMARIES = _words(
    "mean average avg median mode majority consensus final adjudicated adjudication resolved "
    "agreed aggregate aggregated reconciled overall sum std stdev kappa agreement total totals "
    "count mittelwert durchschnitt mehrheit konsens summe moyenne médiane majorité somme media "
    "mediana média promedio mayoría consenso среднее медиана итог итого 平均 合计 合計"
)
#: Words in the heading of a column that says how an answer was given.
CIRCUMSTANCES = REMARKS | _words(
    "confidence conf certainty unsure difficulty time timestamp date duration seconds secs created "
    "updated submitted started status round attempt version session assignment trust"
)

_AMBIGUOUS = _words("gt mv maj ds target glad mace pred prediction predicted")
_VERDICTS = SUMMARIES | GOLD | TRUTH | _AMBIGUOUS | _words("ground true correct summary template")
#: Words that leave a name such as 'final label' that of a summary and nothing else.
_FILLERS = _words("of the all votes ratings scores").union(*LABEL)
_WORTH = {
    "item": (ITEM, (3.0, 2.0, 1.0)),
    "annotator": (ANNOTATOR, (3.0, 3.0, 2.0)),
    "label": (LABEL, (3.0, 2.5, 1.5, 0.5)),
    "question": ((QUESTION,), (3.0,)),
}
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


@lru_cache(maxsize=2**16)
def points(role: str, heading: str) -> float:
    """From 0 to 3: how surely a heading names the item, the annotator, the label or a question."""
    vocabulary, worth = _WORTH[role]
    path, words = heading.split("."), words_of(re.sub(r" \(\d+\)$", "", heading))
    if role != "annotator" and is_verdict(heading):
        return 0
    for key in map(name_key, (heading, "".join(path[-2:]), path[-1])):
        for known, own in zip(vocabulary, worth, strict=True):
            if key in known:
                return own
    is_named = any("".join(words[n:]) in known for known in vocabulary[:3] for n in (-1, -2))
    return 1.5 * (len(words) <= 4 and is_named) or 1.5 * (role == "item" and is_id(heading))


def asks(heading: str) -> bool:
    return name_key(heading.rpartition(".")[2]) in QUESTION


@lru_cache(maxsize=2**16)
def sums_up(name: str) -> float:
    """2 for 'mean rating' or 'truth', 1 for 'MV', which may be initials, and 0.5 for 'Jo Mean'."""
    words = set(words_of(name)) - _FILLERS
    if name_key(name) in (GOLD | TRUTH) - _AMBIGUOUS or (words and words <= _VERDICTS - _AMBIGUOUS):
        return 2
    return 1 if words and words <= _VERDICTS else 0.5 * bool(words & _VERDICTS)


def is_verdict(heading: str) -> bool:
    """Whether a heading speaks of the right answer, or of what the votes come to."""
    is_summary = sums_up(heading) > 1 or bool((GOLD | TRUTH) - {"target"} & {*words_of(heading)})
    return (is_summary and not is_id(heading)) or name_key(heading) in BOOKKEEPING | TRUTH


def gold_of(question: str, headings: Sequence[str], is_alone: bool) -> str | None:
    """The column of a question's right answers: 'tone_gold', or for the only question 'gold'."""
    own = {name_key(question) + "gold", "gold" + name_key(question)}
    wanted = (own, GOLD | _words("labelgold") if is_alone else ())
    return next((name for keys in wanted for name in headings if name_key(name) in keys), None)


def stem_of(name: str) -> str:
    """A name without its number or its last letter, as in rater_4 or Judge D."""
    return re.sub(r"\d+|[\W_]+\w$|^\w$", "", name)


def best_matches(names: Sequence[str], vocabulary: Vocabulary) -> list[int]:
    """The places of the names that are in the surest set of `vocabulary` to hold any."""
    keys = [name_key(name) for name in names]
    for words in vocabulary:
        if places := [place for place, key in enumerate(keys) if key in words]:
            return places
    return []


def count_known(names: Iterable[str]) -> int:
    return len(_KNOWN.intersection(map(name_key, names)))
