"""What each turn counts, so that a summary never has to unpack the log."""

from collections import Counter, defaultdict

from harp.agents.delivery.conversation import Conversation
from harp.graph.neighbours import keep
from harp.protocols import Failure, Verdict

HOMOPHILY_BINS = 10
_COUNTED = frozenset({Failure, Verdict})


def tally(talk: Conversation) -> dict[str, float]:
    counts: defaultdict[str, float] = defaultdict(int, talk.counted)
    for message in talk.sent:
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
    if weighed := talk.weighed:
        counts["edges"] += len(weighed.weights)
        said = talk.heard.offers.said if weighed.profile else ()
        counts["profiled"] += sum([each.profile is not None for each in said])
        if matches := [match for _, match, _ in weighed.weights.values() if match is not None]:
            for index, count in Counter([int(each * HOMOPHILY_BINS) for each in matches]).items():
                counts[f"homophily:{min(index, HOMOPHILY_BINS - 1)}"] += count
        counts |= _gate(talk)
    return counts


def _gate(talk: Conversation) -> dict[str, int]:
    """How many kept neighbours would not have been kept with no gate, or why none could be."""
    pipeline, kept = talk.snapshot.pipeline, talk.kept
    if pipeline.gate.off or pipeline.neighbours.off:
        return {"gate:kept": len(kept)}
    counts = {"gate:kept": len(kept), "gate:cases": 1}
    if len(talk.heard) <= pipeline.neighbours.k and len(kept) == len(talk.heard):
        return counts | {"gate:few": 1}
    offers = talk.heard.offers
    if list(offers.bases) == talk.heard.scores:
        return counts | {"gate:flat" if talk.weighed and talk.weighed.profile else "gate:blind": 1}
    anyway = keep(
        offers.said, offers.bases, pipeline.neighbours, talk.snapshot.world.seed, talk.owner
    )
    changed = {*kept.offers.senders} - {offers.senders[at] for at in anyway}
    return counts | {"gate:changed": len(changed)}
