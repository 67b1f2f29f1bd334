"""The default configuration on crowds of people. The floors lie a seed's noise under the means."""

import pandas as pd
import pytest

import idnt_jax as idnt
from idnt_jax.cli import main

pytestmark = pytest.mark.slow


def accuracy(predictions, truth):
    found, expected = (
        pd.read_csv(path, dtype=str).set_index("item").label for path in (predictions, truth)
    )
    return (found[expected.index] == expected).mean()


@pytest.mark.parametrize(
    ("name", "labels", "test"),
    [("labelme", 0.87, 0.858), ("music", 0.805, 0.69), ("dog", 0.823, None), ("duck", 0.79, None)],
)
def test_labels_and_classifier(real_data, tmp_path, name, labels, test):
    folder, run = real_data / "crowds" / name, tmp_path / "run"
    features = [f"--features={folder}/features.csv.gz"] if test else []
    assert main(["correct", f"{folder}/annotations.csv", *features, f"--out={run}"]) == 0
    assert accuracy(run / "labels.csv", folder / "truth.csv") >= labels
    if test:
        out = tmp_path / "test.csv"
        assert (
            main(["predict", str(run), f"--features={folder}/test_features.csv.gz", f"--out={out}"])
            == 0
        )
        assert accuracy(out, folder / "test_truth.csv") >= test


@pytest.mark.parametrize("kind", ["texts", "images"])
def test_raw_items_are_encoded_for_the_fit_and_for_prediction(
    real_data, real_images, tmp_path, kind
):
    folder = real_data / "crowds" / ("sentiment" if kind == "texts" else "labelme")
    truth = pd.read_csv(folder / "truth.csv").sample(300, random_state=0)
    truth.to_csv(tmp_path / "truth.csv", index=False)
    annotations = pd.read_csv(folder / "annotations.csv")
    annotations[annotations.item.isin(truth.item)].to_csv(tmp_path / "a.csv", index=False)
    source = tmp_path / kind
    if kind == "texts":
        pd.read_csv(folder / "texts.csv").merge(truth[["item"]]).to_csv(source, index=False)
    else:
        source.mkdir()
        for path in (real_images / "labelme-images/train").iterdir():
            if path.stem in set(truth.item):
                (source / path.name).write_bytes(path.read_bytes())
    size, run = ["--image-size=84"] * (kind == "images"), tmp_path / "run"
    assert (
        main(["correct", str(tmp_path / "a.csv"), f"--{kind}={source}", *size, f"--out={run}"]) == 0
    )
    assert accuracy(run / "labels.csv", tmp_path / "truth.csv") > 0.8

    assert main(["predict", str(run), f"--{kind}={source}", f"--out={tmp_path}/p.csv"]) == 0
    predicted = pd.read_csv(tmp_path / "p.csv")
    predicted["item"] = predicted.item.str.replace(r"\.\w+$", "", regex=True)
    predicted.to_csv(tmp_path / "p.csv", index=False)
    assert accuracy(tmp_path / "p.csv", tmp_path / "truth.csv") > 0.75
    assert (
        main(["predict", str(run), f"--features={folder}/truth.csv", f"--out={tmp_path}/q.csv"])
        == 1
    )


@pytest.mark.parametrize("name", ["llm_llmbar", "dog", "music"])
def test_an_audit_of_50_measures_the_delivered_labels(real_data, name):
    folder, outcomes = real_data / "crowds" / name, []
    crowd = idnt.read_annotations(folder / "annotations.csv")
    truth = pd.read_csv(folder / "truth.csv", dtype=str).set_index("item").label
    for draw in range(20):
        gold = truth.sample(50, random_state=draw)
        result, others = idnt.fit(crowd, gold=gold), truth.drop(gold.index)
        right = (result.labels.astype(str).set_index("item").label[others.index] == others).mean()
        low, high = result.summary["accuracy_interval"]
        outcomes.append({"holds": low <= right <= high, "width": high - low})
    holds, width = pd.DataFrame(outcomes).mean()
    print(name, holds, width)
    assert holds >= 17 / 20 and width <= 0.3
