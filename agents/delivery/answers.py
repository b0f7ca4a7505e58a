"""Of all that came back of an enquiry, each agent's last word, in the order of asking."""

from collections.abc import Sequence

from harp.protocols import Address, Offer, Pitch
from harp.protocols.columns import Offers, Statement, Vouches
from harp.protocols.transcript import Answers, Entry

_Row = tuple[str, Statement, float, Vouches | None, Offer | None]


def offers_in(inbox: Sequence[Entry], asked: Sequence[Address]) -> tuple[Sequence[str], Offers]:
    """With their messages' ids. Items come first."""
    last: dict[Address, _Row] = {}
    for entry in inbox if asked else ():
        if isinstance(entry, Answers):
            if type(plain := entry.payloads) is Offers:
                columns = entry.ids, plain.said, plain.bases, plain.vouches, plain.made
                last.update(zip(plain.senders, zip(*columns, strict=True), strict=True))
        elif isinstance(offer := entry.message.payload, Offer):
            said = Statement.of(offer)
            last[offer.sender] = entry.message.id, said, offer.base, offer.vouches, offer
    items = [each for each in asked if each.startswith("item:")]
    if not (rows := list(filter(None, map(last.get, dict.fromkeys([*items, *asked]))))):
        return (), Offers((), (), ())
    ids, *rest = zip(*rows, strict=True)
    return ids, Offers(*rest)


def pitches_in(
    inbox: Sequence[Entry], asked: Sequence[Address]
) -> tuple[list[str], dict[Address, Pitch]]:
    """With their messages' ids."""
    ids: dict[Address, str] = {}
    pitches: dict[Address, Pitch] = {}
    for entry in inbox:
        if isinstance(entry, Answers):
            if type(plain := entry.payloads) is list:
                senders = [each.sender for each in entry.said]
                ids.update(zip(senders, entry.ids, strict=True))
                pitches.update(zip(senders, plain, strict=True))
        elif isinstance(pitch := entry.message.payload, Pitch):
            ids[pitch.sender], pitches[pitch.sender] = entry.message.id, pitch
    if tuple(pitches) == asked:
        return list(ids.values()), pitches
    pitches = {each: pitches[each] for each in asked if each in pitches}
    return [ids[each] for each in pitches], pitches
