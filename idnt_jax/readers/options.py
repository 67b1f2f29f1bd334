"""What a user may say about a file instead of leaving it to detection."""

from __future__ import annotations

from dataclasses import dataclass

#: Given to --annotator or --question, it stands for the file or the sheet that a row is in.
FILE = ":file"


@dataclass(frozen=True)
class Options:
    """The overrides of `read_annotations`. None means: detect it."""

    #: What the file should hold: annotations, features, gold or texts.
    content: str = "annotations"
    format: str | None = None
    item: str | None = None
    annotator: str | None = None
    label: str | None = None
    #: For these three, "" says that there is none.
    question: str | None = None
    tags: str | None = None
    status: str | None = None
    missing: tuple[str, ...] | None = None
    exact_labels: bool = False
    separator: str | None = None
    encoding: str | None = None
    sheet: str | None = None

    def or_flag(self, flag: str) -> str:
        """The end of a piece of advice. The command line's flags apply to annotations only."""
        return f", or pass {flag}" if self.content == "annotations" else ""
