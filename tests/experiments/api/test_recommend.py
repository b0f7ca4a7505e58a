import pandas as pd
import pytest

from harp.experiments import recommend, run
from harp.experiments.api.conditions import Conditions
from harp.graph.text.phrases import wishes
from tests.support.builders import card
from tests.support.command import harp, harp_json
from tests.support.data import shared


def genres_of(data, found):
    genres = pd.read_csv(data / "movies.csv", dtype=str).set_index("movieId")["genres"]
    return [set(genres[each.item].split("|")) for each in found]


@pytest.mark.parametrize(
    "settings",
    [{}, {"preset": "harp-plus"}, {"preset": "popularity"}, {"preset": "random"}, {"split": "dev"}],
    ids=str,
)
def test_the_whole_catalogue_comes_less_what_the_user_has(movies, settings):
    ratings = pd.read_csv(movies / "ratings.csv", dtype=str)
    own = set(ratings[ratings["userId"] == "u3"]["movieId"])
    found = recommend(run(movies, settings, users=["u1", "u2"]), "u3", top=1000)
    assert sorted(each.item for each in found) == sorted(set(ratings["movieId"]) - own)
    assert all(each.title and each.reason for each in found)


def test_a_fitted_model_offers_the_items_that_it_was_fitted_on(movies):
    ratings = pd.read_csv(movies / "ratings.csv", dtype=str)
    fitted_on = set(ratings[ratings.duplicated("userId", keep="last")]["movieId"])
    own = set(ratings[ratings["userId"] == "u3"]["movieId"])
    found = recommend(run(movies, preset="ease", users=2), "u3", top=1000)
    assert sorted(each.item for each in found) == sorted(fitted_on - own)


@pytest.mark.parametrize("preset", ["harp", "harp-plus"])
def test_requests_on_real_movielens(preset):
    data = shared("ml-latest-small")
    finished = run(data, preset=preset, users=20)
    for request, wanted in [
        ("an animated film for children", {"Animation", "Children"}),
        ("a horror film", {"Horror"}),
    ]:
        found = recommend(finished, "1", request=request)
        assert sum(wanted <= genres for genres in genres_of(data, found)) >= 9


@pytest.mark.parametrize("preset", ["harp-plus", "popularity"])
def test_someone_new_described_by_a_sentence(movies, preset):
    finished = run(movies, preset=preset, users=4)
    found = genres_of(movies, recommend(finished, request="something scary, but no comedy", top=3))
    assert all("Horror" in genres and "Comedy" not in genres for genres in found)


def test_someone_new_described_by_items(movies):
    run(movies, preset="harp-plus", name="r")
    westerns = [word for item in ("2", "10", "18") for word in ("--like", item)]
    found = harp_json("recommend", "r", *westerns, "--top", 5)
    assert [list(each) for each in found] == [["item", "title", "score", "reason"]] * 5
    assert sum(int(each["item"]) % 8 == 2 for each in found) >= 3
    assert not {"2", "10", "18"} & {each["item"] for each in found}


def test_a_chat_model_is_paid_once_for_a_question(movies, server):
    finished = run(movies, server.settings, users=["u1"])
    first = recommend(finished, "u1", request="a western", top=3)
    assert recommend(finished, "u1", request="a western", top=3) == first
    assert len(server.requests) == 6 + 2


def test_denials_reach_to_the_end_of_their_clause():
    assert wishes("Not horror or war but a comedy, without music") == (
        "a comedy",
        "horror or war music",
    )


def test_mistakes_get_one_message(movies):
    run(movies, users=2, name="r")
    for words, complaint in [
        ([], "describe a new one"),
        (["u333"], "Did you mean 'u33'?"),
        (["--like", "Zzz"], "No item has the id or title 'Zzz'"),
        (["u1", "--top", 0], "--top must be"),
        (["u1", "--set", "seed=1"], "settled by the run"),
    ]:
        result = harp("recommend", "r", *words)
        assert (result.exit_code, complaint in result.stderr) == (2, True), words


def test_a_chat_runs_budget_is_left_alone_and_its_model_is_optional(movies, server):
    finished = run(movies, server.settings, users=["u1"], budget="20k")
    for request in ("a western", "a comedy", "a musical", "a war film", "a romance"):
        recommend(finished, "u1", request=request, top=40)
    assert server.bill > 20_000
    made = len(server.requests)
    assert len(recommend(finished, "u1", settings={"model": "embedded"})) == 10
    assert len(server.requests) == made


def test_a_request_that_nothing_meets_and_a_user_taken_for_new_are_pointed_out(movies):
    finished = run(movies, users=2)
    with pytest.warns(UserWarning, match="No item has any word"):
        recommend(finished, "u1", request="zzzz")
    with pytest.warns(UserWarning, match="'u1x' is not in the data"):
        recommend(finished, "u1x", likes=["3"])


def test_a_place_in_a_request_is_kept_on_real_yelp():
    finished = run(shared("yelp"), users=2)
    items, user = finished.dataset().items, finished.results()[0].user
    for request, is_there in [
        ("cheap vegetarian lunch in Tucson", True),
        ("tucson pizza", True),
        ("pizza, not in Tucson", False),
    ]:
        found = recommend(finished, user, request=request, top=6)
        cities = [items[each.item].attributes["city"] for each in found]
        assert [city == ("Tucson",) for city in cities] == [is_there] * 6


def test_conditions_give_way_only_when_too_few_items_meet_them():
    cards = {
        "all": card("", "thai", city="Nice", facts=("cheap",)),
        "dear": card("", "thai", city="Nice"),
        "pizza": card("", "pizza", city="Nice", facts=("cheap",)),
        "away": card("", "thai", city="Reno", facts=("cheap",)),
    }
    items, asked = list(cards)[::-1], Conditions("cheap Thai in Nice", cards)
    assert [asked.best(items, n) for n in (1, 3)] == [("all",), ("all", "dear", "pizza")]
    assert Conditions("pizza in Nice or Reno", cards).best(items, 1) == ("pizza",)
    assert not Conditions("a nice evening", cards)
