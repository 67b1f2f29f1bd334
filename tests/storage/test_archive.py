import json
import re
import shutil
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest
from etils import epath

import idnt_jax as idnt
from idnt_jax.errors import InputError
from idnt_jax.run.model_files import read_model
from idnt_jax.storage.archive import read_archive, write_archive

RELEASE = Path(__file__).parents[1] / "promises/samples/release-1"
FILES = ["model.json", "model.npz", "findings.json", "findings.npz"]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Two model folders of the present version, and one of version 1."""
    folder = tmp_path_factory.mktemp("runs")
    for method in ("idnt", "crowdlayer"):
        idnt.load(RELEASE / method).save(folder / method)
    return folder / "idnt/model", folder / "crowdlayer/model", RELEASE / "idnt/model"


@pytest.fixture
def model(runs, tmp_path):
    return shutil.copytree(runs[0], tmp_path / "model")


def test_a_tree_comes_back_with_plain_scalars_and_its_version(tmp_path):
    tree = {
        "tree": {"$array": "--------", "dict": np.float32(0.5), "path": Path("a")},
        "names": np.array(["x", "Ω"], object),
        "arrays": (np.arange(3, dtype="u1"), jnp.ones(2), np.zeros((0, 2))),
    }
    write_archive(tmp_path, "a", tree)
    found = read_archive(epath.Path(tmp_path), "a")
    assert [(a.dtype, a.tolist()) for a in found.pop("arrays")] == [
        (a.dtype, a.tolist()) for a in tree["arrays"]
    ]
    assert json.loads(json.dumps(found)) == {
        "tree": {"$array": "--------", "dict": 0.5, "path": "a"},
        "names": ["x", "Ω"],
        "format_version": 3,
    }
    assert read_archive(epath.Path(RELEASE / "idnt/model"), "model")["format_version"] == 1


@pytest.mark.parametrize("name", ["a.json", "a.npz"])
def test_a_change_to_any_byte_is_refused(tmp_path, name):
    write_archive(tmp_path, "a", {"weights": np.arange(3.0), "rate": 0.25})
    data = (tmp_path / name).read_bytes()
    for place in range(len(data)):
        for bits in (1, 3):  # the second turns version 2 into 1
            changed = data[:place] + bytes([data[place] ^ bits]) + data[place + 1 :]
            (tmp_path / name).write_bytes(changed)
            with pytest.raises(InputError, match=name):
                read_archive(epath.Path(tmp_path), "a")


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("damage", ["deleted", "cut", "lengthened"])
def test_a_file_that_is_not_whole_is_refused_by_name(model, name, damage):
    data = (model / name).read_bytes()
    (model / name).unlink()
    if damage != "deleted":
        (model / name).write_bytes(data[:-1] if damage == "cut" else data + b" ")
    with pytest.raises(InputError, match=name):
        idnt.load(model)


@pytest.mark.parametrize("name", FILES[::2])
@pytest.mark.parametrize("version", [1, 2])
def test_a_file_without_its_checksums_is_refused_under_either_version(model, name, version):
    content = json.loads((model / name).read_text()) | {"format_version": version}
    (model / name).write_text(json.dumps({k: v for k, v in content.items() if "checksum" not in k}))
    with pytest.raises(InputError, match=f"{name} is damaged"):
        idnt.load(model)


@pytest.mark.parametrize("names", [*FILES, "model.", "findings."])
@pytest.mark.parametrize("other", [1, 2])
def test_files_from_two_runs_are_refused(runs, model, names, other):
    for name in filter(re.compile(names).match, FILES):
        shutil.copyfile(runs[other] / name, model / name)
    with pytest.raises(InputError, match=r"different runs|is damaged"):
        idnt.load(model)


def test_prediction_needs_only_the_two_model_files(model):
    for name in FILES[2:]:
        (model / name).unlink()
    assert read_model(epath.Path(model)).predictor is not None
