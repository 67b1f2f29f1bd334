"""What one benchmark run is asked to do."""

from dataclasses import dataclass
from typing import Any

PRESETS = ("auto", "paper", "cpu", "smoke", "pretrained", "best")
NETWORKS = ("lenet5", "small-cnn", "resnet18", "resnet34", "fast")
NOISE_LEVELS = ("low", "mid", "high")


@dataclass(frozen=True)
class Experiment:
    """Fields left at None take the preset's value."""

    dataset: str
    #: None uses the data set's own crowd.
    noise: str | None = None
    #: A name or MODULE:FUNCTION. None is idnt, or under the `best` preset idnt-cf.
    method: str | None = None
    preset: str = "auto"
    annotators: int = 5
    labels_per_item: int = 1
    seed: int = 0
    train_items: int | None = None
    network: str | None = None
    #: Every stage is lengthened or shortened in proportion.
    epochs: int | None = None
    #: r₀ and r₁ of Algorithm 1's threshold.
    threshold_schedule: tuple[float, float] | None = None
    instance_terms: bool | None = None
    mixup: bool | None = None
    cosine: bool | None = None
    bfloat16: bool | None = None
    #: (dotted key, value) for any of the settings. These are applied last.
    changes: tuple[tuple[str, Any], ...] = ()
    #: For MODULE:FUNCTION, a checksum of its source file.
    code: str | None = None
