"""Hide real annotations, buy some of them back, and see what each way of choosing them gains.

Every item keeps a few random annotations. An order can be placed only where a hidden annotation
answers it. Each rule spends the same budget under the same capacity, and the default method is
then fitted afresh, without features.
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from measuring import log, markdown
from trials import ANNOTATIONS, TRUTH, CrowdFolder, add_crowd_flags, find_crowds, read_table

from idnt_jax.crowd import MISSING, Crowd
from idnt_jax.findings.findings import Findings
from idnt_jax.findings.orders import plan_orders
from idnt_jax.methods.cross_fitted import recipe as cross_fitted
from idnt_jax.methods.problem import Problem
from idnt_jax.readers.annotations import read_annotations
from idnt_jax.readers.ordering import with_order
from idnt_jax.run.decision import Decision
from idnt_jax.training.compilation import enable_compilation_cache
from idnt_jax.training.loop import Trainer

MIN_ITEMS, MAX_ITEMS = 100, 1000
#: A crowd takes part if it can hide this many annotations for each item.
MIN_HIDDEN = 2
#: Nobody gets more than this share of the budget.
CAPACITY = 0.25
RULES = ("Random", "Smallest margin", "Ours")


@dataclass(frozen=True, eq=False)
class Market:
    """A whole crowd, its truth [N], and a mask [M] of the annotations that are not for sale."""

    whole: Crowd
    truth: np.ndarray
    owned: np.ndarray

    def fitted(self, bought: Sequence[int] | np.ndarray = ()) -> Findings:
        """All annotators and classes stay, so that every rule's fit shares one compilation."""
        rows, whole = np.union1d(np.flatnonzero(self.owned), bought).astype(int), self.whole
        crowd = replace(
            whole, item=whole.item[rows], annotator=whole.annotator[rows], label=whole.label[rows]
        )
        fit = cross_fitted.fit(Problem(crowd), Trainer())
        return Decision.without_gold(crowd).apply(
            crowd, fit.log_posterior, fit.undiscounted, method="", seed=0, copies=fit.copies
        )[0]

    def accuracy(self, findings: Findings) -> float:
        return float((findings.label == self.truth).mean())

    def for_sale(self) -> np.ndarray:
        """Each hidden annotation's index in the whole crowd, [N, R], or MISSING."""
        index = np.full((self.whole.n_items, self.whole.n_annotators), MISSING)
        hidden = np.flatnonzero(~self.owned)
        index[self.whole.item[hidden], self.whole.annotator[hidden]] = hidden
        return index

    def first_within(self, wishes: np.ndarray, budget: int, capacity: int) -> np.ndarray:
        """The first of the annotations `wishes` that their annotators have room for."""
        return wishes[_turn(self.whole.annotator[wishes]) < capacity][:budget]


def _turn(codes: np.ndarray) -> np.ndarray:
    """How many times each code has occurred before."""
    return pd.Series(codes).groupby(codes).cumcount().to_numpy()


def read_crowd(folder: CrowdFolder) -> tuple[Crowd, np.ndarray]:
    """Up to MAX_ITEMS of the items that have a truth, and its codes."""
    crowd = read_annotations(read_table(folder.path / ANNOTATIONS))
    crowd = with_order(crowd, "ordered" in folder.settings)
    truth = read_table(folder.path / TRUTH).set_index("item")["label"]
    truth = truth.reindex(crowd.items.astype(str))
    rows = np.random.default_rng(0).permutation(np.flatnonzero(truth.notna()))[:MAX_ITEMS]
    return crowd.take(rows), pd.Index(crowd.classes.astype(str)).get_indexer(truth.iloc[rows])


def open_market(whole: Crowd, truth: np.ndarray, kept: int, draw: int) -> Market:
    shuffled = np.random.default_rng(draw).permutation(whole.n_annotations)
    owned = np.zeros(whole.n_annotations, bool)
    owned[shuffled] = _turn(whole.item[shuffled]) < kept
    return Market(whole, truth, owned)


def plain_orders(
    market: Market, first: Findings, budget: int, capacity: int, draw: int
) -> Iterator[np.ndarray]:
    """Random annotations; then one for each item in order of its vote's margin, from anyone."""
    random = np.random.default_rng([draw, 1])
    wishes = random.permutation(np.flatnonzero(~market.owned))
    yield market.first_within(wishes, budget, capacity)
    item, (second, top) = market.whole.item[wishes], np.sort(first.crowd.vote_counts())[:, -2:].T
    margin = top - second + random.random(len(top)) / 2
    yield market.first_within(wishes[np.lexsort((margin[item], _turn(item)))], budget, capacity)


def buy_back(market: Market, share: float, draw: int) -> dict[str, float]:
    """The accuracy at first and what each rule gains, and what the model expected of both."""
    first, index = market.fitted(), market.for_sale()
    budget = round(share * market.whole.n_items)
    capacity, before = int(np.ceil(CAPACITY * budget)), market.accuracy(first)
    orders = plan_orders(first, budget, capacity, lambda *pair: index[pair] != MISSING)
    bought = (
        *plain_orders(market, first, budget, capacity, draw),
        index[orders.item, orders.annotator],
    )
    gains = [market.accuracy(market.fitted(rows)) - before for rows in bought]
    return (
        {"Accuracy": before, "Expected": orders.accuracy[0]}
        | dict(zip(RULES, gains, strict=True))
        | {"Forecast": orders.gain.sum() / market.whole.n_items}
    )


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_crowd_flags(parser)
    parser.add_argument("--kept", type=int, default=2, help="labels for each item (default: 2)")
    parser.add_argument(
        "--budget", type=float, default=0.5, help="labels to buy for each item (default: 0.5)"
    )
    parser.add_argument("--draws", type=int, default=3, help="of what is hidden (default: 3)")
    args = parser.parse_args(argv)

    enable_compilation_cache()
    means, groups = {}, {}
    for folder in find_crowds(args.folders, args.settings):
        if not {"votes", "ordered"} & set(folder.settings):
            continue
        whole, truth = read_crowd(folder)
        hidden = np.maximum(whole.labels_per_item - args.kept, 0).mean()
        if whole.n_items >= MIN_ITEMS and hidden >= MIN_HIDDEN:
            markets = (open_market(whole, truth, args.kept, draw) for draw in range(args.draws))
            runs = [buy_back(market, args.budget, draw) for draw, market in enumerate(markets)]
            means[folder.name], groups[folder.name] = 100 * pd.DataFrame(runs).mean(), folder.group
            log(folder.name, means[folder.name].round(1).to_dict())
    if not means:
        raise SystemExit(f"No crowd has {MIN_ITEMS} items with enough annotations to hide.")
    table = pd.DataFrame(means).T
    table.loc["Mean"] = table.groupby(pd.Series(groups)).mean().mean()
    cells = table.map("{:.1f}".format)
    print(markdown([{"Crowd": name, **row} for name, row in cells.iterrows()]))
    print("\nPercent, and points gained. Related crowds count once in the mean.")


if __name__ == "__main__":
    main()
