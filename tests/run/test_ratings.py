import numpy as np
import pandas as pd

import idnt_jax as idnt
from idnt_jax.cli import main
from tests.crowds import ratings

CROWD, TRUTH, _ = ratings()
WORDS = np.array(["awful", "bad", "poor", "fair", "good", "great", "best, by far"])


def test_the_model_of_ratings_beats_the_mean_and_the_model_of_names():
    ordered, named = (idnt.fit(CROWD, ordered=flag) for flag in (True, False))
    mean = np.bincount(CROWD.item, CROWD.label) / CROWD.labels_per_item
    accuracy = [
        (x == TRUTH).mean() for x in (ordered.labels.label, named.labels.label, mean.round())
    ]
    assert accuracy[0] > max(accuracy[1], accuracy[2] + 0.1)
    expected = ordered.probabilities.iloc[:, 1:].to_numpy() @ np.arange(7)
    np.testing.assert_allclose(ordered.labels.expected_value, expected, atol=1e-5)
    assert np.abs(expected - TRUTH).mean() < np.abs(mean - TRUTH).mean()
    assert ordered.summary["krippendorff_alpha"] > named.summary["krippendorff_alpha"] + 0.2
    pd.testing.assert_frame_equal(idnt.fit(CROWD).labels, ordered.labels)
    assert "--unordered" in repr(idnt.fit(CROWD)) and "--unordered" not in repr(ordered)
    assert "expected_value" not in named.labels


def test_words_in_order_give_the_same_labels_and_a_saved_run_keeps_the_order(tmp_path, capsys):
    table = {"item": CROWD.item, "annotator": CROWD.annotator, "label": WORDS[CROWD.label]}
    pd.DataFrame(table).to_csv(file := tmp_path / "crowd.csv", index=False)
    order = "--order=" + ",".join(f'"{word}"' for word in WORDS)
    assert main(["correct", str(file), order, "--ordered", f"--out={tmp_path}/run"]) == 0
    # From a file too, since the folds follow the ids as they are written.
    pd.DataFrame(table | {"label": CROWD.label}).to_csv(
        as_numbers := tmp_path / "n.csv", index=False
    )
    saved, numbers = idnt.load(tmp_path / "run"), idnt.fit(as_numbers, ordered=True).labels
    np.testing.assert_allclose(saved.labels.expected_value, numbers.expected_value + 1, atol=1e-3)
    batch = saved.correct(pd.DataFrame(table)[:150]).labels
    assert np.abs(batch.expected_value - saved.labels.expected_value[:50]).mean() < 0.1

    assert main(["inspect", str(file), order]) == 0
    assert f"{saved.summary['krippendorff_alpha']:.3f} (ordinal" in capsys.readouterr().out
    assert main(["correct", str(file), "--order=bad,good", f"--out={tmp_path}/other"]) == 1
    assert "The order leaves out 'awful'" in capsys.readouterr().err


def test_unordered_overrules_the_answers(tmp_path):
    table = {"item": CROWD.item, "annotator": CROWD.annotator, "label": CROWD.label}
    pd.DataFrame(table).to_csv(file := tmp_path / "crowd.csv", index=False)
    for flags, ordered in (([], True), (["--unordered"], False), (["--method=mv"], False)):
        assert main(["correct", str(file), f"--out={tmp_path}/run", "--overwrite", *flags]) == 0
        assert idnt.load(tmp_path / "run").summary["ordered"] == ordered
