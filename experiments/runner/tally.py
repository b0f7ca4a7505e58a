"""What each turn counts, so that a summary never has to unpack the log."""

from collections import Counter

from harp.agents.conversation import Conversation
from harp.graph.neighbours import keep
from harp.protocols import Failure, Kept, Verdict

HOMOPHILY_BINS = 10


def tally(talk: Conversation) -> Counter[str]:
    counts: Counter[str] = Counter()
    for message in talk.sent:
        for call in message.calls:
            counts["answered"] += call.usable
            counts["tokens"] += call.tokens
            counts["nanodollars"] += round((call.cost or 0) * 1e9)
        if isinstance(payload := message.payload, Failure):
            counts[f"failed:{payload.slot}"] += 1
            counts[f"cause:{payload.cause}"] += 1
        elif isinstance(payload, Verdict):
            counts["critic:accepted" if payload.accepted else "critic:rejected"] += 1
    if weighed := talk.weighed:
        counts["edges"] += len(weighed.weights)
        profiled = (offer.profile is not None for offer, _ in talk.heard)
        counts["profiled"] += sum(profiled) if weighed.profile else 0
        matches = (w.homophily for w in weighed.weights.values() if w.homophily is not None)
        bins = Counter(min(int(match * HOMOPHILY_BINS), HOMOPHILY_BINS - 1) for match in matches)
        counts.update({f"homophily:{index}": count for index, count in bins.items()})
        counts.update(_gate(talk))
    return counts


def _gate(talk: Conversation) -> dict[str, int]:
    """How many kept neighbours would not have been kept with no gate, or why none could be."""
    pipeline, kept = talk.snapshot.pipeline, talk.kept
    if pipeline.gate.off or pipeline.neighbours.off:
        return {"gate:kept": len(kept)}
    counts = {"gate:kept": len(kept), "gate:cases": 1}
    if len(talk.heard) <= pipeline.neighbours.k and len(kept) == len(talk.heard):
        return counts | {"gate:few": 1}
    if all(score == offer.base for offer, score in talk.heard):
        return counts | {"gate:flat" if talk.weighed and talk.weighed.profile else "gate:blind": 1}
    ungated = (Kept(offer, offer.base) for offer, _ in talk.heard)
    anyway = keep(ungated, pipeline.neighbours, talk.snapshot.world.seed, talk.owner)
    changed = {each.offer.sender for each in kept} - {each.offer.sender for each in anyway}
    return counts | {"gate:changed": len(changed)}
