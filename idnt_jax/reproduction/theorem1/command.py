"""Simulate Theorem 1: how near the fitted transition model comes to a known sparse one.

    python experiments/theorem1.py --out runs/theorem1

writes theorem1.csv, with a row per fit, and theorem1.png. The theorem is about the whole
posterior; like Algorithm 1, this follows its mode.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    sizes = [250, 500, 1000, 2000, 4000]
    parser.add_argument("--anchors", type=int, nargs="+", default=sizes, help="numbers of anchors")
    parser.add_argument("--seeds", type=int, default=5, help="how many seeds (default 5)")
    parser.add_argument("--out", type=Path, default=Path("runs/theorem1"), help="output folder")
    args = parser.parse_args(argv)
    if min(args.seeds, *args.anchors) < 1:
        parser.error("--anchors and --seeds must be at least 1")
    try:
        args.out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        parser.error(f"--out {args.out}: {error.strerror}")

    from idnt_jax.reproduction.theorem1.figure import plot
    from idnt_jax.reproduction.theorem1.simulation import simulate

    results = simulate(sorted(set(args.anchors)), args.seeds)
    results.to_csv(args.out / "theorem1.csv", index=False)
    plot(results, args.out / "theorem1.png")
    summary = results.groupby(["prior", "delta", "anchors"]).agg(
        hellinger=("hellinger", "mean"), sd=("hellinger", "std"), weights_kept=("kept", "mean")
    )
    print(summary.round(3).to_string())
    print(f"Wrote theorem1.csv and theorem1.png in {args.out}")
