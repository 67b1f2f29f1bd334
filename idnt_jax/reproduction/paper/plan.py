"""Which runs each of the paper's results needs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from idnt_jax.methods.registry import METHODS
from idnt_jax.reproduction.own_methods import code_of, takes
from idnt_jax.reproduction.paper.sources import Source, find_source
from idnt_jax.reproduction.script import folder_name
from idnt_jax.reproduction.specification import NOISE_LEVELS, Experiment

ANNOTATOR_COUNTS = (5, 10, 30, 50, 100)
SEEDS = (0, 1, 2, 3, 4)
SCHEDULES = tuple(product((3.0, 5.0, 10.0, 15.0, 20.0), (200.0, 250.0, 300.0)))


@dataclass(frozen=True)
class Target:
    """One of the paper's results, with the paper's own choice of data and methods."""

    name: str
    title: str
    datasets: tuple[str, ...]
    #: None is every method.
    methods: tuple[str, ...] | None = None
    #: Varies the number of annotators, which only a simulated crowd can.
    by_annotators: bool = False
    #: Varies idnt's threshold, so no other method takes part.
    by_schedule: bool = False


_CIFAR = ("cifar10", "cifar100")
_REAL = ("cifar10n", "labelme")
OURS = ("idnt", "idnt-cf")
_WITH_TRANSITION = ("bltm", "mbem", "crowdlayer", "tracereg", "geocrowdnet-f", "geocrowdnet-w")
_LATER = ("madl", "annot-mix")

TARGETS = {
    target.name: target
    for target in (
        Target("table1", "Accuracy by method (as Table 1)", _CIFAR + _REAL),
        Target("table2", "Accuracy by method (as Table 2)", ("mnist",)),
        Target(
            "table3", "Accuracy by threshold schedule (as Table 3)", ("cifar100",), by_schedule=True
        ),
        Target(
            "transition-error",
            "Transition error per annotator (as Figures 1, 6 and 7)",
            _CIFAR,
            OURS + _WITH_TRANSITION + _LATER,
            by_annotators=True,
        ),
        Target(
            "annotators",
            "Accuracy by number of annotators (as Figures 2 and 5)",
            _CIFAR,
            by_annotators=True,
        ),
        Target(
            "accepted",
            "Accepted labels by epoch (as Figures 3 and 4)",
            ("mnist", *_CIFAR, *_REAL),
            OURS,
        ),
    )
}


@dataclass(frozen=True)
class Choices:
    """What the user asked for. None keeps each result's own choice."""

    preset: str
    methods: Sequence[str] | None = None
    datasets: Sequence[str] | None = None
    noise: Sequence[str] = NOISE_LEVELS
    annotators: Sequence[int] = ANNOTATOR_COUNTS
    seeds: Sequence[int] = SEEDS
    train_items: int | None = None
    data_dir: str | None = None
    #: (dotted key, value). A key that occurs with several values is swept.
    changes: Sequence[tuple[str, Any]] = ()

    def settings_of(self, method: str) -> list[tuple[tuple[str, Any], ...]]:
        """Every combination of the values that are meant for this method."""
        keys = sorted({key for key, _ in self.changes if takes(method, key)})
        return list(product(*([own for own in self.changes if own[0] == key] for key in keys)))

    @property
    def label(self) -> str:
        if self.train_items:
            return f"Preset {self.preset}, at most {self.train_items:,} training items"
        subset = " (a subset of any image set)" if self.preset == "smoke" else ""
        return f"Preset {self.preset}{subset}"


@dataclass(frozen=True)
class Run:
    """One seed's share of a table's cell or of a figure's line."""

    source: Source
    experiment: Experiment

    @property
    def trained(self) -> "Run":
        """The run that does the work. `clean` ignores the crowd, so one serves every crowd."""
        if self.experiment.method != "clean" or not self.source.simulated:
            return self
        crowd = {"noise": NOISE_LEVELS[0], "annotators": Experiment.annotators}
        return replace(self, experiment=replace(self.experiment, **crowd))  # type: ignore[arg-type]

    @property
    def folder(self) -> str:
        """Its place under --out."""
        return f"runs/{self.source.key}/{folder_name(self.trained.experiment)}"


def in_order(methods: Iterable[str]) -> list[str]:
    """Those of the package in their usual order, and then the user's own."""
    named = list(methods)
    return [method for method in dict.fromkeys([*METHODS, *named]) if method in named]


def runs_for(target: Target, choices: Choices) -> list[Run]:
    wanted = choices.methods or target.methods or METHODS
    methods = [m for m in in_order(wanted) if m == "idnt" or not target.by_schedule]
    settings = [(m, code_of(m), own) for m in methods for own in choices.settings_of(m)]
    counts = choices.annotators if target.by_annotators else [Experiment.annotators]
    schedules = SCHEDULES if target.by_schedule else [None]
    runs = []
    for name in choices.datasets or target.datasets:
        source = find_source(name, choices.data_dir)
        if target.by_annotators and not source.simulated:
            continue
        levels = [n for n in NOISE_LEVELS if n in choices.noise] if source.simulated else [None]
        for (method, code, changes), count, noise, schedule, seed in product(
            settings, sorted(counts), levels, schedules, choices.seeds
        ):
            experiment = Experiment(
                source.dataset,
                noise,
                method,
                choices.preset,
                annotators=count,
                seed=seed,
                train_items=choices.train_items,
                threshold_schedule=schedule,
                changes=changes,
                code=code,
            )
            runs.append(Run(source, experiment))
    return list(dict.fromkeys(runs))


def batches(targets: Iterable[Target], choices: Choices) -> list[list[Run]]:
    """Every run to train, once, in groups of one data set and method, which share compiled code."""
    groups: dict[tuple[Source, str | None], dict[Run, None]] = {}
    for target in targets:
        for run in runs_for(target, choices):
            groups.setdefault((run.source, run.experiment.method), {})[run.trained] = None
    return [list(group) for group in groups.values()]
