"""A run owns its gold labels and decisions."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import idnt_jax as idnt
from idnt_jax.cli import main
from idnt_jax.run.settled.ledger import Ledger
from tests.crowds import NAMES, blobs

DATA, GROWN = blobs(), blobs(n=600)
TRUTH = pd.Series(NAMES[GROWN.truth], GROWN.ids)
WHOLE = GROWN.annotations()
FIRST = WHOLE[WHOLE.item < "item0300"]
OTHER = {"ant": "bee", "bee": "cat", "cat": "ant"}


def filled(table):
    return table[["item"]].assign(label=TRUTH[table.item].to_numpy())


@pytest.fixture(scope="module")
def given():
    """An audit, and decisions against the model, so that losing one shows."""
    plain = idnt.fit(FIRST)
    doubtful = plain.review[~plain.review.item.isin(plain.audit.item)][:10]
    decisions = doubtful[["item"]].assign(label=doubtful.label.map(OTHER))
    return {"gold": filled(plain.audit), "decisions": decisions}


@pytest.fixture(scope="module")
def settled(given):
    return idnt.fit(FIRST, **given)


@pytest.fixture
def run(tmp_path, monkeypatch, settled):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("idnt_jax.report.page.render_page", lambda *_, **__: "")
    FIRST.to_csv("a.csv", index=False)
    settled.save("run")
    return Path("run")


def correct(words):
    return main(["correct", *words.split()])


def counts(result):
    result = result if isinstance(result, idnt.Result) else idnt.load(result)
    return result.summary["n_gold"], result.summary["n_decided"]


def label_of(result, items):
    return result.labels.set_index("item").label[items].tolist()


def test_an_overwrite_without_the_files_gives_the_same_run_and_says_what_it_kept(run, capsys):
    before = (run / "labels.csv").read_bytes()
    for _ in range(2):
        assert correct("a.csv --out run --overwrite") == 0
        assert (run / "labels.csv").read_bytes() == before
        assert "Kept 50 gold labels and 10 decisions" in capsys.readouterr().out


def test_a_saved_model_hands_them_on_past_a_batch_without_those_items(settled, given):
    between = settled.correct(WHOLE[WHOLE.item >= "item0300"])
    assert counts(between) == (0, 0)
    again = between.correct(FIRST)
    assert counts(again) == (50, 10) and again.summary["accuracy_interval"]
    assert label_of(again, given["decisions"].item) == given["decisions"].label.tolist()


@pytest.mark.parametrize("flags", ["--out run --overwrite", "--model run --out new"])
def test_fresh_forgets_them_for_good(run, flags):
    out = "new" if "new" in flags else "run"
    assert correct(f"a.csv {flags} --fresh") == 0
    for again in (flags, f"--out {out}"):  # The first is the command that the page gives.
        assert correct(f"a.csv {again} --overwrite") == 0
        assert counts(out) == (0, 0)


def test_new_files_add_correct_and_take_back(run, given, settled):
    (kept, empty, changed, dropped), new = given["decisions"].item[:4], settled.review.item[0]
    label = OTHER[given["decisions"].label.iloc[2]]
    Path("d.csv").write_text(
        f"item,label\n{empty},\n{changed},{label}\n{dropped},(Withdrawn)\n{new},cat\n"
    )
    given["gold"][:3].assign(label="(withdrawn)").to_csv("g.csv", index=False)
    settled.save("model")
    # The model has the older labels, and must not bring them back.
    for flags in ["--gold g.csv --decisions d.csv"] * 2 + ["", "--model model"]:
        assert correct(f"a.csv --out run --overwrite {flags}") == 0
        result = idnt.load(run)
        assert counts(result) == (47, 10)
        expected = [*given["decisions"].label[:2], label, "cat"]
        assert label_of(result, [kept, empty, changed, new]) == expected
        assert dropped in set(result.review.item)


def test_a_decision_on_an_audited_item_can_be_taken_back_alone(run, given):
    item, label = given["gold"].iloc[0]
    idnt.fit(FIRST, decisions={item: OTHER[label]}, earlier=run).save(run, overwrite=True)
    assert label_of(idnt.fit(FIRST, earlier=run), [item]) == [OTHER[label]]
    restored = idnt.fit(FIRST, decisions={item: "(withdrawn)"}, earlier=run)
    assert label_of(restored, [item]) == [label] and counts(restored) == (50, 10)


def test_taking_back_under_the_other_flag_says_that_the_label_stands(run, given, capsys):
    given["decisions"][:2].assign(label="(withdrawn)").to_csv("d.csv", index=False)
    assert correct("a.csv --out run --overwrite --gold d.csv") == 0
    assert counts(run) == (50, 10) and "Did not take back 2 decisions" in capsys.readouterr().out


@pytest.mark.parametrize("names", [{"ant": "emmet"}, {"ant": "bee"}, {"ant": "x", "bee": "y"}])
def test_renamed_or_merged_classes_do_not_make_other_items(run, given, names):
    def renamed(table):
        return table.assign(label=table.label.replace(names))

    anew = {role: renamed(table) for role, table in given.items()}
    again = idnt.fit(renamed(FIRST), method="mv", earlier=run, **anew)
    assert counts(again) == (50, 10)
    ids = FIRST.item.unique()
    shifted = FIRST.assign(item=FIRST.item.map(dict(zip(ids, np.roll(ids, 1), strict=True))))
    with pytest.raises(idnt.InputError, match="other items"):
        idnt.fit(renamed(shifted), earlier=run)


def test_saving_from_python_over_a_run_keeps_them(run, given):
    plain = idnt.fit(FIRST)
    with pytest.warns(UserWarning, match="50 gold labels and 10 decisions"):
        plain.save(run, overwrite=True)
    assert label_of(idnt.load(run), given["decisions"].item) == given["decisions"].label.tolist()
    assert counts(run) == counts(idnt.fit(FIRST, earlier=run)) == (50, 10)
    plain.save(run, overwrite=True, fresh=True)
    assert counts(idnt.fit(FIRST, earlier=run)) == (0, 0)


def test_a_settled_class_that_nobody_uses_any_longer_stays(run, given):
    cats = given["gold"].query("label == 'cat'").item
    result = idnt.fit(FIRST.replace({"cat": "bee"}), earlier=run)
    assert label_of(result, cats) == ["cat"] * len(cats)


@pytest.mark.parametrize("how", ["earlier", "model", "files", "both"])
def test_a_grown_export_needs_more_gold(run, settled, given, how):
    grown = {
        "earlier": lambda: idnt.fit(WHOLE, earlier=run),
        "model": lambda: settled.correct(WHOLE),
        "files": lambda: idnt.fit(WHOLE, **given),
        "both": lambda: idnt.fit(WHOLE.sample(frac=1, random_state=0), earlier=run, **given),
    }[how]()
    assert counts(grown) == (50, 10) and grown.summary["calibrated"]
    assert grown.summary["accuracy_interval"] is None and grown.summary["n_audited"] <= 1
    grown.save("grown")
    again = idnt.fit(WHOLE, gold=filled(grown.audit), earlier="grown")
    assert again.summary["accuracy_interval"] and again.summary["n_audited"] > 80


def test_gold_from_before_the_growth_guarantees_nothing(run):
    before, after = (idnt.fit(own, earlier=run, target_precision=0.7) for own in (FIRST, WHOLE))
    assert before.summary["threshold"] and after.summary["threshold"] is None


def test_harder_new_items_do_not_make_the_old_audit_look_picked(run):
    hard = WHOLE[WHOLE.item >= "item0300"].assign(label=np.resize(NAMES[:3], 600))
    assert counts(idnt.fit(pd.concat([hard, FIRST]), earlier=run)) == (50, 10)


def test_ids_that_name_other_items_stop_an_overwrite_and_carry_nothing(run, capsys):
    DATA.annotations().to_csv("b.csv", index=False)
    before = {path: path.read_bytes() for path in run.rglob("*.*")}
    for flags in ("", "--model run"):
        assert correct(f"b.csv --out run --overwrite {flags}") == 1
        assert "--fresh" in capsys.readouterr().err
    with pytest.raises(idnt.InputError, match="other items"):
        idnt.fit("b.csv").save(run, overwrite=True)
    assert {path: path.read_bytes() for path in run.rglob("*.*")} == before
    assert correct("b.csv --model run --out new") == 0
    assert "not carried over" in capsys.readouterr().out
    assert counts("new") == (0, 0)


def sheet(seed, classes, n=200, ordered=False):
    """Three annotators' columns. The items are known by their row numbers."""
    random = np.random.default_rng(seed)
    truth = random.integers(classes, size=n)
    truth = np.sort(truth) if ordered else truth
    guess = random.integers(classes, size=(n, 6))
    return np.where(random.random((n, 6)) < 0.75, truth[:, None], guess)


def crowd_of(answers, names="abc", texts=None):
    table = pd.DataFrame(answers, columns=list(names)).stack().rename_axis(["item", "annotator"])
    table = table.rename("label").reset_index()
    return idnt.read_annotations(
        table if texts is None else table.assign(text=np.array(texts)[table.item])
    )


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("seed", range(3))
def test_the_same_items_are_told_from_others(seed, classes):
    answers, other = sheet(seed, classes), sheet(seed + 10, classes)
    first, texts = answers[:, :3], [f"This is text {i}" for i in range(400)]
    revised = np.where(np.random.default_rng(seed).random((200, 3)) < 0.05, other[:, :3], first)

    def recognised(before, now):
        codes = np.full((2, before.n_items), -1)
        codes[1, 5] = 0
        return Ledger().entering(before, None, codes).is_about(now, None)

    same = {
        "grown": crowd_of(np.vstack([first, other[:, :3]])),
        "more annotators": crowd_of(answers, "abcdef"),
        "revised": crowd_of(revised),
        "one annotator again": crowd_of(answers[:, [0, 1, 3]]),
        "names swapped": crowd_of(first, "bca"),
        "other annotators": crowd_of(answers[:, 3:], "def"),
        "texts rewritten": crowd_of(first, texts=texts[200:]),
        "all answers anew": crowd_of(other[:, :3], texts=[text.upper() for text in texts]),
    }
    others = {
        "another batch": crowd_of(other[:, :3]),
        "other texts and people": crowd_of(answers[:, 3:], "def", texts[200:]),
        "sorted": crowd_of(first[np.argsort(first[:, 0])]),
        "a late row deleted": crowd_of(np.delete(first, 160, 0)),
        "a late row added": crowd_of(np.insert(first, 160, 0, 0)),
    }
    before = crowd_of(first, texts=texts)
    assert [name for name, now in (same | others).items() if recognised(before, now)] == list(same)
    week, next_week = (crowd_of(sheet(own, classes, ordered=True)[:, :3]) for own in (seed, 9))
    assert not recognised(week, next_week)
    long, strangers = (sheet(own, classes, 1000)[:, :3] for own in (seed, 9))
    assert not recognised(crowd_of(long), crowd_of(strangers, "def"))


def test_another_question_about_the_same_texts_gets_nothing(tmp_path):
    table = FIRST.assign(text="What is " + FIRST.item + " here", size=DATA.annotations().label)
    first, second = (idnt.read_annotations(table, label=name) for name in ("label", "size"))
    idnt.fit(first, decisions={"item0001": "cat"}).save(tmp_path / "run")
    with pytest.raises(idnt.InputError, match="another question"):
        idnt.fit(second, earlier=tmp_path / "run")


def test_gold_that_a_saved_model_was_fitted_on_does_not_measure_it(settled):
    again = settled.correct(FIRST, target_precision=0.7)
    assert counts(again) == (50, 10)
    assert again.summary["guarantee"]["n_gold"] == again.summary["n_audited"] == 0


def test_a_changed_labels_csv_is_set_aside_and_the_name_stays_the_runs(run):
    ours = (run / "labels.csv").read_bytes()
    for aside in ("labels-yours.csv", "labels-yours-2.csv"):
        pd.read_csv(run / "labels.csv").assign(note=aside).to_csv(run / "labels.csv", index=False)
        mine = (run / "labels.csv").read_bytes()
        with pytest.warns(UserWarning, match=aside):
            assert correct("a.csv --out run --overwrite") == 0
        assert main(f"export run --overwrite --out run/{aside}".split()) == 1
        assert ((run / aside).read_bytes(), (run / "labels.csv").read_bytes()) == (mine, ours)


def test_an_export_never_replaces_an_input_of_any_round(run, given):
    given["gold"].to_csv("g.csv", index=False)
    assert correct("a.csv --gold g.csv --out run --overwrite") == 0
    assert correct("a.csv --out run --overwrite") == 0
    (run / "audit-2.csv").write_text("item,label\nitem0001,cat\n")
    Path("g.csv").rename("moved.csv")
    WHOLE.to_csv("a.csv", index=False)
    for name in ("a.csv", "moved.csv", "run/audit-2.csv", "run/model/settled.json"):
        before = Path(name).read_bytes()
        assert main(f"export run --format csv --overwrite --out {name}".split()) == 1
        assert Path(name).read_bytes() == before
    for _ in range(2):
        assert main(["export", "run", "--overwrite", "--out", "run/export.csv"]) == 0


def test_the_summary_has_the_interval_only_after_an_audit(run, given):
    low, high = json.loads((run / "summary.json").read_text())["accuracy_interval"]
    assert 0 < low < high <= 1
    for few in ({}, {"gold": given["gold"][:19]}, {"decisions": given["gold"]}):
        assert idnt.fit(FIRST, **few).summary["accuracy_interval"] is None
