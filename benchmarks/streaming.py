"""Peak memory of `fit` on a source that is read batch by batch, and on one ten times as long."""

import argparse
from collections.abc import Sequence

import numpy as np
from measuring import duration, markdown, run_python

SHAPE, CLASSES, ANNOTATORS, ACCURACY = (32, 32, 3), 10, 5, 0.7


class Images:
    """Each is made when it is asked for: its class's pattern, with noise."""

    def __init__(self, truth: np.ndarray) -> None:
        self.truth = truth
        self.patterns = np.random.default_rng(0).random((CLASSES, *SHAPE), np.float32)

    def __len__(self) -> int:
        return len(self.truth)

    def __getitem__(self, row: int) -> np.ndarray:
        noise = np.random.default_rng(row).random(SHAPE, np.float32)
        return self.patterns[self.truth[row]] + noise  # type: ignore[no-any-return]


def fit(n_items: int, method: str) -> None:
    import idnt_jax as idnt  # only in the child, whose peak memory includes its parent's
    from idnt_jax.nets.lenet import LeNet5

    random, shape = np.random.default_rng(1), (n_items, ANNOTATORS)
    truth = random.integers(CLASSES, size=n_items)
    guesses = random.integers(CLASSES, size=shape)
    answers = np.where(random.random(shape) < ACCURACY, truth[:, None], guesses)
    settings = idnt.Settings(epochs=2)
    idnt.fit(answers, Images(truth), method=method, backbone=LeNet5(), settings=settings)


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=10_000, help="in the shorter source")
    parser.add_argument("--method", default="idnt", help="default: idnt")
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args(argv)
    if args.child:
        return fit(args.items, args.method)
    rows = []
    for items in (args.items, 10 * args.items):
        usage = run_python([__file__, "--child", "--items", items, "--method", args.method])
        rows.append(
            {
                "Items": f"{items:,}",
                "The source": f"{items * np.prod(SHAPE) * 4 / 1e9:.2f} GB",
                "Peak memory": f"{usage.peak_bytes / 1e9:.2f} GB",
                "Wall": duration(usage.seconds.wall),
            }
        )
    print(markdown(rows))


if __name__ == "__main__":
    main()
