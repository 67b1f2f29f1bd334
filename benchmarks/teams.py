"""On simulated teams: whether each policy's interval holds, and which policy is recommended.

Three cheap annotators and three dear ones, who are 90% right, label every item. The cheap ones
share their mistakes on some items, which the answers cannot show.
"""

import argparse
import warnings

import numpy as np
import pandas as pd

import idnt_jax as idnt

ITEMS, CLASSES = 3000, 3
TEAMS = pd.DataFrame(
    {"annotator": range(6), "team": ["cheap"] * 3 + ["dear"] * 3, "cost": [0.01] * 3 + [1.0] * 3}
)
#: The cheap annotators' own accuracy, and the share of the items that fool them all.
CASES = {"close": (0.95, 0.0), "far": (0.95, 0.11)}


def simulate(case: str, seed: int) -> tuple[np.ndarray, np.ndarray]:
    random, (accuracy, fooling) = np.random.default_rng(seed), CASES[case]
    truth = random.integers(CLASSES, size=ITEMS)
    seen = truth[:, None] + (random.random((ITEMS, 1)) < fooling) * (np.arange(6) < 3)
    slips = random.random((ITEMS, 6)) > np.repeat([accuracy, 0.9], 3)
    return (seen + slips * random.integers(1, CLASSES, (ITEMS, 6))) % CLASSES, truth


def measure(case: str, audit: int, seed: int) -> dict[str, float]:
    answers, truth = simulate(case, seed)
    gold = pd.Series(truth).sample(audit, random_state=seed)
    result = idnt.fit(answers, gold=gold, teams=TEAMS)
    cheap, dear = (idnt.fit(answers[:, part], gold=gold).labels for part in np.s_[:3, 3:])
    labels = {"cheap alone": cheap.label, "dear alone": dear.label}
    labels["all together"] = result.labels.label
    labels["cheap first, then the others"] = cheap.label.where(cheap.accepted, result.labels.label)
    true = pd.Series({name: (own == truth).drop(gold.index).mean() for name, own in labels.items()})
    table, gap = result.teams.set_index("policy").loc[true.index], true.max() - true
    return {
        "cheap team's gap": 100 * gap["cheap alone"],
        **100 * true.between(table.accuracy_low, table.accuracy_high).add_prefix("covers: "),
        "cheap team recommended": 100 * table.recommended["cheap alone"],
        "one over 5 points under recommended": 100 * (table.recommended & (gap > 0.05)).any(),
        "none recommended": 100 * (not table.recommended.any()),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--audits", type=int, nargs="+", default=[100, 400])
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    rows = {
        (case, audit): pd.DataFrame(measure(case, audit, s) for s in range(args.seeds)).mean()
        for case in CASES
        for audit in args.audits
    }
    print(pd.DataFrame(rows).round(1).to_string())


if __name__ == "__main__":
    main()
