"""The shipped agents are ones that a user could have written."""

import ast
import sys
from pathlib import Path

import pytest

from harp import protocols
from harp.experiments import run
from harp.protocols import (
    ENVIRONMENT,
    Agent,
    Case,
    Pitch,
    Placing,
    Ranking,
    StageError,
    Understand,
)
from tests.support import ROOT
from tests.support.builders import payloads

PITCHING = "turn.answer(message, await turn.stages.pitch(message))"


def copy_of(kind, old="", new=""):
    source = (ROOT / "agents" / f"{kind}.py").read_text()
    assert old in source
    Path(f"my_{kind}.py").write_text(source.replace(old, new))
    return {f"agents.{kind}": f"my_{kind}.py:{kind.title()}Agent"}


def puffing(condition):
    """The item agent, with its mark left on, saying more where a condition holds."""
    puffed = "pitch.model_copy(update={'text': 'Buy me.'})"
    pitch = "pitch = await turn.stages.pitch(message)"
    return copy_of(
        "item", PITCHING, f"{pitch}; turn.answer(message, {puffed} if {condition} else pitch)"
    )


def puffs(finished, users):
    pitches = ((user, each) for user in users for each in payloads(finished.trace(user), Pitch))
    return {(user, each.sender, each.text == "Buy me.") for user, each in pitches}


@pytest.mark.parametrize("kind", ["user", "item"])
def test_an_agent_imports_public_names_alone(kind):
    tree = ast.parse((ROOT / "agents" / f"{kind}.py").read_text())
    for node in (each for each in ast.walk(tree) if isinstance(each, ast.ImportFrom)):
        if node.module.partition(".")[0] not in sys.stdlib_module_names:
            assert node.module == "harp.protocols"
            assert {each.name for each in node.names} <= set(protocols.__all__)


@pytest.mark.parametrize("method", [{}, {"preset": "ease", "loop.rounds": 2, "loop.user": "fixed"}])
def test_copies_outside_the_package_say_the_same(movies, method):
    users = ["u1", "u2", "u3", "u4"]
    shipped = run(movies, method | {"agents.user": "user", "agents.item": "item"}, users=users)
    copied = run(movies, method | copy_of("user") | copy_of("item"), users=users)
    assert list(copied.export()) == list(shipped.export())
    assert all(copied.trace(user) == shipped.trace(user) for user in users)


def test_an_edit_for_one_item_or_one_asker_always_takes_effect(movies):
    users = [f"u{number}" for number in range(20)]
    found = puffs(run(movies, puffing("turn.address.endswith('7')"), users=users), users)
    assert {puffed for *_, puffed in found} == {True, False}
    assert all(puffed == item.endswith("7") for _, item, puffed in found)
    found = puffs(run(movies, puffing("turn.owner == 'user:u19'"), users=users), users)
    assert all(puffed == (user == "u19") for user, _, puffed in found)


@pytest.mark.parametrize("method", [{}, {"preset": "popularity", "negatives": "all"}])
@pytest.mark.parametrize("asker", ["u0", "u19"])
def test_a_mark_that_is_untrue_is_refused(movies, method, asker):
    heeding = puffing(f"message.sender == 'user:{asker}'") | method
    with pytest.raises(StageError, match=r"agents.item \(ItemAgent\).*remove @same_to_everyone"):
        run(movies, heeding)


class Hasty(Agent):
    """Asks nobody, and ranks the candidates backwards."""

    skips: int = 0

    async def receive(self, turn, inbox):
        for case in (each.payload for each in inbox if isinstance(each.payload, Case)):
            items = case.candidates[self.skips :][::-1]
            placings = [Placing(item=item, score=0, reason="") for item in items]
            turn.send(Understand, Ranking(placings=placings), to=[ENVIRONMENT])


def test_a_user_agent_of_ones_own_gives_the_ranking(movies):
    results = run(movies, {"agents.user": Hasty}, users=5).results()
    assert [each.ranking for each in results] == [each.candidates[::-1] for each in results]
    with pytest.raises(StageError, match=r"agents.user \(Hasty\).*each candidate exactly once"):
        run(movies, {"agents.user": Hasty(skips=1)}, users=5)
