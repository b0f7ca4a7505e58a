"""`harp data`, and what the protocol makes of awkward users."""

import json
import pickle

import pytest
from typer.testing import CliRunner

from harp.experiments import describe_dataset, run
from harp.experiments.cli.app import app
from harp.experiments.datasets.split import ordered
from harp.protocols import InputError
from tests.experiments.datasets.pickles.write import frame
from tests.experiments.datasets.samples import load, write

# Twelve items. Ann has three, Bob one, and Eve all but one.
PAIRS = [("ann", 0), ("ann", 1), ("ann", 11), ("bob", 0), *(("eve", item) for item in range(11))]
ROWS = (f"{user},{item},{time}\n" for time, (user, item) in enumerate([*PAIRS, ("ann", 0)]))
LOG = "user,item,time\n" + "".join(ROWS)
ITEMS = "item,title,genre\n" + "".join(f"{n},[red]\x9bSong {n},Jazz\n" for n in range(1, 14))


@pytest.fixture
def shop(tmp_path):
    return write(tmp_path / "shop", {"log.csv": LOG, "items.csv": ITEMS})


def harp_data(*arguments):
    return CliRunner().invoke(app, ["data", *map(str, arguments)])


def test_the_counts_are_those_worked_out_by_hand(shop):
    report = json.loads(harp_data(shop, "--json").stdout)
    counts = ("users", "items", "interactions", "evaluable", "skipped", "unlisted_items")
    assert [report[name] for name in counts] == [3, 12, 15, 1, 1, 1]
    assert report["unevaluable"] == {
        "has fewer than 3 items": 1,
        "has touched too much of the catalogue to draw negatives": 1,
    }
    assert report["channels"] == {"preference": 11 / 12, "quality": 0, "context": 0, "audience": 0}


def test_the_page_gives_sources_and_keeps_titles_as_text(shop):
    page = harp_data(shop).stdout
    assert "log.csv, line 17" in page and "field categories" in page
    assert "[red]\\x9bSong" in page


def test_it_warns_when_the_gate_would_be_blind(shop):
    assert harp_data(shop).stderr == ""
    blind = harp_data(shop / "log.csv", "--json")
    assert "gate would be blind" in blind.stderr and "data.files.items" in blind.stderr
    assert json.loads(blind.stdout)["channels"]["preference"] == 0


def test_a_benchmarks_counts_stand_beside_the_papers(tmp_path):
    write(tmp_path, {"booksAll_recagent.pkl": pickle.dumps(frame())})
    assert "the paper has 7,377" in harp_data(tmp_path).stdout


def test_bad_input_exits_with_2(shop):
    result = harp_data(shop, "--format", "amazn")
    assert result.exit_code == 2 and "amazon" in result.stderr


def test_a_profile_is_not_built_from_a_held_out_review(tmp_path):
    log = "user,item,review\na,x,sushi\na,y,pizza\na,z,tacos\nb,x,sushi\nb,y,pizza\nb,z,tacos"
    dataset = load(write(tmp_path / "yelp", {"log.csv": log}))
    found = {
        each.item: list(each.phrases["preference"]) for each in describe_dataset(dataset).samples
    }
    assert found == {"x": ["sushi"], "y": [], "z": []}


def test_equal_times_are_ordered_by_the_seed_not_by_the_file(shop):
    rows = load(shop).interactions.assign(time=1)
    assert ordered(rows, 1).equals(ordered(rows[::-1], 1))
    assert not ordered(rows, 1).equals(ordered(rows, 2))


@pytest.mark.parametrize(
    ("user", "settings", "why"),
    [
        ("bob", {}, "fewer than 3 items"),
        ("eve", {}, "too much of the catalogue"),
        ("bob", {"data.k_core": 2}, "filtered out.*data.k_core=2"),
    ],
)
def test_asking_for_a_user_who_was_left_out_says_why(shop, tmp_path, user, settings, why):
    with pytest.raises(InputError, match=why):
        run(shop, settings, users=[user], store=tmp_path / "harp.db")
