"""Folders of crowds with their truth, and the settings in which a method is tried on them.

A crowd's folder holds annotations.csv (item, annotator, label) and truth.csv (item, label), and may
hold texts.csv or features.csv[.gz]. A crowds.csv beside such folders gives each one's name, its
group of related crowds, and its settings, separated by spaces. A crowd that no such index lists is
its own group, and takes every setting that its files allow.
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import pandas as pd

GOLD_ITEMS = 50
SETTINGS = {
    "votes": "All the annotations, and nothing else.",
    "gold": f"All the annotations and {GOLD_ITEMS} random gold labels, which are not scored.",
    "features": "All the annotations, and the items' texts or features.",
    "one-each": "One random annotation for each item, and the items' texts or features.",
    "ordered": "Ratings on a scale of whole numbers. Losses are to the rounded mean.",
    "unflagged": "The same ratings, with no flag to say that they are.",
    "three": "Three random annotations for each item.",
    "cascade": "Two random annotations for each item, and a third where they differ.",
    "two": "Two random annotations for each item.",
    "one": "One random annotation for each item, and nothing else.",
}
#: A crowd that takes the second setting takes the first too.
FOLLOWS = dict.fromkeys(("three", "cascade", "two", "one"), "votes") | {"unflagged": "ordered"}
RATINGS = ("ordered", "unflagged")
DEPTHS = {"one-each": 1, "one": 1, "two": 2, "cascade": 2, "three": 3}
WITH_FEATURES = ("features", "one-each")
ANNOTATIONS, TRUTH, INDEX = "annotations.csv", "truth.csv", "crowds.csv"


class CrowdFolder(NamedTuple):
    path: Path
    group: str
    settings: Sequence[str]

    @property
    def name(self) -> str:
        return self.path.name


@dataclass(frozen=True, eq=False)
class Trial:
    """All that a method may see. Ids and labels are strings."""

    setting: str
    annotations: pd.DataFrame
    #: Labels by item.
    gold: pd.Series | None = None
    #: The file of texts or of features, under the keyword by which `fit` takes it.
    item_files: dict[str, Path] = field(default_factory=dict)

    @property
    def ordered(self) -> bool | None:
        return True if self.setting == "ordered" else None


def read_table(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, dtype=str, na_filter=False)


def item_files(folder: Path) -> dict[str, Path]:
    for name in ("texts.csv", "features.csv.gz", "features.csv"):
        if (folder / name).exists():
            return {name.partition(".")[0]: folder / name}
    return {}


def pose_trial(folder: Path, setting: str) -> tuple[Trial, pd.Series]:
    """The trial, and the true labels by item on which it is scored. The draws never change."""
    trial = Trial(setting, read_table(folder / ANNOTATIONS))
    truth = read_table(folder / TRUTH).set_index("item")["label"]
    if setting in WITH_FEATURES:
        trial = replace(trial, item_files=item_files(folder))
    if setting in DEPTHS:
        shuffled = trial.annotations.sample(frac=1, random_state=0)
        place, depth = shuffled.groupby("item").cumcount(), DEPTHS[setting]
        differ = shuffled["item"].map(
            shuffled[place < depth].groupby("item")["label"].nunique() > 1
        )
        kept = shuffled[place < depth + differ * (setting == "cascade")]
        trial = replace(trial, annotations=kept.sort_index())
    if setting == "gold":
        truth = truth.sample(frac=1, random_state=0)
        drawn, truth = truth.iloc[:GOLD_ITEMS], truth.iloc[GOLD_ITEMS:]
        # The methods know only the classes that somebody answered.
        trial = replace(trial, gold=drawn[drawn.isin(trial.annotations["label"])])
    return trial, truth


def possible_settings(folder: Path) -> list[str]:
    truth = read_table(folder / TRUTH)["label"]
    classes = pd.concat([read_table(folder / ANNOTATIONS)["label"], truth]).drop_duplicates()
    possible = dict.fromkeys(WITH_FEATURES, bool(item_files(folder))) | {
        "votes": True,
        "gold": len(truth) > GOLD_ITEMS,
        "ordered": len(classes) > 2 and bool(classes.str.fullmatch(r"-?\d+").all()),
    }
    return [setting for setting in possible if possible[setting]]


def _listed_in(folder: Path) -> dict[str, CrowdFolder]:
    if not (folder / INDEX).exists():
        return {}
    rows = read_table(folder / INDEX)[["name", "group", "settings"]].to_numpy()
    return {
        name: CrowdFolder(folder / name, group or name, settings.split())
        for name, group, settings in rows
    }


def _crowds_at(folder: Path) -> Iterator[CrowdFolder]:
    if (folder / ANNOTATIONS).exists():
        listed = _listed_in(folder.parent).get(folder.name)
        yield listed or CrowdFolder(folder, folder.name, possible_settings(folder))
    elif index := _listed_in(folder):
        yield from index.values()
    elif files := sorted(folder.glob(f"*/{ANNOTATIONS}")):
        yield from (crowd for file in files for crowd in _crowds_at(file.parent))
    else:
        raise SystemExit(f"{folder} has no {ANNOTATIONS}, and nor has any folder in it.")


def find_crowds(folders: Sequence[Path], settings: Sequence[str]) -> list[CrowdFolder]:
    """The crowds in these folders, each with those of `settings` that it takes."""
    found: dict[str, CrowdFolder] = {}
    for crowd in (crowd for folder in folders for crowd in _crowds_at(folder.resolve())):
        if unknown := set(crowd.settings) - set(SETTINGS):
            raise SystemExit(f"{INDEX} gives {crowd.name} the unknown setting {min(unknown)!r}.")
        if crowd.name in found and found[crowd.name].path != crowd.path:
            raise SystemExit(f"Two crowds are called {crowd.name}, and results are kept by name.")
        taken = [s for s in settings if FOLLOWS.get(s, s) in crowd.settings]
        found[crowd.name] = crowd._replace(settings=taken)
    return list(found.values())


def add_crowd_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folders", nargs="+", type=Path, metavar="FOLDER", help="a crowd, or a folder of crowds"
    )
    parser.add_argument("--settings", nargs="+", choices=SETTINGS, default=list(SETTINGS))
