"""What each turn counts, so that a summary never has to unpack the log."""

from collections import Counter
from collections.abc import Sequence

from harp.protocols import Failure, Message, Offer, Verdict, Weighed

HOMOPHILY_BINS = 10


def tally(messages: Sequence[Message]) -> Counter[str]:
    counts: Counter[str] = Counter()
    senders_with_profiles = 0
    for message in messages:
        payload = message.payload
        for call in message.calls:
            counts["answered"] += call.usable
            counts["tokens"] += call.tokens
            counts["nanodollars"] += round((call.cost or 0) * 1e9)
        if type(payload) is Offer:
            senders_with_profiles += payload.profile is not None
        elif type(payload) is Weighed:
            counts["edges"] += len(payload.weights)
            counts["profiled"] += senders_with_profiles if payload.profile else 0
            matches = (w.homophily for w in payload.weights.values() if w.homophily is not None)
            bins = Counter(
                min(int(match * HOMOPHILY_BINS), HOMOPHILY_BINS - 1) for match in matches
            )
            counts.update({f"homophily:{index}": count for index, count in bins.items()})
        elif type(payload) is Failure:
            counts[f"failed:{payload.slot}"] += 1
        elif type(payload) is Verdict:
            counts["critic:accepted" if payload.accepted else "critic:rejected"] += 1
    return counts
