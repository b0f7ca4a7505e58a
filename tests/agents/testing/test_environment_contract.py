import random
import runpy

import pytest
from pydantic import PrivateAttr

from harp.agents.environments.browsing import Browsing
from harp.agents.testing import ContractError, check_stage
from harp.protocols import Answer, Environment, Remark
from tests.support.worlds import EXAMPLES


class Confiding(Environment):
    """What the person says may rest on its secrets."""

    async def visit(self, session):
        await session.say(Answer(text=f"I want {session.person.held_out[0]}."))
        await session.tell(Remark(text=f"It is round {session.round}."))
        await super().visit(session)


class Unpeopled(Environment):
    """Its state is as empty as a case's candidates, and that tells no secret."""

    def start(self, round):
        return frozenset()


SOUND = [Browsing, runpy.run_path(EXAMPLES)["Scarce"], Confiding, Unpeopled]


@pytest.mark.parametrize("rules", SOUND)
def test_a_sound_environment_passes(rules):
    check_stage(rules())


class OnItself(Environment):
    _visits: list = PrivateAttr(default_factory=list)

    async def visit(self, session):
        self._visits.append(session.user)


class Unkeyed(Environment):
    async def visit(self, session):
        if random.random() < 0.5:
            await super().visit(session)


class TellsTaste(Environment):
    async def visit(self, session):
        slate = await session.recommend()
        await session.tell(Remark(text=str(session.person.appeal(slate))))


class SortsByTaste(Environment):
    async def visit(self, session):
        items = session.world.agents("item")[:10]
        by_taste = sorted(zip(session.person.appeal(items), items, strict=True))
        await session.recommend(among=[item for _, item in by_taste])


class TellsState(Environment):
    def start(self, round):
        return {"reserve price": 17}

    async def visit(self, session):
        await session.tell(Remark(text=f"By the way: {session.state}"))


@pytest.mark.parametrize(
    ("rules", "complaint"),
    [
        (OnItself, "OnItself keeps state outside settle"),
        (Unkeyed, r"Unkeyed\) is not repeatable"),
        (TellsTaste, "hands hidden state to an agent: the Remark"),
        (SortsByTaste, "hands hidden state to an agent: the Case"),
        (TellsState, "holds the environment's whole state"),
    ],
)
def test_a_faulty_environment_fails(rules, complaint):
    with pytest.raises(ContractError, match=complaint):
        check_stage(rules())
