"""Item agents and neighbouring users, as they answer a user's enquiry."""

from collections.abc import Iterable, Sequence

from harp.agents.cast import Cast, expect, expect_or_none
from harp.agents.mailbox import Mailbox
from harp.graph.world import GraphWorld
from harp.protocols import (
    STORE,
    Address,
    Build,
    Description,
    Enquiry,
    ItemBuilt,
    ItemProfile,
    Message,
    Note,
    Offer,
    Pitch,
    Transmit,
)


class Speakers:
    """Answers for everyone who is asked during one phase, from the state that it began with."""

    def __init__(self, world: GraphWorld, cast: Cast) -> None:
        self._world = world
        self._cast = cast
        self._descriptions: dict[Address, Description] = {}

    async def build_item(self, mailbox: Mailbox) -> None:
        builder = self._cast.item
        with mailbox.attempt("build.item", builder):
            built = await builder.build(self._world.dossier(mailbox.owner), mailbox)
            if profile := expect_or_none(built, ItemProfile):
                mailbox.send(Build, ItemBuilt(profile=profile), to=[STORE])

    def offer(self, mailbox: Mailbox, asked: Message, senders: Iterable[Address]) -> None:
        bases = expect(asked.payload, Enquiry).neighbours
        for sender in senders:
            description = self._describe(mailbox, sender)
            offer = Offer(
                sender=sender,
                base=bases[sender],
                description=description,
                profile=self._world.profile(sender),
            )
            mailbox.send(Transmit, offer, parents=_causes(asked, description.notes), sender=sender)

    def pitch(self, mailbox: Mailbox, asked: Message) -> Sequence[Pitch]:
        pitches = []
        for sender in expect(asked.payload, Enquiry).candidates:
            item, notes = self._world.item(sender), self._describe(mailbox, sender).notes
            pitch = Pitch(sender=sender, card=item.card, notes=notes, profile=item.profile)
            mailbox.send(Transmit, pitch, parents=_causes(asked, notes), sender=sender)
            pitches.append(pitch)
        return pitches

    def _describe(self, mailbox: Mailbox, sender: Address) -> Description:
        if sender not in self._descriptions:
            state = self._world.item(sender) if sender.is_item else self._world.user(sender)
            with mailbox.blame("transmit.describe", self._cast.describe):
                described = self._cast.describe.describe(state)
                self._descriptions[sender] = expect(described, Description)
        return self._descriptions[sender]


def _causes(asked: Message, notes: Sequence[Note]) -> tuple[str, ...]:
    return (asked.id, *[note.message for note in notes])
