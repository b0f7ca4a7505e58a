"""Features in combination: a run is what its settings say, and a verdict is one value.

To cover a new feature, add it to `SHAPES`, `AGENTS`, `ENVIRONMENTS`, `INTERVENTIONS` or `STEPS`.
"""

import html
import importlib
import re
import sys
import tempfile
from contextlib import chdir, suppress
from functools import partial
from typing import NamedTuple

import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

from harp.experiments import compare, list_runs, resume, simulate, swap, write_report
from harp.experiments.viewer.server import make_app
from harp.protocols import Stopped
from tests.support.command import harp, harp_json
from tests.support.own_code import CAPS, QUICK, history, write_code, write_shop
from tests.support.worlds import EXAMPLES, events_of

# Each takes the imported file. A name alone is given as FILE.py:NAME.
SHAPES = {
    **{name: lambda mine, name=name: f"mine.py:{name}" for name in [*CAPS, "Observing", "Counts"]},
    **{name: lambda mine, name=name: f"mine.py:{name}" for name in ("trains_once", "shuffling")},
    "an imported function": lambda mine: mine.in_a_global,
    "an imported class": lambda mine: mine.OnTheClass,
    "an object": lambda mine: mine.on_an_object,
    "a method": lambda mine: mine.on_an_object.__call__,
    "a partial": lambda mine: partial(mine.by_degree, most=False),
    "a closure": lambda mine: mine.make_closure(),
    "a scorer": lambda mine: mine.by_id,
    "a service": lambda mine: mine.by_id_later,
}
AGENTS = {
    "none": {},
    "pricing": {"agents.seller": "pricing", "data.columns.price": "price"},
    "sellers": {"agents.seller": {"use": "sellers", "copy_at": 1}, "data.columns.seller": "brand"},
    "shills": {"agents.shill": {"use": "shills", "target": 101, "count": 3}, "loop.watch": [101]},
}
ENVIRONMENTS = {
    "slates": "slates",
    "pages": f"{EXAMPLES}:Browsing",
    "stock and newcomers": f"{EXAMPLES}:Scarce",
    "shop": {"use": "shop", "units": 2},
    "returns": {"use": "browsing", "pages": 2},
    "conversation": {"use": "conversation", "slate": 2, "vague": 0.2},
}
INTERVENTIONS = {
    "none": [],
    "boredom": [{"round": 2, "set": {"loop.boredom": 0.9}}],
    "refitting": [{"round": 2, "set": {"loop.refit_every": 1}}],
    "a new item": [{"round": 2, "add_items": [{"id": "999", "title": "tea no 999"}]}],
    "an edit": [{"round": 2, "edit_items": [{"id": "101", "title": "mugs"}], "add_users": 1}],
}
ROUNDS = 2


class World(NamedTuple):
    shape: str
    agents: str
    environment: str
    interventions: str
    seeds: tuple
    workers: int
    steps: tuple


def more_rounds(name, new, rounds):
    resume(name, {"loop.rounds": rounds + 1})
    return name, rounds + 1


def fork(name, new, rounds):
    swap(name, from_round=rounds, name=new)
    return new, rounds


def swap_that_changes_nothing(name, new, rounds):
    swap(name, {"concurrency": 3}, name=new)
    return new, rounds


def swap_and_back(name, new, rounds):
    swap(name, {"loop.drift": 0.5}, from_round=2, name=f"{new}-drifting")
    swap(f"{new}-drifting", {"loop.drift": 0}, name=new)
    return new, rounds


def replay_without_a_bystander(name, new, rounds):
    swap(name, without="user:u0", name=new)  # it takes no turn, and nobody has neighbours
    return new, rounds


STEPS = [more_rounds, fork, swap_that_changes_nothing, swap_and_back, replay_without_a_bystander]
worlds = st.builds(
    World,
    st.sampled_from(list(SHAPES)),
    st.sampled_from(list(AGENTS)),
    st.sampled_from(list(ENVIRONMENTS)),
    st.sampled_from(list(INTERVENTIONS)),
    st.lists(st.integers(0, 99), min_size=2, max_size=2, unique=True).map(tuple),
    st.sampled_from([1, 1, 1, 1, 2]),
    st.lists(st.sampled_from(STEPS), min_size=1, max_size=3).map(tuple),
)


def stop_in_the_second_seed():
    runs = set()

    def watch(progress):
        runs.add(progress.run)
        if len(runs) == 2 and progress.name == "offer" and progress.done:
            raise Stopped("Enough.")

    return watch


def check_surfaces(a, b):
    found = compare(a, b)
    assert harp_json("compare", a, b) == found.model_dump(mode="json")
    terminal = harp("compare", a, b)
    pages = [
        make_app("harp.db").test_client().get(f"/compare?a={a}&b={b}").text,
        write_report(a, b, out="page.html").read_text("utf-8"),
        found._repr_html_(),
    ]
    shown = [terminal.stdout + terminal.stderr]
    shown += [html.unescape(re.sub(r"<[^>]+>", " ", page)) for page in pages]
    figures = [f"{gap.difference:{gap.form}}" for gap in found.measures.values()]
    for text in shown:
        assert [
            each for each in (found.verdict, *found.warnings, *figures) if each not in text
        ] == []


@pytest.mark.filterwarnings("ignore:Your code keeps state")
@settings(max_examples=1, phases=[Phase.explicit, Phase.generate], report_multiple_bugs=False)
@given(worlds)
@example(
    World("a partial", "sellers", "stock and newcomers", "an edit", (1, 2), 2, (more_rounds, fork))
)
@example(
    World(
        "an imported function",
        "pricing",
        "shop",
        "boredom",
        (1, 2),
        1,
        (fork, replay_without_a_bystander),
    )
)
@example(World("a scorer", "shills", "conversation", "a new item", (1, 2), 1, (swap_and_back,)))
def test_a_run_is_what_its_settings_say(world):
    with tempfile.TemporaryDirectory() as folder, chdir(folder), pytest.MonkeyPatch.context() as my:
        write_shop(), write_code(), my.syspath_prepend(folder)
        for name in ("mine", "ledger"):
            sys.modules.pop(name, None)
        recommender = SHAPES[world.shape](importlib.import_module("mine"))
        given = {**QUICK, **AGENTS[world.agents], "users": ["u1", "u2", "u3", "u4", "u5"]}
        given["environment"] = ENVIRONMENTS[world.environment]
        given["loop.interventions"] = INTERVENTIONS[world.interventions]
        play = partial(simulate, "shop", given, recommender=recommender)

        with suppress(Stopped):
            watch = stop_in_the_second_seed()
            play(rounds=ROUNDS, seeds=world.seeds, name="g", workers=world.workers, watch=watch)
        play(rounds=ROUNDS, seeds=world.seeds, name="g")
        name, rounds = "g", ROUNDS
        for number, step in enumerate(world.steps):
            name, rounds = step(name, f"g{number}", rounds)

        # Each seed alone, in the other order, after all of that has run in this process.
        runs = {run.name: run for run in list_runs()}
        for seed in reversed(world.seeds):
            member, alone = runs[f"{name}-seed{seed}"], play(rounds=rounds, seed=seed)
            assert (history(member), events_of(member)) == (history(alone), events_of(alone))
        swap(name, {"recommender": "mine.py:tail", "loop.pickiness": 0.5}, name="other")
        check_surfaces(name, "other")
    for name in ("mine", "ledger"):
        sys.modules.pop(name, None)
