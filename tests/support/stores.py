"""One store with a run of each shape, on made-up films whose titles hold markup."""

import pandas as pd
import pytest

from harp.experiments import run
from harp.protocols import (
    ENVIRONMENT,
    Address,
    Agent,
    Answer,
    Environment,
    Item,
    Listed,
    MindFailure,
    StageError,
    Sync,
    Tip,
)
from tests.support.data import write_movielens
from tests.support.minds import failing_at
from tests.support.server import StandIn

USERS = 16
MARKUP = "<img src=x onerror=alert(1)>"
ESCAPES = "\x1b[2J\x1b]0;title\x07"
ODD_USER = "-a/../b c&d#"


class Fair(Environment):
    """Two stalls, a question, and a kind of event and a measure that HARP has never heard of."""

    async def visit(self, session):
        await session.say(Answer(text=f"Surprise me {MARKUP}"))
        for stall in ("first", "second"):
            await session.choose(await session.recommend(3), most=2)
            session.record("haggled", stall=stall + MARKUP, price=1.5)

    def measure(self, round):
        return {"in_odd_rounds": len(round.visitors) if round.number % 2 else None}


class Barker(Agent):
    """Lists an item, and cries it to everyone."""

    after: tuple[str, ...] = ("offer",)

    def join(self, world):
        return [Address("barker:bob")]

    async def receive(self, turn, inbox):
        if Address.item("tonic") not in turn.world.agents("item"):
            tonic = Item(id="tonic", title=f"Tonic {MARKUP}")
            turn.send(Sync, Listed(item=tonic, reason="It cures all."), [ENVIRONMENT])
        else:
            tip = Tip(item=Address.item("tonic"), pull=50, text=f"Roll up {MARKUP}")
            turn.send(Sync, tip, turn.world.agents("user"))


def build(folder):
    data = write_movielens(folder / "films", users=USERS, items=60)
    films = pd.read_csv(data / "movies.csv")
    films.assign(title=films.title + MARKUP).to_csv(data / "movies.csv", index=False)
    for name in ("ratings.csv", "tags.csv"):
        pd.read_csv(data / name).replace(f"u{USERS - 1}", ODD_USER).to_csv(data / name, index=False)
    store, few = folder / "harp.db", ["u1", "u2", "u3"]
    method = {"profile_first": True, "sync.critic": "coverage"}
    run(data, method, name="harp", store=store)
    run(data, method | {"understand.gate": "off"}, name="ungated", store=store)
    run(data, preset="popularity", name="popularity", store=store)
    run(data, preset="harp-plus", negatives="all", name="plus", store=store)
    run(data, {"loop.rounds": 6}, users=few, name="loop", store=store)
    fair = {"loop.rounds": 3, "environment": Fair, "agents.barker": Barker, "loop.pickiness": 0.5}
    run(data, fair, preset="popularity", users=few, name="fair", store=store)
    run(data, users=[*few, "u4", "u5"], trace_share=0.5, name="sampled", store=store)
    refusing = failing_at("rank", MindFailure(f"no luck {MARKUP}{ESCAPES}"))
    run(data, users=few, mind=refusing, name="refused", store=store)
    with StandIn() as server:
        run(data, server.settings, users=few, name="chat", store=store)
        run(data, server.settings, preset="agentcf", users=few, name="agentcf", store=store)
    with pytest.raises(StageError):
        crashing = failing_at("reflect", RuntimeError("out of ideas"))
        run(data, users=few, mind=crashing, name="halfway", store=store)
    return store
