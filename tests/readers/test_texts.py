import pandas as pd
import pytest

from idnt_jax.errors import InputError
from idnt_jax.readers.items.texts import read_texts

IDS = ["007", "7", "8"]
TEXTS = ['Good, or "so-so"; who knows', "naïve and\nlong", "NA"]
FRAME = pd.DataFrame({"item": IDS, "text": TEXTS})


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", FRAME.to_csv(index=False)),
        ("a.csv", FRAME.to_csv(sep=";").encode("cp1252")),
        ("a.txt", FRAME.to_csv(sep="\t", index=False).encode("utf-16")),
        ("a.csv", FRAME.to_csv(index=False, header=False)),
        ("a.csv", FRAME.to_csv(index=False, header=["Nummer", "Satz"])),
        ("a.csv", pd.concat([FRAME, FRAME]).assign(label="x").to_csv(index=False)),
        ("a.csv", FRAME.to_csv(index=False).replace("ï", "i\u0308")),
        ("a.txt", FRAME.assign(origin="web").to_csv(index=False)),
        ("a.txt", FRAME.to_csv(sep="|", index=False)),
        ("a.jsonl", FRAME.to_json(orient="records", lines=True)),
        ("a.parquet", FRAME.to_parquet()),
    ],
    ids=lambda _: "",
)
def test_tables(save, name, content):
    texts = read_texts(save(content, name))
    assert (texts.ids.tolist(), texts.values) == (IDS, TEXTS)


def test_other_sources_with_ids(save, tmp_path):
    for item, text in zip(IDS, TEXTS, strict=True):
        save(text + "\n", f"{item}.txt")
    for source in (tmp_path, FRAME, FRAME.set_index("item")["text"], dict(FRAME.to_numpy())):
        texts = read_texts(source)
        assert (texts.ids.tolist(), texts.values) == (IDS, TEXTS)


def test_sources_without_ids_keep_empty_texts_in_place(save):
    texts = ['"one, two', "", "three, four"]
    for source in (texts, pd.Series(texts), save("\r\n".join(texts) + "\r\n", "lines.txt")):
        found = read_texts(source)
        assert (found.ids, found.values) == (None, texts)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("item,text\n", "is empty"),
        ("item,text\na,\n", "no texts"),
        ("item,text\na,one\na,two\n", "row 3.*different texts"),
        ("item,premise,hypothesis\na,it rains,it is wet\n", "which column"),
        ("item,text\na,fine\nb,good\nc,well, maybe\n", "row 4 has 3 cells"),
        ("item,text\na,well, no\nb,well, yes\nc,well, maybe\n", "row 2 has 3 cells"),
    ],
)
def test_bad_files_name_the_cause(save, content, message):
    with pytest.raises(InputError, match=message):
        read_texts(save(content))
