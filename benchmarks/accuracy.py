"""idnt-cf beside the vote, Crowd-Kit and cleanlab, on any crowds whose truth is known.

trials.py describes the folders and the settings, and scores.py the figures.
"""

import argparse
import importlib
import json
import math
import signal
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
from accuracy_peers import PEERS, Peer, baseline_of, item_features
from accuracy_tables import US, crowds_table, means_table
from measuring import Seconds, log
from scores import score, score_intervals
from trials import (
    DEPTHS,
    FOLLOWS,
    RATINGS,
    SETTINGS,
    CrowdFolder,
    Trial,
    add_crowd_flags,
    find_crowds,
    pose_trial,
)

import idnt_jax
from idnt_jax.training.compilation import enable_compilation_cache

#: A method's scores, or under "failure" why it has none.
Record = dict[str, Any]
#: Records by setting, crowd and method.
Results = dict[str, dict[str, dict[str, Record]]]


class OutOfTime(BaseException):
    """Not an Exception, so that no library swallows it."""


@contextmanager
def cpu_limit(seconds: float) -> Iterator[None]:
    """Interrupt the block once it has used this much CPU time. 0 is no limit."""

    def interrupt(*_: object) -> None:
        raise OutOfTime

    previous = signal.signal(signal.SIGPROF, interrupt)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)


def run_ours(trial: Trial) -> pd.DataFrame:
    files: dict[str, Any] = trial.item_files
    result = idnt_jax.fit(trial.annotations, gold=trial.gold, ordered=trial.ordered, **files)
    items, classes = result.probabilities.iloc[:, 0], result.probabilities.iloc[:, 1:]
    table = classes.set_axis(pd.Index(items).astype(str)).rename(columns=str)
    table.attrs["threshold"] = result.summary["threshold"]
    annotators = result.annotators.set_index("annotator").rename(index=str)
    table.attrs["intervals"] = annotators[["accuracy_low", "accuracy_high"]].to_dict()
    return table


def run_peer(peer: Peer, trial: Trial, limit: float) -> pd.DataFrame | Record:
    """The peer's answer, or a record of why it has none. Imports and encoding are not timed."""
    with warnings.catch_warnings(action="ignore"):
        try:
            if peer.library:
                importlib.import_module(peer.library)
        except ImportError as error:
            raise SystemExit(f"{error}: install benchmarks/requirements.txt.") from None
        if peer.reads_features:
            item_features(trial)
        try:
            with cpu_limit(limit):
                return peer.run(trial)
        except OutOfTime:
            return {"failure": f"stopped after {limit:g} CPU s", "limit": limit}
        except Exception as error:
            message = " ".join(str(error).split())[:80]
            return {"failure": f"failed: {type(error).__name__}: {message}"}


def is_due(name: str, earlier: Record | None, limit: float) -> bool:
    """A peer runs again only if it was stopped, and now has longer."""
    return name == US or earlier is None or earlier.get("limit", math.inf) < (limit or math.inf)


def run_crowd(crowd: CrowdFolder, methods: Sequence[str], limit: float, results: Results) -> None:
    """Add to `results` what is due on this crowd. The baseline always is."""
    answers: dict[tuple[str, str, bool], pd.DataFrame | Record] = {}

    def answer_of(name: str, trial: Trial) -> pd.DataFrame | Record:
        if name == US:
            return run_ours(trial)
        # A peer that reads neither gold nor features answers alike in several settings.
        peer = PEERS[name]
        key = (
            name,
            trial.setting if trial.setting in DEPTHS else "",
            peer.reads_gold and trial.gold is not None,
        )
        if key not in answers:
            answers[key] = run_peer(peer, trial, limit if peer.library else 0)
        return answers[key]

    for setting in crowd.settings:
        records = results.setdefault(setting, {}).setdefault(crowd.name, {})
        due = [
            name
            for name in dict.fromkeys([baseline_of(setting), *methods])
            if (name == US or FOLLOWS.get(setting, setting) in PEERS[name].settings)
            and is_due(name, records.get(name), limit)
        ]
        if not due:
            continue
        trial, truth = pose_trial(crowd.path, setting)
        for name in due:
            start = Seconds.now()
            answer = answer_of(name, trial)
            record: Record = (
                score(answer, truth, setting in RATINGS)
                if isinstance(answer, pd.DataFrame)
                else answer
            )
            if isinstance(answer, pd.DataFrame) and "intervals" in answer.attrs:
                record |= score_intervals(pd.DataFrame(answer.attrs["intervals"]), trial, truth)
            records[name] = record
            outcome = record.get("failure") or f"{record['accuracy']:.1f}"
            log(crowd.name, setting, name, outcome, f"({Seconds.now().since(start).cpu:.1f} CPU s)")


def print_tables(results: Results, crowds: Sequence[CrowdFolder], by_crowd: bool) -> None:
    for setting, description in SETTINGS.items():
        groups = {crowd.name: crowd.group for crowd in crowds if setting in crowd.settings}
        if not groups:
            continue
        records = {name: results[setting][name] for name in groups}
        counts = f"Crowds: {len(groups)}. Groups, each counted once: {len(set(groups.values()))}."
        print(f"### {setting}\n\n{description} {counts}\n")
        print(means_table(setting, records, groups), end="\n\n")
        if by_crowd:
            print(crowds_table(setting, records), end="\n\n")


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_crowd_flags(parser)
    halves = {"us": [US], "peers": list(PEERS), "none": []}
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--only", choices=halves, help="run one half, or just print --results")
    choice.add_argument("--peers", nargs="+", choices=PEERS, help="run only these")
    parser.add_argument(
        "--results",
        type=Path,
        metavar="FILE",
        help="JSON that keeps the scores; a peer in it runs again only with a longer --limit",
    )
    parser.add_argument(
        "--limit", type=float, default=60, help="CPU seconds for a peer's run; 0 is no limit"
    )
    parser.add_argument("--by-crowd", action="store_true", help="also print each crowd's accuracy")
    args = parser.parse_args(argv)

    methods = halves[args.only] if args.only else args.peers or [*PEERS, US]
    if US in methods:
        enable_compilation_cache()
    crowds = find_crowds(args.folders, args.settings)
    results = json.loads(args.results.read_text()) if args.results and args.results.exists() else {}
    for crowd in crowds:
        run_crowd(crowd, methods, args.limit, results)
        if args.results:
            args.results.write_text(json.dumps(results, indent=1))
    print_tables(results, crowds, args.by_crowd)


if __name__ == "__main__":
    main()
