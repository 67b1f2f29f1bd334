"""Whatever a file looks like, it reads back exactly or is refused with a flag that then works."""

import pytest

from tests.readers import disguises
from tests.readers.reading_back import outcome, read


@pytest.mark.parametrize("write", disguises.WRITERS, ids=lambda write: write.__name__)
@pytest.mark.parametrize(
    "seeds", [range(2), pytest.param(range(2, 10), marks=pytest.mark.slow)], ids=["few", "more"]
)
def test_no_random_crowd_is_misread(tmp_path, write, seeds):
    paths = {seed: tmp_path / f"crowd{seed}" for seed in seeds}
    outcomes = [outcome(path, write(path, seed)[0]) for seed, path in paths.items()]
    assert set(outcomes) <= {"read", "asked"}
    assert "read" in outcomes


@pytest.mark.parametrize("layout", ["long", "wide"])
@pytest.mark.parametrize("kind", ["sole", "copier", "constant", "unanimous", "random"])
def test_a_crowd_that_lacks_a_sign_needs_no_flag(tmp_path, layout, kind):
    crowd = disguises.Sample(5, complete=True, n_items=30)
    rows = crowd.frame
    last = rows["annotator"] == crowd.people[-1]
    first = rows.groupby("item")["label"].transform("first")
    rows["label"] = {
        "copier": rows["label"].mask(last, first),
        "constant": rows["label"].mask(last, first.iloc[0]),
        "unanimous": first,
        "random": crowd.rng.permutation(rows["label"]),
    }.get(kind, rows["label"])
    if kind == "sole":
        rows = crowd.frame = rows.sample(frac=1, random_state=0).groupby("item").head(1)
    table = (
        rows.drop(columns="question") if layout == "long" else crowd.wide().reset_index(names="id")
    )
    items = table["item" if layout == "long" else "id"]
    crowd.with_extras(table, items, layout == "long").to_csv(tmp_path / "a.csv", index=False)
    assert read(tmp_path / "a.csv") == crowd.expected
