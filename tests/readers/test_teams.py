import numpy as np
import pytest

from idnt_jax import Crowd, InputError
from idnt_jax.readers.teams import read_teams

NAMES = np.array(["gpt", "007", "ana"], object)
CROWD = Crowd.from_codes([0, 0, 0], np.arange(3), [0, 1, 0], np.arange(1), NAMES, np.arange(2))


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "teams.csv").write_text(text, encoding)
    return read_teams(tmp_path / "teams.csv", CROWD)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("annotator,team,cost\ngpt,models,0.002\n007,people,0.5\nana,people,0.5\n", "utf-8"),
        ("Worker;Team;Cost per label\r\ngpt;models;0,002\r\n*;people;0,50\r\n", "utf-8-sig"),
        ("team\tprice\tannotator\nmodels\t$0.002\tgpt\npeople\t$0.50\t*\nx\t1\tgone\n", "utf-16"),
        ("annotator,team,cost\n007,people,.5\nana, People ,.5\ngpt,models,2e-3\n", "utf-8"),
    ],
)
def test_the_ways_in_which_people_save_it(tmp_path, text, encoding):
    teams = read(tmp_path, text, encoding)
    assert teams.names[teams.code].tolist() == ["models", "people", "people"]
    assert teams.cost.tolist() == [0.002, 0.5, 0.5]


def test_costs_are_optional(tmp_path):
    for teams in (
        read(tmp_path, "annotator,team,cost\ngpt,a,\n*,b,\n"),
        read_teams({"gpt": "a", "007": "b", "ana": "b"}, CROWD),
    ):
        assert teams.cost is None and teams.code.tolist() == [0, 1, 1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("annotator,team\ngpt,a\nana,b\n", "no team for 1 annotator.*007"),
        ("annotator,team\nGPT-,a\n*,b\n", "row 2.*'GPT-'.*'gpt'"),
        ("annotator,team\ngpt,a\n*,\n", "row 3.*empty"),
        ("annotator,team\ngpt,a\n*,b\ngpt,b\n", "row 4.*another team"),
        ("annotator,team,cost\ngpt,a,1\n*,b,\n", "row 3.*cost"),
        ("annotator,team,cost\ngpt,a,-1\n*,b,1\n", "row 2.*'-1'"),
        ("annotator,team,cost\ngpt,a,free\n*,b,1\n", "row 2.*'free'"),
        ("annotator,team,usd\ngpt,a,0.1\n*,b,1\n", "one called 'cost'"),
        ("annotator,cost\ngpt,1\n*,1\n", "one called 'team'"),
    ],
)
def test_a_fault_is_named(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"teams.csv.*{cause}"):
        read(tmp_path, text)
