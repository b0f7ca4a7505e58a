"""What each turn counts, so that a summary never has to unpack the log."""

from collections import Counter, defaultdict

from harp.agents.delivery.conversation import Conversation, Step
from harp.graph.neighbours import keep
from harp.protocols import Failure, Verdict

HOMOPHILY_BINS = 10
_COUNTED = frozenset({Failure, Verdict})


def tally(conversation: Conversation) -> dict[str, float]:
    counts: defaultdict[str, float] = defaultdict(int, conversation.counted)
    for message in conversation.sent:
        for call in message.calls:
            counts["answered"] += call.usable
            counts["tokens"] += call.tokens
            counts["nanodollars"] += round((call.cost or 0) * 1e9)
        if _COUNTED.isdisjoint(type(payload := message.payload).__mro__):
            continue
        if isinstance(payload, Failure):
            counts[f"failed:{payload.slot}"] += 1
            counts[f"cause:{payload.cause}"] += 1
        elif isinstance(payload, Verdict):
            counts["critic:accepted" if payload.accepted else "critic:rejected"] += 1
    for step in conversation.steps:
        for name, count in _of_the_gate(step, conversation).items():
            counts[name] += count
    return counts


def _of_the_gate(step: Step, conversation: Conversation) -> dict[str, int]:
    if not (weighed := step.weighed):
        return {}
    said = step.heard.offers.said if weighed.profile else ()
    profiled = sum([each.profile is not None for each in said])
    counts = {"edges": len(weighed.weights), "profiled": profiled}
    if matches := [match for _, match, _ in weighed.weights.values() if match is not None]:
        bins = Counter([min(int(each * HOMOPHILY_BINS), HOMOPHILY_BINS - 1) for each in matches])
        counts |= {f"homophily:{index}": count for index, count in bins.items()}
    counts["gate:kept"] = len(step.kept)
    pipeline = conversation.snapshot.pipeline
    if pipeline.gate.off or pipeline.neighbours.off:
        return counts
    return counts | {"gate:cases": 1} | _effect(step, conversation)


def _effect(step: Step, conversation: Conversation) -> dict[str, int]:
    """How many kept neighbours would not have been kept with no gate, or why none could be."""
    room, heard, offers = conversation.snapshot.pipeline.neighbours, step.heard, step.heard.offers
    if len(heard) <= room.k and len(step.kept) == len(heard):
        return {"gate:few": 1}
    if offers.bases == heard.scores:
        return {"gate:flat" if step.weighed and step.weighed.profile else "gate:blind": 1}
    anyway = keep(
        offers.said, offers.bases, room, conversation.snapshot.world.seed, conversation.owner
    )
    return {"gate:changed": len({*step.kept.offers.senders} - {offers.senders[a] for a in anyway})}
