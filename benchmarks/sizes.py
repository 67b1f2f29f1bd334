"""What it costs one process to fit many crowds, each of a new size."""

import argparse
import resource
import time
from collections.abc import Sequence

import numpy as np
from measuring import markdown

import idnt_jax

ANNOTATORS, CLASSES, LABELS_PER_ITEM, ACCURACY = 20, 4, 3, 0.8


def seconds_to_fit(n_items: int) -> float:
    random = np.random.default_rng(n_items)
    truth, shape = random.integers(CLASSES, size=(n_items, 1)), (n_items, ANNOTATORS)
    answers = np.where(random.random(shape) < ACCURACY, truth, random.integers(CLASSES, size=shape))
    answers[random.random(shape).argsort(1) >= LABELS_PER_ITEM] = -1
    began = time.perf_counter()
    idnt_jax.fit(answers)
    return time.perf_counter() - began


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fits", type=int, default=300, help="of 500 to 5,000 items each")
    sizes = np.random.default_rng(0).permutation(np.arange(500, 5001))[
        : parser.parse_args(argv).fits
    ]
    middle = int(np.median(sizes))
    repeated, before = np.median([seconds_to_fit(middle) for _ in range(11)]), peak_megabytes()
    new = np.median([seconds_to_fit(int(size)) for size in sizes])
    row = {"A repeated fit": f"{repeated:.3f} s", "A new size": f"{new:.3f} s"}
    print(markdown([row | {"Memory added": f"{peak_megabytes() - before:.0f} MB"}]))


if __name__ == "__main__":
    main()
