"""Describe what programs can depend on: names, arguments, flags and output columns.

Run with a release first on the path, it writes that release's list to the file that it is given.
"""

import argparse
import dataclasses
import inspect
import json
import pkgutil
import runpy
import tempfile
from contextlib import suppress
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

import idnt_jax
from idnt_jax import cli
from idnt_jax.methods.registry import METHODS

#: The import paths that the released docs show.
DOCUMENTED = {
    "core.bounds": "risk_bounds upper_bound lower_bound plug_in_upper_bound chernoff_information "
    "item_lower_bounds",
    "core.distances": "hellinger_distance transition_error",
    "datasets.table_folder": "load_table_folder",
    "encoders.encoder": "encode_images encode_texts image_encoder text_encoder",
    "nets.fast": "FastNet",
    "readers.images": "find_images",
}


def arguments(function):
    """Each argument's name, kind and default, in order."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # an exception takes what Python's own do
        return []
    plain = (type(None), bool, int, float, str)
    return [
        {"name": p.name, "kind": p.kind.name, "required": p.default is p.empty}
        | ({"default": p.default} if isinstance(p.default, plain) else {})
        for p in parameters
    ]


def names():
    paths = [f"idnt_jax:{name}" for name in idnt_jax.__all__]
    paths += [f"idnt_jax.{m}:{name}" for m, listed in DOCUMENTED.items() for name in listed.split()]
    found = {}
    for path in paths:
        thing = pkgutil.resolve_name(path)
        found[path] = arguments(thing)
        if inspect.isclass(thing):
            fields = dataclasses.fields(thing) if dataclasses.is_dataclass(thing) else ()
            found |= {f"{path}.{field.name}": [] for field in fields}
            for name in vars(thing):
                if not name.startswith(("_", "set_")):
                    member = getattr(thing, name)
                    found[f"{path}.{name}"] = arguments(member) if callable(member) else []
    return found


def choices_of(action):
    if getattr(action.type, "__name__", "") == "method_name":
        return [action.type(name) for name in METHODS]
    return list(action.choices or [])


def flags():
    """For each command and script, its flags and their choices."""
    found = {}

    def record(title, parser):
        found[title] = {}
        for action in parser._actions:
            if isinstance(action, argparse._SubParsersAction):
                for name, command in action.choices.items():
                    record(f"{title} {name}", command)
            else:
                for flag in action.option_strings or [action.dest]:
                    found[title][flag] = choices_of(action)

    def capture(title, start):
        def stop(parser, *_):
            record(title, parser)
            raise SystemExit

        with mock.patch.object(argparse.ArgumentParser, "parse_args", stop), suppress(SystemExit):
            start()

    capture("idnt", cli.main)
    for script in sorted(Path(idnt_jax.__file__).parents[1].glob("experiments/*.py")):
        capture(script.name, lambda path=str(script): runpy.run_path(path, run_name="__main__"))
    return found


def outputs():
    """For each file that a command or an experiment writes, its columns or keys."""
    random = np.random.default_rng(0)
    truth = np.arange(30) % 3
    answers = np.where(random.random((30, 3)) < 0.8, truth[:, None], 0)
    crowd = pd.DataFrame(answers, columns=["a", "b", "c"]).stack()
    script = Path(idnt_jax.__file__).parents[1] / "experiments/prepared.py"
    with tempfile.TemporaryDirectory() as scratch:
        given, out = Path(scratch), Path(scratch, "out")
        out.mkdir()
        crowd.rename_axis(["item", "annotator"]).rename("label").to_csv(given / "crowd.csv")
        np.save(given / "x.npy", np.eye(3)[truth] * 5 + random.normal(size=(30, 3)))
        for command in (
            f"correct {given}/crowd.csv --features {given}/x.npy --budget 5 --out {out}/run",
            f"export {out}/run --out {out}/export.csv",
            f"predict {out}/run --features {given}/x.npy --out {out}/predictions.csv",
            f"inspect {given}/crowd.csv --out {out}/long.csv",
        ):
            assert cli.main(command.split()) == 0
        small = f"digits --preset=smoke --train-items=60 --epochs=2 --out={out}/experiment"
        with mock.patch("sys.argv", ["", *small.split()]), suppress(SystemExit):
            runpy.run_path(str(script), run_name="__main__")
        files = (path for path in sorted(out.rglob("*.*")) if path.parent.name != "model")
        return {path.relative_to(out).as_posix(): _columns(path) for path in files}


def _columns(path):
    if path.suffix == ".csv":
        return pd.read_csv(path).columns.tolist()
    return list(json.loads(path.read_text())) if path.suffix == ".json" else []


if __name__ == "__main__":
    import sys

    surface = {"names": names(), "flags": flags(), "outputs": outputs()}
    parts = (
        f'"{part}": {{\n' + ",\n".join(f'"{k}": {json.dumps(v)}' for k, v in own.items()) + "\n}"
        for part, own in surface.items()
    )
    Path(sys.argv[1]).write_text("{\n" + ",\n".join(parts) + "\n}\n")
