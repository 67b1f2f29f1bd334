"""What a user may say about a file, and the error that asks them to."""

from __future__ import annotations

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from idnt_jax.errors import InputError

#: Values for some of the fields of `Options`.
Flags = Mapping[str, Any]
#: The options that bear on the columns' roles.
SHAPING = {"format", "item", "annotator", "label", "question", "status", "sides", "wins"}
SHAPING |= {"ignore", "keep"}
REPEATABLE = ("missing", "ignore", "keep")


@dataclass(frozen=True)
class Options:
    """The overrides of `read_annotations`. None leaves a field to the proposals."""

    #: What the file should hold: annotations, features, gold or texts.
    content: str = "annotations"
    format: str | None = None
    item: str | None = None
    annotator: str | None = None
    label: str | None = None
    #: For these four, "" says that there is none.
    question: str | None = None
    tags: str | None = None
    status: str | None = None
    sides: str | None = None
    wins: str | None = None
    missing: tuple[str, ...] | None = None
    ignore: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    exact_labels: bool = False
    dates: str | None = None
    separator: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    header_row: int | None = None

    @property
    def given(self) -> dict[str, Any]:
        """The flags that were given, as JSON would hold them."""
        own = {name: value for name, value in vars(self).items() if value != getattr(Options, name)}
        return {name: list(v) if isinstance(v, tuple) else v for name, v in own.items()}

    def or_flag(self, flag: str) -> str:
        """The end of a piece of advice. The command line's flags apply to annotations only."""
        return f", or pass {flag}" if self.content == "annotations" else ""

    def plus(self, flags: Flags) -> Options:
        """As if these flags were typed after the others."""
        return replace(self, **merged(vars(self), flags))


class Undecided(InputError):
    """A file can be read in several ways. `offers` has what each means, and its flags.

    It is not `plausible` if none of them has the signs of a right reading.
    """

    def __init__(self, cause: str, offers: Mapping[str, Flags], plausible: bool = True) -> None:
        super().__init__(cause)
        self.offers, self.plausible = offers, plausible

    def __reduce__(self) -> tuple[Any, ...]:
        return Undecided, (str(self), self.offers, self.plausible)


def merged(first: Flags, second: Flags) -> dict[str, Any]:
    both = {
        name: (*(first.get(name) or ()), *second[name]) for name in REPEATABLE if name in second
    }
    return {**first, **second, **both}


def typed(flags: Flags) -> str:
    """As they are typed in a shell."""
    words = []
    for name, given in flags.items():
        flag = f"--{name.replace('_', '-')}"
        for value in map(str, given if name in REPEATABLE and given is not True else [given]):
            mark = " " if value and value[0] != "-" else "="
            words.append(flag if given is True else flag + mark + (value and shlex.quote(value)))
    return " ".join(words)
