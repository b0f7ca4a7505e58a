"""What the commands say of very small runs, and of items that the data never had."""

import re

from harp.experiments import run, simulate
from harp.experiments.viewer.server import make_app
from tests.support.command import harp

ONE_OF_MANY = re.compile(r"(?<![\d.,@])1 (test |cached |kept )?(user|case|round|call|run|seed)s\b")


def test_one_of_a_thing_is_singular(movies):
    commands = [
        ("run", movies, "--users", 1, "--dry-run"),
        ("run", movies, "--users", 1, "--name", "one"),
        ("swap", "one", "sync=off", "--name", "other"),
        ("sweep", movies, "preset=random,popularity", "--users", 1),
        ("simulate", movies, "--users", 1, "--rounds", 1, "--seeds", "1,2", "--name", "loop"),
        ("swap", "loop-seed1", "sync=off"),
    ]
    said = "".join(harp(*words).stdout for words in commands)
    assert "1 user," in said and "1 test case" in said and "1 round" in said
    assert [found[0] for found in ONE_OF_MANY.finditer(said)] == []


def test_an_item_that_a_seller_adds_goes_by_its_title():
    settings = {"agents.seller": {"use": "sellers", "copy_at": 1}}
    settings |= {"data.synthetic": {"users": 12, "items": 40, "history": 6}}
    loop = simulate("synthetic", settings, rounds=3, preset="random")
    user, item = next((s["user"], i) for s in loop.export() for i in s["slate"] if "+" in i)
    original = item.partition("+")[0]
    title = loop.titles([original])[original] + " (new)" * item.count("+")
    assert loop.titles([item, "unknown"]) == {item: title}
    assert title in harp("trace", loop.name, user, "--full").stdout
    page = (
        make_app(loop.store).test_client().get("/item", query_string={"run": loop.name, "id": item})
    )
    assert f"<h1>{title}</h1>" in page.text


def test_a_user_who_took_no_turn_is_not_called_unknown(movies):
    run(movies, users=["u1"], preset="random", metrics=["map@2"], name="one")
    assert "is in the data, but took no turn" in harp("trace", "one", "u2").stderr
    assert "Unknown user" in harp("trace", "one", "u222").stderr
    assert "metrics: map@2 → none" in harp("swap", "one", "metrics=[]").stdout
