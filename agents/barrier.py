"""The rules by which a world changes: when agents join, and at the barrier that ends a phase."""

import zlib
from collections import Counter
from collections.abc import Iterable, Sequence

from pydantic_core import to_json

from harp.agents.delivery.conversation import Conversation
from harp.agents.guards import InvalidOutput, expect, stage_errors
from harp.agents.pipeline import Pipeline
from harp.graph.edges import INTERACTION
from harp.graph.world import GraphWorld
from harp.protocols import (
    Address,
    Artifact,
    Heard,
    Link,
    WarmupRecord,
)
from harp.protocols.effects import NoteVersion, in_memory_order
from harp.protocols.records import pack_heard
from harp.protocols.state import JOINED, LEARNED_BY


def join_agents(world: GraphWorld, pipeline: Pipeline) -> None:
    """Adds the agents and links that each kind of agent brings."""
    for kind, agent in pipeline.agents.items():
        with stage_errors(f"agents.{kind}", agent, "the population"):
            joining = list(agent.join(world.view))
            links = [
                Link(Address(each.source), Address(each.target), each.kind, float(each.weight))
                for each in joining
                if isinstance(each, Link)
            ]
            alone = [Address(expect(each, str)) for each in joining if not isinstance(each, Link)]
            if any(link.kind == INTERACTION for link in links):
                raise InvalidOutput(
                    f"a link of the kind {INTERACTION!r}, which only the data may hold"
                )
            for each in [*alone, *(end for link in links for end in (link.source, link.target))]:
                if each.kind not in pipeline.agents or not each.id:
                    raise InvalidOutput(f"{each!r}, whose kind no setting agents.{each.kind} names")
                if (each.is_user or each.is_item) and not world.knows(each):
                    raise InvalidOutput(f"{each!r}, which is not in the data")
        world.introduce(each for each in alone if not each.is_item)
        world.link(links)


def census(world: GraphWorld, pipeline: Pipeline) -> Artifact:
    """Who has joined beside the users and items, so that a trace can show it."""
    links = world.links()
    counts = {f"{kind} agents": len(world.agents(kind)) for kind in pipeline.agents}
    counts |= Counter(f"{link.kind} links" for link in links)
    return Artifact({JOINED: True, **counts}, zlib.compress(to_json(links)))


def overflow(notes: Sequence[NoteVersion], seed: int, capacity: int) -> list[NoteVersion]:
    """Of the notes that one agent holds and has just been sent, those that it has no room for."""
    ordered = in_memory_order(notes, seed)
    news = [each for each in ordered if each.version == ordered[-1].version]
    room = min(capacity, len(news)) if any(each.replaces for each in news) else capacity
    return ordered[:-room]


def heard_in(conversation: Conversation) -> str:
    """What a warm-up record keeps of the gate's work, where some stage will learn from it."""
    step = conversation.step
    if not (step.weighed and conversation.snapshot.pipeline.learners):
        return ""
    weights, kept = step.weighed.weights, set(step.weighed.kept)
    return pack_heard(
        [Heard(offer=o, weight=weights[o.sender], kept=o.sender in kept) for o, _ in step.heard]
    )


def fit(
    world: GraphWorld, pipeline: Pipeline, slot: str, warmups: Iterable[WarmupRecord]
) -> Artifact:
    """What `sync.fit` leaves; or for a `Learner`'s slot, the settings that it has learned."""
    records = sorted(warmups, key=lambda record: record.user)
    if not slot:
        with stage_errors("sync.fit", pipeline.fit, "the population"):
            return expect(pipeline.fit.fit(world.view, records), Artifact)
    before = pipeline.learners[slot]
    with stage_errors(slot, before, "the population"):
        dumped = expect(before.learn(world.view, records), type(before)).model_dump_json(
            warnings=False
        )
        old, new = (s.model_dump(mode="json") for s in (before, before.model_validate_json(dumped)))
    changed = {name: value for name, value in new.items() if value != old[name]}
    return Artifact({LEARNED_BY: slot, **changed}, dumped.encode())


def adopt(world: GraphWorld, pipeline: Pipeline, slot: str, artifact: Artifact) -> Pipeline:
    """Puts what `fit` gave to use."""
    if not slot:
        world.artifact = artifact
        return pipeline
    return pipeline.with_stage(slot, pipeline.learners[slot].model_validate_json(artifact.data))
