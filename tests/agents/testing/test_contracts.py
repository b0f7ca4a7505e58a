import itertools
import random

import pytest

from harp.agents.minds.embedded import EmbeddedMind
from harp.agents.stages import MindRanker
from harp.agents.testing import ContractError, check_mind, check_stage
from harp.experiments.config.slots import implementation
from harp.graph.neighbours import SharedItems
from harp.protocols import (
    ENVIRONMENT,
    Address,
    Agent,
    Frozen,
    Gate,
    Joined,
    Placing,
    Ranking,
    Rated,
    Remembered,
    Rememberer,
    Request,
    Sync,
)

BUILT_IN = {
    "build.item": ["rules", "model"],
    "build.user": ["banded", "flat"],
    "transmit.neighbours": ["shared-items", "similar-text"],
    "transmit.describe": ["structured", "free-text", "history"],
    "understand.gate": ["homophily", "channel", "shuffled"],
    "understand.facets": ["mind", "counted"],
    "understand.rank": ["mind", "profile-match"],
    "sync.remember": ["notes", "rewrite"],
    "sync.reflect": ["reflection", "on-miss"],
    "sync.critic": ["coverage", "drift"],
}


@pytest.mark.parametrize(
    ("slot", "name"), [(slot, name) for slot, names in BUILT_IN.items() for name in [*names, "off"]]
)
def test_shipped_stages_keep_the_contract(slot, name):
    stage = implementation(slot, name)()
    assert stage.off == (name == "off")
    check_stage(stage)


class Wordy(Gate):
    def weigh(self, me, offer):
        return "high"


class Careless(Gate):
    def weigh(self, me, offer):
        return len(offer.profile.serves)


class Dicey(Gate):
    def weigh(self, me, offer):
        return random.random()


class LowestId(MindRanker):
    async def rank(self, turn, pitches, facets):
        items = sorted(pitch.sender for pitch in pitches)
        return Ranking(placings=tuple(Placing(item=item, score=0, reason="") for item in items))


class Vandal(SharedItems):
    def find(self, me, world):
        world.graph.edges[me.address, me.history[0].item]["rating"] = 1.0
        return {}


class Answer(Frozen):
    text: str


class Misspelt(Request[Answer]):
    template = "Why {{ titel }}?"
    title: str


class Curious(Rememberer):
    async def remember(self, turn, lesson):
        await turn.ask(Misspelt(title=lesson.target.card.title))
        return Remembered()


@pytest.mark.parametrize(
    ("stage", "fault"),
    [
        (
            Wordy(),
            r"understand.gate \(Wordy\) returned 'high' instead of a finite number, for user",
        ),
        (Careless(), r"\(Careless\) raised AttributeError"),
        (Dicey(), "Dicey is not repeatable"),
        (LowestId(), "ranks differently when the items' ids change"),
        (Vandal(), "changed the graph"),
        (Curious(), "'titel' is undefined"),
        (Wordy, "Pass an instance"),
    ],
)
def test_a_faulty_stage_is_named_with_its_fault(stage, fault):
    with pytest.raises(ContractError, match=fault):
        check_stage(stage)


class Shill(Agent):
    after: tuple[str, ...] = ("offer",)

    def join(self, world):
        yield Address("shill:1")

    async def receive(self, turn, inbox):
        turn.send(Sync, Joined(user="user:fake"), to=[ENVIRONMENT])
        turn.send(
            Sync, Rated(user="user:fake", item=turn.world.agents("item")[0]), to=[ENVIRONMENT]
        )


class Mute(Agent):
    async def receive(self, turn, inbox):
        pass


def test_an_act_may_change_the_graph_and_a_user_must_rank():
    check_stage(Shill())
    with pytest.raises(ContractError, match="sends no Ranking"):
        check_stage(Mute(), kind="user")


def test_a_mind_must_answer_from_the_request_alone():
    counter = itertools.count()

    class Moody(EmbeddedMind):
        async def ask(self, request):
            reply = await super().ask(request)
            changed = {"summary": str(next(counter))} if request.operation == "reflect" else {}
            return reply.model_copy(update=changed)

    check_mind(EmbeddedMind())
    with pytest.raises(ContractError, match="Moody is not repeatable"):
        check_mind(Moody())
