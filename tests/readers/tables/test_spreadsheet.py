import csv
import itertools

import numpy as np
import pandas as pd
import pyarrow as pa

from idnt_jax.readers.tables import spreadsheet
from idnt_jax.readers.tables.spreadsheet import escape, unescape, write_csv


def test_formulas_are_escaped_and_plain_numbers_are_not():
    formulas = ["=1+1", "+A1", "-1+2", "@x", "\tx", "\rx", " =x", "-", "'=x", "-1\n=x"]
    plain = ["-1", "+3.5", "-1e-3", "-.5", "a=b", "'tis", "'-1", ""]
    assert escape(pa.array(formulas + plain)).to_pylist() == ["'" + f for f in formulas] + plain


def test_unescape_is_the_exact_inverse():
    texts = ["".join(chars) for n in range(5) for chars in itertools.product("'=-1 \té", repeat=n)]
    assert unescape(escape(pa.array(texts)).to_pandas()).tolist() == texts


def test_cells_survive_a_standard_csv_reader(tmp_path, monkeypatch):
    monkeypatch.setattr(spreadsheet, "_CELLS_PER_CHUNK", 10)
    frame = pd.DataFrame(
        {
            "=name": ['é,"x"\ny', "=1", None],
            "flag": [True, False, True],
            "number": np.array([0.1, np.nan, -2], np.float32),
            "kind": pd.Categorical(["@a", "b;=c", "@a"]),
            3: [1, "-x", None],
        }
    )
    write_csv(frame, tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="", encoding="utf-8") as file:
        assert list(csv.reader(file)) == [
            ["'=name", "flag", "number", "kind", "3"],
            ['é,"x"\ny', "true", "0.1", "'@a", "1"],
            ["'=1", "false", "", "b;=c", "'-x"],
            ["", "true", "-2", "'@a", ""],
        ]


def test_a_table_without_rows_is_its_header(tmp_path):
    write_csv(pd.DataFrame(columns=["a", "b"]), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "a,b\n"
