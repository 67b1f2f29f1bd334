"""The distance from the true model against the number of anchors."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from idnt_jax.reproduction.theorem1.simulation import ANNEALED, DELTAS, PUBLISHED, SCALED, SLAB


def plot(results: pd.DataFrame, path: Path) -> None:
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    by_prior, by_delta = figure.subplots(1, 2, sharex=True, sharey=True)
    curves = [
        (by_prior, SLAB, 0.0, SLAB, "C7", "s"),
        (by_prior, PUBLISHED, 0.0, PUBLISHED, "C1", "^"),
        (by_prior, SCALED, 0.0, SCALED, "C2", "x"),
        (by_prior, ANNEALED, 0.0, ANNEALED, "C0", "o"),
        (by_delta, ANNEALED, DELTAS[1], f"δ = {DELTAS[1]}", "C3", "D"),
        (by_delta, ANNEALED, DELTAS[0], f"δ = {DELTAS[0]}", "C4", "v"),
        (by_delta, ANNEALED, 0.0, "δ = 0", "C0", "o"),
    ]
    for axes, prior, delta, label, colour, marker in curves:
        chosen = results[(results["prior"] == prior) & (results["delta"] == delta)]
        distances = chosen.groupby("anchors")["hellinger"]
        mean, sd = distances.mean(), distances.std().fillna(0)
        axes.plot(mean, color=colour, marker=marker, label=label)
        axes.fill_between(mean.index, mean - sd, mean + sd, color=colour, alpha=0.2, linewidth=0)
    sizes = sorted(results["anchors"].unique())
    for axes, title in [(by_prior, "True anchors"), (by_delta, f"δ-pseudo anchors ({ANNEALED})")]:
        axes.set(xscale="log", yscale="log", xlabel="Anchors", title=title)
        axes.set_xticks(sizes, [f"{n:,}" for n in sizes])
        axes.minorticks_off()
        axes.grid(alpha=0.3)
        axes.legend(frameon=False, loc="lower left")
    ticks = [0.02, 0.05, 0.1, 0.2, 0.4]
    by_prior.set_yticks(ticks, [str(tick) for tick in ticks])
    by_prior.set_ylabel(f"Hellinger distance (mean ± sd, {results['seed'].nunique()} seeds)")
    figure.savefig(path, dpi=130)
