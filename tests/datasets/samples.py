"""Tiny data sets in their publishers' layouts."""

import gzip
import io
import pickle
import struct
import tarfile
import zipfile

import numpy as np

IMAGES = np.random.default_rng(0).integers(256, size=(12, 32, 32, 3), dtype=np.uint8)
LABELS = np.array([3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8])
PLANES = IMAGES.transpose(0, 3, 1, 2).reshape(12, -1)
NAMES = list("abcdefghij")
BATCHES = [f"data_batch_{n}" for n in range(1, 6)] + ["test_batch"]


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def tar(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def cifar10_binary():
    records = np.column_stack([LABELS.astype(np.uint8), PLANES]).reshape(6, -1)
    files = {f"{name}.bin": batch.tobytes() for name, batch in zip(BATCHES, records, strict=True)}
    files["batches.meta.txt"] = "\n".join([*NAMES, "\n"]).encode()
    return {f"cifar-10-batches-bin/{name}": content for name, content in files.items()}


def cifar10_pickled():
    files = {
        name: {"data": PLANES[2 * n : 2 * n + 2], "labels": LABELS[2 * n : 2 * n + 2].tolist()}
        for n, name in enumerate(BATCHES)
    } | {"batches.meta": {"label_names": NAMES}}
    return {f"cifar-10-batches-py/{name}": pickle.dumps(v, protocol=2) for name, v in files.items()}


def human_labels(clean):
    columns = {"clean_label": clean} | {f"random_label{n}": (clean + n) % 10 for n in (1, 2, 3)}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps(columns, protocol=2))
    return {"CIFAR-10_human.pt": buffer.getvalue()}


def mnist():
    files = {}
    for split, rows in (("train", slice(10)), ("t10k", slice(10, 12))):
        x, y = IMAGES[rows, :28, :28, 0], LABELS[rows].astype(np.uint8)
        files[f"{split}-images-idx3-ubyte.gz"] = struct.pack(">4I", 2051, *x.shape) + x.tobytes()
        files[f"{split}-labels-idx1-ubyte.gz"] = struct.pack(">2I", 2049, len(y)) + y.tobytes()
    return {name: gzip.compress(content, mtime=0) for name, content in files.items()}


def labelme(answers):
    arrays = {
        "answers": answers,
        "data_train_vgg16": np.ones((len(answers), 2, 2, 3)),
        "labels_train": np.zeros(len(answers), int),
        "data_test_vgg16": np.ones((2, 2, 2, 3)),
        "labels_test": np.array([7, 0]),
    }
    files = {}
    for name, array in arrays.items():
        np.save(buffer := io.BytesIO(), array)
        files[f"LabelMe/prepared/{name}.npy"] = buffer.getvalue()
    return files
