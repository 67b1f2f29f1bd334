"""The data that a result is measured on: a data set by name, or a folder of tables."""

import zlib
from dataclasses import dataclass
from pathlib import Path

from idnt_jax.errors import InputError

_TITLES = {
    "mnist": "MNIST",
    "cifar10": "CIFAR-10",
    "cifar100": "CIFAR-100",
    "cifar10n": "CIFAR-10N",
    "labelme": "LabelMe",
}
_OWN_CROWD = ("cifar10n", "labelme")
_TABLES = ("annotations", "features", "truth", "test_features", "test_truth")


@dataclass(frozen=True)
class Source:
    name: str
    #: What `Experiment.dataset` and `run_experiment` take to load it.
    dataset: str
    data_dir: str | None
    #: Names its folder of runs, so different tables never share one.
    key: str

    @property
    def title(self) -> str:
        return _TITLES.get(self.paper_name, self.name)

    @property
    def file_name(self) -> str:
        return "".join(c if c.isalnum() or c in "-_" else "_" for c in self.key)

    @property
    def simulated(self) -> bool:
        return self.dataset not in _OWN_CROWD

    @property
    def paper_name(self) -> str:
        """The paper's data set that this is, or "". A folder of tables can only be LabelMe."""
        return self.dataset if self.name.lower() == self.dataset else ""


def find_source(name: str, data_dir: str | None) -> Source:
    if _holds_tables(name):
        return _from_folder(name)
    if name == "labelme" and data_dir and _holds_tables(data_dir):
        return _from_folder(data_dir)
    # A prepared data set's name may hold a slash too, as in emnist/letters.
    if name not in _TITLES and (name.startswith(("/", ".", "~")) or Path(name).exists()):
        raise InputError(f"{name} is not a folder with an annotations.csv. Check --datasets.")
    return Source(name, name, data_dir, name.replace("/", "_"))


def _holds_tables(folder: str) -> bool:
    return (Path(folder).expanduser() / "annotations.csv").is_file()


def _from_folder(folder: str) -> Source:
    root, checksum = Path(folder).expanduser().resolve(), 0
    for stem in _TABLES:
        for table in sorted(root.glob(f"{stem}.csv*")):
            checksum = zlib.crc32(table.read_bytes(), checksum)
    return Source(root.name, "labelme", str(root), f"{root.name}-{checksum:08x}")
